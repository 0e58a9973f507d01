"""The rows of a text table as it is really saved: any separator, and other lines among the rows.

pandas.read_csv is not used: it keeps no line numbers for messages, pads a row that was cut off, and takes a
third as long to import as a small table takes to answer.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, repeat
from typing import NoReturn

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.source import ALIGNED, LINE_ENDS, SEPARATORS, Line, Source, refuse_cut_off, split

# Some rows' line numbers, and their cells column by column.
Block = tuple[Sequence[int], Sequence[Sequence[str]]]
_Cells = tuple[int, list[str]]

BLOCK_LINES = 256
_PROFILER_LINE = re.compile(r"==\w*==")
_NAME_COLUMNS = ("kernel", "kernel_name", "name", "operation")
_RULE = re.compile(r"[-+=:| \t]*---[-+=:|\s]*")


def blocks(source: Source) -> Iterator[Block]:
    """Rows as wide as the header, without empty ones, comments, profiler messages and repeated headers."""
    if source.separator == ALIGNED:
        yield from _as_blocks(_aligned_rows(source))
        return
    header = split(source.text, source.separator)
    while lines := list(islice(source.rest, BLOCK_LINES)):
        numbers, texts = zip(*lines, strict=True)
        if columns := _regular_columns(texts, header, source.separator):
            yield numbers, columns
        else:
            # A cell of several lines may reach past this block.
            is_whole = not any(text.count('"') % 2 for text in texts)
            yield from _as_blocks(_delimited_rows(source, lines if is_whole else chain(lines, source.rest)))


def _as_blocks(rows: Iterator[_Cells]) -> Iterator[Block]:
    while some := list(islice(rows, BLOCK_LINES)):
        numbers, cells = zip(*some, strict=True)
        yield numbers, list(zip(*cells, strict=True))


def _regular_columns(
    texts: Sequence[str], header: list[str], separator: str
) -> Sequence[Sequence[str]] | None:
    """The columns of lines that are all plain rows, found with no step of Python for each."""
    whole, width = "".join(texts), len(header)
    if not texts[-1].endswith(LINE_ENDS) or "---" in whole:
        return None
    columns: Sequence[Sequence[str]]
    if not any(map(whole.__contains__, ('"', " ", "\r"))):  # twice as fast as the csv module
        if set(map(str.count, texts, repeat(separator))) != {width - 1}:
            return None
        cells = whole[:-1].replace("\n", separator).split(separator)
        columns = [cells[place::width] for place in range(width)]
    else:
        try:
            rows = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
            columns = list(zip(*rows, strict=True))
        except (csv.Error, ValueError):
            return None
    if len(columns) != width or len(columns[0]) != len(texts) or header[1] in columns[1]:
        return None
    return columns if len(list(islice(filter(all, columns), 2))) == 2 else None


def _delimited_rows(source: Source, lines: Iterable[Line]) -> Iterator[_Cells]:
    header = split(source.text, source.separator)
    width = len(header)
    needed = max(index for index, name in enumerate(header, 1) if name.strip())
    name_at = next((source.header.index(name) for name in _NAME_COLUMNS if name in source.header), 0)
    read: list[Line] = []

    def texts() -> Iterator[str]:
        for line in lines:
            read.append(line)
            yield line[1]

    try:
        for cells in csv.reader(texts(), delimiter=source.separator, skipinitialspace=True):
            (line, _), (end, text) = read[0], read[-1]
            read.clear()
            if not text.endswith(LINE_ENDS) and _is_cut(cells, needed, text, end > line):
                refuse_cut_off(source.name, end)
            filled = len(cells) - cells.count("")
            if filled == 0 or cells[1:] == header[1:] or _RULE.fullmatch(text):
                continue
            if len(cells) != width or filled == 1:
                if end > line or _holds_a_row(cells, width):
                    _refuse_shape(source, line, "its quotes or separators differ from the header's")
                if _is_remark(cells):
                    continue
                if len(cells) > width and source.separator == ",":
                    _rejoin_name(cells, name_at, width)
                if any(cell.strip() for cell in cells[width:]):
                    _refuse_shape(source, line, f"it has {len(cells)} cells, and the header {width}")
                cells = [*cells, *[""] * width][:width]
            yield line, cells
    except csv.Error as error:
        _refuse_shape(source, read[0][0], str(error))


def _rejoin_name(cells: list[str], name_at: int, width: int) -> None:
    """A name that was never quoted falls apart at its commas, all of which stand inside brackets."""
    end = name_at + 1
    while end < len(cells) - (width - name_at - 1) and _is_open(", ".join(cells[name_at:end])):
        end += 1
    cells[name_at:end] = [", ".join(cells[name_at:end])]


def _is_open(name: str) -> bool:
    return name.count("(") > name.count(")") or name.count("<") > name.count(">")


def _aligned_rows(source: Source) -> Iterator[_Cells]:
    """Gaps part the cells. Where that gives too few or too many, the dashes under the header do."""
    header = split(source.text, ALIGNED)
    starts: list[int] = []
    for line, text in source.rest:
        if _RULE.fullmatch(text):
            starts = [0, *(gap.end() for gap in re.finditer("- +(?=-)", text))]
            continue
        cells = split(text, ALIGNED)
        if not cells[0] or cells == header or (len(cells) < len(header) and _is_remark(cells)):
            continue
        if len(cells) != len(header) and len(starts) == len(header) and _parts_at(text, starts):
            cells = [text[start:end].strip() for start, end in pairwise([*starts, len(text)])]
        if len(cells) != len(header) and not text.endswith(LINE_ENDS):
            refuse_cut_off(source.name, line)
        if len(cells) != len(header):
            raise DvfsError(
                f"{source.name}, line {line} does not fit the header's {len(header)} columns. Pass the "
                "output as it was printed, or as CSV."
            )
        yield line, cells


def _parts_at(text: str, starts: list[int]) -> bool:
    return all(text[start - 1 : start] == " " for start in starts[1:])


def _is_cut(cells: list[str], needed: int, text: str, several_lines: bool) -> bool:
    open_quote = text.count('"') % 2 == 1 and not several_lines
    return open_quote or (len(cells) < needed and any(cells) and not _is_remark(cells))


def _is_remark(cells: list[str]) -> bool:
    """A comment, a profiler's message or a line of prose. A lone name is a row that lacks its numbers."""
    first = next(filter(None, cells))
    alone = len(cells) - cells.count("") == 1
    return bool(
        first[0] == "#"
        or _PROFILER_LINE.match(first)
        or (alone and (" " in first or first.startswith(("```", "---"))))
    )


def _holds_a_row(cells: list[str], width: int) -> bool:
    return len(cells) == 1 and any(
        cells[0].count(each) == width - 1 for each in SEPARATORS if each != ALIGNED
    )


def _refuse_shape(source: Source, line: int, cause: str) -> NoReturn:
    raise DvfsError(
        f"{source.name}, line {line} cannot be split into the header's columns: {cause}. "
        f"Put double quotes around any name or number that holds {source.separator!r}."
    )
