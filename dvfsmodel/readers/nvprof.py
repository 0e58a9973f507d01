"""nvprof's CSV: the summary and the trace of times, and metrics or events for each kernel or each launch."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.names import source_name
from dvfsmodel.readers.nvprof_metrics import NVPROF_METRICS, nvprof_fields
from dvfsmodel.readers.rows import Counters, Row, make_rows, whole_numbers
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import ALIGNED, Source
from dvfsmodel.readers.units import parse_unit

_NEXT_TABLE = re.compile(r"==\d*==.*(?:result|calls|NVTX|Range|Thread|Domain)")
_NOT_A_KERNEL = re.compile(r"\[.*\]|cu(?:da)?[A-Z]\w+")  # copies and API calls
_LAUNCH_NUMBER = re.compile(r" \[\d+\]$")
_DEVICE_NUMBER = re.compile(r" \(\d+\)$")
SHARED_MEMORY_BYTES = {"b": 1, "kb": 1 << 10, "mb": 1 << 20}
_SHAPE = {shape: [f"{shape}_{axis}" for axis in "xyz"] for shape in ("grid", "block")}


def read_summary(source: Source) -> list[Row]:
    sheet = Sheet.read(one_table(source), ["name", "type", "time", "calls"])
    return [row for units, part in sheet.sections("name") for row in summary_rows(part, units["time"])]


def summary_rows(sheet: Sheet, time_unit: str) -> list[Row]:
    sheet = kernels_in(sheet.where([kind.lower() in ("", "gpu activities") for kind in sheet.text("type")]))
    numbers = sheet.numbers({"time": _time_unit(sheet, time_unit), "calls": ""})
    if (uncounted := ~(numbers["calls"] >= 1)).any():
        sheet.refuse(int(uncounted.argmax()), "the number of calls is missing. Profile again.")
    # The total has more digits than the printed average.
    return kernel_rows(sheet, "name", {"time_ms": numbers["time"] / numbers["calls"]}, numbers["calls"])


def read_trace(source: Source) -> list[Row]:
    counts = dict.fromkeys([*_SHAPE["grid"], *_SHAPE["block"], "registers_per_thread"], "")
    shared = dict.fromkeys(["static_smem", "dynamic_smem"], "")
    rows = []
    for units, sheet in _sections(source, "name", ["duration", "device", *counts, *shared]):
        columns = sheet.numbers({"duration": _time_unit(sheet, units["duration"])} | counts | shared)
        static, dynamic = (
            columns[name] * SHARED_MEMORY_BYTES.get(units.get(name, "").lower(), np.nan) for name in shared
        )
        numbers = {"time_ms": columns["duration"], "registers": columns["registers_per_thread"]}
        section = kernel_rows(sheet, "name", numbers | {"shared_bytes": (static + dynamic).round()})
        for shape, axes in _SHAPE.items():
            sizes = [whole_numbers(columns[axis], 0) for axis in axes]
            for row, size in zip(section, zip(*sizes, strict=True), strict=True):
                if all(size):
                    row[shape] = size
        rows += section
    return rows


def read_launch_metrics(source: Source) -> list[Row]:
    rows = []
    for units, sheet in _sections(source, "kernel", ["device", *NVPROF_METRICS]):
        read = sheet.numbers({name: "%" if units.get(name) == "%" else "" for name in NVPROF_METRICS})
        rows += kernel_rows(sheet, "kernel", _fields(sheet, read))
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
    metrics = Counters({}, len(numbers))
    cells = map(known.text, ("device", "kernel", name_column))
    for device, kernel, name, value in zip(
        *cells, known.numbers({"avg": ""}, counts=["avg"])["avg"], strict=True
    ):
        metrics.setdefault(name.lower(), metrics.unknown.copy())[numbers[device, kernel]] = value
    return kernel_rows(
        first, "kernel", _fields(first, metrics), first.numbers({"invocations": ""})["invocations"]
    )


def one_table(source: Source) -> Source:
    """One log can hold several tables, each after a message of nvprof's."""
    return source.until(_NEXT_TABLE.match)


def _sections(source: Source, name_column: str, others: list[str]) -> Iterator[tuple[dict[str, str], Sheet]]:
    for units, sheet in Sheet.read(one_table(source), [name_column, *others]).sections(name_column):
        yield units, kernels_in(sheet, name_column)


def kernels_in(sheet: Sheet, name_column: str = "name") -> Sheet:
    return sheet.where([not _NOT_A_KERNEL.fullmatch(name) for name in sheet.text(name_column)])


def _time_unit(sheet: Sheet, printed: str) -> str | None:
    unit = parse_unit(printed)
    if printed and not (unit and unit.kind == "time"):
        raise DvfsError(f"{sheet.source.name} gives times in '{printed}'. Run nvprof again with -u us.")
    return printed or None


def _devices(sheet: Sheet) -> list[str]:
    """A trace as text cuts the name short, and `Tesla V100-SXM2` is then no card of its own."""
    devices = sheet.text("device")
    names = {device: _DEVICE_NUMBER.sub("", device) for device in set(devices)}
    if sheet.source.separator == ALIGNED:
        names = {device: name if name != device or find_gpu(name) else "" for device, name in names.items()}
    return list(map(names.__getitem__, devices))


def _fields(sheet: Sheet, metrics: Mapping[str, Floats]) -> dict[str, Floats]:
    return nvprof_fields(Counters(metrics, len(sheet.lines)), _devices(sheet))


def kernel_rows(
    sheet: Sheet, name_column: str, numbers: dict[str, Floats], launches: Floats | None = None
) -> list[Row]:
    signatures = [_LAUNCH_NUMBER.sub("", name) for name in sheet.text(name_column)]
    return make_rows(
        numbers,
        kernel=list(map(source_name, signatures)),
        signature=signatures,
        launches=[1] * len(signatures) if launches is None else whole_numbers(launches, 1),
        gpu=_devices(sheet),
        origin=sheet.origins,
    )
