"""The host's side of a trace: when it launched each event, where it waited, and what the profiler cost it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dvfsmodel.profiles.columns import Floats
from dvfsmodel.readers.traces.lane import BLOCKED_MS, Bools, Calls, Ints

IDLE_MS = 0.005  # where the calls are unknown, the host is behind after a longer gap
BACKLOG_MS = 0.5  # and it had been waiting, if the GPU worked this long without a gap
PROFILED_MS = 0.15  # of the time between two calls, a profiler stretches no more than this
CALLS_STRETCH = 1.25  # of the host's time, by a profiler that records only these calls
HOST_ERROR = 0.155  # of its time without the profiler: see `wall` in benchmarks/trace_accuracy.py
GRAPH_LAUNCH_MS = 0.01  # without a profiler


@dataclass(frozen=True, kw_only=True)
class HostCalls:
    """Calls to CUDA's runtime and driver, in any order, and on the same clock as the GPU's events."""

    names: Sequence[str]  # the distinct ones
    name: Ints  # for each call, an index into `names`
    start_ms: Floats
    duration_ms: Floats
    correlation: Ints  # the same as that of the events that it launched; unique across processes
    thread: Ints
    stretch: float = 1.0  # the host's time under this profiler, over its time without
    pauses_ms: Floats = field(default_factory=lambda: np.zeros((0, 2)))  # the profiler's own: start and end

    def is_named(self, pattern: str) -> Bools:
        return np.array([bool(re.search(pattern, name)) for name in self.names], dtype=bool)[self.name]

    def of_launchers(self, correlation: Ints) -> "HostCalls | None":
        """Only the threads that launched these events: another's polling and waiting holds nothing back."""
        launches = np.isin(self.correlation, correlation) & (self.correlation >= 0)
        own = np.isin(self.thread, np.unique(self.thread[launches]))
        columns = "name", "start_ms", "duration_ms", "correlation", "thread"
        return replace(self, **{name: getattr(self, name)[own] for name in columns}) if own.any() else None


def launches_and_calls(
    host: HostCalls | None, correlation: Ints, start_ms: Floats, end_ms: Floats, reads_back: Bools
) -> tuple[Floats, Floats, Calls]:
    """When each event's call began and ended, and the calls that may have blocked the host."""
    called_ms, assumed = _assumed(start_ms, end_ms, reads_back)
    if host is None:
        return called_ms, called_ms, assumed
    (own, is_known), returned_ms = launching_calls(host, correlation), host.start_ms + host.duration_ms
    synchronises = host.is_named(r"Synchronize|Memcpy(?!.*Async)")
    # A copy to pageable memory is over when its call returns, whatever the call's name.
    synchronises[own[is_known & reads_back & (end_ms <= returned_ms[own])]] = True
    chosen = np.flatnonzero(synchronises | (host.duration_ms > BLOCKED_MS))
    chosen = chosen[np.argsort(host.start_ms[chosen])]
    return (
        np.where(is_known, host.start_ms[own], called_ms),
        np.where(is_known, np.minimum(returned_ms[own], start_ms), called_ms),
        Calls(host.start_ms[chosen], returned_ms[chosen], synchronises[chosen]),
    )


def launching_calls(host: HostCalls, correlation: Ints) -> tuple[Ints, Bools]:
    """The call that launched each event, and whether the trace has it."""
    order = np.argsort(host.correlation, kind="stable")
    calls = order[host.correlation[order].searchsorted(correlation).clip(max=len(order) - 1)]
    return calls, (host.correlation[calls] == correlation) & (correlation >= 0)


def unprofiled_clock(host: HostCalls | None) -> Callable[[Floats], Floats]:
    """A profiler costs time at every call and operator, and none in a silence such as a wait for data."""
    if host is None:
        return lambda traced_ms: traced_ms
    # A profiler makes the launch of a graph as slow as that of all its kernels.
    is_slowed = host.is_named("GraphLaunch") & (host.duration_ms > GRAPH_LAUNCH_MS)
    graphs_ms = np.column_stack([host.start_ms + GRAPH_LAUNCH_MS, host.start_ms + host.duration_ms])[
        is_slowed
    ]
    began_ms, ended_ms = np.sort(np.r_[host.pauses_ms, graphs_ms], axis=0).T
    marks_ms = np.sort(np.r_[host.start_ms, host.start_ms + host.duration_ms, began_ms, ended_ms])
    is_paused = began_ms.searchsorted(marks_ms[:-1], "right") > ended_ms.searchsorted(marks_ms[:-1], "right")
    steps_ms = np.diff(marks_ms)
    costs_ms = np.where(is_paused, steps_ms, np.minimum(steps_ms, PROFILED_MS) * (1 - 1 / host.stretch))
    spent_ms = np.r_[0, np.cumsum(costs_ms)]
    return lambda traced_ms: traced_ms - np.interp(traced_ms, marks_ms, spent_ms)


def _assumed(start_ms: Floats, end_ms: Floats, reads_back: Bools) -> tuple[Floats, Calls]:
    """From the GPU's side alone. Taking a gap for a wait errs towards too large a slowdown."""
    order = np.argsort(start_ms, kind="stable")
    busy_until_ms = np.maximum.accumulate(end_ms[order])
    begins_run = np.r_[True, start_ms[order][1:] - busy_until_ms[:-1] > IDLE_MS]
    firsts, lasts = np.flatnonzero(begins_run), np.flatnonzero(np.r_[begins_run[1:], True])
    since_ms, until_ms, called_ms = start_ms[order][firsts], busy_until_ms[lasts], np.empty(len(order))
    called_ms[order] = np.repeat(since_ms, lasts - firsts + 1)
    waited = (until_ms - since_ms > BACKLOG_MS) | reads_back[order][lasts]
    return called_ms, Calls(since_ms[waited], until_ms[waited], waited[waited])
