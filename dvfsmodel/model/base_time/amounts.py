"""How often a launch pays each cost, where a profiler's counters and the interpreter tell alike."""

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.placement import Placement
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import clip, fmax, minimum
from dvfsmodel.profiles.profile import SECTOR_BYTES, WARP_THREADS

Amounts = dict[str, Floats]  # by the name of the cost

TEXTURE_REQUEST_CYCLES = 8  # four texels a cycle
# Where only operations are counted: the median of the synthetic kernels that reach half the H100's FP32 peak.
INSTRUCTIONS_PER_FMA = 1.25
OLD_L1_LATENCY = 2.5  # before Volta, against Volta's


def common_amounts(
    columns: Columns, placement: Placement, gpu: Gpu, read: Floats, written: Floats
) -> Amounts:
    """`read` and `written` are DRAM bytes."""
    sm = gpu.sm
    fp32, fp64, fp16 = (
        known(first_known(instructions * WARP_THREADS, flops / flops_each))
        for instructions, flops, flops_each in (
            (columns.fp32_instructions, columns.fp32_flops, 2),
            (columns.fp64_instructions, columns.fp64_flops, 2),
            (columns.fp16_instructions, columns.fp16_flops, 4),
        )
    )
    arithmetic = (fp32 + fp64 + fp16) / WARP_THREADS
    instructions = first_known(columns.warp_instructions, INSTRUCTIONS_PER_FMA * arithmetic)
    l2_reads = known(columns.l2_read_bytes) / SECTOR_BYTES
    l2_writes = known(first_known(columns.l2_write_bytes / SECTOR_BYTES, columns.global_store_sectors))
    ones = columns.full(1)
    return {
        "issue": instructions / sm.issue_slots,
        "other_issue": known(instructions - arithmetic) / sm.issue_slots,
        # Before Volta a branch or a barrier stalls its scheduler.
        "control": known(columns.control_instructions) * (gpu.compute_capability < 7) * 4 / sm.issue_slots,
        "fp64_operands": fp64 / WARP_THREADS / sm.issue_slots,
        "fp32": fp32 / sm.fp32_lanes,
        "fp64": fp64 / sm.fp64_lanes,
        "fp16": fp16 / (sm.fp16_lanes or sm.fp32_lanes / 2),
        "special": known(columns.special_instructions) * (WARP_THREADS / sm.special_lanes),
        "integer": known(columns.integer_instructions) * (WARP_THREADS / sm.integer_lanes),
        "tensor": known(columns.tensor_flops) / (sm.tensor_flops or 2 * sm.fp32_lanes),
        "shared_wavefront": known(columns.shared_wavefronts),
        "store": known(columns.global_store_instructions),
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


def l1_latency(gpu: Gpu) -> float:
    return OLD_L1_LATENCY if gpu.compute_capability < 7 else 1


def known(column: Floats) -> Floats:
    """Unknown and negative amounts are none."""
    return fmax(column, 0)
