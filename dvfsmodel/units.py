"""Quantities in the units that a person would choose."""

from bisect import bisect
from collections.abc import Sequence

# From which value on each unit is used, its size, and its name. 90 s reads better than 1.5 min.
Units = Sequence[tuple[float, float, str]]
_OF_MS: Units = (
    (0, 1e-6, "ns"), (1e-3, 1e-3, "µs"), (1, 1, "ms"), (1e3, 1e3, "s"), (3e5, 6e4, "min"), (1e7, 3.6e6, "h"),
)  # fmt: skip
_OF_MJ: Units = (
    (0, 1e-3, "µJ"), (1, 1, "mJ"), (1e3, 1e3, "J"), (1e6, 1e6, "kJ"), (3.6e9, 3.6e9, "kWh"),
)  # fmt: skip


def time_text(time_ms: float) -> str:
    size, name = _unit(time_ms, _OF_MS)
    return f"{_three_digits(time_ms / size)} {name}"


def time_range_text(low_ms: float, high_ms: float) -> str:
    size, name = _unit(high_ms, _OF_MS)
    return f"{_three_digits(low_ms / size)} to {_three_digits(high_ms / size)} {name}"


def energy_text(energy_mj: float) -> str:
    size, name = _unit(energy_mj, _OF_MJ)
    return f"{_three_digits(energy_mj / size)} {name}"


def time_unit(time_ms: float) -> tuple[float, str]:
    """The size in ms and the name of the unit that suits this time."""
    return _unit(time_ms, _OF_MS)


def _unit(value: float, units: Units) -> tuple[float, str]:
    rounded = value * 1.0005  # 999.9 µs would print as 1000
    return units[max(bisect(units, (rounded,)) - 1, 0)][1:]


def _three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"
