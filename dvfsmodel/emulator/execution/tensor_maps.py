"""What the tensor memory accelerator's copies move, which host code sets in maps that are opaque here.

A first run notes the coordinates of the tiles, and the bytes that barriers expect. From then on each tile
has that size, and a place of its own in its map's tensor.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dvfsmodel.ptx.formats import Array

USUAL_TILE_BYTES = 1 << 14


class Tiling(NamedTuple):
    """By dimension."""

    first: Array
    step: Array
    tiles: Array

    def number(self, coordinates: Array) -> Array:
        """Of the tile at each column of coordinates."""
        within = (coordinates - self.first[:, None]) // self.step[:, None]
        return np.asarray(np.cumprod([1, *self.tiles[:-1]]) @ within)


@dataclass
class TensorMaps:
    tilings: dict[int, Tiling] = field(default_factory=dict)  # by the map's address
    loaded_tile_bytes: int = 0
    is_learnt: bool = False
    expected_bytes: float = 0.0  # less those of copies that state their size
    deliveries: float = 0.0  # a multicast makes several
    coordinates: dict[int, list[Array]] = field(default_factory=lambda: defaultdict(list))

    def learnt(self) -> "TensorMaps":
        tilings = {}
        for address, seen in self.coordinates.items():
            first = (columns := np.concatenate(seen, axis=1)).min(axis=1)
            step = np.maximum(np.gcd.reduce(columns - first[:, None], axis=1), 1)
            tilings[address] = Tiling(first, step, np.ptp(columns, axis=1) // step + 1)
        tile_bytes = max(self.expected_bytes, 0) / self.deliveries if self.deliveries else 0
        return TensorMaps(tilings, 16 * round(tile_bytes / 16), is_learnt=True)
