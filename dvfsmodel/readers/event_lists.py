"""Text that lists every launch and copy with its start: the GPU traces of `nsys stats` and nvprof."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.groups import grouped, numbered
from dvfsmodel.profiles.names import source_name
from dvfsmodel.profiles.profile import Dim3
from dvfsmodel.readers.rows import Row, column, file_of, floats, make_rows, whole_numbers
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.traces.events import COPY, COPY_TO_HOST, SHORTEST_MS, GpuEvents, Work, traced_rows

_LAUNCH_NUMBER = re.compile(r" \[\d+\]$")
_COPY = re.compile(r"\[CUDA mem", re.IGNORECASE)
_TO_HOST = re.compile(r"DtoH|Device-to-Host")


def event_rows(sheet: Sheet, numbers: Mapping[str, Floats], **shapes: Sequence[Dim3 | None]) -> list[Row]:
    """From the columns `name` and `device`. `numbers` has `start_ms` and `time_ms`."""
    signatures = [_LAUNCH_NUMBER.sub("", name) for name in sheet.text("name")]
    is_event = [not name.startswith("[") or bool(_COPY.match(name)) for name in signatures]
    if (untimed := (np.isnan(numbers["start_ms"]) | ~(numbers["time_ms"] >= 0)) & is_event).any():
        sheet.refuse(int(untimed.argmax()), "its start or duration is missing. Export the trace again.")
    gpus, indices = zip(*map(named_device, sheet.text("device")), strict=True)
    rows = make_rows(
        {**numbers, "time_ms": np.maximum(numbers["time_ms"], SHORTEST_MS)},
        kernel=list(map(source_name, signatures)),
        signature=signatures,
        gpu=gpus,
        device=indices,
        launches=[1] * len(signatures),
        origin=sheet.origins,
        **shapes,
    )
    return [row for row, wanted in zip(rows, is_event, strict=True) if wanted]


@cache
def named_device(cell: str) -> tuple[str, str]:
    """The name and the index in `Tesla T4 (0)`."""
    name, _, index = cell.removesuffix(")").rpartition(" (")
    return (name, index) if index.isdigit() and name else (cell, "")


def shapes(x: Floats, y: Floats, z: Floats) -> list[Dim3 | None]:
    sizes = zip(whole_numbers(x, 0), whole_numbers(y, 0), whole_numbers(z, 0), strict=True)
    return [size if all(size) else None for size in sizes]


def launches(events: list[Row]) -> list[Row]:
    return [row for row in events if not _COPY.match(row["kernel"])]


def on_timelines(events: list[Row]) -> list[Row]:
    """Each GPU's workloads."""
    rows = []
    for (gpu, index), alike in grouped(events, lambda row: (row.get("gpu"), row.get("device", "0"))).items():
        done = list(zip(*(column(alike, name) for name in ("signature", *Work._fields[1:5])), strict=True))
        start_ms, file = floats(alike, "start_ms"), file_of(alike[0])
        of_gpu = GpuEvents(
            works=[_work(Work(*each)) for each in dict.fromkeys(done)],
            work=numbered(done),
            start_ms=start_ms - start_ms.min(),
            duration_ms=floats(alike, "time_ms"),
        )
        known = {"origin": file} | ({"gpu": gpu} if gpu else {})
        rows += [row | known for row in traced_rows(f"{file}:{index}", of_gpu)]
    return rows


def _work(work: Work) -> Work:
    if not _COPY.match(work.name):
        return work
    return COPY_TO_HOST if _TO_HOST.search(work.name) else COPY
