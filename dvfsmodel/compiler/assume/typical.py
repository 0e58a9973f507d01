"""A few that stand for the many accesses and comparisons of a long, unrolled kernel."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import TypeVar

Item = TypeVar("Item")
_OF_A_KIND = 16


def typical(items: list[Item], kind: Callable[[Item], Hashable]) -> list[Item]:
    """An even few of each kind, in their order. Both ends are kept, as one of them reaches furthest."""
    kinds = defaultdict(list)
    for place, item in enumerate(items):
        kinds[kind(item)].append(place)
    kept = {own[i * (len(own) - 1) // (_OF_A_KIND - 1)] for own in kinds.values() for i in range(_OF_A_KIND)}
    return [items[place] for place in sorted(kept)]
