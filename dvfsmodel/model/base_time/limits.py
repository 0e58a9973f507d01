"""What limits a kernel, and at which core clock that changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.breakdown import breakdown_of
from dvfsmodel.model.base_time.costs import DRAM, LATENCY, LAUNCH
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.profile import Profile

BUSY = 0.55  # where no unit works for this share of the time, the warps are mostly waiting
POWER, NOT_DRAM, WAITS = "the power limit", "something other than DRAM", "its own waits"
_AT_THE_LIMIT = 0.97
_BRIEF_LAUNCHES = 5  # so many launch overheads are only a few trips to DRAM
_OF_THE_SMS = (
    "warp_instructions",
    "ipc",
    "fp32_flops",
    "fp64_flops",
    *(f"{unit}_utilisation" for unit in ("sm", "fp32", "fp64", "fp16", "tensor")),
)


@dataclass(frozen=True)
class Limit:
    """`str(limit)` says it in a sentence."""

    limited_by: str | None  # None: the profile holds no counts or utilisation to tell from
    crossover_core_mhz: float | None = None  # None: the limit is the same at every useful core clock
    then_limited_by: str | None = None

    def __str__(self) -> str:
        if self.limited_by is None:
            return "The profile has no counters that tell what limits it."
        if self.crossover_core_mhz is None:
            return f"Limited by {self.limited_by}."
        side = "below" if self.limited_by == DRAM else "above"
        then = f"{side} about {self.crossover_core_mhz:.0f} MHz, by {self.then_limited_by}"
        return f"Limited by {self.limited_by}; {then}."


def is_estimated(profile: Profile) -> bool:
    """Whether its counts were only estimated, as a trace's are."""
    return profile.timeline is not None and profile.warp_efficiency is None


def limits_of(
    profiles: Sequence[Profile], gpu: Gpu, clocks: tuple[Floats, Floats] | None = None
) -> list[Limit]:
    """At these core and memory clocks, else at the profiles' own.

    Every unit but DRAM follows the core clock, so the limit changes where the busiest meets DRAM.
    """
    columns = Columns(profiles)
    parts = breakdown_of(columns, gpu)
    dram = parts.loads.pop(DRAM)
    units, loads = list(parts.loads), np.array(list(parts.loads.values()))
    waiting = np.maximum(loads.max(axis=0), dram) < BUSY
    loads[units.index(LATENCY), waiting] = 1
    # Estimated counts are too rough to show that all units idle, unless the launch is too small to load any.
    is_large = parts.running_ms > _BRIEF_LAUNCHES * parts.launch_ms
    is_large &= [not each.grid or 2 * prod(each.grid) >= gpu.sms for each in profiles]
    loads[units.index(LATENCY), is_large & list(map(is_estimated, profiles))] = 0
    own = (
        first_known(columns.core_mhz, gpu.default_core_mhz),
        first_known(columns.mem_mhz, gpu.default_mem_mhz),
    )
    core_mhz, mem_mhz = clocks or own
    loads, dram = loads * (own[0] / core_mhz), dram * (own[1] / mem_mhz)
    with np.errstate(divide="ignore"):
        crossovers_mhz = core_mhz * loads.max(axis=0) / dram
    highest_mhz = max(gpu.core_clocks_mhz)
    lowest_mhz = max(min(gpu.core_clocks_mhz), highest_mhz / 3)  # nobody runs at the idle clocks

    # A monitoring log may know DRAM alone, and so cannot tell busy SMs from waiting ones.
    is_blind = np.asarray(np.isnan([getattr(columns, name) for name in _OF_THE_SMS]).all(axis=0))
    limits_w = first_known(columns.power_limit_w, gpu.power_limit_w or np.nan)
    is_held = columns.power_w >= _AT_THE_LIMIT * limits_w

    def limit(at: int, unit: int, crossover_mhz: float, dram_bound: bool, launch_bound: bool) -> Limit:
        if np.isnan(crossover_mhz):
            return Limit(POWER if is_held[at] else None)
        if (seen := profiles[at].emulation) and seen.path_wait_ms > parts.running_ms[at] + parts.launch_ms[
            at
        ]:
            return Limit(WAITS)
        if launch_bound:
            return Limit(LAUNCH)
        if is_blind[at]:
            return Limit(DRAM if dram_bound else POWER if is_held[at] else NOT_DRAM)
        now, then = (DRAM, units[unit]) if dram_bound else (units[unit], DRAM)
        return (
            Limit(now, round(crossover_mhz, -1), then)
            if lowest_mhz < crossover_mhz < highest_mhz
            else Limit(now)
        )

    facts = loads.argmax(axis=0), crossovers_mhz, dram > loads.max(axis=0), parts.launch_ms > parts.running_ms
    return list(map(limit, range(len(dram)), *(fact.tolist() for fact in facts)))
