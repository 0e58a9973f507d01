"""nvprof's CSV: the summary and the trace of times, and metrics or events for each kernel or each launch."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.names import source_name
from dvfsmodel.readers.event_lists import event_rows, named_device, shapes
from dvfsmodel.readers.nvprof_metrics import NVPROF_METRICS, nvprof_fields
from dvfsmodel.readers.rows import NamedColumns, Row, make_rows, whole_numbers
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import Source
from dvfsmodel.readers.units import parse_unit

_NEXT_TABLE = re.compile(r"==\d*==.*(?:result|calls|NVTX|Range|Thread|Domain)")
_NOT_A_KERNEL = re.compile(r"\[.*\]|cu(?:da)?[A-Z]\w+")  # copies and API calls
SHARED_MEMORY_BYTES = {"b": 1, "kb": 1 << 10, "mb": 1 << 20}
_AXES = {shape: [f"{shape}_{axis}" for axis in "xyz"] for shape in ("grid", "block")}


def read_summary(source: Source) -> list[Row]:
    sheet = Sheet.read(one_table(source), ["name", "type", "time", "calls"])
    return [row for units, part in sheet.sections("name") for row in summary_rows(part, units["time"])]


def summary_rows(sheet: Sheet, time_unit: str) -> list[Row]:
    sheet = _kernels(sheet.where([kind.lower() in ("", "gpu activities") for kind in sheet.text("type")]))
    numbers = sheet.numbers({"time": _time_unit(sheet, time_unit), "calls": ""})
    if (uncounted := ~(numbers["calls"] >= 1) | ~(numbers["time"] > 0)).any():
        sheet.refuse(
            int(uncounted.argmax()), "its time or number of calls is missing or zero. Profile again."
        )
    # The total has more digits than the printed average.
    return _rows(sheet, "name", {"time_ms": numbers["time"] / numbers["calls"]}, numbers["calls"])


def read_trace(source: Source) -> list[Row]:
    counts = dict.fromkeys([*_AXES["grid"], *_AXES["block"], "registers_per_thread"], "")
    shared = dict.fromkeys(["static_smem", "dynamic_smem"], "")
    whole = Sheet.read(one_table(source), ["name", "start", "duration", "device", *counts, *shared])
    rows = []
    for units, sheet in whole.sections("name"):
        times = {name: _time_unit(sheet, units[name]) for name in ("start", "duration")}
        read = sheet.numbers(times | counts | shared)
        static, dynamic = (
            read[name] * SHARED_MEMORY_BYTES.get(units.get(name, "").lower(), np.nan) for name in shared
        )
        numbers = {"start_ms": read["start"], "time_ms": read["duration"]}
        numbers |= {"registers": read["registers_per_thread"], "shared_bytes": (static + dynamic).round()}
        rows += event_rows(
            sheet, numbers, **{name: shapes(*map(read.__getitem__, axes)) for name, axes in _AXES.items()}
        )
    return rows


def read_launch_metrics(source: Source) -> list[Row]:
    rows = []
    for units, sheet in _sections(source, "kernel", ["device", *NVPROF_METRICS]):
        read = sheet.numbers({name: "%" if units.get(name) == "%" else "" for name in NVPROF_METRICS})
        rows += _rows(sheet, "kernel", _fields(sheet, read))
    return rows


def read_kernel_metrics(source: Source) -> list[Row]:
    """A line for each kernel and metric, or each kernel and event."""
    name_column = "metric_name" if "metric_name" in source.header else "event_name"
    sheet = Sheet.read(one_table(source), ["device", "kernel", "invocations", name_column, "avg"])
    return kernel_metric_rows(sheet, name_column)


def kernel_metric_rows(sheet: Sheet, name_column: str) -> list[Row]:
    sheet = sheet.where(sheet.text("kernel"))
    kernels = list(zip(sheet.text("device"), sheet.text("kernel"), strict=True))
    numbers: dict[tuple[str, str], int] = {}
    first = sheet.where([len(numbers) == numbers.setdefault(kernel, len(numbers)) for kernel in kernels])
    known = sheet.where([name.lower() in NVPROF_METRICS for name in sheet.text(name_column)])
    metrics = NamedColumns({}, len(numbers))
    cells = map(known.text, ("device", "kernel", name_column))
    for device, kernel, name, value in zip(
        *cells, known.numbers({"avg": ""}, counts=["avg"])["avg"], strict=True
    ):
        metrics.setdefault(name.lower(), metrics.unknown.copy())[numbers[device, kernel]] = value
    return _rows(first, "kernel", _fields(first, metrics), first.numbers({"invocations": ""})["invocations"])


def one_table(source: Source) -> Source:
    """One log can hold several tables, each after a message of nvprof's."""
    return source.until(_NEXT_TABLE.match)


def _sections(source: Source, name_column: str, others: list[str]) -> Iterator[tuple[dict[str, str], Sheet]]:
    for units, sheet in Sheet.read(one_table(source), [name_column, *others]).sections(name_column):
        yield units, _kernels(sheet, name_column)


def _kernels(sheet: Sheet, name_column: str = "name") -> Sheet:
    return sheet.where([not _NOT_A_KERNEL.fullmatch(name) for name in sheet.text(name_column)])


def _time_unit(sheet: Sheet, printed: str) -> str | None:
    unit = parse_unit(printed)
    if printed and not (unit and unit.kind == "time"):
        raise DvfsError(f"{sheet.source.name} gives times in '{printed}'. Run nvprof again with -u us.")
    return printed or None


def _devices(sheet: Sheet) -> list[str]:
    return [named_device(cell)[0] for cell in sheet.text("device")]


def _fields(sheet: Sheet, metrics: Mapping[str, Floats]) -> dict[str, Floats]:
    return nvprof_fields(NamedColumns(metrics, len(sheet.lines)), _devices(sheet))


def _rows(
    sheet: Sheet, name_column: str, numbers: dict[str, Floats], launches: Floats | None = None
) -> list[Row]:
    signatures = sheet.text(name_column)
    return make_rows(
        numbers,
        kernel=list(map(source_name, signatures)),
        signature=signatures,
        launches=[1] * len(signatures) if launches is None else whole_numbers(launches, 1),
        gpu=_devices(sheet),
        origin=sheet.origins,
    )
