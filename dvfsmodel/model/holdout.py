"""The one way to hold data out: by whole kernel families, dealt into a few fixed groups."""

import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

GROUPS = 5


def group_of(family: str) -> int:
    """Fixed by the name alone, so that a prior can ship with each group held out."""
    return zlib.crc32(family.encode()) % GROUPS


def held_out_in_turn(families: Iterable[str]) -> Iterator[NDArray[np.bool_]]:
    """Given each example's family, a mask of the examples to hold out in each fold.

    Every example is held out once, unless there is a single family: then there are no folds.
    """
    names, places = np.unique(list(families), return_inverse=True)
    groups = np.array([group_of(name) for name in names.tolist()])
    if len(names) <= GROUPS or len(set(groups.tolist())) == 1:
        groups = np.arange(len(names)) % GROUPS
    if len(names) > 1:
        yield from (groups[places] == group for group in np.unique(groups))
