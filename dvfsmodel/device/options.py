"""How to measure, and how a measurement can fail. Importable without CuPy."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from dvfsmodel.catalogue.driver import MOST_P2_DROP
from dvfsmodel.errors import DvfsError

# An SM's oscillator follows the voltage: an H100 set to 1980 MHz counts 1970 to 2010 cycles a microsecond.
STEADY_CLOCK = 0.02
# How far below its catalogue entry one GeForce card's boost may stop.
BOOST_SPREAD = 0.1


class Cache(StrEnum):
    warm = "warm"  # launches follow each other, and find in L2 what the last one left
    cold = "cold"  # L2 is flushed before each launch


class Counts(StrEnum):
    all = "all"  # from Nsight Compute, else from the source
    quick = "quick"  # only its traffic and activity, which is what a curve needs
    source = "source"
    none = "none"


@dataclass(frozen=True, kw_only=True)
class Method:
    cache: Cache = Cache.warm
    energy: bool = True
    counts: Counts = Counts.all
    timeout_s: float = 10.0  # a launch that takes longer is taken to hang


class Setting(NamedTuple):
    """None leaves that clock, or the limit, alone."""

    core_mhz: float | None = None
    mem_mhz: float | None = None
    power_limit_w: float | None = None

    def __str__(self) -> str:
        forms = "core {:g} MHz", "memory {:g} MHz", "a limit of {:g} W"
        named = [form.format(value) for form, value in zip(forms, self, strict=True) if value]
        return ", ".join(named) or "the clocks as found"


AS_FOUND = Setting()
# These stand among a row's throttle reasons, beside NVML's.
OTHER_PROCESS, NOT_REACHED = "other_process", "clock_not_reached"


def is_top_memory_clock(mem_mhz: float, listed_mhz: Iterable[float]) -> bool:
    """The card runs there unasked. It is never locked, as any memory lock slows an RTX 5090's crossbar."""
    return mem_mhz >= (1 - MOST_P2_DROP) * max(listed_mhz)


class KernelFailure(DvfsError):
    """The launch faulted or hung, and would at any clocks."""


class UnsteadyClock(DvfsError):
    """The GPU held no clock for long enough to time the launch at it."""
