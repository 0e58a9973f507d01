"""Many profiles seen as one array a field, which is how models read them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter, is_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.profiles.elementwise import where
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile

Floats = NDArray[np.float64]
card_clues = attrgetter("gpu", "gpu_from", "compute_capability", "sms", "mem_mhz")
_FEW = 100
_FIELDS = frozenset((*NUMERIC_FIELDS, "launches", "repeats", "core_is_cap", "cycle_share"))
_DEFAULTS = {name: np.float64(getattr(Profile, name)) for name in _FIELDS}
_ONE_ROW = np.ones(1, dtype=np.intp)


class Columns:
    """`columns.dram_bytes` is that field of every profile, with NaN for unknown, built on first use."""

    kept_utilisation: tuple[object, object] = None, None  # a card, and what `utilisation` found for it

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.profiles = profiles

    def __len__(self) -> int:
        return len(self.profiles)

    def of_these(self, profiles: Sequence[Profile]) -> "Columns":
        """Of the same kind; these very columns if no profile has changed, as they take long to gather."""
        is_same = len(profiles) == len(self) and all(map(is_, profiles, self.profiles))
        return self if is_same else type(self)(profiles)

    def column(self, values: Iterable[Any], dtype: Any = np.float64) -> Any:
        """From one value for each profile."""
        return np.fromiter(values, dtype, len(self))

    def full(self, value: float) -> Any:
        return np.full(len(self), value, dtype=np.float64)

    def __getattr__(self, name: str) -> Floats:
        if name not in _FIELDS:
            raise AttributeError(name)
        if len(self) > _FEW and name not in self._stated:
            column: Floats = self.full(getattr(Profile, name))
        else:
            column = self.column(map(attrgetter(name), self.profiles))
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
    def one_of_each_card(self) -> list[Profile]:
        """A profile for each different set of clues to the card that it was measured on."""
        return list(dict(zip(map(card_clues, self.profiles), self.profiles, strict=True)).values())

    @cached_property
    def is_alone(self) -> Any:
        """Whether each is on no timeline."""
        return self.column((profile.timeline is None for profile in self.profiles), np.bool_)

    @cached_property
    def _stated(self) -> set[str]:
        """A reader's profiles hold only the fields that its file gave, so the others need no pass."""
        return set(chain.from_iterable(map(vars, self.profiles)))


class Scalars(Columns):
    """The columns of one profile, as scalars, on which arithmetic is ten times as quick.

    Code that predicts takes either kind: what has an axis over the profiles for `Columns` lacks it here.
    """

    def __init__(self, profiles: Sequence[Profile]) -> None:
        [profile], self.profiles = profiles, profiles
        stated = ((name, value) for name, value in vars(profile).items() if value is not None)
        vars(self).update(_DEFAULTS | {name: np.float64(value) for name, value in stated if name in _FIELDS})

    def column(self, values: Iterable[Any], dtype: Any = np.float64) -> Any:
        [value] = values
        return dtype(value)

    def full(self, value: float) -> Any:
        return np.float64(value)

    @cached_property
    def every_row(self) -> tuple[NDArray[np.intp], Columns]:
        return super().every_row if self.profiles[0].other_clocks else (_ONE_ROW, self)

    @property
    def one_of_each_card(self) -> list[Profile]:
        return list(self.profiles)


def quickest_columns(profiles: Sequence[Profile]) -> Columns:
    is_lone = len(profiles) == 1 and not profiles[0].timeline
    return Scalars(profiles) if is_lone else Columns(profiles)


def first_known(first: Floats, *fallbacks: Floats | float) -> Floats:
    """For each element, the first of these that is not NaN."""
    if type(first) is np.float64 and first == first:  # type: ignore[comparison-overlap]
        return first
    for fallback in fallbacks:
        first = where(first != first, fallback, first)
    return first
