"""One card: its SMs, memory system and clocks."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from dvfsmodel.errors import DvfsError

# The first compute capabilities whose clocks can be locked. Before them the only route is application clocks.
FIRST_WITH_CORE_LOCK = 7.0  # Volta
FIRST_WITH_MEMORY_LOCK = 8.0  # Ampere
L2_BYTES_PER_SM_CYCLE = 32
USUAL_LOWEST_LIMIT = 0.5  # of the default limit; most cards go at least this low

# The driver's own list; a range and a step; or only the clocks that some measurements were taken at.
ClocksFrom = Literal["driver", "range", "measurements"]

# Clocks below this share of the highest are idle states: nobody runs at them, and a sweep would take ages.
LOWEST_USEFUL_SHARE = 0.3


class ClockPair(NamedTuple):
    core_mhz: float
    mem_mhz: float


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """One SM. Lanes are thread instructions a cycle, issue slots warp instructions a cycle."""

    name: str
    issue_slots: int
    fp32_lanes: int
    fp64_lanes: int
    fp16_lanes: int
    integer_lanes: int
    special_lanes: int
    tensor_flops: int
    l1_kib: int  # from Volta on, shared memory is carved out of this
    shared_kib: int
    block_shared_kib: int
    max_warps: int
    max_blocks: int


@dataclass(frozen=True, kw_only=True)
class Gpu:
    """A catalogue entry: one variant of a card. Its fields are the keys of its TOML file."""

    name: str
    title: str
    aliases: tuple[str, ...] = ()  # the names that drivers and profilers print
    compute_capability: float
    sms: int
    l2_kib: int
    bus_bits: int
    memory_gib: float | None = None
    rates: Mapping[str, int] = field(
        default_factory=dict, hash=False
    )  # where it differs from its architecture

    power_limit_w: float | None = None  # the default
    min_power_limit_w: float | None = None  # what `nvidia-smi -pl` takes
    max_power_limit_w: float | None = None

    # Those that a CUDA program runs at: under load with nothing set, and whatever can be set at run time.
    default_core_mhz: float
    default_mem_mhz: float
    core_clocks_mhz: tuple[float, ...]
    mem_clocks_mhz: tuple[float, ...]
    # Those that the driver lists beside them, which inputs may hold and `recommend` never offers.
    deferred_mem_clocks_mhz: tuple[float, ...] = ()  # they take a driver reload
    other_mem_clocks_mhz: tuple[float, ...] = ()  # idle, not lockable, or a top clock that CUDA does not get
    listed_max_core_mhz: float | None = None  # the top of the list, where the card's boost stops short of it
    clocks_from: ClocksFrom = "driver"

    guessed: tuple[str, ...] = ()  # the fields that were taken from a similar card
    sources: Mapping[str, str] = field(default_factory=dict, compare=False)

    @cached_property
    def sm(self) -> Architecture:
        return replace(architecture(self.compute_capability), **self.rates)  # type: ignore[arg-type]

    @property
    def generation(self) -> str:
        return self.sm.name

    @property
    def is_guess(self) -> bool:
        return bool(self.guessed)

    @property
    def default_clocks(self) -> ClockPair:
        return ClockPair(self.default_core_mhz, self.default_mem_mhz)

    @property
    def clock_pairs(self) -> tuple[ClockPair, ...]:
        """Every pair that can be set at run time, and that a CUDA program then runs at."""
        return tuple(ClockPair(core, mem) for mem in self.mem_clocks_mhz for core in self.core_clocks_mhz)

    @property
    def listed_mem_clocks_mhz(self) -> tuple[float, ...]:
        return self.mem_clocks_mhz + self.deferred_mem_clocks_mhz + self.other_mem_clocks_mhz

    @property
    def top_core_mhz(self) -> float:
        """The most that can be asked for, whether or not the card reaches it."""
        return self.listed_max_core_mhz or max(self.core_clocks_mhz)

    @property
    def power_limit_range_w(self) -> tuple[float, float] | None:
        """The lowest and highest limit that can be set. Where the entry is silent, a usual range."""
        if self.power_limit_w is None:
            return None
        usual_lowest_w = round(USUAL_LOWEST_LIMIT * self.power_limit_w)
        return self.min_power_limit_w or usual_lowest_w, self.max_power_limit_w or self.power_limit_w

    @property
    def dram_bytes_per_cycle(self) -> float:
        """Peak traffic in one cycle of the memory clock, which carries data on both edges."""
        return 2 * self.bus_bits / 8


@cache
def clock_ladder(lowest_mhz: float, highest_mhz: float, step_mhz: float) -> tuple[float, ...]:
    """Both ends and the steps between, rounded down as the driver prints them: 135, 142, 150."""
    steps = range(int((highest_mhz - lowest_mhz) / step_mhz) + 1)
    return tuple(sorted({int(lowest_mhz + step * step_mhz) for step in steps} | {int(highest_mhz)}))


def architecture(compute_capability: float) -> Architecture:
    """The SM of this compute capability, or of the newest known one before it."""
    known = [listed for listed in _architectures() if listed <= compute_capability]
    if not known:
        raise DvfsError(f"Compute capability {compute_capability} is too old: the oldest supported is 5.2.")
    return _architectures()[max(known)]


@cache
def _architectures() -> dict[float, Architecture]:
    tables = tomllib.loads(Path(__file__).with_name("architectures.toml").read_text(encoding="utf-8"))
    return {float(capability): Architecture(**table) for capability, table in tables.items()}
