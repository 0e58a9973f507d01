"""Nsight Compute's CSV with a line for each metric: the details page, and the per-kernel summary.

These files reach millions of lines. A launch's lines all start alike, and most lines end like an earlier
one, so each start and each end is parsed once.
"""

import csv
import io
import re
from dataclasses import replace
from functools import lru_cache

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.ncu_launches import LAUNCH_COLUMNS, PrintedLaunch, Report
from dvfsmodel.readers.ncu_metrics import known_metric
from dvfsmodel.readers.source import LINE_ENDS, Source, refuse_cut_off, split

_REMEMBERED = 1 << 14
# The cells and the line numbers that a value joins, and the value.
_Reading = tuple[list[str], list[int], str]


def read_long(source: Source) -> Report:
    reader = _LongReader(_in_usual_order(source))
    reading_in = lru_cache(_REMEMBERED)(reader.reading_in)
    start, cut, number, line = "\0", 0, source.line, source.text
    for number, line in reader.source.rest:
        if not line.startswith(start):
            if not (started := reader.begin(line, number)):
                continue
            start, cut = started, len(started)
        if reading := reading_in(line[cut:]):
            reading[0].append(reading[2])
            reading[1].append(number)
    reader.check_last(line, number)
    return reader.report


class _LongReader:
    def __init__(self, source: Source) -> None:
        header, separator = source.header, source.separator
        self.source, self.report = source, Report(source.name)
        self._first = _first_metric_column(header)
        places = [header.index(name) - self._first for name in _metric_columns(source)]
        self._name_at, self._unit_at, self._value_at = places
        cell = rf' *+(?:(?:"[^"]*+")++|[^"{separator}\r\n]*+) *+'
        self._start = re.compile(rf"({cell})[{separator}](?:{cell}[{separator}]){{{self._first - 1}}}")
        self._value = re.compile(rf"(?:{cell}[{separator}]){{{self._value_at - self._unit_at - 1}}}({cell})")
        self._picks = [header.index(name) if name in header else -1 for name in LAUNCH_COLUMNS]
        self._numbered = header[0] == "id"
        self._launch_in = lru_cache(_REMEMBERED)(self._parse_launch)
        self._seen: dict[object, tuple[int, str]] = {}  # a launch's number and first metric
        self._run, self._after_header = 0, False

    def begin(self, line: str, number: int) -> str | None:
        """Note which launch this line is about, and give the part that says so. None for any other line."""
        if not (start := self._start.match(line)):
            return None
        launch = self._launch_in(line[start.end(1) * self._numbered : start.end()], self._run)
        is_header = launch.signature.lower() == "kernel name"
        if is_header or not launch.signature or launch.process[:1].isalpha():
            self._after_header |= is_header
            return None
        label = start[1].strip(' "') if self._numbered else launch[:-1]
        if self._after_header and (label == "0" or not self._numbered):
            self._run += 1
            self._seen.clear()
            launch = launch._replace(run=self._run)
        self._after_header = False
        # A launch comes back where the lines were sorted, but never with the same metric.
        metric = "".join(line[start.end() :].split(self.source.separator, self._unit_at)[:-1])
        earlier = self._seen.get((label, launch.process))
        if earlier and earlier[1] != metric:
            self.report.begin(launch, number, earlier[0])
        else:
            self._seen[label, launch.process] = len(self.report.launches), metric
            self.report.begin(launch, number)
        return start[0]

    def _parse_launch(self, start: str, run: int) -> PrintedLaunch:
        cells = [*split(start, self.source.separator), ""]
        return PrintedLaunch._make(
            [*(" ".join(cells[pick].split()) if pick < len(cells) else "" for pick in self._picks), run]
        )

    def reading_in(self, end: str) -> _Reading | None:
        cells = end.split(self.source.separator, self._unit_at + 1)
        if len(cells) <= self._unit_at + 1 or not (metric := known_metric(cells[self._name_at].strip(' "'))):
            return None
        value = self._value.match(cells[-1])
        texts, lines = self.report.readings[metric, cells[self._unit_at].strip(' "')]
        return texts, lines, value[1].strip(' "') if value else ""

    def check_last(self, line: str, number: int) -> None:
        if (
            line.endswith(LINE_ENDS)
            or number == self.source.line
            or not (line[0] == '"' or line[0].isdigit())
        ):
            return
        values = split(line, self.source.separator)[self._first + self._value_at :]
        if line.count('"') % 2 or not any(values):
            refuse_cut_off(self.source.name, number)


def _first_metric_column(header: list[str]) -> int:
    return min(header.index(name) for name in ("section_name", "metric_name") if name in header)


def _metric_columns(source: Source) -> tuple[str, str, str]:
    for name in ("metric_value", "average"):
        if name in source.header and "metric_unit" in source.header:
            return "metric_name", "metric_unit", name
    raise DvfsError(
        f"{source.name}, line {source.line}: the header needs Metric Unit, and Metric Value or Average. "
        "Export it again with ncu --csv."
    )


def _in_usual_order(source: Source) -> Source:
    """The source, with its columns put back where a spreadsheet has moved them."""
    header = source.header
    launch = [header.index(name) for name in ("id", *LAUNCH_COLUMNS) if name in header]
    metric = [header.index(name) for name in _metric_columns(source)]
    if max(launch) < _first_metric_column(header) and metric == sorted(metric):
        return source

    def reordered(line: str) -> str:
        cells, text = split(line, source.separator), io.StringIO()
        csv.writer(text, lineterminator="\n").writerow(
            [cells[place] for place in launch + metric if len(cells) > max(launch + metric)]
        )
        return text.getvalue()

    rest = ((number, reordered(line)) for number, line in source.rest)
    return replace(source, text=reordered(source.text), rest=rest, separator=",")
