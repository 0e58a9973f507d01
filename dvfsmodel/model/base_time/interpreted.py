"""How often a launch pays each cost, from the interpreter's finer counts."""

from operator import attrgetter

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.amounts import (
    TEXTURE_REQUEST_CYCLES,
    Amounts,
    common_amounts,
    known,
    l1_latency,
)
from dvfsmodel.model.base_time.placement import Placement
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.elementwise import minimum, where
from dvfsmodel.profiles.profile import WARP_THREADS

SLICE_SECTORS = 16  # this many neighbouring sectors lie in one slice of L2, which updates one at a time
HOPPER_MMA_SLOWDOWN = {9.0: 1.5}  # its data sheet's rate takes wgmma, and not the mma that older cards have


def interpreted_amounts(columns: Columns, placement: Placement, gpu: Gpu) -> Amounts:
    seen = Seen(columns)
    cold = columns.column((profile.cache == "cold" for profile in columns.profiles), np.bool_)
    read = where(cold, known(columns.dram_read_bytes), seen.warm_dram_read_bytes)
    written = where(cold, known(columns.dram_write_bytes), seen.warm_dram_write_bytes)
    amounts = common_amounts(columns, placement, gpu, read, written)
    dram_trips = where(cold, seen.path_cold_dram_trips, seen.path_dram_trips)
    return (
        amounts
        | _inside_sm(amounts, columns, seen, gpu)
        | _beyond_l1(amounts, columns, seen, gpu)
        | _path(columns, seen, placement, gpu, dram_trips)
    )


class Seen:
    """`Columns` for the fields of the profiles' `Emulation`."""

    def __init__(self, columns: Columns) -> None:
        self._column, self._emulations = columns.column, [profile.emulation for profile in columns.profiles]

    def __getattr__(self, name: str) -> Floats:
        column: Floats = self._column(map(attrgetter(name), self._emulations))
        setattr(self, name, column)
        return column


def _inside_sm(common: Amounts, columns: Columns, seen: Seen, gpu: Gpu) -> Amounts:
    sm = gpu.sm
    multiplies = seen.integer_multiply_instructions
    off_pipe = multiplies + seen.uniform_instructions * (gpu.compute_capability >= 7.5)
    logic = seen.float_logic_instructions
    tensor = seen.tensor_cycles * HOPPER_MMA_SLOWDOWN.get(gpu.compute_capability, 1)
    loads = known(columns.global_load_instructions)
    return {
        "special_issue": known(columns.special_instructions) / sm.issue_slots,
        "memory_issue": (loads + common["store"] + known(columns.shared_instructions)) / sm.issue_slots,
        "l1_load": loads,
        "fp32": common["fp32"] + multiplies * (WARP_THREADS / sm.fp32_lanes),
        "integer": known(common["integer"] + (logic - off_pipe) * (WARP_THREADS / sm.integer_lanes)),
        "tensor": tensor,
        "tensor_issue": tensor,
        "l1_wavefront": seen.l1_wavefronts,
        "l1_fill": common["l2_read"],
        "l1_lookup": seen.l1_tag_lookups,
        "l1_divergent_lookup": seen.l1_tag_lookups * known(1 - columns.warp_efficiency),
        "l1_request": seen.l2_requests,
        "fp64_issue": common["fp64_operands"],
        "shuffle": seen.shuffle_instructions,
        "barrier": seen.barrier_instructions,
        "shared_atomic": seen.shared_atomic_wavefronts,
        "texture": seen.texture_instructions * TEXTURE_REQUEST_CYCLES,
        "constant_replay": seen.constant_replays,
    }


def _beyond_l1(common: Amounts, columns: Columns, seen: Seen, gpu: Gpu) -> Amounts:
    passes = known(columns.global_atomic_sectors)
    same_slice = minimum(passes, seen.same_address_atomics * SLICE_SECTORS)
    float_share = seen.float_atomic_passes / (passes + 1)
    read_requests = known(seen.l2_requests - seen.l2_write_requests - passes)
    return {
        "l2_lone_sector": known(2 * read_requests - common["l2_read"]),
        "l2_lookup": seen.l1_tag_lookups,  # the more lines a warp asks for, the less of them L1 keeps
        "l2_partial_write": seen.partial_write_requests,
        "atomic": passes,
        "same_slice": same_slice,
        # A float addition is slow to finish, and only other sectors' turns in the slice can hide that.
        "same_address": known(1.5 * seen.same_address_atomics - 0.5 * same_slice) * float_share,
        "dram_random_read": seen.random_dram_read_bytes,
        # L2 gathers writes into whole lines while it holds much of their target.
        "dram_random_write": seen.random_dram_write_bytes
        * minimum(seen.written_bytes / (2048 * gpu.l2_kib), 1),
    }


def _path(columns: Columns, seen: Seen, placement: Placement, gpu: Gpu, dram_trips: Floats) -> Amounts:
    """A block holds its place until its longest warp ends, and the longest block may come last."""
    longest = seen.warp_imbalance * (1 + (seen.block_imbalance - 1) / placement.waves)
    l2_trips = known(seen.path_l2_trips + seen.path_dram_trips - dram_trips)
    lines_a_trip = 1 + seen.l2_requests / placement.warps / (dram_trips + l2_trips + 1)
    accesses = known(columns.global_load_instructions + columns.global_store_instructions)
    replays = known(seen.l1_wavefronts - accesses) + known(
        columns.shared_wavefronts - columns.shared_instructions
    )
    a_warp = seen.warp_imbalance / placement.warps
    return {
        "path_issue": a_warp * known(columns.warp_instructions),
        "path_branch": a_warp * known(columns.control_instructions),
        "path_special": a_warp * known(columns.special_instructions),
        "path_store": a_warp * known(columns.global_store_instructions),
        "path_alu": longest * seen.path_alu_cycles,
        "path_shared": longest * seen.path_shared_trips,
        "path_l1": longest * seen.path_l1_trips * l1_latency(gpu),
        "path_replay": longest * replays / placement.warps,
        "path_barrier": seen.path_barriers,
        "path_barrier_warp": seen.path_barriers * placement.block_warps,
        "path_l2": longest * l2_trips,
        "path_dram": longest * dram_trips,
        # DRAM's latency varies, and it is the slowest line and the slowest warp that are waited for.
        "path_slowest_line": longest * dram_trips * np.log(lines_a_trip),
        "path_slowest_l2_line": longest * l2_trips * np.log(lines_a_trip),
        "path_slowest_warp": np.sqrt(dram_trips) * np.log(placement.block_warps),
    }
