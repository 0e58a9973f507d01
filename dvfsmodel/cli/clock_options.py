"""Clocks and limits as people type them."""

import math
from typing import Annotated

import typer

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.curves.clocks import LEAST_W, LOWEST_MHZ, MOST_CORE_MHZ, MOST_MEM_MHZ, MOST_W
from dvfsmodel.errors import DvfsError

_CLOCKS = "MHZ[,MHZ…]"
CoreOption = Annotated[
    str | None, typer.Option(metavar=_CLOCKS, help="Core clocks. Default: the input's own, else the GPU's.")
]
MemOption = Annotated[
    str | None, typer.Option(metavar=_CLOCKS, help="Memory clocks. Default: the input's own, else the GPU's.")
]

_MOST_MHZ = {"core": MOST_CORE_MHZ, "mem": MOST_MEM_MHZ}
_MISTAKEN_UNITS = {"MHz": {"GHz": 1e3, "kHz": 1e-3, "Hz": 1e-6}, "W": {"kW": 1e3, "mW": 1e-3}}


def parse_clocks(text: str | None, domain: str) -> list[float]:
    """The value of --core or --mem: none, one or several clocks in MHz."""
    if text is None:
        return []
    return list(dict.fromkeys(_parse_clock(item, domain, f"--{domain}") for item in text.split(",")))


def parse_pair(text: str | None) -> ClockPair | None:
    if text is None:
        return None
    core, slash, mem = text.partition("/")
    if not slash:
        raise DvfsError(f"--measured-at takes CORE/MEM in MHz, as in 1380/877, not '{text}'.")
    return ClockPair(_parse_clock(core, "core", "--measured-at"), _parse_clock(mem, "mem", "--measured-at"))


def parse_watts(text: str | None, flag: str) -> list[float]:
    """None, one or several powers in W."""
    items = [] if text is None else text.split(",")
    return list(dict.fromkeys(_parse(item, flag, "W", LEAST_W, MOST_W) for item in items))


def parse_slowdown(text: str | None) -> str | float | None:
    """5% and 0.05 are the same. A bare 5 could mean either 5% or 500%."""
    if text is None:
        return None
    percent = text.strip().endswith("%")
    value = _number(text.strip().removesuffix("%"))
    if not 0 <= value < (math.inf if percent else 1):
        raise DvfsError(f"--max-slowdown takes a percentage such as 5% or a fraction below 1, not '{text}'.")
    return text if percent else value


def _parse_clock(text: str, domain: str, flag: str) -> float:
    return _parse(text, flag, "MHz", LOWEST_MHZ, _MOST_MHZ[domain])


def _parse(text: str, flag: str, unit: str, low: float, high: float) -> float:
    value = _number(text.strip().lower().removesuffix(unit.lower()))
    if low <= value <= high:
        return int(value) if value.is_integer() else value
    hint = ""
    for mistaken, factor in _MISTAKEN_UNITS[unit].items():
        if low <= value * factor <= high:
            hint = f" If that is in {mistaken}, pass {value * factor:g}."
    raise DvfsError(f"{flag} takes values in {unit}, from {low:g} to {high:g}, not '{text}'.{hint}")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
