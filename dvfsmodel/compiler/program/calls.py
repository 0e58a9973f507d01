"""The launches of a recording, read from the stand-in's messages."""

import struct
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from dvfsmodel.compiler.assume.reading import Reading
from dvfsmodel.compiler.assume.usage import slot
from dvfsmodel.compiler.occupancy import round_up
from dvfsmodel.compiler.program.answers import WORD_BYTES
from dvfsmodel.compiler.program.recording import Recording
from dvfsmodel.compiler.signature import Input
from dvfsmodel.profiles.profile import Dim3

_HEAD = struct.Struct("11q")
_ALLOCATION = struct.Struct("6q")


class Shape(NamedTuple):
    grid: Dim3
    block: Dim3
    cluster: Dim3  # zeros without one
    shared_bytes: int

    @property
    def threads(self) -> int:
        return prod(self.grid) * prod(self.block)


class Allocation(NamedTuple):
    base: int
    size_bytes: int
    contents: int  # a snapshot's number from 1, or -1 less the value of every byte, or 0 where none are known
    variable: int  # its number, or -1
    is_stale: bool
    displacing_mib: int


class Call(NamedTuple):
    """One launch, and how often the program made just that one."""

    shape: Shape
    arguments: bytes  # the parameters, each starting a new word, and then the allocations that they lead to
    times: int


def kernel_number(message: bytes) -> int:
    return int.from_bytes(message[:WORD_BYTES], "little")


def calls_by_kernel(recording: Recording) -> dict[int, list[Call]]:
    calls: dict[int, list[Call]] = {}
    for message, times in recording.launches.items():
        head = _HEAD.unpack_from(message)
        shape = Shape(head[1:4], head[4:7], head[7:10], head[10])
        calls.setdefault(head[0], []).append(Call(shape, message[_HEAD.size :], times))
    return calls


class Layout:
    """Where a kernel's parameters lie in `Call.arguments`."""

    def __init__(self, reading: Reading) -> None:
        self._starts: list[tuple[Input, int]] = []
        self._end = 0
        for item in reading.signature.inputs:
            if item.space == "param":
                self._starts.append((item, self._end))
                self._end += round_up(item.parameter.size_bytes, WORD_BYTES)
        self._integers = {
            slot(item.symbol, field.offset): (start + field.offset, np.dtype(field.dtype))
            for item, start in self._starts
            for field in item.parameter.fields
            if field.is_integer
        }

    def parameters(self, call: Call) -> Iterator[tuple[Input, bytes]]:
        for item, start in self._starts:
            yield item, call.arguments[start : start + item.parameter.size_bytes]

    def allocations(self, call: Call) -> list[Allocation]:
        return [Allocation(*numbers) for numbers in _ALLOCATION.iter_unpack(call.arguments[self._end :])]

    def joined(self, calls: list[Call]) -> list[Call]:
        """As one, the launches that differ only in what earlier launches did to their buffers."""
        found: dict[tuple[object, ...], Call] = {}
        for call in calls:
            buffers = (numbers[:-2] for numbers in _ALLOCATION.iter_unpack(call.arguments[self._end :]))
            key = call.shape, call.arguments[: self._end], *buffers
            if earlier := found.get(key):
                call = max(earlier, call, key=lambda each: each.times)._replace(
                    times=earlier.times + call.times
                )
            found[key] = call
        return list(found.values())

    def integers(self, call: Call) -> dict[str, int]:
        """By slot."""
        return {
            key: int.from_bytes(call.arguments[at : at + dtype.itemsize], "little", signed=dtype.kind == "i")
            for key, (at, dtype) in self._integers.items()
        }
