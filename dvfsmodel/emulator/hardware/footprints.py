"""How the distinct sectors of one buffer grow with time, and with the number of blocks."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dvfsmodel.profiles.profile import Dim3
from dvfsmodel.ptx.formats import Array

GAP_BINS_PER_OCTAVE = 4
GAPS = 2.0 ** (np.arange(-24 * GAP_BINS_PER_OCTAVE, 1) / GAP_BINS_PER_OCTAVE)  # shares of a block's life
_NO_NOVELTY = 0.02
_LONE_SECTORS = 0.6


@dataclass(frozen=True)
class Stream:
    """The reads or the writes of one buffer, in sectors. Figures of one block are those of the mean block."""

    grid: Dim3
    asked: float  # by the whole grid
    bytes_asked: float
    distinct: float  # in one block
    reuses: Array  # one block's touches, by the gap in GAPS since the last one, counted round its life
    simultaneity: float  # how many of a block's warps ask for a sector in one instruction
    block_span: float  # from a block's lowest sector to its highest
    span: float
    span_by_step: float  # the spans of single instructions across the grid, summed
    novelty: tuple[float, ...]  # by axis: the share of a block's sectors that its neighbour does not touch
    moves: tuple[bool, ...]  # by axis: the addresses hang on the block's index
    scattered: bool  # they come from data or a hash, and so repeat by chance
    advances: bool  # later blocks work further on in the buffer
    sampled_pair_use: float  # the share of a 64-byte pair of sectors that the sampled blocks touch

    @cached_property
    def footprint(self) -> float:
        own = float(self._of_block(np.ones(1))[0])
        return float(self._within(np.array(min(own * self._copies_in_grid, self.span_by_step)), self.span))

    @property
    def pair_use(self) -> float:
        """Blocks outside the sample complete pairs, as far as the span is densely used."""
        return max(self.sampled_pair_use, self.footprint / self.span)

    @property
    def refetched_pair_use(self) -> float:
        """A lone sector that misses brings its partner, which is gone again before its turn comes."""
        return self.sampled_pair_use if self.sampled_pair_use < _LONE_SECTORS else self.pair_use

    def of_run(self, share: Array, blocks: Array) -> Array:
        """The distinct sectors of consecutive blocks, in a share of their life."""
        reach = self.span - self.block_span
        room = self.span - reach * (1 - blocks / math.prod(self.grid)) * self.advances
        copies = np.ones_like(blocks)
        for size, novelty in zip(self.grid, self.novelty, strict=True):
            copies = copies * (1 + (np.clip(blocks, 1, size) - 1) * novelty)
            blocks = blocks / size
        return self._within(np.minimum(self._of_block(share) * copies, self.span_by_step * share), room)

    def of_chance_blocks(self, share: Array, blocks: Array) -> Array:
        """The same for blocks from all over the grid, as an SM's are."""
        return self._within(self._of_block(share) * self.chance_copies(blocks), self.span)

    def chance_copies(self, blocks: Array) -> Array:
        """How many blocks' worth of distinct sectors so many blocks touch at one time."""
        in_grid = max(min(self._copies_in_grid, self.span_by_step / self.distinct), 1)
        return (
            blocks
            if self.scattered and any(self.moves)
            else -in_grid * np.expm1(blocks * np.log1p(-(1 - 1e-9) / in_grid))
        )

    @cached_property
    def _copies_in_grid(self) -> float:
        # Neighbours that share everything say nothing of blocks further off, if the index enters the address.
        axes = zip(self.grid, self.novelty, self.moves, strict=True)
        return math.prod(
            1 + (size - 1) * (1 if moves and new < _NO_NOVELTY else new) for size, new, moves in axes
        )

    def _of_block(self, share: Array) -> Array:
        touched = np.minimum(np.minimum.outer(share, GAPS) @ self.reuses, self.distinct)
        # A sampled loop hides its repeats. They show where the touches add up to more than there is.
        return self._within(touched, self.block_span) if self.distinct > self.block_span else touched

    def _within(self, touched: Array, room: float | Array) -> Array:
        """How many of these sectors are distinct, if they all lie in this many."""
        return -room * np.expm1(-touched / room) if self.scattered else np.minimum(touched, room)
