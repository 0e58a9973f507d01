"""What `nsys stats` prints, as CSV or as its default table: summaries of kernels, and the GPU trace."""

import re

import numpy as np

from dvfsmodel.profiles.names import source_name
from dvfsmodel.profiles.shapes import dim3
from dvfsmodel.readers.event_lists import event_rows, shapes
from dvfsmodel.readers.rows import Row, make_rows, whole_numbers
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import ALIGNED, Source

_TIMED = re.compile(r"(total_time|start|duration)(?:_([numµμ]?s)(?:ec)?)?")
_SIZED = re.compile(r"(stcsmem|dymsmem)(?:_([kmg]?i?b))?")
_BYTES = {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_ALIGNED_ROW = re.compile(r"\s*(?:\d|---)")
_NEXT_TABLE = re.compile(
    r'\s*\[\d+/\d+\]|\s*\*\*|[\s|"]*(?:Time ?\(%\)|Total|Start|Processing|PID)|.*Statistics.*:\s*$', re.I
)
_AXES = {
    shape: [f"{prefix}{axis}" for axis in "xyz"] for shape, prefix in (("grid", "grd"), ("block", "blk"))
}


def is_kernel_summary(header: list[str]) -> bool:
    named = "name" in header or {"category", "operation"} <= set(header)
    return named and "instances" in header and "total_time" in _columns(header, _TIMED)


def is_gpu_trace(header: list[str]) -> bool:
    return {"grdx", "name"} <= set(header) and {"start", "duration"} <= _columns(header, _TIMED).keys()


def read_kernel_summary(source: Source) -> list[Row]:
    name = "name" if "name" in source.header else "operation"
    total, unit = _columns(source.header, _TIMED)["total_time"]
    sheet = Sheet.read(_one_table(source), [name, total, "instances", "category", "gridxyz", "blockxyz"])
    sheet = sheet.where([kind.upper() in ("", "CUDA_KERNEL") for kind in sheet.text("category")])
    numbers = sheet.numbers(
        {total: unit or "ns", "instances": ""}, counts=["instances", *[total] * (unit in ("", "ns"))]
    )
    if (uncounted := ~(numbers["instances"] >= 1) | ~(numbers[total] > 0)).any():
        sheet.refuse(int(uncounted.argmax()), "its time or count is missing or zero. Export it again, in ns.")
    return make_rows(
        {"time_ms": numbers[total] / numbers["instances"]},
        kernel=list(map(source_name, sheet.text(name))),
        signature=sheet.text(name),
        launches=whole_numbers(numbers["instances"], 1),
        grid=list(map(dim3, sheet.text("gridxyz"))),
        block=list(map(dim3, sheet.text("blockxyz"))),
        origin=sheet.origins,
    )


def read_gpu_trace(source: Source) -> list[Row]:
    times, sizes = _columns(source.header, _TIMED), _columns(source.header, _SIZED)
    units = {column: unit or "ns" for column, unit in times.values()}
    counts = [*_AXES["grid"], *_AXES["block"], "reg_trd"]
    units |= dict.fromkeys([*counts, *(column for column, _ in sizes.values())], "")
    sheet = Sheet.read(_one_table(source), [*units, "device", "name"])
    read = sheet.numbers(units, counts=[*counts, *(name for name, unit in units.items() if unit == "ns")])
    numbers = {
        "start_ms": read[times["start"][0]],
        "time_ms": read[times["duration"][0]],
        "registers": read["reg_trd"],
    }
    if sizes:
        numbers["shared_bytes"] = np.sum(
            [read[column] * _BYTES[unit or "b"] for column, unit in sizes.values()], 0
        ).round()
    return event_rows(
        sheet, numbers, **{name: shapes(*map(read.__getitem__, axes)) for name, axes in _AXES.items()}
    )


def _columns(header: list[str], pattern: re.Pattern[str]) -> dict[str, tuple[str, str]]:
    """By their names without the unit: the whole name, and the unit."""
    return {match[1]: (match[0], match[2] or "") for name in header if (match := pattern.fullmatch(name))}


def _one_table(source: Source) -> Source:
    """One output holds several reports, and nsys's messages."""
    header = source.text.strip()
    table = source.until(lambda line: _NEXT_TABLE.match(line) and line.strip() != header)
    if source.separator == ALIGNED:
        return table.only(_ALIGNED_ROW.match)
    least = len(source.header) / 2
    return table.only(lambda line: line.count(source.separator) >= least or line[0].isdigit())
