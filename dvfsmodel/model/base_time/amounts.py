"""How often a launch pays each cost, from a profiler's counters or from the interpreter's finer counts."""

from operator import attrgetter

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.placement import Placement
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import clip, fmax, maximum, minimum, where
from dvfsmodel.profiles.profile import SECTOR_BYTES, WARP_THREADS

Amounts = dict[str, Floats]  # by the name of the cost

LINE_SECTORS = 4
COALESCED = 8  # sectors that a warp's request for neighbouring doubles takes
SLICE_SECTORS = 16  # this many neighbouring sectors lie in one slice of L2, which updates one at a time
LOADS_IN_FLIGHT = 4  # the compiler unrolls a loop this many times, and issues those loads together
TEXTURE_REQUEST_CYCLES = 8  # four texels a cycle
SLOW_FP64_LANES = 16  # with fewer, conversions to and from FP64 crowd the same few units
GEFORCE_TEXTURE_CYCLES = {5.2: 0.5, 6.1: 0.5}  # of a transaction: these SMs have two texture caches
HOPPER_MMA_SLOWDOWN = {9.0: 1.5}  # its data sheet's rate takes wgmma, and not the mma that older cards have
# Where only operations are counted: the median of the synthetic kernels that reach half the H100's FP32 peak.
INSTRUCTIONS_PER_FMA = 1.25
OLD_L1_LATENCY = 2.5  # before Volta, against Volta's


def counted_amounts(columns: Columns, placement: Placement, gpu: Gpu) -> Amounts:
    written = _known(columns.dram_write_bytes)
    read = _known(first_known(columns.dram_read_bytes, columns.dram_bytes - written))
    amounts = _common(columns, placement, gpu, read, written)
    loads = _known(first_known(columns.global_load_instructions, columns.global_load_sectors / LINE_SECTORS))
    stores, l2_reads = amounts["store"], amounts["l2_read"]
    if gpu.sm.fp64_lanes < SLOW_FP64_LANES:
        # No counter has conversions. Each FP32 value that meets FP64 arithmetic needs one.
        narrow = l2_reads <= (LINE_SECTORS + 1) * loads
        single = amounts["fp32"] * gpu.sm.fp32_lanes + narrow * (loads + stores) * WARP_THREADS
        amounts["fp64"] += minimum(amounts["fp64"], single / gpu.sm.fp64_lanes)
        neighbours = _known(columns.fp32_instructions) + _known(columns.shared_instructions) + loads
        conversions = minimum(neighbours, _known(columns.fp64_instructions))
        amounts["fp64_conversion"] = conversions * (WARP_THREADS / gpu.sm.fp64_lanes)
    accesses = _known(columns.shared_instructions) + loads + stores
    if gpu.compute_capability <= 7:
        textures = _known(columns.texture_transactions)
        amounts["texture"] = textures * GEFORCE_TEXTURE_CYCLES.get(gpu.compute_capability, 1)
        loads = where(loads > 0, loads, textures / TEXTURE_REQUEST_CYCLES)
    else:
        sectors = _known(columns.global_load_sectors) + _known(columns.global_store_sectors)
        amounts["l1_wavefront"] = maximum(sectors / LINE_SECTORS, loads + stores)

    # Counters do not tell what depends on what. A warp's first loads go out together, and in a loop a store
    # keeps the next load from starting early.
    serial = clip(stores / (loads + 1), 1 / LOADS_IN_FLIGHT, 1)
    trips = minimum(loads / placement.warps, 1) + _known(loads / placement.warps - LOADS_IN_FLIGHT) * serial
    reach_l2 = minimum(l2_reads / LINE_SECTORS / (loads + 1), 1)
    reach_dram = reach_l2 * minimum(read / SECTOR_BYTES / (l2_reads + 1), 1)
    load_sectors, atomics = _known(columns.global_load_sectors), _known(columns.global_atomic_sectors)
    return amounts | {
        "access_issue": accesses / gpu.sm.issue_slots,
        "l1_miss": l2_reads * (gpu.compute_capability >= 7),  # from Volta on, shared memory is part of L1
        "l2_scattered_read": _known(load_sectors - COALESCED * loads)
        * minimum(l2_reads / (load_sectors + 1), 1),
        "l2_scattered_write": _known(columns.global_store_sectors - COALESCED * stores),
        "atomic": atomics,
        "dram_atomic": minimum(written, SECTOR_BYTES * atomics),
        "path_instruction": amounts["issue"] * gpu.sm.issue_slots / placement.warps,
        "path_wavefront": amounts["shared_wavefront"] / placement.warps,
        "path_l1": trips * (1 - reach_l2) * _l1_latency(gpu),
        "path_l2": trips * (reach_l2 - reach_dram),
        "path_dram": trips * reach_dram,
        "path_divergent_trip": trips * (reach_l2 + reach_dram) * _known(1 - columns.warp_efficiency),
        "path_straggler": np.sqrt(trips * reach_dram) * np.log(placement.block_warps),
    }


