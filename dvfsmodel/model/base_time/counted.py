"""How often a launch pays each cost, as far as a profiler's counters tell."""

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
from dvfsmodel.profiles.columns import Columns, first_known
from dvfsmodel.profiles.elementwise import clip, maximum, minimum, where
from dvfsmodel.profiles.profile import LINE_SECTORS, SECTOR_BYTES, WARP_THREADS

COALESCED = 8  # sectors that a warp's request for neighbouring doubles takes
LOADS_IN_FLIGHT = 4  # the compiler unrolls a loop this many times, and issues those loads together
SLOW_FP64_LANES = 16  # with fewer, conversions to and from FP64 crowd the same few units
GEFORCE_TEXTURE_CYCLES = {5.2: 0.5, 6.1: 0.5}  # of a transaction: these SMs have two texture caches


def counted_amounts(columns: Columns, placement: Placement, gpu: Gpu) -> Amounts:
    written = known(columns.dram_write_bytes)
    read = known(first_known(columns.dram_read_bytes, columns.dram_bytes - written))
    amounts = common_amounts(columns, placement, gpu, read, written)
    loads = known(first_known(columns.global_load_instructions, columns.global_load_sectors / LINE_SECTORS))
    stores, l2_reads = amounts["store"], amounts["l2_read"]
    if gpu.sm.fp64_lanes < SLOW_FP64_LANES:
        # No counter has conversions. Each FP32 value that meets FP64 arithmetic needs one.
        narrow = l2_reads <= (LINE_SECTORS + 1) * loads
        single = amounts["fp32"] * gpu.sm.fp32_lanes + narrow * (loads + stores) * WARP_THREADS
        amounts["fp64"] += minimum(amounts["fp64"], single / gpu.sm.fp64_lanes)
        neighbours = known(columns.fp32_instructions) + known(columns.shared_instructions) + loads
        conversions = minimum(neighbours, known(columns.fp64_instructions))
        amounts["fp64_conversion"] = conversions * (WARP_THREADS / gpu.sm.fp64_lanes)
    accesses = known(columns.shared_instructions) + loads + stores
    if gpu.compute_capability <= 7:
        textures = known(columns.texture_transactions)
        amounts["texture"] = textures * GEFORCE_TEXTURE_CYCLES.get(gpu.compute_capability, 1)
        loads = where(loads > 0, loads, textures / TEXTURE_REQUEST_CYCLES)
    else:
        sectors = known(columns.global_load_sectors) + known(columns.global_store_sectors)
        amounts["l1_wavefront"] = maximum(sectors / LINE_SECTORS, loads + stores)

    # Counters do not tell what depends on what. A warp's first loads go out together, and in a loop a store
    # keeps the next load from starting early.
    serial = clip(stores / (loads + 1), 1 / LOADS_IN_FLIGHT, 1)
    trips = minimum(loads / placement.warps, 1) + known(loads / placement.warps - LOADS_IN_FLIGHT) * serial
    reach_l2 = minimum(l2_reads / LINE_SECTORS / (loads + 1), 1)
    reach_dram = reach_l2 * minimum(read / SECTOR_BYTES / (l2_reads + 1), 1)
    load_sectors, atomics = known(columns.global_load_sectors), known(columns.global_atomic_sectors)
    return amounts | {
        "access_issue": accesses / gpu.sm.issue_slots,
        "l1_miss": l2_reads * (gpu.compute_capability >= 7),  # from Volta on, shared memory is part of L1
        "l2_scattered_read": known(load_sectors - COALESCED * loads)
        * minimum(l2_reads / (load_sectors + 1), 1),
        "l2_scattered_write": known(
            columns.global_store_sectors - COALESCED * columns.global_store_instructions
        ),
        "atomic": atomics,
        "dram_atomic": minimum(written, SECTOR_BYTES * atomics),
        "path_instruction": amounts["issue"] * gpu.sm.issue_slots / placement.warps,
        "path_wavefront": amounts["shared_wavefront"] / placement.warps,
        "path_l1": trips * (1 - reach_l2) * l1_latency(gpu),
        "path_l2": trips * (reach_l2 - reach_dram),
        "path_dram": trips * reach_dram,
        "path_divergent_trip": trips * (reach_l2 + reach_dram) * known(1 - columns.warp_efficiency),
        "path_straggler": np.sqrt(trips * reach_dram) * np.log(placement.block_warps),
    }
