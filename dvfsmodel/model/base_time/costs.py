"""What each thing that a kernel does costs, and which unit of the card pays."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from dvfsmodel.profiles.columns import Floats

ISSUE = "instruction issue"
FP32 = "FP32 arithmetic"
FP64 = "FP64 arithmetic"
FP16 = "FP16 arithmetic"
INTEGER = "integer arithmetic"
SPECIAL = "special functions"
TENSOR = "tensor cores"
BARRIERS = "barriers"
SHARED = "shared memory and L1"
L1 = "L1 lookups"
PORT = "the SMs' links to L2"
L2 = "L2 bandwidth"
ATOMICS = "atomics"
DRAM = "DRAM bandwidth"
LATENCY = "latency"
BLOCKS = "block launches"
LAUNCH = "launch overhead"
UNNAMED_UNIT = "the SMs"  # the busiest unit inside them, where a profiler says no more
PIPES = (ISSUE, FP32, FP64, FP16, INTEGER, SPECIAL, TENSOR, BARRIERS)
SM_UNITS = (*PIPES, SHARED, L1, PORT)
UNITS = (*SM_UNITS, L2, ATOMICS, DRAM, LATENCY, BLOCKS, LAUNCH)


class Scale(Enum):
    """What an amount times its cost is measured in."""

    SM_CYCLES = auto()  # summed over the SMs, of which the busiest decides
    POOLED_CYCLES = auto()  # likewise, of something that all SMs share
    CARD_NS = auto()
    PATH_CYCLES = auto()  # of one warp, paid once a wave
    PATH_NS = auto()
    DRAM_BYTES = auto()  # at the data sheet's bandwidth


class Cost(NamedTuple):
    unit: str | None
    scale: Scale | None
    typical: float  # where a fit starts
    leeway: float  # how far, in log, a fit may move it on weak evidence


# A rate on the data sheet is held tightly, so that a pipe which no training kernel fills stays sane.
_DATA_SHEET, _CLOSE, _KNOWN, _OPEN = 0.04, 0.1, 0.3, 1.0

# Each is paid for an amount of the same name, in amounts.py, counted.py or interpreted.py.
COSTS = {
    "issue": Cost(ISSUE, Scale.SM_CYCLES, 1.03, _CLOSE),
    "control": Cost(ISSUE, Scale.SM_CYCLES, 0.3, _KNOWN),
    "tensor_issue": Cost(ISSUE, Scale.SM_CYCLES, 0.3, _OPEN),
    "special_issue": Cost(ISSUE, Scale.SM_CYCLES, 0.3, _OPEN),
    "memory_issue": Cost(ISSUE, Scale.SM_CYCLES, 0.2, _OPEN),
    "access_issue": Cost(ISSUE, Scale.SM_CYCLES, 0.2, _OPEN),
    "other_issue": Cost(ISSUE, Scale.SM_CYCLES, 0.15, _OPEN),
    "fp64_issue": Cost(ISSUE, Scale.SM_CYCLES, 0.3, _OPEN),
    "fp32": Cost(FP32, Scale.SM_CYCLES, 1.03, _DATA_SHEET),
    "fp64_operands": Cost(FP64, Scale.SM_CYCLES, 0.2, _OPEN),
    "fp64": Cost(FP64, Scale.SM_CYCLES, 1.03, _DATA_SHEET),
    "fp64_conversion": Cost(FP64, Scale.SM_CYCLES, 0.3, _OPEN),
    "fp16": Cost(FP16, Scale.SM_CYCLES, 1.03, _CLOSE),
    "integer": Cost(INTEGER, Scale.SM_CYCLES, 1.03, _CLOSE),
    "special": Cost(SPECIAL, Scale.SM_CYCLES, 1.03, _DATA_SHEET),
    "tensor": Cost(TENSOR, Scale.SM_CYCLES, 1.05, _CLOSE),
    "barrier": Cost(BARRIERS, Scale.SM_CYCLES, 2.0, _KNOWN),
    "shared_wavefront": Cost(SHARED, Scale.SM_CYCLES, 1.03, _DATA_SHEET),
    "l1_wavefront": Cost(SHARED, Scale.SM_CYCLES, 1.0, _CLOSE),
    "l1_fill": Cost(SHARED, Scale.SM_CYCLES, 0.2, _OPEN),
    "shuffle": Cost(SHARED, Scale.SM_CYCLES, 1.0, _KNOWN),
    "shared_atomic": Cost(SHARED, Scale.SM_CYCLES, 1.2, _KNOWN),
    "l1_load": Cost(SHARED, Scale.SM_CYCLES, 0.2, _OPEN),
    "l1_miss": Cost(SHARED, Scale.SM_CYCLES, 0.2, _OPEN),
    "texture": Cost(L1, Scale.SM_CYCLES, 1.0, _DATA_SHEET),
    "l1_lookup": Cost(L1, Scale.SM_CYCLES, 0.3, _KNOWN),
    "constant_replay": Cost(L1, Scale.SM_CYCLES, 1.0, _OPEN),
    "l1_request": Cost(L1, Scale.SM_CYCLES, 0.3, _OPEN),
    "l1_divergent_lookup": Cost(L1, Scale.SM_CYCLES, 0.3, _OPEN),
    "store": Cost(PORT, Scale.SM_CYCLES, 4.0, _OPEN),
    "port_sector": Cost(PORT, Scale.SM_CYCLES, 0.5, _KNOWN),
    "l2_read": Cost(L2, Scale.POOLED_CYCLES, 1.1, _KNOWN),
    "l2_write": Cost(L2, Scale.POOLED_CYCLES, 1.8, _KNOWN),
    "l2_duplex": Cost(L2, Scale.POOLED_CYCLES, 0.4, _KNOWN),
    "l2_lone_sector": Cost(L2, Scale.POOLED_CYCLES, 0.9, _KNOWN),
    "l2_partial_write": Cost(L2, Scale.POOLED_CYCLES, 2.0, _KNOWN),
    "l2_scattered_read": Cost(L2, Scale.POOLED_CYCLES, 0.9, _KNOWN),
    "l2_scattered_write": Cost(L2, Scale.POOLED_CYCLES, 1.0, _OPEN),
    "l2_lookup": Cost(L2, Scale.POOLED_CYCLES, 0.3, _OPEN),
    "atomic": Cost(ATOMICS, Scale.POOLED_CYCLES, 2.5, _KNOWN),
    "same_slice": Cost(ATOMICS, Scale.CARD_NS, 0.6, _KNOWN),
    "same_address": Cost(ATOMICS, Scale.CARD_NS, 1.0, _KNOWN),
    "dram_read": Cost(DRAM, Scale.DRAM_BYTES, 1.1, _CLOSE),
    "dram_write": Cost(DRAM, Scale.DRAM_BYTES, 1.15, _CLOSE),
    "dram_turnaround": Cost(DRAM, Scale.DRAM_BYTES, 0.1, _KNOWN),
    "dram_eviction": Cost(DRAM, Scale.DRAM_BYTES, 0.3, _OPEN),
    "dram_random_read": Cost(DRAM, Scale.DRAM_BYTES, 0.5, _OPEN),
    "dram_random_write": Cost(DRAM, Scale.DRAM_BYTES, 3.0, _OPEN),
    "dram_atomic": Cost(DRAM, Scale.DRAM_BYTES, 0.5, _OPEN),
    "path_instruction": Cost(LATENCY, Scale.PATH_CYCLES, 5.0, _KNOWN),
    "path_wavefront": Cost(LATENCY, Scale.PATH_CYCLES, 10.0, _KNOWN),
    "path_alu": Cost(LATENCY, Scale.PATH_CYCLES, 1.0, _KNOWN),
    "path_shared": Cost(LATENCY, Scale.PATH_CYCLES, 26.0, _KNOWN),
    "path_l1": Cost(LATENCY, Scale.PATH_CYCLES, 35.0, _KNOWN),
    "path_replay": Cost(LATENCY, Scale.PATH_CYCLES, 1.0, _OPEN),
    "path_barrier": Cost(LATENCY, Scale.PATH_CYCLES, 20.0, _OPEN),
    "path_barrier_warp": Cost(LATENCY, Scale.PATH_CYCLES, 2.0, _OPEN),
    "path_l2": Cost(LATENCY, Scale.PATH_NS, 150.0, _KNOWN),
    "path_dram": Cost(LATENCY, Scale.PATH_NS, 330.0, _KNOWN),
    "path_slowest_line": Cost(LATENCY, Scale.PATH_NS, 20.0, _OPEN),
    "path_slowest_warp": Cost(LATENCY, Scale.PATH_NS, 30.0, _OPEN),
    "block_start": Cost(LATENCY, Scale.PATH_NS, 200.0, _OPEN),
    "warp_start": Cost(LATENCY, Scale.PATH_NS, 5.0, _OPEN),
    "path_issue": Cost(LATENCY, Scale.PATH_CYCLES, 0.2, _OPEN),
    "path_branch": Cost(LATENCY, Scale.PATH_CYCLES, 3.0, _OPEN),
    "path_special": Cost(LATENCY, Scale.PATH_CYCLES, 3.0, _OPEN),
    "path_store": Cost(LATENCY, Scale.PATH_CYCLES, 5.0, _OPEN),
    "path_straggler": Cost(LATENCY, Scale.PATH_NS, 30.0, _OPEN),
    "path_divergent_trip": Cost(LATENCY, Scale.PATH_NS, 100.0, _OPEN),
    "path_slowest_l2_line": Cost(LATENCY, Scale.PATH_NS, 10.0, _OPEN),
    "block": Cost(BLOCKS, Scale.CARD_NS, 0.7, _OPEN),
    "block_dispatch": Cost(BLOCKS, Scale.POOLED_CYCLES, 130.0, _OPEN),
    "launch": Cost(LAUNCH, Scale.CARD_NS, 1500.0, _KNOWN),
    # The exponents of the smooth maxima: 1 adds the demands up, and a large one takes the largest.
    "pipe_overlap": Cost(None, None, 8.0, _KNOWN),
    "sm_overlap": Cost(None, None, 4.0, _KNOWN),
    "memory_overlap": Cost(None, None, 6.0, _KNOWN),
    "card_overlap": Cost(None, None, 6.0, _KNOWN),
    "block_overlap": Cost(None, None, 8.0, _KNOWN),
    "latency_hiding": Cost(None, None, 2.0, _KNOWN),  # this one less 1
    "lockstep": Cost(None, None, 0.5, _OPEN),  # how far it lowers `latency_hiding`
    "phases": Cost(None, None, 1.0, _OPEN),  # how far lockstep lowers `card_overlap`
    "part_wave": Cost(None, None, 0.1, _OPEN),  # the share of the last wave's empty places that is lost
    "drain": Cost(None, None, 0.03, _OPEN),  # the share of a wave that is lost as the last one thins out
}
PLACES = {name: place for place, name in enumerate(COSTS)}
TYPICAL = np.array([cost.typical for cost in COSTS.values()])
LEEWAYS = np.array([cost.leeway for cost in COSTS.values()])
PAID_BY = np.array([[cost.unit == unit for cost in COSTS.values()] for unit in UNITS], dtype=float)
PAID = PAID_BY.any(axis=0)
RATES = np.array([cost.unit not in (LATENCY, None) for cost in COSTS.values()])
CLOCKS = np.array(
    [{DRAM: 1, LAUNCH: 2}.get(cost.unit or "", 0) for cost in COSTS.values()]
)  # core, memory, neither


def costs_from(named: Mapping[str, float]) -> Floats:
    """A cost that came after these were fitted is not paid."""
    return np.array([named.get(name, 0.0) for name in COSTS])


def named_costs(costs: Floats) -> dict[str, float]:
    return dict(zip(COSTS, costs.tolist(), strict=True))
