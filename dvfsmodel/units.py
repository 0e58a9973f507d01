"""Quantities in the units that a person would choose."""

from collections.abc import Sequence

Units = Sequence[tuple[float, str]]  # each unit's size and name, smallest first

_OF_MS: Units = ((1e-6, "ns"), (1e-3, "µs"), (1, "ms"), (1e3, "s"), (6e4, "min"), (3.6e6, "h"))
_OF_MJ: Units = ((1e-6, "nJ"), (1e-3, "µJ"), (1, "mJ"), (1e3, "J"), (1e6, "kJ"), (3.6e9, "kWh"))
_LEAST_OF_A_UNIT = {"min": 5, "h": 3}  # 90 s reads better than 1.5 min


def time_text(time_ms: float) -> str:
    return _text([time_ms], _OF_MS)


def time_range_text(low_ms: float, high_ms: float) -> str:
    return _text([low_ms, high_ms], _OF_MS)


def energy_text(energy_mj: float) -> str:
    return _text([energy_mj], _OF_MJ)


def time_unit(time_ms: float) -> tuple[float, str]:
    """The size in ms and the name of the unit that suits this time."""
    return _unit(time_ms, _OF_MS)


def _unit(value: float, units: Units) -> tuple[float, str]:
    fitting = [(size, name) for size, name in units if value >= 0.9995 * size * _LEAST_OF_A_UNIT.get(name, 1)]
    return fitting[-1] if fitting else units[0]


def _text(values: Sequence[float], units: Units) -> str:
    size, name = _unit(max(values), units)
    return f"{' to '.join(_three_digits(value / size) for value in values)} {name}"


def _three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"
