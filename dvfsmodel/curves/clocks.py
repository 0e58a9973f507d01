"""Clocks as callers give them: checked, and laid out for a search."""

import sys
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.catalogue.possible import possible_range
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats

# A float, or an array of them: the formulas are written once for both.
Values = Any
INFINITY = float("inf")
FINITE = sys.float_info.max
_NUMBERS = (float, int)

LOWEST_MHZ, MOST_CORE_MHZ = map(float, possible_range("core_mhz"))
MOST_MEM_MHZ = float(possible_range("mem_mhz")[1])
MOST_OVER_TOP = 5  # times a card's own highest clock: a what-if may go far, but a slipped digit goes further
LEAST_W, MOST_W = map(float, possible_range("power_w"))


def checked(
    name: str, values: ArrayLike, *, or_zero: bool = False, least: float = 0, most: float = FINITE
) -> Values:
    """A float or an array of floats, all finite and positive, and within the bounds."""
    if isinstance(values, _NUMBERS) and (least < values <= most or (or_zero and values == 0)):
        return float(values)
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise DvfsError(f"{name} must be a number or an array of numbers, not {values!r}.") from None
    valid = (array >= least if or_zero or least else array > 0) & (array <= most)
    if not valid.all():
        wanted = "finite and " + ("zero or positive" if or_zero else "positive")
        if most < FINITE:
            wanted = f"from {least:g} to {most:g}"
        raise DvfsError(f"{name} must be {wanted}, not {np.asarray(values)[~valid].flat[0]}.")
    return array if array.ndim else float(array)


def checked_watts(name: str, watts: ArrayLike) -> Values:
    return checked(name, watts, least=LEAST_W, most=MOST_W)


def plain(values: Values) -> Values:
    """A float in place of an array with no axes."""
    return values if type(values) is np.ndarray and values.ndim else float(values)


def at_most(values: Values, limit: Values) -> Values:
    """NumPy's minimum, without its microsecond where both are floats."""
    if isinstance(values, float) and isinstance(limit, float):
        return values if values < limit else limit
    return np.minimum(values, limit)


class ClockPairs(tuple[ClockPair, ...]):
    """The pairs to choose among, slowest first, so that a tie goes to the lower clocks."""

    @staticmethod
    def of(pairs: Iterable[tuple[float, float]]) -> "ClockPairs":
        if isinstance(pairs, ClockPairs):
            return pairs
        try:
            hashable = tuple((core, mem) for core, mem in pairs)
        except (TypeError, ValueError):
            raise DvfsError("Each of the pairs must be (core_mhz, mem_mhz).") from None
        return _sorted_pairs(hashable)

    def checked(self, core_mhz: Values, mem_mhz: Values) -> tuple[Values, Values]:
        """Clocks that this card could have, or nearly."""
        most_core_mhz, most_mem_mhz = self.most_mhz
        is_plain = type(core_mhz) is float and type(mem_mhz) is float
        if is_plain and LOWEST_MHZ < core_mhz < most_core_mhz and LOWEST_MHZ < mem_mhz < most_mem_mhz:
            return core_mhz, mem_mhz
        return (
            checked("core_mhz", core_mhz, least=LOWEST_MHZ, most=most_core_mhz),
            checked("mem_mhz", mem_mhz, least=LOWEST_MHZ, most=most_mem_mhz),
        )

    @cached_property
    def most_mhz(self) -> tuple[float, float]:
        core, mem = (MOST_OVER_TOP * float(clocks.max()) for clocks in self.arrays)
        return min(core, MOST_CORE_MHZ), min(mem, MOST_MEM_MHZ)

    @cached_property
    def core_range_mhz(self) -> tuple[float, float]:
        return self[0].core_mhz, self[-1].core_mhz

    @cached_property
    def arrays(self) -> tuple[Floats, Floats]:
        """Core clocks and memory clocks."""
        table = np.array(self).T.copy()
        table.flags.writeable = False
        return table[0], table[1]

    @cached_property
    def for_search(self) -> tuple[Floats, Values]:
        """The arrays, but a card's only memory clock as a float, which spares a third of the work."""
        core, mem = self.arrays
        return core, self[0].mem_mhz if np.ptp(mem) == 0 else mem


@lru_cache(maxsize=64)
def _sorted_pairs(pairs: tuple[tuple[float, float], ...]) -> ClockPairs:
    if not pairs:
        raise DvfsError("There is no clock pair to choose among. Give at least one (core_mhz, mem_mhz).")
    cores = checked("core_mhz", [core for core, _ in pairs], least=LOWEST_MHZ, most=MOST_CORE_MHZ)
    mems = checked("mem_mhz", [mem for _, mem in pairs], least=LOWEST_MHZ, most=MOST_MEM_MHZ)
    return ClockPairs(sorted(set(map(ClockPair, cores.tolist(), mems.tolist()))))
