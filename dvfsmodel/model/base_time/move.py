"""What decides how measured times change on another card: how busy each unit was, and its rates."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu, architecture
from dvfsmodel.model.base_time.amounts import known
from dvfsmodel.model.base_time.breakdown import CostsByKind, breakdown_of, by_counts
from dvfsmodel.model.base_time.costs import (
    ATOMICS,
    BLOCKS,
    DRAM,
    FP16,
    FP32,
    FP64,
    ISSUE,
    L2,
    SHARED,
    SM_UNITS,
    TENSOR,
    UNNAMED_UNIT,
)
from dvfsmodel.model.base_time.counted import COALESCED
from dvfsmodel.model.base_time.examples import ran_by_default
from dvfsmodel.model.base_time.limits import is_estimated
from dvfsmodel.model.base_time.work import clock_ratios
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import clip
from dvfsmodel.profiles.kinds import waits_for_others
from dvfsmodel.profiles.profile import WARP_THREADS, Profile

SM_OVERLAP = 8  # the exponent of the smooth maximum of the SM's units
# Above this tensor load, few warps keep as many copies in flight as a full SM of others does.
TENSOR_KERNEL = 0.02
DENSE = 0.2  # at this share of a floating-point peak, the operations are most of the work
_IN_THE_SMS = (*SM_UNITS, UNNAMED_UNIT, BLOCKS)


class Move(NamedTuple):
    """An array for each field, with an element for each launch. Loads are shares of the running time."""

    fixed_ms: Floats  # the launch, and waiting for other GPUs
    running_ms: Floats
    least_ms: Floats  # what the target's data sheet allows at best
    # Where the counts tell all the work; else NaN.
    counted_ms: Floats  # the time by the counts alone on a target with unlike SMs
    counted_miss: Floats  # in log: how much longer than by its counts the launch took on the source
    dram_load: Floats  # NaN where the profile tells nothing of it
    l2_load: Floats
    sm_load: Floats  # of its busiest unit; NaN likewise
    arithmetic_load: Floats  # of its busiest floating-point pipe
    is_tensor: Floats
    is_counted: Floats  # its instructions were, and not only estimated
    occupancy: Floats
    scattered: Floats  # 0 to 1: from requests of whole lines to a sector for each thread
    l2_hit_rate: Floats  # of reads; 0 where unknown
    reach: Floats  # 0 to 1: whether it ran long enough to stream more than L2 holds
    spilled: Floats  # a repeated launch's DRAM traffic over the size of L2; NaN for other launches
    # How many times longer each takes on the target.
    dram_factor: Floats
    l2_factor: Floats
    sm_factor: Floats
    l2_size_ratio: Floats
    is_other_sm: Floats
    is_held: Floats  # by its power limit, at a clock that was inferred and not observed

    @property
    def gap(self) -> Floats:
        """In log: how much more DRAM's time grows than the SMs'."""
        return np.log(self.dram_factor / self.sm_factor)

    @property
    def is_learnable(self) -> Floats:
        """Whether it is like the moves that the learner saw: fully counted, between cards with one SM."""
        return self.is_counted * (1 - self.is_other_sm) * ~np.isnan(self.dram_load)

    @classmethod
    def joined(cls, moves: "list[Move]") -> "Move":
        return cls(*map(np.hstack, zip(*moves, strict=True)))


def move_of(columns: Columns, source: Gpu, target: Gpu, costs: CostsByKind) -> Move:
    parts = breakdown_of(columns, source, costs)
    loads, ones = parts.loads, np.ones(len(columns))
    core_ratio, mem_ratio = clock_ratios(columns, source)
    sm_side_ms = parts.counted.sm_side_ms * core_ratio  # at the default clock
    clock = source.default_core_mhz / target.default_core_mhz
    width = source.bus_bits / target.bus_bits
    is_same_sm = architecture(source.compute_capability) == architecture(target.compute_capability)
    if is_same_sm:  # such cards lower their own clocks alike
        core_ratio = np.where([_is_self_slowed(each, source) for each in columns.profiles], 1, core_ratio)
    # Among cards with one SM, L2 has slices for each memory channel.
    l2_factor = clock * (width if is_same_sm else source.sms / target.sms)
    sm_facts = (columns.ipc, columns.warp_instructions, columns.sm_utilisation)
    sm_load = reduce(np.maximum, (loads[unit] for unit in _IN_THE_SMS))
    arithmetic = reduce(np.maximum, (loads[unit] for unit in (FP32, FP64, FP16, TENSOR)))
    is_warm = np.array([profile.cache == "warm" for profile in columns.profiles])
    requests = columns.global_load_instructions + columns.global_store_instructions
    sectors_a_request = (columns.global_load_sectors + columns.global_store_sectors) / (requests + 1)
    is_own_work = np.array([not waits_for_others(profile.kernel) for profile in columns.profiles])
    l2_fill_ms = source.l2_kib * 1024 / (source.dram_bytes_per_cycle * source.default_mem_mhz * 1e3)
    is_tensor = loads[TENSOR] > TENSOR_KERNEL
    has_instructions = ~np.isnan(columns.warp_instructions)
    is_counted = has_instructions & [not is_estimated(profile) for profile in columns.profiles]
    sm_factor, counted_ms, counted_miss = _by_rates(loads, source, target), np.nan * ones, np.nan * ones
    is_dense = (arithmetic > np.fmax(loads[DRAM], DENSE)) & ~is_tensor
    if has_instructions.any() or (is_dense.any() and not is_same_sm):
        there = by_counts(columns.profiles, target, ones, ones, costs)
        sm_factor = np.where(has_instructions, there.sm_side_ms / sm_side_ms, sm_factor)
        is_told = is_dense | is_counted
        counted_ms = np.where(is_told & ~is_tensor & (not is_same_sm), there.time_ms, np.nan)
        counted_miss = np.where(is_told, np.log(columns.time_ms / parts.counted.time_ms), np.nan)
    return Move(
        counted_ms=counted_ms,
        counted_miss=counted_miss,
        fixed_ms=parts.launch_ms + parts.running_ms * ~is_own_work,
        running_ms=parts.running_ms * is_own_work,
        least_ms=_least_ms(columns, target) * is_own_work,
        dram_load=loads[DRAM],
        l2_load=np.maximum(loads[L2], loads[ATOMICS]),
        sm_load=np.where(np.isnan(first_known(*sm_facts)) & (arithmetic == 0), np.nan, sm_load),
        arithmetic_load=arithmetic,
        is_tensor=ones * is_tensor,
        is_counted=ones * is_counted,
        occupancy=np.where(is_tensor, 1, first_known(columns.occupancy, columns.occupancy_limit)),
        scattered=known(clip((sectors_a_request - COALESCED) / (WARP_THREADS - COALESCED), 0, 1)),
        l2_hit_rate=known(clip(1 - columns.dram_read_bytes / (columns.l2_read_bytes + 1), 0, 1)),
        reach=parts.running_ms / (parts.running_ms + l2_fill_ms),
        spilled=np.where(is_warm, columns.dram_bytes / (source.l2_kib * 1024), np.nan),
        dram_factor=mem_ratio * width * source.default_mem_mhz / target.default_mem_mhz,
        l2_factor=core_ratio * l2_factor,
        sm_factor=core_ratio * sm_factor,
        l2_size_ratio=ones * source.l2_kib / target.l2_kib,
        is_held=np.array(list(map(_is_held, columns.profiles)), dtype=float),
        is_other_sm=ones * (not is_same_sm),
    )


def _by_rates(loads: dict[str, Floats], source: Gpu, target: Gpu) -> Floats:
    """How many times longer the SMs take, by the rates of their busy units."""
    whole = source.sms * source.default_core_mhz / (target.sms * target.default_core_mhz)
    before, after = _unit_rates(source), _unit_rates(target)
    ratios = np.array([[before[unit] / after[unit]] for unit in before])
    busy = np.array([loads[unit] for unit in before])
    busy[-1] = np.maximum(busy[-1], 0.1)  # an SM that seems idle does something unnamed
    weights = busy**SM_OVERLAP
    mean = ((weights * ratios**SM_OVERLAP).sum(axis=0) / weights.sum(axis=0)) ** (1 / SM_OVERLAP)
    return np.asarray(whole * mean)


def _unit_rates(gpu: Gpu) -> dict[str, float]:
    """What one SM does in a cycle."""
    sm = gpu.sm
    return {
        ISSUE: sm.issue_slots,
        FP32: sm.fp32_lanes,
        FP64: sm.fp64_lanes,
        FP16: sm.fp16_lanes if sm.fp16_lanes > sm.special_lanes else sm.fp32_lanes / 2,
        TENSOR: sm.tensor_flops or 2 * sm.fp32_lanes,
        SHARED: 1,
        UNNAMED_UNIT: sm.issue_slots**0.5,  # half of real kernels fill the issue slots first, and the rest L1
    }


def _least_ms(columns: Columns, target: Gpu) -> Floats:
    """Operations at the target's peak rates, and the DRAM traffic that its L2 could not hold back."""
    cycles = np.zeros(len(columns))
    for flops, rate in (
        (columns.fp32_flops, 2 * target.sm.fp32_lanes),
        (columns.fp64_flops, 2 * target.sm.fp64_lanes),
    ):
        cycles = np.fmax(cycles, flops / rate)
    streamed = np.where(columns.dram_bytes > 2048 * target.l2_kib, columns.dram_bytes, 0)
    dram_ms = streamed / (target.dram_bytes_per_cycle * target.default_mem_mhz * 1e3)
    return np.asarray(np.maximum(cycles / (target.sms * target.default_core_mhz * 1e3), dram_ms))


def _is_self_slowed(profile: Profile, gpu: Gpu) -> bool:
    """Whether its clock was the card's own answer to tensor work, and not the power limit's doing."""
    is_observed = not (profile.core_is_cap or profile.timeline or profile.power_limit_w)
    uses_tensor = bool(profile.tensor_flops or profile.tensor_utilisation)
    return is_observed and uses_tensor and ran_by_default(profile, gpu)


def _is_held(profile: Profile) -> bool:
    """On a timeline it is the whole program that the limit holds, and not this kernel."""
    is_inferred = not profile.time_ci_ms and (profile.requested_core_mhz or 0) > (profile.core_mhz or 0)
    return is_inferred and profile.timeline is None
