"""Which blocks stand for the grid, and the threads of those blocks as the lanes of one array."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from dvfsmodel.compiler.occupancy import ceil_div
from dvfsmodel.profiles.profile import WARP_THREADS, Dim3
from dvfsmodel.ptx.formats import Array

_SPREADING = (math.sqrt(5) - 1) / 2, math.sqrt(2) - 1  # irrational steps scatter points evenly


BLOCK_INDICES = "%ctaid", "%clusterid", "%cluster_cta"  # how the names of those special registers begin

Shares = dict[Dim3, float]  # how many blocks each sampled one stands for


class Sample:
    """Blocks that stand for the grid, and one block's neighbours, which show how much data blocks share."""

    def __init__(self, grid: Dim3, block: Dim3, cluster: Dim3, shares: Shares, busy: Dim3) -> None:
        """`busy` is the corner of the grid that has work."""
        self.grid, self.block, self.cluster, self.busy = grid, block, cluster, busy
        pivot = min(shares, key=lambda place: np.abs((2 * np.array(place) + 0.5) / busy - 1).sum())
        # Both sides, as narrow blocks share sectors on one side only.
        steps = [
            (axis, step) for axis in range(3) for step in (-1, 1) if 0 <= pivot[axis] + step < busy[axis]
        ]
        beside = {dim3(p + step * (i == axis) for i, p in enumerate(pivot)): axis for axis, step in steps}
        shares = dict.fromkeys(beside, 0.0) | shares
        self.places = sorted(shares, key=lambda place: place[::-1])
        self.weights = np.array([shares[place] for place in self.places])  # blocks that each stands for
        self.numbers = np.array(self.places) @ [1, grid[0], grid[0] * grid[1]]  # in the order of launch
        self.pivot = self.places.index(pivot)
        self.neighbours = {self.places.index(place): axis for place, axis in beside.items()}
        self.is_busy = np.less(self.places, busy).all(axis=1)
        self.block_warps = ceil_div(math.prod(block), WARP_THREADS)
        self.block_lanes = self.block_warps * WARP_THREADS
        self.warp_weights = np.repeat(self.weights, self.block_warps)
        self.lanes = len(self.places) * self.block_lanes
        self.slot, self.thread = np.divmod(np.arange(self.lanes), self.block_lanes)

    @cached_property
    def special_registers(self) -> dict[str, Array]:
        (x, y, _), lane = self.block, self.thread % WARP_THREADS
        threads = np.array(
            [self.thread // each % side for each, side in zip((1, x, x * y), self.block, strict=True)]
        )
        own, below = 1 << lane, (1 << lane) - 1
        masks = {"eq": own, "lt": below, "le": below | own, "gt": ~(below | own), "ge": ~below}
        values: dict[str, Array | int] = {f"%lanemask_{name}": mask for name, mask in masks.items()}
        values |= {"%laneid": lane, "%warpid": self.thread // WARP_THREADS, "%smid": self.slot}
        values |= {"WARP_SZ": WARP_THREADS, "%gridid": 1, "%cluster_nctarank": math.prod(self.cluster)}
        for axis, name in enumerate("xyz"):
            values[f"%ntid.{name}"], values[f"%nctaid.{name}"] = self.block[axis], self.grid[axis]
            values[f"%cluster_nctaid.{name}"] = self.cluster[axis]
            values[f"%nclusterid.{name}"] = self.grid[axis] // self.cluster[axis]
        return _as_registers(values) | self.index_registers(np.array(self.places)[self.slot].T, threads)

    def index_registers(self, places: Array, threads: Array) -> dict[str, Array]:
        """For these blocks and threads, with a row for each axis."""
        values: dict[str, Array | int] = {}
        rank: Array | int = 0
        for axis, name in reversed(list(enumerate("xyz"))):
            place, side = places[axis] if self.grid[axis] > 1 else 0, self.cluster[axis]
            values[f"%tid.{name}"] = threads[axis] if self.block[axis] > 1 else 0
            values[f"%ctaid.{name}"] = place
            values[f"%clusterid.{name}"], within = divmod(place, side) if side > 1 else (place, 0)
            values[f"%cluster_ctaid.{name}"], rank = within, rank * side + within
        return _as_registers(values | {"%cluster_ctarank": rank})


def _as_registers(values: dict[str, Array | int]) -> dict[str, Array]:
    return {name: np.atleast_1d(value).astype(np.uint32, copy=False) for name, value in values.items()}


def dim3(values: Iterable[int]) -> Dim3:
    x, y, z = values
    return x, y, z


def even_shares(grid: Dim3, busy: Dim3, count: int, jitters: bool = False) -> Shares:
    """The first block, the far edges and corners, and an even spread of the rest.

    Ragged edges get strata of their own, and the ends of the grid show how far buffers reach.
    """
    idle = {dim3(size - 1 for size in grid): float(math.prod(grid) - math.prod(busy))}
    return _shares(busy, count, jitters) | (idle if busy != grid else {})


def _shares(grid: Dim3, count: int, jitters: bool) -> Shares:
    if math.prod(grid) <= count + 4:
        return {dim3(place): 1.0 for place in itertools.product(*map(range, grid))}
    shares: dict[Dim3, float] = defaultdict(float)
    sides = [[range(size - 1), range(size - 1, size)] if size > 1 else [range(1)] for size in grid]
    for stratum in itertools.product(*sides):
        population = math.prod(map(len, stratum))
        if all(0 in side for side in stratum):
            shares[0, 0, 0] += 1
            population -= 1
        members = min(max(round(count * population / math.prod(grid)), 1), population)
        for place in _spread(stratum, members, jitters):
            shares[place] += population / members
    return dict(shares)


def _spread(stratum: tuple[range, ...], count: int, jitters: bool) -> Iterator[Dim3]:
    """A Latin hypercube, nudged so that its points do not all share a remainder of the block index."""
    order = np.arange(count)
    ranks = [order, *(np.argsort(np.argsort((order + 0.5) * step % 1)) for step in _SPREADING)]
    columns = []
    for side, rank in zip(stratum, ranks, strict=True):
        width = len(side) / max(count, 1)
        middle = ((rank + 0.5) * width).astype(np.int64)
        nudge = (rank - middle + 4) % 8 - 4 if width >= 32 else (rank - middle) % 2 * (width >= 4)
        anywhere = ((rank + (rank + 1) * _SPREADING[0] % 1) * width).astype(np.int64)
        columns.append((side.start + (anywhere if jitters else middle + nudge)).tolist())
    return map(dim3, zip(*columns, strict=True))


class Mask:
    """The threads that run something together."""

    def __init__(self, lanes: Array) -> None:
        self.lanes = lanes
        self.rows = lanes.reshape(-1, WARP_THREADS)

    @cached_property
    def threads(self) -> Array:
        """By warp."""
        return np.bitwise_count(np.frombuffer(self.key, np.uint32)).astype(np.float64)

    @cached_property
    def warps(self) -> Array:
        return np.minimum(self.threads, 1)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.lanes))

    @cached_property
    def first(self) -> int:
        return int(self.lanes.argmax())

    @cached_property
    def key(self) -> bytes:
        return np.packbits(self.lanes).tobytes()

    def where(self, condition: Array) -> "Mask | None":
        if len(condition) == 1:
            return self if condition[0] else None
        lanes = self.lanes & condition
        count = np.count_nonzero(lanes)
        return self if count == self.count else Mask(lanes) if count else None
