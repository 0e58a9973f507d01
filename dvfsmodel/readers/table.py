"""The measurements table: ours with all its columns, or four columns typed by hand."""

import re
from collections.abc import Mapping

import numpy as np

from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.profiles.emulation import EMULATION_COLUMNS, Emulation
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Dim3
from dvfsmodel.readers.checks import checked_rows
from dvfsmodel.readers.rows import Counters, Row, dim3
from dvfsmodel.readers.sheet import Sheet, Source
from dvfsmodel.tables.csv_text import unprotected
from dvfsmodel.tables.records import NOTE_SEPARATOR

REQUIRED = ("kernel", "core_mhz", "mem_mhz", "time_ms")
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?", re.IGNORECASE)
_CLOCK = r"(?:_?(?:clock|freq|frequency))?(?:_?([kmg]?hz))?"
# Other names that people give these columns. The group is the unit.
_SPELLINGS = {
    "kernel": re.compile(r"kernel(?:_?name)?()"),
    "core_mhz": re.compile(rf"(?:core|sm(?=_?[cfm])|graphics){_CLOCK}"),
    "mem_mhz": re.compile(rf"mem(?:ory)?{_CLOCK}"),
    "time_ms": re.compile(r"(?:time|duration|runtime)(?:_?([nuµμm]?s))?"),
    "power_w": re.compile(r"power(?:_?(m?w))?"),
}
_USUAL_UNITS = {"core_mhz": "mhz", "mem_mhz": "mhz", "time_ms": None, "power_w": "w"}
_TEXT = ("gpu", "throttle_reasons", "cache", "launch_from")
_OTHER = ("grid", "block", "synthetic", "notes", "variant", "launch_id", "file", "core_is_cap")
_NUMERIC = (*NUMERIC_FIELDS, *EMULATION_COLUMNS, "launches", "running_core_mhz")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}
_NO_TEXT = ("n/a", "na", "nan", "null", "none", "-")


def is_table(header: list[str]) -> bool:
    return not missing_columns(header)


def missing_columns(header: list[str]) -> list[str]:
    """Of the four that every measurements table has."""
    spelt = _spelt_columns(header)
    # A table of power limits, or of counts at the card's default clocks, needs no clocks.
    clocks_optional = "power_limit_w" in header or (
        "gpu" in header and not {"core_mhz", "mem_mhz"} & set(spelt)
    )
    needed = ("kernel", "time_ms") if clocks_optional else REQUIRED
    return [name for name in needed if name not in spelt]


def read_table(source: Source) -> list[Row]:
    spelt = _spelt_columns(source.header)
    columns = {name: (name, "") for name in _NUMERIC if name not in _SPELLINGS} | spelt
    sheet = Sheet.read(source, [*(column for column, _ in columns.values()), *_TEXT, *_OTHER])
    kernel_column, _ = columns.pop("kernel")
    sheet = _without_total(sheet, kernel_column, columns.get("core_mhz", ("", ""))[0])
    kernels = list(map(unprotected, sheet.cells[kernel_column]))
    read = sheet.numbers(
        {column: unit or _USUAL_UNITS.get(name, "") for name, (column, unit) in columns.items()}
    )
    numbers = {name: read[column] for name, (column, _) in columns.items() if column in read}
    emulated = {name: numbers.pop(name) for name in EMULATION_COLUMNS if name in numbers}
    core_is_cap = _settle_core(sheet, numbers)
    return checked_rows(
        sheet,
        numbers,
        kernel=kernels,
        core_is_cap=core_is_cap,
        source_file=_texts(sheet, "file"),
        **{name: _texts(sheet, name) for name in _TEXT if name in sheet.cells},
        **{name: _shapes(sheet, name) for name in ("grid", "block") if name in sheet.cells},
        variant=_texts(sheet, "variant" if "variant" in sheet.cells else "launch_id"),
        synthetic=_truths(sheet, "synthetic"),
        emulation=_emulations(emulated, len(kernels)),
        notes=[text and tuple(text.split(NOTE_SEPARATOR)) for text in _texts(sheet, "notes")],
    )


def _settle_core(sheet: Sheet, numbers: dict[str, Floats]) -> list[bool]:
    """Make `core_mhz` the clock that was seen, where one was. Gives the rows where it is only the most."""
    columns = Counters(numbers, len(sheet.lines))
    core_mhz, running_mhz = columns["core_mhz"], numbers.pop("running_core_mhz", columns.unknown)
    seen = np.isfinite(running_mhz)
    asked_mhz = np.where(seen & (core_mhz != running_mhz), core_mhz, np.nan)
    numbers["requested_core_mhz"] = first_known(columns["requested_core_mhz"], asked_mhz)
    numbers["core_mhz"] = first_known(running_mhz, core_mhz)
    limited = np.isfinite(columns["power_limit_w"] + core_mhz) & np.isnan(columns["requested_core_mhz"])
    stated = np.array(list(map(bool, _texts(sheet, "core_is_cap"))))
    return list((np.where(stated, _truths(sheet, "core_is_cap"), limited) & ~seen).tolist())


def _spelt_columns(header: list[str]) -> dict[str, tuple[str, str]]:
    """Our name: the file's name and unit. Our own spelling wins, then one that states a unit."""
    found = {}
    for name, spelling in _SPELLINGS.items():
        if matches := [match for column in header if (match := spelling.fullmatch(column))]:
            best = max(matches, key=lambda match: (match[0] == name, bool(match[1])))
            found[name] = best[0], best[1] or ""
    return found


def _without_total(sheet: Sheet, kernel_column: str, core_column: str) -> Sheet:
    """A spreadsheet's last row of sums has no clock or a sum of clocks, unlike a kernel called `sum`."""
    if len(sheet.lines) < 3 or not _TOTAL.fullmatch(sheet.cells[kernel_column][-1].strip()):
        return sheet
    *others, last = Counters(sheet.numbers({core_column: ""}), len(sheet.lines))[core_column]
    is_kernel = np.isnan(others).all() or last < np.nansum(others) * 0.999
    return sheet if is_kernel else sheet.where([True] * len(others))


def _texts(sheet: Sheet, name: str) -> list[str]:
    cells = sheet.cells.get(name) or sheet.text(name)
    texts = {cell: "" if cell.strip().lower() in _NO_TEXT else unprotected(cell) for cell in set(cells)}
    return [texts[cell] for cell in cells]


def _shapes(sheet: Sheet, name: str) -> list[Dim3 | None]:
    texts = _texts(sheet, name)
    shapes = list(map(dim3, texts))
    for row, (text, shape) in enumerate(zip(texts, shapes, strict=True)):
        if text and not shape:
            sheet.refuse(row, f"{name} is '{text}'. Write one to three sizes, as in 256 or 16x16x1.")
    return shapes


def _truths(sheet: Sheet, name: str) -> list[bool]:
    texts = [text.lower() for text in _texts(sheet, name)]
    for row, text in enumerate(texts):
        if text not in _TRUTH:
            sheet.refuse(row, f"{name} is '{text}'. Write true or false.")
    return [_TRUTH[text] for text in texts]


def _emulations(columns: Mapping[str, Floats], length: int) -> list[Emulation | None]:
    emulations: list[Emulation | None] = [None] * length
    for row in np.flatnonzero(np.isfinite(list(columns.values())).any(axis=0)):
        known = {name: float(column[row]) for name, column in columns.items() if np.isfinite(column[row])}
        emulations[row] = Emulation(**known)
    return emulations
