"""What the trace of the sampled blocks says of each buffer: how soon a block reuses it, and who shares it."""

import math
from collections import defaultdict
from itertools import pairwise

import numpy as np

from dvfsmodel.emulator.analysis.program import loaded_space
from dvfsmodel.emulator.execution.bus import Kind, Site, Touch
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.execution.sampling import Sample
from dvfsmodel.emulator.hardware.footprints import GAP_BINS_PER_OCTAVE, GAPS, Stream
from dvfsmodel.emulator.memory.regions import REGION_BITS, Region
from dvfsmodel.profiles.profile import SECTOR_BYTES
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Instruction

CACHED: frozenset[Kind] = frozenset({"load", "texture"})
READS: frozenset[Kind] = CACHED | {"uncached load", "atomic"}
WRITES: frozenset[Kind] = frozenset({"store", "atomic"})
ACCESSES = READS | WRITES

_SECTOR_BITS = REGION_BITS - 4  # hold any sector of a region, with its sign
_DENSE = 3  # sectors of a line
_IN_STEP = 0.75  # blocks that make one trip more than the rest are out of step, and so seem to span less


class Streams:
    def __init__(self, machine: Machine, concurrent_blocks: float) -> None:
        self._trace, self._tallies, self._state = machine.bus.trace, machine.bus.tallies, machine.state
        self._concurrent_blocks, program = concurrent_blocks, machine.state.program
        atomics = {each for each in program.block_of if each.opcode == "atom"}  # they hand out work
        indices = (
            [f"{name}.{axis}" for name in ("%ctaid", "%clusterid", "%cluster_ctaid")] for axis in "xyz"
        )
        self._moving = [program.downstream(program.derived_from(*names) | atomics) for names in indices]
        self._scattering = program.forward(filter(_scatters, program.block_of))
        self._made: dict[tuple[frozenset[Site], int], Stream] = {}

    def written_first(self) -> set[Region]:
        """The buffers that hold a block's own intermediate results."""
        first_kinds = {touch.site.region: touch.site.kind for touch in reversed(self._trace)}
        return {region for region, kind in first_kinds.items() if kind == "store"}

    def of(self, kinds: frozenset[Kind]) -> dict[Region, Stream]:
        return {region: stream for region, (stream, _) in self.rounded_up(kinds, 1).items()}

    def rounded_up(self, kinds: frozenset[Kind], sectors: int) -> dict[Region, tuple[Stream, int]]:
        """Each with the unit that it counts in: this many sectors, unless warps fill whole lines anyway."""
        touches = defaultdict(list)
        for touch in self._trace:
            if touch.site.kind in kinds:
                touches[touch.site.region].append(touch)
        streams = {}
        for region, own in touches.items():
            if any((t.weight * self._state.sample.warp_weights) @ t.sectors.counts for t in own):
                sites = [site for site in self._tallies if site.region is region and site.kind in kinds]
                spare = sum(
                    self._tallies[site].sectors - _DENSE * self._tallies[site].lines for site in sites
                )
                unit = 1 if spare >= 0 else sectors
                if (key := (frozenset(sites), unit)) not in self._made:
                    self._made[key] = self._stream(region, own, sites, unit)
                streams[region] = self._made[key], unit
        return streams

    def _stream(self, region: Region, touches: list[Touch], sites: list[Site], unit: int) -> Stream:
        sample, program = self._state.sample, self._state.program
        sources = set(program.writers(name for site in sites for name in site.instruction.address_reads))
        private, scattered = region.kind == "local", not self._scattering.isdisjoint(sources)
        moves = tuple(private or not moving.isdisjoint(sources) for moving in self._moving)
        asked = sum(self._tallies[site].sectors for site in sites)
        trace = _Trace(touches, sample, self._state.clock, asked, unit)
        span, block_span, advances = trace.span, trace.block_span, trace.advances
        if private:  # a block's local memory goes to a later one
            span *= self._concurrent_blocks
        elif trace.distinct > block_span and region.size_bytes and scattered:
            # A chain of pointers cannot be leapt along, and its sampled start says nothing of its reach.
            chained = program.backward(sources).intersection(site.instruction for site in sites)
            if chained:
                span = block_span = max(span, region.size_bytes / SECTOR_BYTES / unit)
                advances = False
        return Stream(
            grid=sample.busy,
            asked=asked,
            bytes_asked=sum(self._tallies[site].bytes for site in sites),
            distinct=trace.distinct,
            reuses=trace.reuses,
            simultaneity=trace.simultaneity,
            block_span=block_span,
            span=span,
            span_by_step=math.inf if scattered or private else trace.span_by_step,
            novelty=tuple(
                float(moves[axis]) if private or scattered else moves[axis] * trace.novelty(axis)
                for axis in range(3)
            ),
            moves=moves,
            scattered=scattered and not private and not advances,
            advances=advances,
            sampled_pair_use=trace.pair_use(),
        )


