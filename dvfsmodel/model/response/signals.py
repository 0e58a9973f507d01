"""What a profile says about its kernel's limits, in terms that mean the same on every card."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import L2_BYTES_PER_SM_CYCLE, Gpu
from dvfsmodel.model.response.levels import ACTIVITY, TRAFFIC, levels
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import anywhere, clip, fmax, isnan, maximum, minimum, where
from dvfsmodel.profiles.utilisation import utilisation

# Where fitting starts from. DRAM's traffic crosses L2 and a fabric to the SMs, both at about the core clock.
FABRIC_BYTES_PER_SM_CYCLE, FABRIC_BYTES_PER_BUS_BIT_CYCLE = 16, 2
# The most that a card's DRAM outruns that fabric at its default clocks, if its figures are known or guessed.
MOST_OVER_FABRIC, GUESSED_OVER_FABRIC = 0.9, 0.75
APPLICATION_MS = 1000  # DCGM activity over this long is of a whole program, host work included
PROGRAM_MS = (1, 10)  # from the one time to the other, an unnamed launch gets likelier to be a whole job
BRIEF_MS = (3, 8, 50, 200)  # a pass of a network waits for its launches between the middle two
# What an unknown value counts as.
TYPICAL_OCCUPANCY, TYPICAL_WRITES, TYPICAL_DRAM_BYTES_PER_SM_CYCLE, TYPICAL_LOAD = 0.8, 0.4, 5, 0.75


class Signals(NamedTuple):
    """One value for each profile. The units' fields are shares of their peak, and 0 where unknown."""

    level: Any
    dram: Floats
    fabric: Floats
    issue: Floats
    arithmetic: Floats
    tensor: Floats
    fp64: Floats
    special: Floats
    shared: Floats
    texture: Floats
    l2: Floats
    occupancy: Floats  # less the typical one
    eligible: Floats  # the logarithm of the warps that are ready for each issue slot; NaN where unknown
    writes: Floats  # their share of DRAM traffic
    l2_excess: Floats  # the logarithm of L2 traffic over DRAM traffic
    load: Floats  # the logarithm of the power over what a typical kernel draws at that clock
    idleness: Floats  # 0 to 1: how little of its time a job's matrix products and DRAM traffic explain
    program: Floats  # 0 for a kernel, 1 for what may well be a whole job
    brief: Floats  # 1 for what may be one short pass of a job, whose launches can outlast its kernels
    application: Floats  # 1 for a long job whose use of DRAM is known, else 0
    activity: Floats
    time_us: Floats
    clock: Floats  # the core clock over the card's top one
    few_fp64_lanes: Floats  # 1 or 0: conversions then queue for the same lanes, uncounted
    prefetching: Floats  # 1 for tensor work from Ampere on, which hides latency without many warps
    partitioned_l2: Floats  # 1 from Ampere on, whose fabric is wider


