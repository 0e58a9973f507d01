"""CSV in which text stays text in a spreadsheet, and reads back unchanged."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice, repeat
from types import NoneType
from typing import Any, TextIO

import msgspec

_CHUNK = 512
_NUMBERS, _TEXTS = {int, float, NoneType}, {str, bool, NoneType}
# What a spreadsheet would take for a formula, a number, a date or a truth value, or a reader would trim or
# skip. It gets an apostrophe before it, and so does the same after apostrophes of its own.
_NOT_PLAIN = re.compile(
    r"'*+(?:[=+\-@#\s].*|.*\s|[\d.][\d.,:/%e+\- ]*|true|false)", re.IGNORECASE | re.DOTALL
)


def protected(text: str) -> str:
    return "'" + text if _NOT_PLAIN.fullmatch(text) else text


def unprotected(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NOT_PLAIN.fullmatch(cell[1:]) else cell.strip()


def write_csv(records: Sequence[dict[str, Any]], stream: TextIO) -> None:
    """A line a record, under the names that any of them has. None and NaN are empty cells."""
    names = list(dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, records)))))
    write_columns(names, records, stream)


def write_columns(names: list[str], records: Iterable[dict[str, Any]], stream: TextIO) -> None:
    """The same where the names are known, so that the records need not all be in memory."""
    write_cells([names], stream)
    remaining = iter(records)
    while chunk := list(islice(remaining, _CHUNK)):
        columns = (_cells(list(map(dict.get, chunk, repeat(name)))) for name in names)
        write_cells(zip(*columns, strict=True), stream)


def write_cells(rows: Iterable[Sequence[str]], stream: TextIO) -> None:
    """Rows whose text is protected already."""
    writer = csv.writer(stream, lineterminator="\n")
    for cells in rows:
        line = "".join(cells)
        if ";" in line or "\t" in line or "\r" in line:
            # Some spreadsheets split at these too, which would let a formula start inside a name.
            escaped = [cell.replace('"', '""') for cell in cells] if '"' in line else cells
            stream.write('"' + '","'.join(escaped) + '"\n')
        elif "," in line or '"' in line or "\n" in line or not line:
            writer.writerow(cells)
        else:
            stream.write(",".join(cells) + "\n")


def _cells(values: list[Any]) -> list[str]:
    kinds = set(map(type, values))
    if kinds == {NoneType}:
        return [""] * len(values)
    if kinds <= _NUMBERS:
        # JSON's shortest digits, several times as fast as `repr`.
        return msgspec.json.encode(values)[1:-1].decode().replace("null", "").split(",")
    if kinds <= _TEXTS:
        return list(map({value: _cell(value) for value in set(values)}.__getitem__, values))
    return list(map(_cell, values))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return protected(value)
    return "" if value is None or (isinstance(value, float) and not math.isfinite(value)) else str(value)
