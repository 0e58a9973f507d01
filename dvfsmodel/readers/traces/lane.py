"""A GPU's events as one sequence, with what held each of them back.

Kernels that overlap share the time between them. A copy or a wait for other GPUs shows only where no kernel
hides it, as a point at its start and one at its end. A call that blocked the host is a point too, and ends a
segment: the host's later launches are timed from there.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.profiles.columns import Floats

Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

FIXED = -1  # in place of a workload, where no clock changes the time
LAUNCH_LATENCY_MS = 0.004  # from the end of a launch's call to its start on an idle GPU
LATE_MS = 0.012  # a launch made less than this before the GPU fell idle is what the GPU waited for
BACK_TO_BACK_MS = 0.0012  # between kernels that were both queued
BLOCKED_MS = 0.1  # a call that is longer, and returns this soon after an event ends, was waiting for it


class Events(NamedTuple):
    workload: Ints
    start_ms: Floats
    end_ms: Floats
    called_ms: Floats  # when the call that launched it began
    issued_ms: Floats  # and ended

    def take(self, chosen: Ints | Bools) -> "Events":
        return Events._make(column[chosen] for column in self)


class Calls(NamedTuple):
    """In order of their start."""

    start_ms: Floats
    end_ms: Floats
    synchronises: Bools


class Lane(NamedTuple):
    workload: Ints
    gap_ms: Floats  # the least time from the end of the point before
    length_ms: Floats
    release_ms: Floats  # the host lets it start this long after its segment began, and no sooner
    traced_ms: Floats  # its start
    anchor: Ints  # for the end of a copy or a wait, the point at which that began; else its own index
    firsts: Ints  # of the segments


def lane_of(events: Events, calls: Calls, host_ms: Callable[[Floats], Floats]) -> Lane:
    """`host_ms` turns a time of the trace into how far the host would have come without a profiler."""
    points, length_ms, began_ms = _points(events)
    idle_since_ms = np.maximum.accumulate(np.r_[points.start_ms[0], points.end_ms[:-1]])
    gap_ms = np.maximum(points.start_ms - idle_since_ms, 0)
    ends_ms = points.start_ms[0] + np.cumsum(gap_ms + length_ms)
    starts_ms, is_end = ends_ms - length_ms, ~np.isnan(began_ms)
    is_late = (points.issued_ms + LATE_MS > idle_since_ms) & (gap_ms > BACK_TO_BACK_MS) & ~is_end
    ready_ms = np.where(is_late, starts_ms, np.minimum(points.issued_ms + LAUNCH_LATENCY_MS, starts_ms))
    gap_ms[is_late] = BACK_TO_BACK_MS

    lasts, arrived_ms, resumed_ms = _blocks(points, ends_ms, calls)
    gap_ms[lasts + 1] = np.clip(starts_ms[lasts + 1] - resumed_ms, 0, gap_ms[lasts + 1])
    blocked_ms = np.maximum(ends_ms[lasts], arrived_ms)

    def with_blocks(of_points: Floats, of_blocks: Floats | float) -> Floats:
        return np.insert(of_points, lasts + 1, of_blocks)

    firsts = np.r_[0, lasts + 2 + np.arange(len(lasts))]
    traced_ms, began_ms = with_blocks(starts_ms, blocked_ms), with_blocks(began_ms, np.nan)
    origins_ms = np.repeat(host_ms(np.r_[starts_ms[0], resumed_ms]), np.diff(firsts, append=len(traced_ms)))
    own = np.arange(len(traced_ms))
    anchor = np.searchsorted(with_blocks(points.start_ms, blocked_ms), began_ms, side="right") - 1
    return Lane(
        workload=np.insert(points.workload, lasts + 1, FIXED),
        gap_ms=with_blocks(gap_ms, 0),
        length_ms=with_blocks(length_ms, resumed_ms - blocked_ms),
        release_ms=host_ms(with_blocks(ready_ms, arrived_ms)) - origins_ms,
        traced_ms=traced_ms,
        anchor=np.where(np.isnan(began_ms), own, np.clip(anchor, 0, own)),
        firsts=firsts,
    )


def _points(events: Events) -> tuple[Events, Floats, Floats]:
    """In order; their lengths; and for the end of a copy or a wait, when that began."""
    is_kernel = events.workload != FIXED
    kernels, fixed = events.take(is_kernel), events.take(~is_kernel)
    starts_ms, ends_ms = np.sort(kernels.start_ms), np.sort(kernels.end_ms)

    def is_exposed(at_ms: Floats) -> Bools:
        return starts_ms.searchsorted(at_ms, side="left") <= ends_ms.searchsorted(at_ms, side="right")

    starts, ends = fixed.take(is_exposed(fixed.start_ms)), fixed.take(is_exposed(fixed.end_ms))
    parts = ends._replace(start_ms=ends.end_ms), starts._replace(end_ms=starts.start_ms), kernels
    points = Events._make(map(np.concatenate, zip(*parts, strict=True)))
    others = len(points.workload) - len(kernels.workload)
    length_ms = np.r_[np.zeros(others), _shares_ms(kernels)]
    began_ms = np.r_[ends.start_ms, np.full(len(length_ms) - len(ends.workload), np.nan)]
    order = np.argsort(points.start_ms, kind="stable")
    return points.take(order), length_ms[order], began_ms[order]


def _shares_ms(kernels: Events) -> Floats:
    """Each kernel's time, with every moment divided among the kernels that ran in it."""
    edges_ms, count = np.r_[kernels.start_ms, kernels.end_ms], len(kernels.start_ms)
    order = np.argsort(edges_ms, kind="stable")
    running = np.cumsum(np.where(order < count, 1, -1))[:-1]
    shared_ms = np.zeros(2 * count)
    shared_ms[order[1:]] = np.cumsum(np.diff(edges_ms[order]) / np.maximum(running, 1))
    return shared_ms[count:] - shared_ms[:count]


def _blocks(points: Events, ends_ms: Floats, calls: Calls) -> tuple[Ints, Floats, Floats]:
    """Where the host waited for the GPU: after which point, since when, and until when."""
    lasts = np.maximum.accumulate(points.end_ms).searchsorted(calls.end_ms, side="right") - 1
    inside = (lasts >= 0) & (lasts < len(ends_ms) - 1)
    lasts, (since_ms, until_ms, synchronises) = lasts[inside], (column[inside] for column in calls)
    done_ms = ends_ms[lasts]
    is_drained = (points.called_ms[lasts + 1] > since_ms) & (points.start_ms[lasts + 1] >= until_ms)
    # A full queue of launches blocks the host as well, and so does freeing memory.
    was_held = (until_ms - since_ms > BLOCKED_MS) & (until_ms - done_ms < BLOCKED_MS)
    was_held &= (done_ms > since_ms) & (points.called_ms[lasts] < since_ms)
    waits = np.logical_and(synchronises, points.called_ms[lasts] <= since_ms)
    chosen = np.flatnonzero(was_held | (waits & (is_drained | (done_ms > since_ms))))
    chosen = chosen[np.unique(lasts[chosen], return_index=True)[1]]
    # With work still queued the GPU goes on at once, and only the host starts again from here.
    resumed_ms = np.where(is_drained, np.maximum(until_ms, done_ms), done_ms)
    return lasts[chosen], np.asarray(since_ms[chosen], float), resumed_ms[chosen]