def interpreted_amounts(columns: Columns, placement: Placement, gpu: Gpu) -> Amounts:
    seen = Seen(columns)
    cold = columns.column((profile.cache == "cold" for profile in columns.profiles), np.bool_)
    read = where(cold, _known(columns.dram_read_bytes), seen.warm_dram_read_bytes)
    written = where(cold, _known(columns.dram_write_bytes), seen.warm_dram_write_bytes)
    amounts = _common(columns, placement, gpu, read, written)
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
    loads = _known(columns.global_load_instructions)
    return {
        "special_issue": _known(columns.special_instructions) / sm.issue_slots,
        "memory_issue": (loads + common["store"] + _known(columns.shared_instructions)) / sm.issue_slots,
        "l1_load": loads,
        "fp32": common["fp32"] + multiplies * (WARP_THREADS / sm.fp32_lanes),
        "integer": _known(common["integer"] + (logic - off_pipe) * (WARP_THREADS / sm.integer_lanes)),
        "tensor": tensor,
        "tensor_issue": tensor,
        "l1_wavefront": seen.l1_wavefronts,
        "l1_fill": common["l2_read"],
        "l1_lookup": seen.l1_tag_lookups,
        "l1_divergent_lookup": seen.l1_tag_lookups * _known(1 - columns.warp_efficiency),
        "l1_request": seen.l2_requests,
        "fp64_issue": common["fp64_operands"],
        "shuffle": seen.shuffle_instructions,
        "barrier": seen.barrier_instructions,
        "shared_atomic": seen.shared_atomic_wavefronts,
        "texture": seen.texture_instructions * TEXTURE_REQUEST_CYCLES,
        "constant_replay": seen.constant_replays,
    }


def _beyond_l1(common: Amounts, columns: Columns, seen: Seen, gpu: Gpu) -> Amounts:
    passes = _known(columns.global_atomic_sectors)
    same_slice = minimum(passes, seen.same_address_atomics * SLICE_SECTORS)
    float_share = seen.float_atomic_passes / (passes + 1)
    read_requests = _known(seen.l2_requests - seen.l2_write_requests - passes)
    return {
        "l2_lone_sector": _known(2 * read_requests - common["l2_read"]),
        "l2_lookup": seen.l1_tag_lookups,  # the more lines a warp asks for, the less of them L1 keeps
        "l2_partial_write": seen.partial_write_requests,
        "atomic": passes,
        "same_slice": same_slice,
        # A float addition is slow to finish, and only other sectors' turns in the slice can hide that.
        "same_address": _known(1.5 * seen.same_address_atomics - 0.5 * same_slice) * float_share,
        "dram_random_read": seen.random_dram_read_bytes,
        # L2 gathers writes into whole lines while it holds much of their target.
        "dram_random_write": seen.random_dram_write_bytes
        * minimum(seen.written_bytes / (2048 * gpu.l2_kib), 1),
    }


