"""What `torch.profiler` exports: `export_chrome_trace`, and the files of `tensorboard_trace_handler`."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import count
from math import prod
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.profile import Dim3
from dvfsmodel.readers.files import File
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.traces.events import COPY, COPY_TO_HOST, GpuEvents, Work, traced_rows
from dvfsmodel.readers.traces.host import CALLS_STRETCH, HostCalls
from dvfsmodel.readers.traces.operators import OperatorCalls, with_operations

if TYPE_CHECKING:
    from dvfsmodel.readers.traces.kineto import Device, Event

# The host's time in a trace over its time without the profiler, by what was recorded: see docs/traces.md.
HOST_STRETCH = {"calls": CALLS_STRETCH, "operators": 1.6, "shapes": 2.0, "stacks": 2.1}

_KERNELS, _OPERATORS = {"kernel", "Kernel"}, {"cpu_op", "Operator"}
COPIES = {"gpu_memcpy", "gpu_memset", "Memcpy", "Memset"}
_CALLS = {"cuda_runtime", "cuda_driver", "Runtime"}
# These launch nothing, and are most of a trace.
_VIEWS = {
    f"aten::{name}"
    for name in [
        "as_strided",
        "empty",
        "empty_like",
        "empty_strided",
        "expand",
        "permute",
        "resize_",
        "select",
        "slice",
        "t",
        "transpose",
        "unsqueeze",
        "view",
        "_unsafe_view",
    ]
}


def is_pytorch_trace(file: File) -> bool:
    return file.head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and (
        b'"traceEvents"' in file.head or b'"deviceProperties"' in file.head
    )


class _Spans:
    """Events of one sort, with each distinct key stored once."""

    def __init__(self) -> None:
        self.keys: dict[Any, int] = defaultdict(count().__next__)
        self._numbers = array("d")

    def add(self, key: Hashable, event: "Event", link: int, thread: int = 0) -> None:
        self._numbers.extend((event.ts, max(event.dur or 0, 0), self.keys[key], link, thread))

    def columns(self, origin_us: float) -> tuple[Floats, Floats, Any, Any, Any]:
        """Start and duration in ms, key, link and thread."""
        start_us, duration_us, *whole = np.frombuffer(self._numbers).reshape(-1, 5).T
        key, link, thread = (column.astype(np.intp) for column in whole)
        return (start_us - origin_us) / 1e3, duration_us / 1e3, key, link, thread


class _Trace:
    def __init__(self) -> None:
        self.gpus: dict[int | str, _Spans] = defaultdict(_Spans)
        self.calls, self.operators, self.pauses = _Spans(), _Spans(), _Spans()
        self.threads: dict[Hashable, int] = defaultdict(count().__next__)
        self.has_stacks, self.origin_us = False, 0.0

    def add(self, events: Iterable["Event"]) -> None:
        for event in events:
            category, args = event.cat, event.args
            if event.dur is None:
                continue
            if category in _OPERATORS:
                if event.name not in _VIEWS:
                    inputs = bytes(args.dims), bytes(args.types), bytes(args.strides), bytes(args.values)
                    thread = self.threads[event.pid, event.tid]
                    self.operators.add((event.name, *inputs), event, args.external, thread)
            elif category in _CALLS:
                self.calls.add(event.name, event, args.correlation, self.threads[event.pid, event.tid])
            elif category in _KERNELS or category in COPIES:
                launch = event.name, args.grid, args.block, args.registers, args.shared_bytes
                key = (launch, args.blocks_per_sm) if category in _KERNELS else _copy(event.name)
                device = event.pid if args.device is None else args.device
                self.gpus[device].add(key, event, args.correlation, args.external)
                self.origin_us = self.origin_us or event.ts
            elif category == "overhead":
                self.pauses.add(None, event, 0)
            elif category == "python_function":
                self.has_stacks = True

    def host(self) -> HostCalls:
        start_ms, duration_ms, name, correlation, thread = self.calls.columns(self.origin_us)
        paused_ms, pause_ms, *_ = self.pauses.columns(self.origin_us)
        has_shapes = any(dims != b"null" for _, dims, *_ in self.operators.keys)
        recorded = "shapes" if has_shapes else "operators" if self.operators.keys else "calls"
        return HostCalls(
            names=list(self.calls.keys),
            name=name,
            start_ms=start_ms,
            duration_ms=duration_ms,
            correlation=correlation,
            thread=thread,
            stretch=HOST_STRETCH["stacks" if self.has_stacks else recorded],
            pauses_ms=np.column_stack([paused_ms, paused_ms + pause_ms]),
        )


def read_pytorch_trace(file: File) -> list[Row]:
    rows = [
        row | card
        for index, events, host, card in traced_gpus(file)
        for row in traced_rows(f"{file.name}:{index}", events, host)
    ]
    if not rows:
        raise DvfsError(
            f"{file.name} holds no CUDA kernel. Profile with ProfilerActivity.CUDA among the activities, "
            "while the model runs on an NVIDIA GPU."
        )
    return rows


def traced_gpus(file: File) -> Iterator[tuple[int | str, GpuEvents, HostCalls, Row]]:
    """Each GPU's index, its events, the host's calls, and what the trace says of the card."""
    from dvfsmodel.readers.traces.kineto import pieces

    trace, devices = _Trace(), dict[int | str, "Device"]()
    for piece in pieces(file):
        trace.add(piece.trace_events)
        devices |= {device.id: device for device in piece.device_properties}
    host = trace.host()
    operators = OperatorCalls(list(trace.operators.keys), *trace.operators.columns(trace.origin_us))
    for index, spans in sorted(trace.gpus.items(), key=lambda item: str(item[0]).zfill(4)):
        start_ms, duration_ms, work, correlation, external = spans.columns(trace.origin_us)
        works = [
            Work(name, _shape(grid), _shape(block), *rest) for (name, grid, block, *rest), _ in spans.keys
        ]
        events = GpuEvents(
            works=works, work=work, start_ms=start_ms, duration_ms=duration_ms, correlation=correlation
        )
        card = _card(devices.get(index), spans.keys)
        yield index, with_operations(events, external, operators, host), host, card


def _shape(sizes: Any) -> Dim3 | None:
    return sizes if isinstance(sizes, tuple) and len(sizes) == 3 and min(sizes) > 0 else None


def _copy(name: str) -> tuple[Work, None]:
    return COPY_TO_HOST if "DtoH" in name else COPY, None


def _card(device: "Device | None", launches: Iterable[tuple[Any, float | None]]) -> Row:
    """Where the trace names no card, a launch's blocks per SM still tell how many SMs it has."""
    if device and device.name:
        capability = device.compute_major and device.compute_major + device.compute_minor / 10
        facts = {"gpu": device.name, "compute_capability": capability, "sms": device.num_sms}
        return {name: fact for name, fact in facts.items() if fact}
    sms = [prod(launch[1]) / per_sm for launch, per_sm in launches if per_sm and _shape(launch[1])]
    return {"sms": float(round(median(sms)))} if sms else {}
