"""What `ncu` prints with no --csv: the details and raw pages, and the per-kernel summary."""

import re
from functools import lru_cache
from itertools import chain

from dvfsmodel.readers.ncu_launches import PrintedLaunch, Report
from dvfsmodel.readers.ncu_metrics import known_metric
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.source import LINE_ENDS, Source, refuse_cut_off

_PROCESS = re.compile(r"\[(\d+)\] .*@")
_SHAPE = re.compile(r" (\([\d, ]+\))x(\([\d, ]+\))$")
_DATE = re.compile(r", \d{4}-\w+-\d+ [\d:]+$")  # in place of the shape, before 2022.3
_TAIL = re.compile(
    r", (?=Context \d|Device \d)(?:Context \d+, Stream \d+)?(?:,? ?Device (\d+), CC ([\d.,]*\d))?"
    r"(?:, Invocations (\d+))?\s*$"
)
_RULE = re.compile(r"\s*(-{3,}) (-{3,})(?: -{3,})*? (-{3,})\s*$")


def starts_ncu_text(line: str) -> bool:
    return bool(_TAIL.search(line))


def read_ncu_text(source: Source) -> list[Row]:
    report, process = Report(source.name), ""
    number, line, name_end, unit_end, value_start = source.line, source.text, 0, 0, 0
    for number, line in chain([(source.line, source.text)], source.rest):
        if metric := known_metric(line[:name_end]):
            cells, lines = report.readings[metric, line[name_end:unit_end].strip()]
            cells.append(line[value_start:].strip())
            lines.append(number)
        elif "---" in line:
            if report.launches and (columns := _columns(line)):
                name_end, unit_end, value_start = columns
        elif "," in line and ("Context " in line or "Invocations " in line):
            if launch := _launch(line, process):
                report.begin(launch, number)
        elif "@" in line and (started := _PROCESS.match(line)):
            process = started[1]
    if not line.endswith(LINE_ENDS) and line.startswith("  ") and line.strip() and not _columns(line):
        refuse_cut_off(source.name, number)
    return report.rows()


@lru_cache
def _columns(line: str) -> tuple[int, int, int] | None:
    """From the rule of dashes above a table: where the name and the unit end, and the last column starts."""
    rule = _RULE.match(line)
    return (rule.end(1), rule.end(2), rule.start(3)) if rule else None


@lru_cache(maxsize=1 << 14)
def _launch(line: str, process: str) -> PrintedLaunch | None:
    if not (tail := _TAIL.search(line)):
        return None
    head = _DATE.sub("", line[: tail.start()].strip())
    shape = _SHAPE.search(head)
    signature, grid, block = (head[: shape.start()], shape[1], shape[2]) if shape else (head, "", "")
    device, capability, invocations = tail.groups("")
    return PrintedLaunch(signature, grid, block, capability, invocations, process, device)
