"""The tracer's records of several processes, as the events of one GPU and the calls of the host."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.tracer import CALL, KERNEL, ProcessTrace
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.readers.traces.events import COPY, COPY_TO_HOST, SHORTEST_MS, GpuEvents, Work
from dvfsmodel.readers.traces.host import HostCalls

# The host's time under our tracer over its time without, for a PyTorch decode step that waits for the host.
HOST_STRETCH = 1.08


def gpu_events(
    traces: Sequence[ProcessTrace], local: LocalGpu, visible: Sequence[LocalGpu], origin_ns: int
) -> GpuEvents | None:
    chosen = [(trace.events["kind"] != CALL) & _is_on(trace, local, visible) for trace in traces]
    if not any(own.any() for own in chosen):
        return None
    events, times = _joined(traces, chosen, origin_ns)
    names = _names(traces)
    columns = [events["name"], *events["grid"].T, *events["block"].T, events["shared_bytes"]]
    work = pd.DataFrame(dict(enumerate(columns))).groupby(list(range(len(columns))), sort=False).ngroup()
    firsts = work.drop_duplicates().index
    works = [_work(event, names[int(event["name"])]) for event in events[firsts]]
    return GpuEvents(works=works, work=np.asarray(work, np.intp), **times)


def host_calls(traces: Sequence[ProcessTrace], origin_ns: int) -> HostCalls | None:
    chosen = [trace.events["kind"] == CALL for trace in traces]
    if not any(own.any() for own in chosen):
        return None
    calls, times = _joined(traces, chosen, origin_ns)
    name, distinct = pd.factorize(calls["name"])
    names = _names(traces)
    thread = calls["stream"] + (times["correlation"] >> 32 << 32)
    return HostCalls(
        names=[names[each] for each in distinct.tolist()],
        name=name,
        thread=thread,
        stretch=HOST_STRETCH,
        **times,
    )


def kernel_means(events: GpuEvents, values: Floats) -> Floats:
    """Of a value at each event, weighted by time. Kernels are in the order of their first launches."""
    weights = np.maximum(events.duration_ms, SHORTEST_MS)
    means = np.bincount(events.work, weights * values) / np.bincount(events.work, weights)
    in_order = pd.unique(events.work[np.argsort(events.start_ms, kind="stable")])
    return means[[work for work in in_order.tolist() if events.works[work] not in (COPY, COPY_TO_HOST)]]


def _is_on(trace: ProcessTrace, local: LocalGpu, visible: Sequence[LocalGpu]) -> NDArray[np.bool_]:
    """By UUID, as each child may have its own CUDA_VISIBLE_DEVICES. MIG instances go by number."""
    by_digits = {each.uuid[4:].replace("-", ""): each.index for each in visible}
    numbers = [
        number
        for number in np.unique(trace.events["device"]).tolist()
        if by_digits.get(trace.devices.get(number, ""), min(number, len(visible) - 1)) == local.index
    ]
    return np.isin(trace.events["device"], numbers)


def _joined(
    traces: Sequence[ProcessTrace], chosen: Sequence[NDArray[np.bool_]], origin_ns: int
) -> tuple[NDArray[Any], dict[str, Any]]:
    """The chosen records, and their times and correlations, which each process numbers from one."""
    parts = [trace.events[own] for trace, own in zip(traces, chosen, strict=True)]
    events = np.concatenate(parts)
    process = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return events, {
        "start_ms": (events["start_ns"] - origin_ns) / 1e6,
        "duration_ms": (events["end_ns"] - events["start_ns"]) / 1e6,
        "correlation": (process << 32) + events["correlation"],
    }


def _names(traces: Sequence[ProcessTrace]) -> dict[int, str]:
    return {number: name for trace in traces for number, name in trace.names.items()}


def _work(event: Any, name: str) -> Work:
    if event["kind"] != KERNEL:
        return COPY_TO_HOST if name == "Memcpy DtoH" else COPY
    grid, block = (tuple(event[shape].tolist()) for shape in ("grid", "block"))
    return Work(name, grid, block, int(event["registers"]), int(event["shared_bytes"]))
