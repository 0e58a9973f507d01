"""A text file, read as far as the line that shows its format."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn

from dvfsmodel.errors import DvfsError

Line = tuple[int, str]  # with its number

ALIGNED = "  "  # the separator of a table that is laid out for reading
SEPARATORS = (",", ";", "\t", "|", ALIGNED)
LINE_ENDS = ("\n", "\r")
NOT_UTF8 = "\ufffd"  # what stands for each byte that is not
MOST_ROWS = 2_000_000
_NOT_A_WORD = re.compile(rf"[^\w.%#{NOT_UTF8}]+")
_GAP = re.compile(r"\s{2,}")


def key(name: str) -> str:
    """A column's name without its letter case and punctuation: `Time (ms)` is `time_ms`."""
    return _NOT_A_WORD.sub("_", name.lower()).strip("_")


def split(line: str, separator: str) -> list[str]:
    if separator == ALIGNED:
        return _GAP.split(line.strip())
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


@dataclass
class Source:
    name: str
    line: int  # the number of the line that shows the format
    text: str  # that line
    rest: Iterator[Line]  # the lines after it
    measured_on: str | None = None
    separator: str = ","
    unread: list[Line] = field(default_factory=list)  # a line that ended this table, and may start the next

    @cached_property
    def header(self) -> list[str]:
        return [key(cell) for cell in split(self.text, self.separator)]

    def until(self, ends_table: Callable[[str], object]) -> "Source":
        """The first of several tables in one file."""

        def lines() -> Iterator[Line]:
            for line in self.rest:
                if ends_table(line[1]):
                    self.unread.append(line)
                    return
                yield line

        return replace(self, rest=lines())

    def only(self, is_row: Callable[[str], object]) -> "Source":
        return replace(self, rest=(line for line in self.rest if is_row(line[1])))


def refuse_cut_off(file: str, line: int) -> NoReturn:
    raise DvfsError(
        f"{file} is cut off: it ends in the middle of line {line}. "
        "Export or copy it again, or delete that line to read what comes before it."
    )


def refuse_too_many(file: str) -> NoReturn:
    raise DvfsError(
        f"{file} has more than {MOST_ROWS:,} launches or rows, which is the limit. Split it, or profile "
        "fewer launches (ncu --launch-count)."
    )
