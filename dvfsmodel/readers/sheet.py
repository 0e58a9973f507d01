"""Some columns of a text table, as text and as numbers."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import NoReturn, Self

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.readers.cells import blocks
from dvfsmodel.readers.numbers import Column, read_numbers
from dvfsmodel.readers.rows import NamedColumns
from dvfsmodel.readers.source import MOST_ROWS, Source, refuse_too_many
from dvfsmodel.readers.units import parse_unit

_SAMPLE = 16


@dataclass
class Sheet:
    source: Source
    cells: Mapping[str, Sequence[str]]
    lines: Sequence[int]  # on which each row starts

    @classmethod
    def read(cls, source: Source, wanted: Iterable[str]) -> Self:
        header = source.header
        cells: dict[str, list[str]] = {name: [] for name in wanted if name in header}
        if twice := [name for name in cells if header.count(name) > 1]:
            raise DvfsError(
                f"{source.name}, line {source.line}: two columns are called {twice[0]}. Remove one."
            )
        places = {name: header.index(name) for name in cells}
        lines: list[int] = []
        for numbers, columns in blocks(source):
            lines += numbers
            for name, place in places.items():
                # Cells that repeat are kept once, which spares most of a large table's memory.
                some = columns[place]
                do_repeat = len(set(some[:_SAMPLE])) < _SAMPLE
                cells[name] += map(dict[str, str]().setdefault, some, some) if do_repeat else some
            if len(lines) > MOST_ROWS:
                refuse_too_many(source.name)
        if not lines:
            raise DvfsError(
                f"{source.name} ends at its header, line {source.line}. It needs at least one row."
            )
        return cls(source, cells, lines)

    @classmethod
    def of(cls, source: Source, names: Sequence[str], rows: Mapping[int, Sequence[str]]) -> Self:
        """From the cells of some lines, which a reader has split itself."""
        columns = zip(*rows.values(), strict=True) if rows else [()] * len(names)
        return cls(source, dict(zip(names, columns, strict=True)), list(rows))

    @property
    def origins(self) -> list[str]:
        start = f"{self.source.name}, line "
        return [f"{start}{line}" for line in self.lines]

    def where(self, keep: Sequence[object]) -> "Sheet":
        cells = {name: list(compress(column, keep)) for name, column in self.cells.items()}
        return Sheet(self.source, cells, list(compress(self.lines, keep)))

    def sections(self, name: str) -> Iterator[tuple[dict[str, str], "Sheet"]]:
        """A profiler's rows, with the units above them. A row of units has nothing in the column `name`."""
        unit_rows = [row for row, cell in enumerate(self.text(name)) if not cell]
        for above, end in pairwise([-1, *unit_rows, len(self.lines)]):
            if end > above + 1:
                units = {
                    name: cells[above].strip() if above >= 0 else "" for name, cells in self.cells.items()
                }
                part = {name: cells[above + 1 : end] for name, cells in self.cells.items()}
                yield units, Sheet(self.source, part, self.lines[above + 1 : end])

    def text(self, name: str) -> list[str]:
        return list(map(str.strip, self.cells[name])) if name in self.cells else [""] * len(self.lines)

    def numbers(self, units: Mapping[str, str | None], counts: Collection[str] = ()) -> NamedColumns:
        """Those of these columns that the file has. A unit of None must be named in each cell."""
        columns = []
        for name, unit in units.items():
            if name in self.cells:
                whole = unit == "mhz" or name in counts
                parsed = None if unit is None else parse_unit(unit)
                columns.append(Column(name, self.cells[name], self.lines, parsed, whole))
        values: list[Floats] = read_numbers(columns, self.source.name, self.source.separator)
        return NamedColumns(
            dict(zip((column.name for column in columns), values, strict=True)), len(self.lines)
        )

    def refuse(self, row: int, cause: str) -> NoReturn:
        raise DvfsError(f"{self.source.name}, line {self.lines[row]}: {cause}")
