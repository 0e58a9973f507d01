"""What each unit takes of a launch's time, from whichever counts and utilisations its profile has."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time import physics
from dvfsmodel.model.base_time.costs import (
    BLOCKS,
    DRAM,
    FP16,
    FP32,
    FP64,
    ISSUE,
    L2,
    LAUNCH,
    SHARED,
    SM_UNITS,
    TENSOR,
    UNITS,
    UNNAMED_UNIT,
    costs_from,
)
from dvfsmodel.model.base_time.work import by_kind, clock_ratios, work_of
from dvfsmodel.model.prior import shipped_prior
from dvfsmodel.profiles.columns import Columns, Floats, first_known, quickest_columns
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.profiles.utilisation import profilers_l2, utilisation

REACHABLE = 0.91  # of the peak bandwidth, DRAM's or L2's
UNEXPLAINED = 1.3  # an SM this much busier than any unit that the profile names has a unit that it does not

CostsByKind = Mapping[str, Floats]  # for "counters" and "source"


class ByCounts(NamedTuple):
    demands_ms: physics.Demands
    time_ms: Floats
    sm_side_ms: Floats  # were L2, DRAM and the launch free


class Breakdown(NamedTuple):
    """At the profile's own clocks."""

    launch_ms: Floats
    running_ms: Floats  # the rest of the time
    counted: ByCounts
    loads: dict[str, Floats]  # each unit's demand over `running_ms`; DRAM's is NaN where it is unknown


def by_counts(
    profiles: Sequence[Profile],
    gpu: Gpu,
    core_ratio: Floats,
    mem_ratio: Floats,
    costs_by_kind: CostsByKind | None = None,
) -> ByCounts:
    """The physics alone, at these multiples of the default clocks. The costs are the card's unless given."""
    table = np.zeros((len(UNITS) + 2, len(profiles)))
    for kind, places in by_kind(profiles).items():
        costs = costs_by_kind[kind] if costs_by_kind else _shipped_costs(kind, gpu)
        columns = quickest_columns([profiles[place] for place in places])
        work = work_of(columns, gpu).at(columns.column(core_ratio[places]), columns.column(mem_ratio[places]))
        demands = physics.demands_ms(work, costs)
        sm_side = demands | dict.fromkeys((L2, DRAM, LAUNCH), columns.full(0))
        times_ms = (physics.time_ms(each, work, costs) for each in (demands, sm_side))
        table[:, places] = np.reshape([*demands.values(), *times_ms], (len(table), -1))
    return ByCounts(dict(zip(UNITS, table[:-2], strict=True)), *table[-2:])


def _shipped_costs(kind: str, gpu: Gpu) -> Floats:
    return costs_from(shipped_prior("base_time").of(gpu)[f"{kind}_costs"])


def breakdown_of(columns: Columns, gpu: Gpu, costs_by_kind: CostsByKind | None = None) -> Breakdown:
    counted = by_counts(columns.profiles, gpu, *clock_ratios(columns, gpu), costs_by_kind)
    demands, time_ms = dict(counted.demands_ms), first_known(columns.time_ms, counted.time_ms)
    demands[BLOCKS] *= [bool(each.grid or each.warps) for each in columns.profiles]  # else they were assumed
    busy = utilisation(columns, gpu)
    seen = {FP32: busy.fp32, FP64: busy.fp64, FP16: busy.fp16, TENSOR: busy.tensor, ISSUE: busy.issue}
    # A profiler's figure is of L2's busiest part, which scattered sectors fill long before their bytes do.
    l2 = columns.l2_utilisation - profilers_l2(np.zeros(len(columns)), np.fmax(busy.dram, 0))
    for unit, share in (seen | {SHARED: busy.busiest_in_l1, L2: l2 / REACHABLE}).items():
        demands[unit] = np.fmax(demands[unit], share * time_ms)
    named_ms = np.max([demands[unit] for unit in SM_UNITS], axis=0)
    unnamed_ms = busy.busiest_in_sm * time_ms
    demands[UNNAMED_UNIT] = np.where(unnamed_ms > UNEXPLAINED * named_ms, unnamed_ms, 0)
    counted_dram_ms = np.where(np.isnan(columns.dram_bytes), np.nan, demands[DRAM])
    demands[DRAM] = np.fmax(counted_dram_ms, busy.dram / REACHABLE * time_ms)

    launch_ms = np.minimum(demands.pop(LAUNCH), 0.9 * time_ms)
    running_ms = time_ms - launch_ms
    loads = {unit: np.minimum(demand / running_ms, 1) for unit, demand in demands.items()}
    return Breakdown(launch_ms, running_ms, counted, loads)
