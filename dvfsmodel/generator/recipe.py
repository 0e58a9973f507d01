"""What a user asks of one synthetic kernel. The fields are the knobs of `generate` and of a suite's TOML."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from dvfsmodel.errors import DvfsError
from dvfsmodel.generator.mix import CLASSES, MOST_TRIP_INSTRUCTIONS
from dvfsmodel.profiles.profile import LINE_BYTES

MOST_WEIGHT = 10**9
FUNCTIONS = ("divide", "sqrt", "exp", "log", "sin", "divide64", "sqrt64", "exp64", "modulo", "convert")
GATHERS = ("none", "all", "loads", "stores", "atomics", "shared", "l1", "l2", "dram")


def _between(default: float | None, least: float, most: float) -> Any:
    """A numeric knob; it takes whole numbers only if `least` is an int."""
    return field(default=default, metadata={"range": (least, most)})


def _one_of(*choices: object) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/generator.md describes each knob. `None` leaves a figure to be sized for the GPU."""

    mix: Mapping[str, float]
    trip_instructions: int = _between(32, 1, MOST_TRIP_INSTRUCTIONS)
    ilp: int = _between(4, 1, 16)
    function: str = _one_of(*FUNCTIONS)

    writes: float = _between(0.0, 0.0, 1.0)
    width: int = _one_of(4, 1, 2, 8, 16)
    stride: int = _between(1, 1, 32)
    store_stride: int | None = _between(None, 1, 32)
    gather: str = _one_of(*GATHERS)
    row_walk: bool = _one_of(False, True)
    broadcast: bool = _one_of(False, True)
    dependent_loads: bool = _one_of(False, True)
    bank_conflicts: int = _one_of(1, 2, 4, 8, 16, 32)
    atomic_addresses: int = _one_of(1024, *(2**bits for bits in range(21) if bits != 10))
    atomic_value: str = _one_of("one", "integer", "float")

    divergence: int = _one_of(1, 2, 4, 8, 16, 32)
    imbalance: str = _one_of("none", "lanes", "blocks")
    barriers: int = _between(0, 0, 64)
    tiled: bool = _one_of(False, True)
    reduction: str = _one_of("none", "tree", "shuffle")

    block: int = _between(256, 32, 1024)
    occupancy: float = _between(1.0, 0.01, 1.0)
    waves: float | None = _between(None, 0.0001, 10_000.0)
    trips: int | None = _between(None, 1, 1_000_000)
    time_us: float = _between(100.0, 1.0, 1_000_000.0)
    footprint: float | None = _between(None, 0.0001, 16.0)

    def __post_init__(self) -> None:
        check_mix(self.mix)
        for name in KNOBS:
            check_knob(name, getattr(self, name))
        if conflict := self._conflict():
            raise DvfsError(conflict)

    def has(self, *classes: str) -> bool:
        return any(self.mix.get(name) for name in classes)

    @property
    def changed_knobs(self) -> dict[str, Any]:
        return {name: value for name, knob in KNOBS.items() if (value := getattr(self, name)) != knob.default}

    def _conflict(self) -> str | None:
        lanes_apart = self.divergence > 1 or self.imbalance == "lanes"
        if self.block % 32:
            return f"block must be a multiple of 32 threads, not {self.block}."
        if lanes_apart and self.has("tensor", "shuffle"):
            return (
                "tensor and shuffle need the whole warp. Leave them out, or divergence and imbalance=lanes."
            )
        if self.imbalance == "lanes" and (self.barriers or self.tiled):
            return "With imbalance=lanes not every thread would reach a barrier. Use imbalance=blocks."
        if self.imbalance != "none" and (self.trips or 4) % 4:
            return f"imbalance deals out quarters of the trips: make trips a multiple of 4, not {self.trips}."
        if self.reduction == "tree" and self.block.bit_count() > 1:
            return f"reduction=tree needs a block that is a power of two, not {self.block}."
        if max(self.stride, self.store_stride or 1, self.bank_conflicts) * self.width > LINE_BYTES:
            return (
                f"With width={self.width}, stride and bank_conflicts go up to {LINE_BYTES // self.width}, "
                "where each lane has a cache line of its own. Lower one of them."
            )
        if self.footprint and not self.has("l2", "dram", "l2_store", "dram_store"):
            return "footprint sizes the l2 and dram traffic, and the mix has none. Add some, or leave it out."
        if self.footprint and self.waves and self.trips:
            return "footprint, waves and trips cannot all be fixed. Leave one out."
        return None


KNOBS = {knob.name: knob for knob in fields(Recipe) if knob.name != "mix"}


def check_mix(mix: object) -> None:
    if not isinstance(mix, Mapping):
        raise DvfsError(f"mix must give weights by class, such as {{ fp32 = 3, dram = 1 }}, not {mix!r}.")
    for name, weight in mix.items():
        if name not in CLASSES:
            raise DvfsError(f"'{name}' is not a class of instruction. The classes are {', '.join(CLASSES)}.")
        if type(weight) not in (int, float) or not 0 <= weight <= MOST_WEIGHT:
            raise DvfsError(
                f"The weight of {name} must be a number from 0 to {MOST_WEIGHT:,}, not {weight!r}."
            )
    if not any(mix.values()):
        raise DvfsError("The mix is empty. Give at least one class a weight above 0.")


def check_knob(name: str, value: object) -> None:
    if name not in KNOBS:
        raise DvfsError(f"'{name}' is not a knob. The knobs are {', '.join(KNOBS)}.")
    knob = KNOBS[name]
    if choices := knob.metadata.get("choices"):
        if type(value) is not type(knob.default) or value not in choices:
            listed = ", ".join(str(choice).lower() for choice in sorted(choices))
            raise DvfsError(f"{name} must be one of {listed}, not {value!r}.")
    elif value is not None or knob.default is not None:
        least, most = knob.metadata["range"]
        if not (isinstance(value, int | type(least)) and type(value) is not bool and least <= value <= most):
            kind = "a whole number" if isinstance(least, int) else "a number"
            raise DvfsError(f"{name} must be {kind} from {least:g} to {most:,.0f}, not {value!r}.")
