"""Replaying a lane with longer or shorter kernels, to find the paths that decide its time.

A replay takes a pass over every launch, and a question asks for hundreds of settings. So the lane is replayed
once for each of a ladder of stretches, and a question only takes the longest of the paths that these found.
"""

import numpy as np

from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.timeline import Paths
from dvfsmodel.readers.traces.lane import FIXED, Bools, Ints, Lane

# Closest just above 1, where a limit on the slowdown is decided.
STRETCHES = (
    *(0.05, 0.25, 0.4, 0.55, 0.7, 0.85, 0.95, 1, 1.03, 1.07, 1.12, 1.2),
    *(1.3, 1.45, 1.6, 1.8, 2, 2.4, 3, 3.7, 4.5, 6, 9, 30),
)
MOST_PARTS = 8
MOST_NUMBERS = 2_000_000  # in the paths of one timeline


def longest_paths(lane: Lane, workloads: int) -> Paths:
    sizes = np.diff(lane.firsts, append=len(lane.workload))
    parts = _parts(lane, sizes, workloads)
    count, is_kernel = parts.max() + 1, lane.workload != FIXED
    cells = (np.repeat(parts, sizes) * workloads + lane.workload)[is_kernel]
    waits, anchors = _overlapped_waits(lane)
    kernels_ms, rest_ms = np.zeros((count, len(STRETCHES), workloads)), np.zeros((count, len(STRETCHES)))
    for index, stretch in enumerate(STRETCHES):
        length_ms = np.where(is_kernel, stretch * lane.length_ms, lane.length_ms)
        ends_ms, on_path = _replayed(lane, lane.gap_ms, length_ms, sizes)
        if len(waits):
            # A copy or a wait ends when it did, so kernels that grow beside it use up the gap before its end.
            starts_ms, gap_ms = ends_ms - length_ms - lane.traced_ms, lane.gap_ms.copy()
            gap_ms[waits] = np.maximum(gap_ms[waits] - (starts_ms[waits] - starts_ms[anchors]), 0)
            ends_ms, on_path = _replayed(lane, gap_ms, length_ms, sizes)
            is_left = gap_ms[waits] > 0
            on_path &= ~_between(anchors[is_left], waits[is_left], len(on_path))
        on_path_ms = np.bincount(cells, (lane.length_ms * on_path)[is_kernel], count * workloads)
        kernels_ms[:, index] = on_path_ms.reshape(count, workloads)
        parts_ms = np.bincount(parts, np.diff(ends_ms[lane.firsts + sizes - 1], prepend=0))
        rest_ms[:, index] = parts_ms - stretch * kernels_ms[:, index].sum(axis=1)
    # Waits are only nearly linear, and no path may be longer than the replay of the trace as it was.
    lengths_ms = kernels_ms.sum(axis=2) + rest_ms
    rest_ms -= np.maximum(lengths_ms - lengths_ms[:, [STRETCHES.index(1)]], 0)
    return Paths(kernels_ms, rest_ms)


def _replayed(lane: Lane, gap_ms: Floats, length_ms: Floats, sizes: Ints) -> tuple[Floats, Bools]:
    """When each point ends, and whether its segment would end later if it were longer."""
    unhindered_ms = np.cumsum(gap_ms + length_ms)
    origins_ms = np.repeat(np.r_[0, unhindered_ms[lane.firsts[1:] - 1]], sizes)
    late_ms = np.maximum(lane.release_ms + origins_ms - (unhindered_ms - length_ms), 0)
    earlier_ms = np.r_[0, np.cumsum(np.maximum.reduceat(late_ms, lane.firsts))]
    delay_ms = np.maximum.accumulate(late_ms + np.repeat(earlier_ms[:-1], sizes))
    return unhindered_ms + delay_ms, delay_ms >= np.repeat(delay_ms[lane.firsts + sizes - 1], sizes)


def _overlapped_waits(lane: Lane) -> tuple[Ints, Ints]:
    """The ends of copies and waits that had kernels beside them, and their starts. None overlaps another."""
    waits = np.flatnonzero(lane.anchor < np.arange(len(lane.anchor)))
    kernels_before = np.r_[0, np.cumsum(lane.workload != FIXED)]
    waits = waits[kernels_before[waits] > kernels_before[lane.anchor[waits]]]
    return waits, np.maximum(lane.anchor[waits], np.r_[0, waits][:-1])


def _between(firsts: Ints, ends: Ints, length: int) -> Bools:
    return np.cumsum(np.bincount(firsts, minlength=length) - np.bincount(ends, minlength=length)) > 0


def _parts(lane: Lane, sizes: Ints, workloads: int) -> Ints:
    """For each segment, a part. Those with the same longest kernel are alike, as all decode steps are."""
    length_ms = np.where(lane.workload == FIXED, 0, lane.length_ms)
    longest = np.flatnonzero(length_ms == np.repeat(np.maximum.reduceat(length_ms, lane.firsts), sizes))
    leaders = lane.workload[longest[longest.searchsorted(lane.firsts)]] + 1
    weights = np.bincount(leaders, np.add.reduceat(length_ms, lane.firsts))
    most = np.clip(MOST_NUMBERS // (len(STRETCHES) * workloads), 1, MOST_PARTS)
    ranks = np.minimum(np.argsort(np.argsort(-weights)), most - 1)
    return np.unique(ranks[leaders], return_inverse=True)[1]
