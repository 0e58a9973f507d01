"""What only the interpreter can tell about a launch."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True, slots=True, kw_only=True)
class LineWaste:
    """What one line of the source spends beyond the least that its work needs, over the whole launch."""

    place: str  # "transpose.cu:7", or "PTX line 40" where the source is not known
    kind: str  # "load", "store", "shared", "atomic", "shared atomic", "local" or "branch"
    spent: float  # sectors, shared-memory wavefronts, atomic passes, or a branch's warp instructions
    needed: float  # the least, in the same unit
    requests: float = 0.0  # warp instructions that access memory
    lines: float = 0.0  # 128-byte lines that those look up
    wavefronts: float = 0.0  # their passes over the banks of L1
    l2_share: float = 1.0  # of the sectors, how many pass L1


@dataclass(frozen=True, slots=True, kw_only=True)
class Emulation:
    """Every field but the last is a float, and a column of the measurements table under its own name.

    Counts are for the whole launch, and instructions are counted once a warp.
    """

    footprint_bytes: float = 0.0  # distinct global and local memory that is read or written
    written_bytes: float = 0.0  # the part of it that is written
    data_dependence: float = 0.0  # 0 to 1: how much of the work hangs on buffer contents that were guessed
    count_log_error: float = 0.0  # what else could not be counted, as half a 90% interval of log time

    # A launch that follows the same launch. The Profile's DRAM bytes are those of a cold one.
    warm_dram_read_bytes: float = 0.0
    warm_dram_write_bytes: float = 0.0
    random_dram_read_bytes: float = 0.0  # the part of those in scattered pieces of one or two sectors
    random_dram_write_bytes: float = 0.0
    l2_requests: float = 0.0  # 128-byte lines that leave L1: read misses, stores and atomics
    l2_write_requests: float = 0.0  # the stores among them
    partial_write_requests: float = 0.0  # those of stores that leave a sector partly written

    l1_tag_lookups: float = 0.0  # 128-byte lines of each global, local and texture instruction
    l1_wavefronts: float = 0.0  # passes over the banks of L1 for the same instructions
    local_instructions: float = 0.0
    constant_replays: float = 0.0  # distinct addresses of each indexed constant load
    texture_instructions: float = 0.0

    global_atomic_instructions: float = 0.0
    global_atomic_passes: float = 0.0  # sectors, each as often as its most contended address is updated
    float_atomic_passes: float = 0.0  # those that add floating-point numbers
    same_address_atomics: float = 0.0  # passes through one sector of the most contended buffer
    shared_atomic_wavefronts: float = 0.0  # with bank and address conflicts; not in `shared_wavefronts`

    conversion_instructions: float = 0.0  # the part of `special_instructions` that converts or counts bits
    shuffle_instructions: float = 0.0  # with votes, matches and warp reductions
    barrier_instructions: float = 0.0
    integer_multiply_instructions: float = 0.0  # the part of `integer_instructions` on the FMA pipe
    float_logic_instructions: float = 0.0  # FP32 compares, selects, minima: on the integer pipe, in no count
    uniform_instructions: float = 0.0  # the part of `integer_instructions` that a whole warp has in common
    tensor_cycles: float = 0.0  # of one SM's tensor cores together, whatever the number format

    # The mean warp, alone on its SM: it issues in order, and waits for each result that it needs.
    path_alu_cycles: float = 0.0  # issue and arithmetic latency
    path_shared_trips: float = 0.0  # dependent round trips to shared memory, shuffles included
    path_l1_trips: float = 0.0
    path_l2_trips: float = 0.0  # in a warm launch
    path_dram_trips: float = 0.0  # in a warm launch
    path_cold_dram_trips: float = 0.0  # in a cold one; the extra ones come out of `path_l2_trips`
    path_barriers: float = 0.0
    path_wait_ms: float = 0.0  # a block's longest warp asleep or watching a clock, at the default clocks
    path_sleep_ms: float = 0.0  # the part of that which no clock changes

    warp_imbalance: float = 1.0  # a block's longest warp over its mean warp, by path length
    block_imbalance: float = 1.0  # the longest block over the mean block

    waste: tuple[LineWaste, ...] = ()  # the worst lines of each kind

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        return cls(**{**stored, "waste": tuple(LineWaste(**each) for each in stored["waste"])})


EMULATION_COLUMNS = tuple(each.name for each in fields(Emulation) if each.type is float)
