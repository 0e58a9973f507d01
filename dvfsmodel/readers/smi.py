"""Logs of `nvidia-smi --query-gpu=… --format=csv -l`, with or without units."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.profiles.groups import numbered
from dvfsmodel.readers.logs import Logged, log_rows
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import LINE_ENDS, Line, Source

COMMAND = (
    "nvidia-smi --query-gpu=timestamp,index,name,utilization.gpu,utilization.memory,clocks.sm,clocks.mem,"
    "power.draw,power.limit --format=csv -lms 250"
)
# Our column: its unit, and nvidia-smi's names for it, the best first.
_FIELDS = {
    "busy": ("%", "utilization.gpu"),
    "memory_busy": ("%", "utilization.memory"),
    "power_w": ("w", "power.draw.instant", "power.draw", "power.draw.average"),
    "power_limit_w": ("w", "enforced.power.limit", "power.limit"),
    "core_mhz": ("mhz", "clocks.current.sm", "clocks.sm", "clocks.current.graphics", "clocks.gr"),
    "mem_mhz": ("mhz", "clocks.current.memory", "clocks.mem"),
    "requested_core_mhz": ("mhz", "clocks.applications.graphics", "clocks.applications.gr"),
    "requested_mem_mhz": ("mhz", "clocks.applications.memory", "clocks.applications.mem"),
}
_UNITS = {name: unit for unit, *names in _FIELDS.values() for name in names}
_DEVICE = ("index", "uuid", "gpu_uuid", "pci.bus_id", "gpu_bus_id", "serial", "gpu_serial")
_NAME = ("name", "gpu_name")
_PLAIN = {name.replace(".", "_"): name for name in (*_UNITS, *_DEVICE, *_NAME, "timestamp")}
_UNIT = re.compile(r"_(?:%|w|mhz)$")
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)")
_HEADERLESS = re.compile(r"(?:.*, )?\d+(?:\.\d+ W| MHz)(?:, .*)?\s*")
_DAY_MS = 86_400_000
_STAMPS = 2000  # are enough to find the interval


def is_smi_log(header: list[str]) -> bool:
    names = set(map(_field, header))
    return bool(names & {*_FIELDS["busy"][1:], *_FIELDS["power_w"][1:]}) and "kernel" not in header


def lacks_header(line: str) -> bool:
    return len(line) < 1000 and bool(_HEADERLESS.fullmatch(line))


def read_smi_log(source: Source) -> list[Row]:
    columns = {_field(column): column for column in source.header if _field(column)}
    read = Sheet.read(replace(source, rest=_whole_samples(source)), columns.values())
    sheet = replace(read, cells={name: read.cells[column] for name, column in columns.items()})
    numbers = sheet.numbers(_UNITS)
    samples = {ours: first_known(*map(numbers.__getitem__, names)) for ours, (_, *names) in _FIELDS.items()}
    names, stamps = sheet.text(next((name for name in _NAME if name in columns), "")), sheet.text("timestamp")
    devices = _devices(sheet, names, stamps)
    device_of, gpus = numbered(devices), []
    for number, device in enumerate(dict.fromkeys(devices)):
        own = np.flatnonzero(device_of == number)
        of_gpu = {name: values[own] for name, values in samples.items()}
        gpus.append(
            Logged(device, names[own[0]], of_gpu, interval_ms([stamps[row] for row in own[:_STAMPS]]))
        )
    note = "Its time assumes a sample a second: query the timestamp too, for the true interval."
    return log_rows(source.name, gpus, COMMAND, note)


def interval_ms(stamps: Sequence[str]) -> float | None:
    """Between samples. Stamps may be coarser than that, and a log may pause or pass midnight."""
    steps = _steps_ms(stamps)
    if not steps.any():
        return None
    return float(steps[steps <= 3 * np.quantile(steps[steps > 0], 0.5, method="lower")].mean())


def _steps_ms(stamps: Sequence[str]) -> Floats:
    times = (_TIME_OF_DAY.search(stamp) for stamp in stamps[:_STAMPS])
    seconds = [
        3600 * int(time[1]) + 60 * int(time[2]) + float(time[3].replace(",", ".")) for time in times if time
    ]
    return np.asarray(np.diff(seconds) * 1000 % _DAY_MS)


def _field(column: str) -> str:
    return _PLAIN.get(_UNIT.sub("", column).replace(".", "_"), "")


def _whole_samples(source: Source) -> Iterator[Line]:
    """The driver's messages stand among the samples, and a monitor is stopped in the middle of its last."""
    least = source.text.rstrip().rstrip(source.separator).count(source.separator)
    last_width = 0
    for number, line in source.rest:
        if line.count(source.separator) >= least:
            width = len(line.rpartition(source.separator)[2].strip())
            if line.endswith(LINE_ENDS) or width >= last_width:
                yield number, line
            last_width = width


def _devices(sheet: Sheet, names: list[str], stamps: list[str]) -> list[str]:
    """Each sample's GPU. Without an index, the GPUs of one round show in the timestamps or the names."""
    if column := next((name for name in _DEVICE if name in sheet.cells), None):
        return sheet.text(column)
    steps = _steps_ms(stamps)
    rounds = np.flatnonzero(steps > np.quantile(steps, 0.95) / 2) if steps.any() else np.zeros(0)
    if len(rounds) > 1 and "." in stamps[0] and (gpus := int(np.median(np.diff(rounds)))) > 1:
        return [str(row % gpus) for row in range(len(names))]
    return list(map(str, numbered(names).tolist()))
