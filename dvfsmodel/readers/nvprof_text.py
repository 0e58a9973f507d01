"""What nvprof prints with no --csv, made into the columns of its CSV."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.profiles.shapes import dim3
from dvfsmodel.readers import nvprof
from dvfsmodel.readers.event_lists import event_rows, named_device
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import LINE_ENDS, Source, refuse_cut_off

_SUMMARY = re.compile(r" *(?:Type +)?Time\(%\) +Time +Calls +Avg +Min +Max +Name", re.IGNORECASE)
_CALLS = re.compile(r"\s*(?:(\S[^:]*):)?\s*[\d.,]+%\s+(\S+)\s+(\d+)\s+\S+\s+\S+\s+\S+\s+(\S.*)")
_METRICS = re.compile(r" *Invocations +(?:Metric|Event) Name ", re.IGNORECASE)
_DEVICE = re.compile(r'\s*Device "(.*)"')
_KERNEL = re.compile(r"\s*Kernel: (.*)")
_METRIC = re.compile(r"\s*(\d+)\s+(\w+)\s.*")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([KM]?B)")


def starts_summary(line: str) -> bool:
    return bool(_SUMMARY.match(line))


def starts_metrics(line: str) -> bool:
    return bool(_METRICS.match(line))


def read_summary(source: Source) -> list[Row]:
    rows, kind = {}, ""
    for number, line in nvprof.one_table(source).rest:
        if calls := _CALLS.match(line):
            kind = calls[1] or kind
            rows[number] = [kind, *calls.groups()[1:]]
        elif "%" in line and not line.endswith(LINE_ENDS):
            refuse_cut_off(source.name, number)
    return nvprof.summary_rows(Sheet.of(source, ["type", "time", "calls", "name"], rows), "")


def read_metrics(source: Source) -> list[Row]:
    average_at = -2 if "total" in source.text.lower() else -1
    rows, device, kernel = {}, "", ""
    for number, line in nvprof.one_table(source).rest:
        if named := _DEVICE.match(line):
            device = named[1]
        elif named := _KERNEL.match(line):
            kernel = named[1]
        elif metric := _METRIC.match(line):
            rows[number] = [device, kernel, metric[1], metric[2], line.split()[average_at]]
    names = ["device", "kernel", "invocations", "metric_name", "avg"]
    return nvprof.kernel_metric_rows(Sheet.of(source, names, rows), "metric_name")


def read_trace(source: Source) -> list[Row]:
    events = nvprof.one_table(source).only(lambda line: line.lstrip()[:1].isdigit())
    columns = ["start", "duration", "grid_size", "block_size", "regs", "ssmem", "dsmem", "device", "name"]
    sheet = Sheet.read(events, columns)
    read = sheet.numbers({"start": None, "duration": None, "regs": ""})
    static, dynamic = (np.array(list(map(_bytes, sheet.text(name)))) for name in ("ssmem", "dsmem"))
    numbers = {"start_ms": read["start"], "time_ms": read["duration"]}
    numbers |= {"registers": read["regs"], "shared_bytes": (static + dynamic).round()}
    sheet = replace(sheet, cells={**sheet.cells, "device": list(map(_whole_name, sheet.text("device")))})
    return event_rows(
        sheet, numbers, **{name: list(map(dim3, sheet.text(f"{name}_size"))) for name in ("grid", "block")}
    )


@lru_cache
def _whole_name(device: str) -> str:
    """Long names are cut short, and `GeForce GTX 108` is no card."""
    return device if named_device(device)[1] or find_gpu(device) else ""


@lru_cache
def _bytes(cell: str) -> float:
    size = _SIZE.fullmatch(cell)
    return float(size[1]) * nvprof.SHARED_MEMORY_BYTES[size[2].lower()] if size else np.nan
