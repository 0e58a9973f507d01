"""From one GPU's events to its workloads, which share a Timeline. Every tracer and trace reader ends here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.groups import numbered
from dvfsmodel.profiles.kinds import waits_for_others
from dvfsmodel.profiles.names import source_name
from dvfsmodel.profiles.operation import Operation
from dvfsmodel.profiles.profile import Dim3
from dvfsmodel.profiles.timeline import Timeline
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.traces.host import HOST_ERROR, HostCalls, launches_and_calls, unprofiled_clock
from dvfsmodel.readers.traces.lane import FIXED, Events, Ints, lane_of
from dvfsmodel.readers.traces.replay import longest_paths

MOST_SKEW_MS = 1000  # a kernel that starts longer before its launch has lost its timestamp
PAUSE_MS = 100
TIMESTAMP_MS = 0.0005  # what a profiler adds on the GPU between two kernels
SHORTEST_MS = 1e-6  # older profilers round a short kernel's time down to nothing


class Work(NamedTuple):
    """What an event did. Kernels that agree in all of it are one workload."""

    name: str  # a kernel's, mangled or not
    grid: Dim3 | None = None
    block: Dim3 | None = None
    registers: float | None = None
    shared_bytes: float | None = None
    operation: Operation | None = None


COPY = Work("[copy]")  # or a memset
COPY_TO_HOST = Work("[copy to the host]")


@dataclass(frozen=True, kw_only=True)
class GpuEvents:
    """In any order and on any streams. Count times from near the trace's start, or digits are lost."""

    works: Sequence[Work]
    work: Ints  # for each event, an index into `works`
    start_ms: Floats
    duration_ms: Floats
    correlation: Ints | None = None  # with the host's calls


def traced_rows(device: str, events: GpuEvents, host: HostCalls | None = None) -> list[Row]:
    """A row for each workload, by its first launch. `device` ends in the GPU's index: `trace.json:0`."""
    work = numbered(events.works)[events.work]
    works = list(dict.fromkeys(events.works))
    by_start = np.argsort(events.start_ms, kind="stable")
    seen, firsts = np.unique(work[by_start], return_index=True)
    kernels = [each for each in seen[np.argsort(firsts)].tolist() if works[each] not in (COPY, COPY_TO_HOST)]
    if not kernels:
        return []
    launches = np.bincount(work)[kernels]
    busy_ms = np.maximum(np.bincount(work, events.duration_ms)[kernels], SHORTEST_MS)
    workloads = np.full(len(works), FIXED)
    workloads[kernels] = np.arange(len(kernels))
    workloads[[waits_for_others(each.name) for each in works]] = FIXED

    start_ms, end_ms = events.start_ms, events.start_ms + events.duration_ms
    reads_back = np.array([each == COPY_TO_HOST for each in works])[work]
    correlation = np.full(len(work), -1) if events.correlation is None else events.correlation
    host = host and host.of_launchers(correlation)
    called_ms, issued_ms, calls = launches_and_calls(host, correlation, start_ms, end_ms, reads_back)
    # Time runs from the first launch to the last: loading a model's weights before it is not the program's.
    is_kernel = np.isin(work, kernels)
    if (is_kernel & (is_placed := start_ms > called_ms - MOST_SKEW_MS)).any():
        is_kernel &= is_placed
    span_ms = start_ms[is_kernel].min(), end_ms[is_kernel].max()
    within = is_kernel | ((end_ms > span_ms[0]) & (start_ms < span_ms[1]))
    timed = Events(workloads[work], start_ms.clip(*span_ms), end_ms.clip(*span_ms), called_ms, issued_ms)
    timed = timed.take(within)
    host_ms = unprofiled_clock(host)
    lane, is_profiled = lane_of(timed, calls, host_ms), bool(host and host.stretch > 1)
    lane = lane._replace(gap_ms=np.maximum(lane.gap_ms - is_profiled * TIMESTAMP_MS, 0))
    timeline = Timeline(
        device=device,
        busy_ms=busy_ms,
        paths=longest_paths(lane, len(kernels)),
        paused_ms=_paused_ms(timed, host_ms),
        host_error=is_profiled * HOST_ERROR,
    )
    return [
        _row(works[each])
        | {"launches": count, "time_ms": ms / count, "timeline": timeline, "timeline_index": index}
        for index, (each, count, ms) in enumerate(
            zip(kernels, launches.tolist(), busy_ms.tolist(), strict=True)
        )
    ]


def _paused_ms(events: Events, host_ms: Callable[[Floats], Floats]) -> float:
    idle_ms = host_ms(np.sort(events.start_ms)[1:]) - host_ms(np.sort(events.end_ms)[:-1])
    return float(idle_ms[idle_ms > PAUSE_MS].sum())


def _row(work: Work) -> Row:
    row = {field: value for field, value in work._asdict().items() if value is not None}
    return row | {"kernel": source_name(row.pop("name"))}
