"""How to measure, and how a measurement can fail. Importable without CuPy."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from dvfsmodel.errors import DvfsError

# Under CUDA a GeForce card is in state P2, with its memory up to this share below the top of its list.
P2_MEMORY_DROP = 0.05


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
    """None leaves that clock alone."""

    core_mhz: float | None = None
    mem_mhz: float | None = None

    def __str__(self) -> str:
        named = [f"{name} {mhz:g} MHz" for name, mhz in zip(("core", "memory"), self, strict=True) if mhz]
        return ", ".join(named) or "the clocks as found"


AS_FOUND = Setting()
OTHER_PROCESS = "other_process"  # stands among a row's throttle reasons


def is_top_memory_clock(mem_mhz: float, listed_mhz: Iterable[float]) -> bool:
    """The card runs there unasked, so it is never locked: on an RTX 5090 any memory lock slows the crossbar."""
    return mem_mhz >= (1 - P2_MEMORY_DROP) * max(listed_mhz)


class KernelFailure(DvfsError):
    """The launch faulted or hung, and would at any clocks."""


class UnsteadyClock(DvfsError):
    """The GPU held no clock for long enough to time the launch at it."""
