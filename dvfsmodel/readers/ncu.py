"""Nsight Compute's CSV. The raw page has a column for each metric; the other pages have a line."""

import io
from collections.abc import Iterable

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.derived import derive
from dvfsmodel.readers.measured_on import settle_card
from dvfsmodel.readers.ncu_launches import LAUNCH_COLUMNS, PrintedLaunch, Report
from dvfsmodel.readers.ncu_long import read_long
from dvfsmodel.readers.ncu_metrics import DEVICE_NAME, KNOWN_METRICS
from dvfsmodel.readers.rows import Row, RowColumns, to_profiles
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import Source


def is_ncu_csv(header: list[str]) -> bool:
    return "kernel_name" in header and ("metric_name" in header or any("__" in name for name in header))


def read_ncu_csv(text: str) -> list[Profile]:
    """A Profile for each launch in what `ncu --csv` printed, in order."""
    rows = launches_in("Nsight Compute's output", io.StringIO(text))
    settle_card(rows)
    derive(RowColumns(rows))
    return to_profiles(rows)


def launches_in(name: str, printed: Iterable[str]) -> list[Row]:
    """From the output of an `ncu --csv` that we ran ourselves."""
    lines, error = enumerate(printed, 1), "Look for its warnings."
    for number, line in lines:
        source = Source(name, number, line, lines)
        if is_ncu_csv(source.header):
            return read_ncu(source)
        if line.startswith("==ERROR=="):
            error = f"It says: {line.strip()}"
    raise DvfsError(f"Nsight Compute printed no table of launches. {error}")


def read_ncu(source: Source) -> list[Row]:
    return (read_long if "metric_name" in source.header else _read_wide)(source).rows()


def _read_wide(source: Source) -> Report:
    report = Report(source.name)
    sheet = Sheet.read(source, [*LAUNCH_COLUMNS, DEVICE_NAME, *KNOWN_METRICS])
    for run, (units, section) in enumerate(sheet.sections("kernel_name")):
        for line, *cells in zip(section.lines, *map(section.text, LAUNCH_COLUMNS), strict=True):
            report.begin(PrintedLaunch._make([*cells, run]), line)
        for metric in section.cells.keys() - LAUNCH_COLUMNS:
            cells, lines = report.readings[metric, units[metric]]
            cells += section.cells[metric]
            lines += section.lines
    return report
