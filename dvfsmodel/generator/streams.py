"""The addresses that one class of access walks through."""

import math
from collections import Counter
from dataclasses import dataclass

from dvfsmodel.generator.mix import ATOMICS, LOADS, STORES
from dvfsmodel.generator.recipe import Recipe
from dvfsmodel.generator.schedule import WORD_BYTES
from dvfsmodel.profiles.profile import LINE_BYTES, SECTOR_BYTES, WARP_THREADS


@dataclass(frozen=True, kw_only=True)
class Stream:
    """Each trip starts somewhere in a window, which is a power of two so that a mask wraps it."""

    kind: str
    level: str  # shared, l1, l2, dram, or global for atomics
    count: int  # accesses a trip
    width: int
    pattern: str  # strided, gather, row_walk or broadcast
    stride: int  # in elements

    @property
    def spacing(self) -> int:
        """Elements from one access of a trip to the next."""
        if self.pattern == "row_walk":
            return 1
        if self.level in ("shared", "l1"):
            return LINE_BYTES // self.width  # small, so that all of them stay on the SM
        return WARP_THREADS * self.stride

    @property
    def span_bytes(self) -> int:
        """The cache space that one warp's access takes up."""
        return WARP_THREADS * (LINE_BYTES if self.pattern == "gather" else self.stride * self.width)

    @property
    def sectors(self) -> int:
        """What one warp's access needs of its level."""
        return 1 if self.pattern == "broadcast" else min(WARP_THREADS, self.span_bytes // SECTOR_BYTES)

    @property
    def wavefronts(self) -> int:
        """The cycles for which one warp's access holds L1 or shared memory."""
        if self.pattern == "row_walk":
            return WARP_THREADS
        return 1 if self.pattern == "broadcast" else math.ceil(self.span_bytes / LINE_BYTES)

    def reach_bytes(self, window_bytes: int) -> int:
        """The memory that it can touch: a trip that starts at the window's end runs on past it."""
        wraps_each_access = self.pattern == "gather" or self.kind in ATOMICS
        return window_bytes + (0 if wraps_each_access else self.count * self.spacing * self.width)


def streams_of(recipe: Recipe, counts: Counter[str]) -> dict[str, Stream]:
    return {kind: _stream(recipe, kind, counts[kind]) for kind in LOADS + STORES + ATOMICS if counts[kind]}


def _stream(recipe: Recipe, kind: str, count: int) -> Stream:
    level = kind.split("_")[0]
    role = "loads" if kind in LOADS else "stores" if kind in STORES else "atomics"
    pattern, stride = "strided", 1
    if recipe.gather in ("all", role, level):
        pattern = "gather"
    elif recipe.broadcast and kind in ("shared", "l1"):
        pattern = "broadcast"
    elif recipe.row_walk and kind in ("l2", "dram"):
        pattern = "row_walk"
    elif level == "shared":
        stride = recipe.bank_conflicts
    elif role != "atomics":
        stride = (recipe.store_stride if role == "stores" else None) or recipe.stride
    width = WORD_BYTES if role == "atomics" else recipe.width
    return Stream(kind=kind, level=level, count=count, width=width, pattern=pattern, stride=stride)
