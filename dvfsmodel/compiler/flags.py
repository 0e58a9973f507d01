"""Which kernel of a file each `--arg` and `--buffer` is for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from dvfsmodel.compiler.assume.reading import Reading
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import is_called, listed

Value = TypeVar("Value")


def for_kernel(request: LaunchRequest, reading: Reading) -> LaunchRequest:
    """With only the values that this kernel has a place for. `KERNEL.NAME` wins over `NAME`."""
    return replace(
        request, args=_own(request.args, reading), buffer_bytes=_own(request.buffer_bytes, reading)
    )


def unknown_names(request: LaunchRequest, readings: list[Reading]) -> list[str]:
    """A name that no kernel has is an error. It is a warning where another input may have it."""
    names = list(dict.fromkeys(field.name for each in readings for field in each.signature.fields.values()))
    owner = f"{readings[0].name} has no" if len(readings) == 1 else "no kernel has a"
    remedy = f"Use a position from 0, or one of {listed(names)}" if names else "Leave it out"
    warnings = []
    for flag, given in ("--arg", request.args), ("--buffer", request.buffer_bytes):
        for key in given:
            if not readings or any(_own({key: None}, reading) for reading in readings):
                continue
            is_for_one_here = any(_after_kernel(key, reading) for reading in readings)
            if is_for_one_here or not request.among_others:
                raise DvfsError(f"{flag} {key}: {owner} parameter or variable of that name. {remedy}.")
            warnings.append(f"{flag} {key} is not used in {request.path.name}, which has no such parameter.")
    return warnings


def _own(given: Mapping[str | int, Value], reading: Reading) -> dict[str | int, Value]:
    find = reading.signature.find
    alone: dict[str | int, Value] = {
        name: value for key, value in given.items() if (name := _after_kernel(key, reading)) and find(name)
    }
    taken = {slot for name in alone for slot in find(name)}
    return {key: value for key, value in given.items() if find(key).keys() - taken} | alone


def _after_kernel(key: str | int, reading: Reading) -> str:
    """What follows the name of this kernel, if the key starts with it."""
    kernel, _, name = str(key).partition(".")
    return name if is_called(reading.name, kernel) else ""
