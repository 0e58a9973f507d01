"""Results to standard output, notes to standard error."""

import math
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import chain
from typing import Annotated, Any

import typer

Record = Mapping[str, Any]


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace files that would otherwise be kept.")]


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_records(
    records: Iterable[Record], form: Format, table_rows: Sequence[Record] | None = None
) -> None:
    """Print flat records. `table_rows` is the same result as a person would rather read it."""
    if form is Format.table:
        _print_table(list(records) if table_rows is None else table_rows)
    elif form is Format.json:
        _print_json(records)
    else:
        from dvfsmodel.tables.csv_text import write_csv

        write_csv(list(map(dict, records)), sys.stdout)


def _print_json(records: Iterable[Record]) -> None:
    """A record at a time, so that the whole text is never in memory."""
    from msgspec.json import Encoder

    encode = Encoder(enc_hook=lambda number: number.item()).encode  # NaN and infinity become null
    sys.stdout.write("[")
    for index, record in enumerate(records):
        sys.stdout.write((",\n " if index else "") + encode(record).decode())
    sys.stdout.write("]\n")


def _print_table(rows: Sequence[Record]) -> None:
    values = {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))}
    texts = [name for name, column in values.items() if str in set(map(type, column))]
    print_columns({name: list(map(_cell, column)) for name, column in values.items()}, flush_left=texts)


def print_columns(columns: Mapping[str, Sequence[str]], flush_left: Container[str]) -> None:
    """Plain aligned columns: no value is cut to fit the terminal, and no name is read as markup."""
    aligned = []
    for name, cells in columns.items():
        width, align = max(map(len, (name, *cells))), str.ljust if name in flush_left else str.rjust
        aligned.append([align(cell, width) for cell in (name, *cells)])
    lines = (printable("  ".join(cells).replace("\n", " ")).rstrip() for cells in zip(*aligned, strict=True))
    typer.secho(next(lines, ""), bold=True)
    sys.stdout.writelines(line + "\n" for line in lines)


def _cell(value: Any) -> str:
    if _is_unknown(value):
        return "-"
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return str(value)


def _is_unknown(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def printable(text: str) -> str:
    """Control characters in a kernel's name must not reach the terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
