"""Many profiles seen as one array a field, which is how models read them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile

Floats = NDArray[np.float64]
_FEW = 100
_FIELDS = frozenset((*NUMERIC_FIELDS, "launches", "repeats", "core_is_cap", "cycle_share"))


class Columns:
    """`columns.dram_bytes` is that field of every profile, with NaN for unknown, built on first use."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.profiles = profiles

    def __len__(self) -> int:
        return len(self.profiles)

    def __getattr__(self, name: str) -> Floats:
        if name not in _FIELDS:
            raise AttributeError(name)
        if len(self) > _FEW and name not in self._stated:
            column = np.full(len(self), getattr(Profile, name), dtype=np.float64)
        else:
            column = np.fromiter(map(attrgetter(name), self.profiles), np.float64, len(self))
        setattr(self, name, column)
        return column

    @cached_property
    def every_row(self) -> tuple[NDArray[np.intp], "Columns"]:
        """How many rows each profile has, and all of them in one table, each profile's own row first."""
        rows: list[Profile] = []
        for profile in self.profiles:  # a tuple for each would set the garbage collector off on large tables
            rows.append(profile)
            rows += profile.other_clocks
        counts = 1 + np.fromiter(map(len, map(attrgetter("other_clocks"), self.profiles)), np.intp, len(self))
        return counts, Columns(rows) if len(rows) > len(self) else self

    @cached_property
    def _stated(self) -> set[str]:
        """A reader's profiles hold only the fields that its file gave, so the others need no pass."""
        return set(chain.from_iterable(map(vars, self.profiles)))


def first_known(first: Floats, *fallbacks: Floats | float) -> Floats:
    """For each element, the first of these that is not NaN."""
    for fallback in fallbacks:
        first = np.where(np.isnan(first), fallback, first)
    return first
