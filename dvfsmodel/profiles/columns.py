"""Many profiles seen as one array a field, which is how models read them."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile

Floats = NDArray[np.float64]
_FIELDS = frozenset((*NUMERIC_FIELDS, "launches", "repeats", "core_is_cap"))


class Columns:
    """`columns.dram_bytes` is that field of every profile, with NaN for unknown, built on first use."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.profiles = profiles

    def __len__(self) -> int:
        return len(self.profiles)

    def __getattr__(self, name: str) -> Floats:
        if name not in _FIELDS:
            raise AttributeError(name)
        column = np.array(list(map(attrgetter(name), self.profiles)), dtype=np.float64)
        setattr(self, name, column)
        return column


def other_rows(profiles: Sequence[Profile]) -> tuple[NDArray[np.intp], Columns]:
    """All the profiles' `other_clocks` in one table, and the index of each row's profile."""
    groups = [profile.other_clocks for profile in profiles]
    return np.arange(len(groups)).repeat(list(map(len, groups))), Columns(list(chain.from_iterable(groups)))


def first_known(first: Floats, *fallbacks: Floats | float) -> Floats:
    """For each element, the first of these that is not NaN."""
    for fallback in fallbacks:
        first = np.where(np.isnan(first), fallback, first)
    return first