def signals(columns: Columns, gpu: Gpu) -> Signals:
    level, busy = levels(columns), utilisation(columns, gpu)
    activity = first_known(busy.active, 1.0)
    peak_bytes = gpu.dram_bytes_per_cycle / gpu.sms * columns.mem_mhz / columns.core_mhz  # an SM and cycle
    is_kernel = level < ACTIVITY
    if anywhere(~is_kernel):
        is_kernel |= columns.column(
            (bool(each.grid or each.timeline or each.synthetic) for each in columns.profiles), np.bool_
        )
    application = (level <= TRAFFIC) & (columns.time_ms >= APPLICATION_MS) & ~is_kernel
    # DCGM also samples the gaps between launches, which a kernel's time leaves out.
    sampled = where((level == ACTIVITY) & ~application, maximum(activity, 0.5), 1)
    typical_dram = 1 / (1 + peak_bytes / TYPICAL_DRAM_BYTES_PER_SM_CYCLE)
    dram = minimum(first_known(busy.dram / sampled, typical_dram), 1)
    # A profiler's summaries of the SM and of L1 stand in for missing counts of their parts.
    uncounted = isnan(busy.fp64) & ~isnan(busy.issue)
    has_no_shared = columns.shared_wavefronts == 0
    pipes = busiest(busy.fp32, busy.fp16, busy.tensor, columns.fp32_utilisation)
    counted_l2 = where(isnan(columns.l2_read_bytes), np.nan, L2_BYTES_PER_SM_CYCLE * busy.l2)
    writes = columns.dram_write_bytes / (columns.dram_read_bytes + columns.dram_write_bytes + 1)
    clock = columns.core_mhz / max(gpu.core_clocks_mhz)
    may_be_a_pass = (level > TRAFFIC) | (busy.tensor > 0)
    return Signals(
        level=level,
        dram=dram,
        fabric=dram * peak_bytes / fabric_bytes_per_sm_cycle(gpu),
        issue=busiest(first_known(busy.issue, busy.busiest_in_sm)),
        arithmetic=busiest(pipes, busy.integer, busy.busiest_in_sm * uncounted),
        tensor=busiest(busy.tensor),
        fp64=busiest(busy.fp64, columns.fp64_utilisation),
        special=busiest(busy.special),
        shared=busiest(busy.shared, busy.busiest_in_l1 * ~has_no_shared),
        texture=busiest(first_known(busy.texture, busy.busiest_in_l1 * has_no_shared)),
        l2=busiest(busy.l2),
        occupancy=first_known(columns.occupancy - TYPICAL_OCCUPANCY, 0.0),
        eligible=np.log(columns.eligible_warps / gpu.sm.issue_slots + 0.05),
        writes=first_known(writes, TYPICAL_WRITES),
        # Traffic of under a third of a byte a cycle says nothing either way.
        l2_excess=np.log(minimum(fmax((counted_l2 + 0.3) / (dram * peak_bytes + 0.3), 1), 8)),
        load=first_known(_load(columns, gpu, clock), 0.0),
        idleness=where(busy.tensor > 0, fmax(1 - 1.5 * (pipes + busy.dram), 0), 0),
        program=where(level == ACTIVITY, application, _between(columns.time_ms, *PROGRAM_MS) * ~is_kernel),
        brief=(_between(columns.time_ms, *BRIEF_MS[:2]) - _between(columns.time_ms, *BRIEF_MS[2:]))
        * may_be_a_pass,
        application=where(application, 1.0, 0.0),
        activity=activity,
        time_us=1e3 * columns.time_ms,
        clock=clock,
        few_fp64_lanes=columns.full(gpu.sm.fp64_lanes <= 4),
        prefetching=where(busy.tensor > 0.01, float(gpu.compute_capability >= 8), 0.0),
        partitioned_l2=columns.full(gpu.compute_capability >= 8),
    )


def busiest(*shares: Floats) -> Floats:
    return minimum(fmax(reduce(fmax, shares), 0), 1)


def _between(values: Floats, low: float, high: float) -> Floats:
    """From 0 at `low` to 1 at `high`, on a logarithmic scale."""
    return clip(np.log(values / low) / np.log(high / low), 0, 1)


def fabric_bytes_per_sm_cycle(gpu: Gpu) -> float:
    peak_bytes = gpu.dram_bytes_per_cycle / gpu.sms * gpu.default_mem_mhz / gpu.default_core_mhz
    narrowest = min(FABRIC_BYTES_PER_SM_CYCLE, FABRIC_BYTES_PER_BUS_BIT_CYCLE * gpu.bus_bits / gpu.sms)
    return max(narrowest, peak_bytes / (GUESSED_OVER_FABRIC if gpu.is_guess else MOST_OVER_FABRIC))


def _load(columns: Columns, gpu: Gpu, clock: Floats) -> Floats:
    """A rough curve serves every card here: the power model's own needs the time's response first."""
    clock = minimum(clock, 1)
    typical_w = TYPICAL_LOAD * (gpu.power_limit_w or np.nan) * (0.25 + 0.35 * clock + 0.4 * clock**5)
    return np.log(clip(where(columns.power_w > 0, columns.power_w, np.nan) / typical_w, 0.25, 2))
