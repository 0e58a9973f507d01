"""Which clocks and limits to measure at. Pure: it sees only what the card says that it supports."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from dvfsmodel.catalogue.gpu import LOWEST_USEFUL_SHARE, ClockPair, Gpu
from dvfsmodel.catalogue.lookup import nearest_clocks
from dvfsmodel.device.options import Setting
from dvfsmodel.errors import DvfsError

SWEEP_CORE_CLOCKS = 8
SWEEP_MEM_CLOCKS = 4


def sweep(gpu: Gpu) -> list[Setting]:
    """An even grid of what CUDA reaches. The default pair comes first, because counters are taken there."""
    mems = _spread(gpu.mem_clocks_mhz, SWEEP_MEM_CLOCKS, gpu.default_mem_mhz)
    cores = _spread(gpu.core_clocks_mhz, SWEEP_CORE_CLOCKS, gpu.default_core_mhz)
    return [Setting(core, mem if len(mems) > 1 else None) for mem in mems for core in cores]


def chosen(
    gpu: Gpu,
    listed: Sequence[ClockPair],
    cores: Sequence[float] = (),
    mems: Sequence[float] = (),
    limits_w: Sequence[float] = (),
) -> list[Setting]:
    """Every combination of the user's values, highest first. What is left out stays as it is."""
    pairs = [pair for pair in listed if pair.mem_mhz not in gpu.deferred_mem_clocks_mhz]
    settable_mems = tuple({pair.mem_mhz for pair in pairs})
    for mem in mems:
        _check_clock("--mem", mem, settable_mems, "")
    for core, mem in product(cores, mems or sorted(settable_mems)[-1:]):
        at_mem = tuple(pair.core_mhz for pair in pairs if pair.mem_mhz == mem)
        _check_clock("--core", core, at_mem, f" at a memory clock of {mem:g} MHz")
    for limit_w in limits_w:
        _check_limit(limit_w, gpu)
    axes = limits_w, mems if len(settable_mems) > 1 else (), cores
    values: list[Sequence[float | None]] = [sorted(axis, reverse=True) or [None] for axis in axes]
    return [Setting(core, mem, limit_w) for limit_w, mem, core in product(*values)]


def without_memory_axis(settings: Sequence[Setting]) -> list[Setting]:
    """What is left of a plan on a card that refuses to lock its memory clock."""
    return list(dict.fromkeys(setting._replace(mem_mhz=None) for setting in settings))


def _spread(clocks: Sequence[float], count: int, default_mhz: float) -> list[float]:
    def nearest(among: Sequence[float], mhz: float) -> float:
        return min(among, key=lambda clock: abs(clock - mhz))

    useful = [clock for clock in clocks if clock >= LOWEST_USEFUL_SHARE * max(clocks)]
    even = [nearest(useful, mhz) for mhz in np.linspace(max(useful), min(useful), count)]
    default = nearest(useful, default_mhz)
    if default not in even and (inner := even[1:-1]):
        even.remove(nearest(inner, default))
    return list(dict.fromkeys([default, *even]))


def _check_clock(flag: str, mhz: float, supported: tuple[float, ...], where: str) -> None:
    if mhz not in supported:
        nearest = " or ".join(f"{clock:g}" for clock in nearest_clocks(mhz, supported))
        raise DvfsError(f"{flag} {mhz:g} cannot be set on this GPU{where}. The nearest that can: {nearest}.")


def _check_limit(limit_w: float, gpu: Gpu) -> None:
    if gpu.power_limit_range_w is None:
        raise DvfsError("This GPU has no power limit that can be set. Collect without --power-limit.")
    lowest_w, highest_w = gpu.power_limit_range_w
    if not lowest_w <= limit_w <= highest_w:
        raise DvfsError(
            f"--power-limit {limit_w:g} cannot be set on this GPU. It takes {lowest_w:g} to {highest_w:g} W."
        )