def _path(columns: Columns, seen: Seen, placement: Placement, gpu: Gpu, dram_trips: Floats) -> Amounts:
    """A block holds its place until its longest warp ends, and the longest block may come last."""
    longest = seen.warp_imbalance * (1 + (seen.block_imbalance - 1) / placement.waves)
    l2_trips = _known(seen.path_l2_trips + seen.path_dram_trips - dram_trips)
    lines_a_trip = 1 + seen.l2_requests / placement.warps / (dram_trips + l2_trips + 1)
    accesses = _known(columns.global_load_instructions + columns.global_store_instructions)
    replays = _known(seen.l1_wavefronts - accesses) + _known(
        columns.shared_wavefronts - columns.shared_instructions
    )
    a_warp = seen.warp_imbalance / placement.warps
    return {
        "path_issue": a_warp * _known(columns.warp_instructions),
        "path_branch": a_warp * _known(columns.control_instructions),
        "path_special": a_warp * _known(columns.special_instructions),
        "path_store": a_warp * _known(columns.global_store_instructions),
        "path_alu": longest * seen.path_alu_cycles,
        "path_shared": longest * seen.path_shared_trips,
        "path_l1": longest * seen.path_l1_trips * _l1_latency(gpu),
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


def _common(columns: Columns, placement: Placement, gpu: Gpu, read: Floats, written: Floats) -> Amounts:
    """What both kinds of profile tell alike. `read` and `written` are DRAM bytes."""
    sm = gpu.sm
    fp32, fp64, fp16 = (
        _known(first_known(instructions * WARP_THREADS, flops / flops_each))
        for instructions, flops, flops_each in (
            (columns.fp32_instructions, columns.fp32_flops, 2),
            (columns.fp64_instructions, columns.fp64_flops, 2),
            (columns.fp16_instructions, columns.fp16_flops, 4),
        )
    )
    arithmetic = (fp32 + fp64 + fp16) / WARP_THREADS
    instructions = first_known(columns.warp_instructions, INSTRUCTIONS_PER_FMA * arithmetic)
    l2_reads = _known(columns.l2_read_bytes) / SECTOR_BYTES
    l2_writes = _known(first_known(columns.l2_write_bytes / SECTOR_BYTES, columns.global_store_sectors))
    ones = columns.full(1)
    return {
        "issue": instructions / sm.issue_slots,
        "other_issue": _known(instructions - arithmetic) / sm.issue_slots,
        # Before Volta a branch or a barrier stalls its scheduler.
        "control": _known(columns.control_instructions) * (gpu.compute_capability < 7) * 4 / sm.issue_slots,
        "fp64_operands": fp64 / WARP_THREADS / sm.issue_slots,
        "fp32": fp32 / sm.fp32_lanes,
        "fp64": fp64 / sm.fp64_lanes,
        "fp16": fp16 / (sm.fp16_lanes or sm.fp32_lanes / 2),
        "special": _known(columns.special_instructions) * (WARP_THREADS / sm.special_lanes),
        "integer": _known(columns.integer_instructions) * (WARP_THREADS / sm.integer_lanes),
        "tensor": _known(columns.tensor_flops) / (sm.tensor_flops or 2 * sm.fp32_lanes),
        "shared_wavefront": _known(columns.shared_wavefronts),
        "store": _known(columns.global_store_instructions),
        "port_sector": l2_reads,
        "l2_read": l2_reads,
        "l2_write": l2_writes,
        "l2_duplex": -minimum(l2_reads, l2_writes),  # reads and writes partly overlap
        "dram_read": read,
        "dram_write": written,
        "dram_turnaround": 2 * read * written / (read + written + 1),
        # Lines that are written often leave L2 in no order, unlike a stream's.
        "dram_eviction": clip(l2_writes * SECTOR_BYTES - written, 0, written),
        "block_start": ones,
        "warp_start": placement.block_warps,
        "block": placement.blocks,
        "block_dispatch": placement.blocks,
        "launch": ones,
    }


def _l1_latency(gpu: Gpu) -> float:
    return OLD_L1_LATENCY if gpu.compute_capability < 7 else 1


def _known(column: Floats) -> Floats:
    """Unknown and negative amounts are none."""
    return fmax(column, 0)
