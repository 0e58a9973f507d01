"""Numbers as any locale prints them. The whole file settles whether 89.728 is 89 or 89 thousand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.readers.units import Unit, parse_unit

_MOST = 1e100
_GROUP_MARK = {".": ",", ",": "."}
# Any number of lines, each empty or one number with this decimal mark. India groups digits in twos.
_LINES = {
    mark: re.compile(
        rf"(?:(?:[+-]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d*+)"
        rf"(?:[{mark}]\d*+)?(?:[eE][+-]?\d+)?)?\n)*+",
        re.ASCII,
    )
    for mark, group in _GROUP_MARK.items()
}
# DCGM prints N/W for a field that is not watched, and nvidia-smi puts its
# reasons in brackets.
_MISSING = re.compile(
    r"|#?n/a|n/w|n\.?a\.?|<na>|-?nan|null|none|-+|[–—]|<overflow>|\[[a-z /]+\]", re.IGNORECASE
)
_UNGROUPED = re.compile(r"^\d{4,}$", re.MULTILINE)
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_OWN_UNIT = re.compile(r"(.*\d)\s*([^\d\s.,]+)")


@dataclass
class Column:
    """Cells of one quantity in one unit. `unit` is None where only the cells themselves can name it."""

    name: str
    cells: Sequence[str]
    lines: Sequence[int]
    unit: Unit | None
    whole: bool = False  # a count, so a lone mark before three digits groups them

    def about(self, cell: str, file: str) -> str:
        return f"{file}, line {self.lines[self.cells.index(cell)]}: {self.name} is '{cell.strip()[:60]}'"


def read_numbers(columns: Sequence[Column], file: str, separator: str | None = None) -> list[Floats]:
    """Each column in Profile's units, with NaN for missing.

    A table's `separator` hints at its decimal mark. A profiler's does not, as it quotes every number.
    """
    parsed = [_Cells.of(column, file) for column in columns]
    mark = _decimal_mark(parsed, separator)
    return [cells.values(mark) for cells in parsed]


def _decimal_mark(parsed: Sequence["_Cells"], separator: str | None) -> str | None:
    """The file's, by the strongest evidence that it has. None where that is absent or divided."""
    usual = {"," if separator == ";" else "."} if separator else set()
    used = {mark for cells in parsed for mark in ".," if mark in cells.text}
    in_counts = {
        mark for cells in parsed for mark in used - usual if cells.column.whole and mark in cells.text
    }
    never_grouped = separator not in (None, ",", "  ") and any(
        _UNGROUPED.search(cells.text) for cells in parsed
    )
    marks = (
        {cells.marks for cells in parsed if len(cells.marks) == 1}
        or {_GROUP_MARK[mark] for mark in in_counts}
        or (used if used == usual or never_grouped else set())
    )
    return marks.pop() if len(marks) == 1 else None


@dataclass
class _Cells:
    """A column's distinct cells. Most cells repeat, so each is read once."""

    column: Column
    file: str
    distinct: list[str]
    text: str  # their bare numbers, a line each
    marks: str  # the decimal marks that fit all of them
    powers: Floats  # of ten, from their units
    with_point: list[float] | None = None  # the values if the mark is a point, where they are at hand

    @classmethod
    def of(cls, column: Column, file: str) -> "_Cells":
        few = column.cells[:1000]
        distinct = list(column.cells if len(set(few)) > 900 else dict.fromkeys(column.cells))
        text = _lines(distinct)
        if column.unit and text.count("\n") == len(distinct):
            with_point = _as_json(text)
            if marks := "." + "," * bool(_LINES[","].fullmatch(text)) if with_point else _marks(text):
                power = np.array(float(column.unit.power_of_ten))
                return cls(column, file, distinct, text, marks, power, with_point)
        split = [_number_and_power(cell, column, file) for cell in distinct]
        text = _lines([number for number, _ in split])
        return cls(column, file, distinct, text, _marks(text), np.array([float(power) for _, power in split]))

    def values(self, file_mark: str | None) -> Floats:
        mark = self.marks if len(self.marks) == 1 else file_mark
        values: Floats = np.array(
            self.with_point if self.with_point and mark == "." else self._plain(mark), float
        )
        if (huge := abs(values) > _MOST).any():
            cell = self.distinct[huge.argmax()]
            raise DvfsError(f"{self.column.about(cell, self.file)}, which is too large. Correct that cell.")
        # Dividing keeps 288736 ns at exactly 0.288736 ms.
        values = values * 10.0 ** np.maximum(self.powers, 0) / 10.0 ** np.maximum(-self.powers, 0)
        if len(values) == len(self.column.cells):
            return values
        value_of = dict(zip(self.distinct, values.tolist(), strict=True))
        return np.fromiter(map(value_of.__getitem__, self.column.cells), np.float64)

    def _plain(self, mark: str | None) -> list[str]:
        if self.marks and mark:
            text = _plain(self.text, mark)
        elif self.marks and (self.column.whole or not ("." in self.text or "," in self.text)):
            text = self.text.replace(",", "").replace(".", "")
        else:
            text = _lines(list(map(self._alone, self.distinct, self.text.split("\n"))))
        return [number or "nan" for number in text.splitlines()]

    def _alone(self, cell: str, number: str) -> str:
        readings = sorted({_plain(number, mark) for mark in _marks(number + "\n")})
        if len(readings) > 1:
            raise DvfsError(
                f"{self.column.about(cell, self.file)}, which could mean {' or '.join(readings)}, and the "
                "file's other numbers do not settle it. Save the file with commas between cells, a decimal "
                "point and no digit grouping (for a profiler, set LC_ALL=C)."
            )
        return readings[0]


def _number_and_power(cell: str, column: Column, file: str) -> tuple[str, int]:
    number = _GROUP_SPACE.sub("", cell.strip().removeprefix("(!)").strip().replace("−", "-"))
    if _MISSING.fullmatch(number):
        return "", 0
    unit = column.unit
    if len(number) < 100 and (suffixed := _OWN_UNIT.fullmatch(number)):
        own = parse_unit(suffixed[2])
        if own and (unit is None or own.kind == unit.kind):
            number, unit = suffixed[1], own
    if "\n" in number or not _marks(number + "\n"):
        raise DvfsError(f"{column.about(cell, file)}, which is not a number. Correct that cell.")
    if unit is None:
        raise DvfsError(
            f"{column.about(cell, file)}, in no stated unit. Name it in the header, as in time_ms."
        )
    return number, unit.power_of_ten


def _lines(cells: Sequence[str]) -> str:
    return "\n".join(cells) + "\n" if cells else ""


def _as_json(text: str) -> list[float] | None:
    """Numbers as programs print them, checked and read in a sixth of the time. None for any others."""
    if "," in text or " " in text:
        return None
    try:
        return msgspec.json.decode("[" + text[:-1].replace("\n", ",") + "]", type=list[float])
    except msgspec.DecodeError:
        return None


def _marks(text: str) -> str:
    if "." not in text and "," not in text:
        return ".," if _LINES["."].fullmatch(text) else ""
    return "".join(mark for mark, pattern in _LINES.items() if pattern.fullmatch(text))


def _plain(text: str, mark: str) -> str:
    return text.replace(_GROUP_MARK[mark], "").replace(",", ".")