class _Trace:
    """One stream's touches, sorted by block, then sector, then time. Stream says what the figures mean."""

    def __init__(self, touches: list[Touch], sample: Sample, life: float, asked: float, unit: int) -> None:
        self._sample = sample
        lengths = np.array([len(touch.sectors.numbers) for touch in touches])
        starts = np.cumsum(lengths) - lengths
        sectors = np.concatenate([touch.sectors.numbers + touch.shift for touch in touches]) // unit
        slots = np.concatenate([touch.sectors.warps for touch in touches]) // sample.block_warps
        weights = np.concatenate([touch.weight[touch.sectors.warps] for touch in touches])
        weights *= asked / (weights @ sample.weights[slots])  # the trace may have been cut short
        step_spans = np.maximum.reduceat(sectors, starts) - np.minimum.reduceat(sectors, starts) + 1
        self.span_by_step = float(step_spans @ np.maximum.reduceat(weights, starts))
        low, high = (extreme(sectors[weights > 0]) for extreme in (np.min, np.max))
        self.span = float(high - low + 1)
        if self.span_by_step > _IN_STEP * self.span:
            self.span_by_step = max(self.span_by_step, self.span)

        keys = (slots.astype(np.int64) << _SECTOR_BITS) + sectors + (1 << _SECTOR_BITS - 1)
        order = np.argsort(keys, kind="stable")
        is_first = np.diff(keys[order], prepend=-1) != 0
        firsts = np.flatnonzero(is_first)
        steps = np.repeat(np.arange(len(touches), dtype=np.int32), lengths)[order]
        shares = (weights * (sample.weights / math.prod(sample.busy))[slots])[order]
        self.distinct = max(float(shares[firsts].sum()), 1e-9)
        self.simultaneity = float(
            shares.sum() / (shares[is_first | (np.diff(steps, prepend=-1) != 0)].sum() or 1)
        )
        self.reuses = _by_gap(np.array([touch.clock / life for touch in touches])[steps], firsts, shares)

        sectors, slots = sectors[order[firsts]], slots[order[firsts]]
        bounds = np.searchsorted(slots, np.arange(len(sample.places) + 1))
        self._by_block = [sectors[start:end] for start, end in pairwise(bounds)]
        self._everyones = np.sort(sectors)
        spans = [np.ptp(np.clip(own, low, high)) + 1 if len(own) else 0 for own in self._by_block]
        self.block_span = max(float(np.average(spans, weights=sample.weights * sample.is_busy)), 1e-9)
        ends = np.array([own[[0, -1]].clip(low, high) for own in self._by_block if len(own)])
        lows, highs = (ends[1:-1] if len(ends) > 4 else ends).T  # a periodic mesh joins the first to the last
        # The grid covers many times a block's span, and no block starts far behind an earlier one.
        self.advances = bool(
            (np.maximum.accumulate(lows) - lows).max() <= (highs - lows).max() + 1 < self.span / 8
        )

    def novelty(self, axis: int) -> float:
        own = self._by_block[self._sample.pivot]
        beside = [self._by_block[slot] for slot, along in self._sample.neighbours.items() if along == axis]
        theirs = np.concatenate([own[:0], *beside])
        new = np.searchsorted(own, theirs) == np.searchsorted(own, theirs, "right")
        return float(new.mean()) if len(theirs) else 1.0

    def pair_use(self) -> float:
        sectors, pairs = (1 + np.count_nonzero(np.diff(self._everyones // size)) for size in (1, 2))
        return float(sectors / (2 * pairs))


def _by_gap(times: Array, firsts: Array, shares: Array) -> Array:
    """A sector's first touch follows its last, as if the block's life were a ring."""
    gaps = np.diff(times, prepend=0)
    gaps[firsts] = 1 - (times[np.append(firsts[1:], len(times)) - 1] - times[firsts])
    bins = np.rint(GAP_BINS_PER_OCTAVE * np.log2(gaps / GAPS[0] + 1)).astype(np.intp)
    return np.bincount(np.minimum(bins, len(GAPS) - 1), shares, len(GAPS))


def _scatters(instruction: Instruction) -> bool:
    """A load, or the multiplication by a large odd number that hashes and random generators use."""
    factors = (
        instruction.operands[1:3] if instruction.opcode in ("mul", "mad") and instruction.has("lo") else []
    )
    hashes = any(isinstance(factor, int) and abs(factor) > 1 << 16 and factor % 2 for factor in factors)
    return hashes or loaded_space(instruction) not in (None, "const")
