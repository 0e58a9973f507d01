"""Grouping by a label, in order of appearance."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


def grouped(items: Iterable[_Item], label: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[label(item)].append(item)
    return groups


def numbered(labels: Sequence[Hashable]) -> NDArray[np.intp]:
    """`grouped` for arrays: each label's group, counted from 0 in order of appearance."""
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return np.fromiter(map(numbers.__getitem__, labels), np.intp, len(labels))
