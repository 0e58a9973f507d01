"""Finding the tables in a file by its content, or saying why it has none."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.files import File
from dvfsmodel.readers.formats import BY_HEAD, BY_HEADER, BY_LINE, Format, Kind
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.smi import lacks_header
from dvfsmodel.readers.source import NOT_UTF8, SEPARATORS, Line, Source
from dvfsmodel.readers.table import REQUIRED, missing_columns

Table = tuple[Kind, list[Row]]

MOST_OTHER_LINES = 500_000  # of a program's own output
MOST_HEADER_CHARACTERS = 5_000_000
_HEADER_WORD = re.compile(r"kernel|name|time|power|utilization")
_REMEDIES = {
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text. Save it as UTF-8",
    (b"PK\3\4", b"\xd0\xcf\x11\xe0"): "is a workbook or an archive. Save or unpack it as CSV",
    (b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9"): "is compressed, and not by gzip. Unpack it first",
    (
        b"NVIDIA Tegra Profiler Report",
    ): "is an Nsight Systems report. Export it with nsys export --type sqlite FILE",
    (b"\x7fELF",): "is a program. To profile it, put -- before it",
}
_FAILURE = re.compile(
    r"==ERROR==|==\d*=* Error|(==WARNING== )?No kernels were|SKIPPED: .*CUDA (kernel|trace) data"
)


def tables_in_file(file: File, measured_on: str | None) -> Iterator[Table]:
    if whole := next((each for each in BY_HEAD if each.recognise(file)), None):
        yield whole.kind, whole.read(file)
        return
    remedy = next((text for marks, text in _REMEDIES.items() if file.head.startswith(marks)), None)
    if remedy or b"\0" in file.head:
        raise DvfsError(f"{file.name} {remedy or 'is a binary file. Pass a trace, an export or a table'}.")
    # A program's own output above the header may be in any encoding, so only names are held to UTF-8.
    with io.TextIOWrapper(file.stream, encoding="utf-8-sig", errors="replace", newline="") as text:
        yield from tables_in_text(file.name, text, measured_on)


def tables_in_text(name: str, text: Iterable[str], measured_on: str | None) -> Iterator[Table]:
    lines, skipped, hint, found = enumerate(text, 1), 0, None, False
    unread: list[Line] = []
    while line := unread.pop() if unread else next(lines, None):
        source = Source(name, *line, lines, measured_on, unread=unread)
        if recognised := _recognised(source):
            found = True
            yield recognised[0].kind, recognised[0].read(recognised[1])
        elif (skipped := skipped + 1) > MOST_OTHER_LINES:
            break
        elif not found:
            hint = hint or _hint(source)
    if not found and not skipped:
        raise DvfsError(f"{name} is empty. Check the command that wrote it: nvprof needs --log-file.")
    if not found:
        raise DvfsError(
            hint
            or f"{name} is in no format that dvfsmodel reads. Pass a table with the header "
            f"{','.join(REQUIRED)}, a PyTorch trace, the output of nsys, ncu or nvprof, a log of nvidia-smi "
            "or DCGM, or a Kernel Tuner cache."
        )


def _recognised(source: Source) -> tuple[Format[Any, Source], Source] | None:
    for by_line in BY_LINE:
        if by_line.recognise(source.text):
            return by_line, source
    for delimited in _as_header(source):
        header = delimited.header
        for by_header in BY_HEADER:
            if by_header.recognise(header):
                return by_header, delimited
    return None


def _as_header(source: Source) -> list[Source]:
    """The source under each separator that could make this line a header."""
    if len(source.text) > MOST_HEADER_CHARACTERS or not _HEADER_WORD.search(source.text.lower()):
        return []
    return [replace(source, separator=separator) for separator in SEPARATORS if separator in source.text]


def _hint(source: Source) -> str | None:
    place = f"{source.name}, line {source.line}"
    if _FAILURE.match(source.text):
        return (
            f"{place} says '{source.text.strip()[:300]}', and no table follows. Mend that, and profile again."
        )
    if "Self CPU %" in source.text:
        return (
            f"{place} begins PyTorch's table of averages, which mixes operators with their kernels. Save the "
            "trace instead: profiler.export_chrome_trace('trace.json')."
        )
    if lacks_header(source.text):
        return (
            f"{place} is a sample of nvidia-smi with no header above it. Put the fields that were queried on "
            "the first line, as in: timestamp, utilization.gpu, clocks.sm, power.draw"
        )
    for delimited in _as_header(source):
        if len(missing := missing_columns(delimited.header)) <= len(REQUIRED) / 2:
            if NOT_UTF8 in source.text:
                return f"{place}: the header is not UTF-8, and shows no {missing[0]}. Save it as UTF-8."
            return f"{place}: the header has no {' or '.join(missing)}. A table needs {', '.join(REQUIRED)}."
    return None
