"""The Profile: source analysis, live runs and profiler files all end here, in the same units."""

from dataclasses import dataclass, field, fields
from typing import Any

from dvfsmodel.profiles.emulation import Emulation
from dvfsmodel.profiles.operation import Operation
from dvfsmodel.profiles.timeline import Timeline

Dim3 = tuple[int, int, int]
SECTOR_BYTES = 32
LINE_BYTES = 128  # of an L1 tag, and of one pass over the 32 banks
LINE_SECTORS = LINE_BYTES // SECTOR_BYTES
WARP_THREADS = 32


@dataclass(frozen=True, kw_only=True)
class Profile:
    """One launch of a kernel at one clock pair. `None` is unknown; zero was counted."""

    kernel: str
    launches: int = 1
    launches_unknown: bool = False  # a loop waits for a result, so `launches` is only the fewest possible
    left_out: str | None = None  # the GPU work of its program that no profile counts, such as "cublasSgemm"
    synthetic: bool = False

    # A catalogue name where the card is in it, else the name that the file gave.
    gpu: str | None = None
    gpu_from: str | None = None  # where `gpu` is only a guess: from "figures" or the "file name"
    compute_capability: float | None = None
    sms: float | None = None

    grid: Dim3 | None = None
    block: Dim3 | None = None
    file: str | None = None  # the source file
    launch_from: str | None = None  # "main", "flags" or "assumed": the weakest of what the launch rests on
    warps: float | None = None
    registers: float | None = None  # per thread
    shared_bytes: float | None = None  # per block, static and dynamic
    occupancy_limit: float | None = None  # resident warps that the resources allow, over the SM's most

    core_mhz: float | None = None  # what it ran at, whatever was asked for
    mem_mhz: float | None = None
    core_is_cap: bool = False  # `core_mhz` was asked for or assumed: the power limit may have held it lower
    power_limit_w: float | None = None  # what was set; unknown stands for the card's default
    requested_core_mhz: float | None = None
    requested_mem_mhz: float | None = None
    throttle_reasons: str | None = None
    cache: str | None = None  # "warm" or "cold": whether L2 held the previous launch's data
    time_ms: float | None = None
    repeats: int = 1  # timings that `time_ms` stands for
    time_ci_ms: float | None = None  # half the width of the measurement's 95% confidence interval
    power_w: float | None = None

    # Instructions are counted once a warp, floating-point operations once a thread (an FMA is two).
    warp_instructions: float | None = None
    fp32_instructions: float | None = None
    fp64_instructions: float | None = None
    fp16_instructions: float | None = None
    integer_instructions: float | None = None
    special_instructions: float | None = None
    tensor_instructions: float | None = None
    control_instructions: float | None = None
    global_load_instructions: float | None = None
    global_store_instructions: float | None = None
    shared_instructions: float | None = None
    fp32_flops: float | None = None
    fp64_flops: float | None = None
    fp16_flops: float | None = None
    tensor_flops: float | None = None

    shared_wavefronts: float | None = None  # loads plus stores
    global_load_sectors: float | None = None
    global_store_sectors: float | None = None
    global_atomic_sectors: float | None = None
    texture_transactions: float | None = None  # of the unified L1 and texture cache, in the card's own unit
    l2_read_bytes: float | None = None  # asked of L2 by the SMs
    l2_write_bytes: float | None = None
    dram_read_bytes: float | None = None
    dram_write_bytes: float | None = None
    dram_bytes: float | None = None  # reads plus writes

    # Fractions of the peak, from 0 to 1. All but the first two hold only at this profile's clocks.
    warp_efficiency: float | None = None  # active threads an instruction
    occupancy: float | None = None  # achieved
    sm_activity: float | None = None  # share of the time that an SM holds a warp
    sm_utilisation: float | None = None  # the busiest unit inside the SM
    l1_utilisation: float | None = None
    l2_utilisation: float | None = None
    dram_utilisation: float | None = None
    fp32_utilisation: float | None = None
    fp64_utilisation: float | None = None
    fp16_utilisation: float | None = None
    tensor_utilisation: float | None = None
    cycle_share: float = 1.0  # of `core_mhz` that it really got: tensor work slows a card at once
    ipc: float | None = None  # warp instructions an active cycle, per SM
    eligible_warps: float | None = None  # ready to issue in an active cycle, per SM

    emulation: Emulation | None = None  # set where the counts come from the source
    operation: Operation | None = None  # the operator that launched it, where a trace has shapes
    timeline: Timeline | None = field(default=None, compare=False)  # shared by the kernels of one traced GPU
    timeline_index: int = 0  # which of the timeline's workloads this is
    origin: str | None = field(default=None, compare=False)  # "sweep.csv, line 4", for messages
    notes: tuple[str, ...] = ()  # assumptions and doubts that the user should read
    other_clocks: tuple["Profile", ...] = ()  # the same launch, measured at other clock pairs

    @staticmethod
    def adopting(fields: dict[str, Any]) -> "Profile":
        """The profile whose own dictionary this becomes, which is twenty times as fast as the constructor."""
        profile = object.__new__(Profile)
        object.__setattr__(profile, "__dict__", fields)
        return profile

    @property
    def rows(self) -> tuple["Profile", ...]:
        """Every measurement of this launch, this one first."""
        return (self, *self.other_clocks)


NUMERIC_FIELDS = tuple(each.name for each in fields(Profile) if each.type == float | None)
