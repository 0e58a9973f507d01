"""The way to memory: it moves values, and keeps account of what each access costs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import State
from dvfsmodel.emulator.memory import coalescing
from dvfsmodel.emulator.memory.coalescing import Sectors
from dvfsmodel.emulator.memory.regions import REGION_BITS, Region, offsets_in_region
from dvfsmodel.profiles.profile import LINE_BYTES, SECTOR_BYTES, WARP_THREADS
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Instruction

Kind = Literal["load", "uncached load", "texture", "constant", "store", "atomic", "increment"]

_WINDOW_BYTES = 1 << 20  # of a block's shared memory, and of a thread's local memory
_LONGEST_TRACE = 5_000_000  # sectors; the cache model needs about 80 bytes for each
_REMEMBERED_ADDRESSES = 4_000_000


class Site(NamedTuple):
    instruction: Instruction
    region: Region
    kind: Kind


class Tally(NamedTuple):
    requests: float
    bytes: float
    sectors: float
    lines: float
    wavefronts: float
    passes: float


class Touch(NamedTuple):
    """One access by all sampled warps, for the cache model."""

    site: Site
    sectors: Sectors
    shift: int  # to add to the sectors' numbers
    weight: Array
    clock: float


@dataclass(slots=True)
class _Pattern:
    """The cost of one set of addresses."""

    region: Region
    by_warp: Array  # a row for each field of Tally
    sectors: Sectors | None = None
    shared_end: int = 0  # the offset past its last byte of shared memory


class Bus:
    def __init__(self, state: State) -> None:
        self._state, self._space = state, state.layout.space
        self._windows = {"shared": self._space.shared, "local": self._space.local}
        self._patterns: dict[object, tuple[int, list[_Pattern]]] = {}
        self._totals: dict[Site, Array] = defaultdict(lambda: np.zeros(len(Tally._fields)))
        self._traced = 0
        self.trace: list[Touch] = []
        self.extents: dict[Region, tuple[int, int]] = {}  # the lowest offset, and the one past the highest
        self.shared_reach_bytes = 0
        self.guesses: dict[Instruction, set[Region]] = defaultdict(set)  # the made-up contents read

    @property
    def tallies(self) -> dict[Site, Tally]:
        return {site: Tally(*totals.tolist()) for site, totals in self._totals.items()}

    def parts(
        self, space: str, base: Array, offset: int, mask: Mask
    ) -> Iterator[tuple[Region, Array, Array]]:
        """The regions addressed, each with every lane's offset in it and the lanes that mean it."""
        addresses = base.astype(np.int64) + offset
        if space in self._windows:
            yield self._windows[space], self._spread(addresses & _WINDOW_BYTES - 1), mask.lanes
            return
        offsets = self._spread(offsets_in_region(addresses))
        for region, lanes in self._space.split(addresses, mask.lanes):
            yield region, offsets & _WINDOW_BYTES - 1 if region.kind in self._windows else offsets, lanes

    def _spread(self, values: Array) -> Array:
        return values if len(values) > 1 else np.repeat(values, self._state.sample.lanes)

    def cells(self, region: Region, offsets: Array, lanes: Array) -> Array:
        """Where the values of these lanes are kept: each block and each thread has a window of its own."""
        if region.kind == "shared":
            offsets = offsets + self._state.sample.slot * _WINDOW_BYTES
        elif region.kind == "local":
            offsets = offsets + np.arange(len(offsets)) * _WINDOW_BYTES
        chosen: Array = offsets[lanes]
        self._state.effort += 40 + len(chosen) / 25
        return chosen

    def read(self, load: Instruction, space: str, base: Array, offset: int, size: int, mask: Mask) -> Array:
        words = np.zeros(self._state.sample.lanes, f"u{size}")
        for region, offsets, lanes in self.parts(space, base, offset, mask):
            if region.is_guessed:
                self.guesses[load].add(region)
            if len(base) == 1 and region.kind not in self._windows:
                return region.read(offsets[:1], size)
            words[lanes] = region.read(self.cells(region, offsets, lanes), size)
        return words

    def write(self, space: str, base: Array, offset: int, words: Array, mask: Mask) -> None:
        for region, offsets, lanes in self.parts(space, base, offset, mask):
            held_bytes = region.held_bytes
            region.write(self.cells(region, offsets, lanes), self._spread(words)[lanes])
            self._state.effort += (region.held_bytes - held_bytes) / 25 + region.held_bytes / 20_000

    def count(
        self,
        instruction: Instruction,
        kind: Kind,
        space: str,
        base: Array,
        offset: int,
        width: int,
        mask: Mask,
    ) -> None:
        state = self._state
        addresses = base.astype(np.int64) + offset
        # Moving all addresses by whole lines, or by whole words in shared memory, changes no cost.
        unit = max(width, 4) if space == "shared" else LINE_BYTES
        anchor = int(addresses[mask.first if len(addresses) > 1 else 0]) // unit * unit
        key = (addresses - anchor).tobytes(), mask.key, anchor >> REGION_BITS, width, kind, space
        if (known := self._patterns.get(key)) is None:
            if len(self._patterns) * state.sample.lanes > _REMEMBERED_ADDRESSES:
                self._patterns.clear()
            state.effort += 80 + state.sample.lanes / 30
            parts = self.parts(space, addresses, 0, mask)
            known = self._patterns[key] = anchor, [self._pattern(*part, kind, width) for part in parts]
        state.effort += 10 + len(addresses) / 200
        weight = state.weight * state.sample.warp_weights
        for pattern in known[1]:
            site = Site(instruction, pattern.region, kind)
            self._totals[site] += pattern.by_warp @ weight
            if pattern.shared_end and state.weight.all():  # a warm-up iteration may have leapt past a modulus
                end = pattern.shared_end + anchor - known[0]
                self.shared_reach_bytes = max(self.shared_reach_bytes, end)
            if pattern.sectors:
                shift = (
                    (anchor - known[0]) // SECTOR_BYTES * (WARP_THREADS if site.region.kind == "local" else 1)
                )
                self._record(Touch(site, pattern.sectors, shift, state.weight, state.clock))

    def _record(self, touch: Touch) -> None:
        numbers = touch.sectors.numbers
        if self._traced < _LONGEST_TRACE:
            self._traced += len(numbers)
            self._state.effort += 10 + len(numbers) / 8
            self.trace.append(touch)
        if not touch.weight.all():  # a warm-up iteration may have leapt past a modulus
            numbers = numbers[touch.weight[touch.sectors.warps] > 0]
        if len(numbers):
            low, high = (
                SECTOR_BYTES * (int(end) + touch.shift) for end in (numbers.min(), numbers.max() + 1)
            )
            lowest, highest = self.extents.get(touch.site.region, (low, high))
            self.extents[touch.site.region] = min(low, lowest), max(high, highest)

    def _pattern(self, region: Region, offsets: Array, lanes: Array, kind: Kind, width: int) -> _Pattern:
        mask = Mask(lanes)
        offsets, none = offsets.reshape(mask.rows.shape), 0 * mask.warps
        asked = [mask.warps, mask.threads * width]
        if region.kind == "shared":
            wavefronts = coalescing.wavefronts(offsets, mask.rows, width, kind)
            end = int(offsets[mask.rows].max()) + width
            return _Pattern(region, np.array([*asked, none, none, wavefronts, none]), shared_end=end)
        if kind == "constant":
            passes = coalescing.distinct_addresses(offsets, mask.rows)
            return _Pattern(region, np.array([*asked, none, none, none, passes]))
        if region.kind == "local":  # the threads of a warp are interleaved, word by word
            word, warp = max(width, 4), np.arange(len(offsets))[:, None] % self._state.sample.block_warps
            offsets = (offsets // word * WARP_THREADS + np.arange(WARP_THREADS)) * word
            offsets += warp * WARP_THREADS * _WINDOW_BYTES
        sectors = coalescing.sectors(offsets, mask.rows)
        delivery = np.ceil(mask.threads * width / LINE_BYTES)  # even threads that load alike get a copy each
        wavefronts = np.maximum(coalescing.wavefronts(offsets, mask.rows, width, kind), delivery)
        passes = coalescing.atomic_passes(offsets, mask.rows) if kind == "atomic" else none
        return _Pattern(
            region, np.array([*asked, sectors.counts, sectors.lines, wavefronts, passes]), sectors
        )
