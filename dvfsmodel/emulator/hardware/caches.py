"""Traffic past L1 and L2, from footprints.

A cache that evicts the least recently used holds the footprint of the longest window of time that fits, and
misses at the rate at which that footprint grows. Time is counted in waves: below one it is a share of the
life of the resident blocks, and above one it takes in the blocks that follow.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.hardware.footprints import Stream
from dvfsmodel.emulator.hardware.streams import CACHED, READS, WRITES, Streams
from dvfsmodel.emulator.memory.regions import Region
from dvfsmodel.profiles.profile import SECTOR_BYTES
from dvfsmodel.ptx.formats import Array

# Real caches start to miss before they are full, so the result is averaged over these shares of their size.
_L1_SHARES = np.array([0.6, 0.8, 1.0])
L2_SHARES = np.array([0.74, 0.86, 0.94, 1.0, 1.04, 1.09, 1.14, 1.22])
# A100's and H100's L2 has two halves, and an SM's own half keeps a copy of what it gets from the other.
SPLIT_L2 = 8.0, 9.0, 10.0
COPIES = 1.5, 2.0  # of a sector that one SM uses, and of one that any may
_KEPT_DIRTY, _MOST_DIRTY = 0.87, 0.43  # of the written sectors that would fit, and of the cache
_IN_L1 = CACHED | (WRITES - READS)  # stores take room on their way through
_WINDOW_STEP = 1.1
_L1_UNIT, _L2_UNIT = 4, 2  # a lone sector takes the room of this many


class Misses(NamedTuple):
    """In sectors."""

    cold: float = 0.0
    warm: float = 0.0
    held: float = 0.0  # still in the cache at the end


@dataclass(frozen=True)
class BufferTraffic:
    """In sectors, for the whole grid."""

    footprint: float
    written: float
    dram_reads: Misses
    dram_writes: Misses
    l1_miss_ratio: float  # of its cached loads
    # A miss makes traffic once, but all who ask for the sector at that time wait for it.
    l2_wait_ratio: float
    dram_wait_ratios: tuple[float, float]  # warm and cold
    scattered: bool


class _Cache:
    def __init__(self, windows: Array, footprints: Array, capacities_bytes: Array) -> None:
        self._windows = windows
        self._fitting = np.maximum(np.searchsorted(footprints, capacities_bytes / SECTOR_BYTES), 2) - 1

    def misses(self, footprints: Array, compulsory: float) -> Misses:
        windows, fitting = self._windows, self._fitting
        held, window, all_fits = footprints[fitting], windows[fitting], fitting == len(windows) - 1
        rate = (held - footprints[fitting - 1]) / (window - windows[fitting - 1])
        cold = np.maximum(held + rate * (windows[-1] - window), compulsory)
        warm = np.where(all_fits, 0, cold - held + rate * window)
        return Misses(float(cold.mean()), float(warm.mean()), float(np.where(all_fits, cold, held).mean()))


class Hierarchy:
    def __init__(self, machine: Machine, gpu: Gpu, resident_blocks: int, shared_bytes: int) -> None:
        blocks = math.prod(machine.state.sample.busy)
        self._sms = min(gpu.sms, blocks)
        self._resident = min(resident_blocks, blocks / self._sms)
        waves = blocks / self._sms / self._resident
        windows = waves * _WINDOW_STEP ** -np.arange(math.log(waves * 1e7, _WINDOW_STEP))[::-1]
        self._share, self._sm_blocks = np.minimum(windows, 1), self._resident * np.maximum(windows, 1)
        streams = Streams(machine, self._sms * self._resident)
        self._cached, self._reads, self._writes = (streams.of(kinds) for kinds in (CACHED, READS, WRITES))
        self._scratch = streams.written_first()

        lines = sum(
            (unit * self._on_sm(each) for each, unit in streams.rounded_up(_IN_L1, _L1_UNIT).values()),
            0 * windows,
        )
        carved_out = min(resident_blocks * shared_bytes, gpu.sm.shared_kib * 1024) * (
            gpu.compute_capability >= 7
        )
        self._l1 = _Cache(windows, lines, (gpu.sm.l1_kib * 1024 - carved_out) * _L1_SHARES)

        room, whole = 0 * windows, 0.0
        units = [streams.rounded_up(kinds, _L2_UNIT) for kinds in (READS, WRITES)]
        for region, either in (self._writes | self._reads).items():
            copies = COPIES[either.scattered] if gpu.compute_capability in SPLIT_L2 else 1
            both = [each[region] for each in units if region in each]
            room = room + copies * np.max([unit * self._on_gpu(each) for each, unit in both], axis=0)
            whole += copies * max(unit * each.footprint for each, unit in both)
        room[-1] = max(room[-1], whole)
        self._l2 = _Cache(windows, room, gpu.l2_kib * 1024 * L2_SHARES)
        written = sum(self._past_l2(each).held for each in self._writes.values())
        self._kept_dirty = min(_KEPT_DIRTY, _MOST_DIRTY * gpu.l2_kib * 1024 / SECTOR_BYTES / (written or 1))

    def traffic(self) -> dict[Region, BufferTraffic]:
        return {
            region: self._traffic(region, either) for region, either in (self._writes | self._reads).items()
        }

    def _both(self, region: Region) -> list[Stream]:
        return [streams[region] for streams in (self._reads, self._writes) if region in streams]

    def _on_sm(self, stream: Stream) -> Array:
        return stream.of_chance_blocks(self._share, self._sm_blocks)

    def _on_gpu(self, stream: Stream) -> Array:
        return stream.of_run(self._share, self._sms * self._sm_blocks)

    def _past_l2(self, stream: Stream | None) -> Misses:
        return self._l2.misses(self._on_gpu(stream), stream.footprint) if stream else Misses()

    def _traffic(self, region: Region, either: Stream) -> BufferTraffic:
        read, write = self._reads.get(region), self._writes.get(region)
        fetched, flushed = self._past_l2(read), self._past_l2(write)
        if flushed.warm:  # once anything is evicted, dirty sectors go early
            flushed = flushed._replace(held=flushed.held * self._kept_dirty)
        if region in self._scratch:  # a first read finds what the block has written
            fetched = Misses(max(fetched.cold - either.footprint, 0), max(fetched.warm - either.footprint, 0))
        warm_wait, cold_wait = (
            each * either.simultaneity / either.asked for each in (fetched.warm, fetched.cold)
        )
        if read:
            refetched = fetched.warm / read.refetched_pair_use
            fetched = Misses(refetched + (fetched.cold - fetched.warm) / read.pair_use, refetched)
        elif write and write.bytes_asked < 0.9 * SECTOR_BYTES * flushed.cold:
            fetched = Misses(flushed.cold - flushed.held, flushed.warm)  # the rest of a partly written sector
        miss_ratio = wait_ratio = 1.0
        if cached := self._cached.get(region):
            misses = self._l1.misses(self._on_sm(cached), 0)
            miss_ratio = min(
                self._sms * (misses.warm if region in self._scratch else misses.cold) / cached.asked, 1
            )
            sharers = self._resident / float(cached.chance_copies(np.array(self._resident)))
            wait_ratio = miss_ratio * cached.simultaneity * sharers
        return BufferTraffic(
            footprint=max(each.footprint for each in self._both(region)),
            written=write.footprint if write else 0.0,
            dram_reads=fetched,
            dram_writes=flushed,
            l1_miss_ratio=miss_ratio,
            l2_wait_ratio=wait_ratio,
            dram_wait_ratios=(warm_wait, cold_wait),
            scattered=either.scattered,
        )
