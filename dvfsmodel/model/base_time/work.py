"""A batch of launches as the time that each cost would take, were it 1."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.costs import CLOCKS, COSTS, PLACES, Scale
from dvfsmodel.model.base_time.counted import counted_amounts
from dvfsmodel.model.base_time.examples import ESSENTIAL_COUNTS
from dvfsmodel.model.base_time.interpreted import interpreted_amounts
from dvfsmodel.model.base_time.placement import Placement, placement_of
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import isnan, maximum
from dvfsmodel.profiles.profile import Profile

NS_MS = 1e-6
_ON_THE_DATA_SHEET = ("fp32", "fp64", "fp16", "tensor", "dram_read", "dram_write")


class Work(NamedTuple):
    loads_ms: Floats  # a row for each cost, a column for each launch
    placement: Placement
    warp_efficiency: Floats
    missing_counts: Floats  # how many of the essential ones

    @classmethod
    def joined(cls, batches: Sequence["Work"]) -> "Work":
        loads_ms, placement, *others = map(np.hstack, zip(*batches, strict=True))
        return cls(loads_ms, Placement(*placement), *others)

    def where(self, is_kept: NDArray[np.bool_]) -> "Work":
        loads_ms, placement, *others = (np.asarray(field)[..., is_kept] for field in self)
        return Work(loads_ms, Placement(*placement), *others)

    @property
    def roofline_ms(self) -> Floats:
        """What the data sheet allows at best."""
        *pipes, read, written = (self.loads_ms[PLACES[name]] for name in _ON_THE_DATA_SHEET)
        return reduce(maximum, pipes, read + written)

    def at(self, core_ratio: Floats, mem_ratio: Floats) -> "Work":
        """The same work at these multiples of the clocks."""
        ratios = np.array([core_ratio, mem_ratio, 1 + 0 * core_ratio])[CLOCKS]
        return self._replace(loads_ms=self.loads_ms / ratios)


def work_of(columns: Columns, gpu: Gpu) -> Work:
    """At the default clocks. The profiles come either all from the interpreter or all from counters."""
    placement = placement_of(columns, gpu)
    cycle_ms = 1e-3 / gpu.default_core_mhz
    scales_ms: dict[Scale | None, Floats | float] = {
        Scale.SM_CYCLES: placement.busiest_sm_share * cycle_ms,
        Scale.POOLED_CYCLES: cycle_ms / gpu.sms,
        Scale.CARD_NS: NS_MS,
        Scale.PATH_CYCLES: placement.waves * cycle_ms,
        Scale.PATH_NS: placement.waves * NS_MS,
        Scale.DRAM_BYTES: 1e-3 / (gpu.dram_bytes_per_cycle * gpu.default_mem_mhz),
    }
    amounts = (interpreted_amounts if columns.profiles[0].emulation else counted_amounts)(
        columns, placement, gpu
    )
    loads_ms = np.zeros((len(COSTS), *placement.waves.shape))
    for name, amount in amounts.items():
        loads_ms[PLACES[name]] = amount * scales_ms[COSTS[name].scale]
    missing = sum((isnan(getattr(columns, name)) for name in ESSENTIAL_COUNTS), columns.full(0))
    return Work(loads_ms, placement, columns.warp_efficiency, missing)


def by_kind(profiles: Sequence[Profile]) -> dict[str, list[int]]:
    """Where the interpreter's profiles are, under "source", and the others, under "counters"."""
    places: dict[str, list[int]] = {}
    for place, profile in enumerate(profiles):
        places.setdefault("source" if profile.emulation else "counters", []).append(place)
    return places


def clock_ratios(columns: Columns, gpu: Gpu) -> tuple[Floats, Floats]:
    """The profiles' core and memory clocks over the default ones, which stand in for unknown ones."""
    core, mem = columns.core_mhz / gpu.default_core_mhz, columns.mem_mhz / gpu.default_mem_mhz
    return first_known(core, 1), first_known(mem, 1)
