"""The measurements table: ours with all its columns, or four columns typed by hand."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.profiles.emulation import EMULATION_COLUMNS, Emulation
from dvfsmodel.profiles.groups import grouped
from dvfsmodel.profiles.operation import Operation
from dvfsmodel.profiles.profile import Dim3
from dvfsmodel.profiles.shapes import dim3
from dvfsmodel.readers.checks import checked_rows
from dvfsmodel.readers.other_columns import other_columns, part_by_other_columns
from dvfsmodel.readers.rows import NamedColumns, Row
from dvfsmodel.readers.samples import DRAM_OF_MEMORY_BUSY
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import Source, key
from dvfsmodel.readers.spellings import NUMBERS, STAND_INS, TEXTS, TRUTHS, Spelt, spelt_columns
from dvfsmodel.readers.units import parse_unit
from dvfsmodel.tables.csv_text import unprotected
from dvfsmodel.tables.records import NOTE_SEPARATOR
from dvfsmodel.tables.timelines import TimelinePart

REQUIRED = ("kernel", "core_mhz", "mem_mhz", "time_ms")
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?", re.IGNORECASE)
_NOT_THROTTLED = re.compile(r"(?:0x)?0+(?:\.0)?|no|false|not active", re.IGNORECASE)
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}
_NO_TEXT = ("n/a", "na", "nan", "null", "none", "-")


def is_table(header: list[str]) -> bool:
    return not missing_columns(header)


def missing_columns(header: list[str]) -> list[str]:
    spelt = spelt_columns(header)
    # A table of power limits, or of timings on named cards at their default clocks, needs no clocks.
    clockless = "power_limit_w" in spelt or ("gpu" in spelt and not {"core_mhz", "mem_mhz"} & set(spelt))
    return [name for name in (("kernel", "time_ms") if clockless else REQUIRED) if name not in spelt]


def read_table(source: Source) -> list[Row]:
    spelt = spelt_columns(source.header)
    others = other_columns(source.header, [each.column for each in spelt.values()])
    sheet = Sheet.read(source, [*(each.column for each in spelt.values()), *others])
    if "gpu" not in spelt and (column := _column_of_cards(sheet, others)):
        spelt["gpu"] = Spelt(column, "")
        others.remove(column)
    sheet, spelt = _with_row_of_units(sheet, spelt)
    sheet = _without_total(sheet, spelt["kernel"].column, spelt.get("core_mhz", spelt["time_ms"]).column)
    read = sheet.numbers(dict(each for name, each in spelt.items() if name in NUMBERS))
    numbers = NamedColumns(
        {name: read[spelt[name].column] for name in spelt if name in NUMBERS}, len(sheet.lines)
    )
    ours = Sheet(source, {name: sheet.cells[each.column] for name, each in spelt.items()}, sheet.lines)
    texts = _text_columns(ours)
    if spelt.keys() & STAND_INS:
        _use_stand_ins(numbers)
    if {"power_limit_w", "running_core_mhz", "core_is_cap"} & set(spelt):
        texts["core_is_cap"] = _settle_core(ours, numbers)
    elif "core_mhz" not in spelt:
        texts["clocks_unstated"] = [True] * len(sheet.lines)
    if emulated := {name: numbers.pop(name) for name in EMULATION_COLUMNS if name in numbers}:
        texts["emulation"] = _emulations(emulated, len(sheet.lines))
    rows = checked_rows(sheet, numbers, **texts)
    part_by_other_columns(rows, sheet, others)
    return rows


def _text_columns(sheet: Sheet) -> dict[str, Sequence[Any]]:
    texts: dict[str, Sequence[Any]] = {name: _texts(sheet, name) for name in TEXTS if name in sheet.cells}
    kernels = sheet.cells["kernel"]
    texts["kernel"] = list(map(unprotected if "'" in "".join(kernels) else str.strip, kernels))
    texts |= {name: _shapes(sheet, name) for name in ("grid", "block") if name in sheet.cells}
    texts |= {name: _truths(sheet, name) for name in TRUTHS if name in sheet.cells}
    if "notes" in sheet.cells:
        texts["notes"] = [text and tuple(text.split(NOTE_SEPARATOR)) for text in _texts(sheet, "notes")]
    if variant := next((name for name in ("variant", "launch_id") if name in sheet.cells), None):
        texts["variant"] = _texts(sheet, variant)
    for name, field, kind in ("operator_work", "operation", Operation), ("timeline", "place", TimelinePart):
        if name in sheet.cells:
            texts[field] = _decoded(sheet, name, kind)
    if "throttle_reasons" in texts:
        texts["throttle_reasons"] = [
            "" if _NOT_THROTTLED.fullmatch(text) else text for text in texts["throttle_reasons"]
        ]
    if "gpu" in texts and all(len(name) < 3 and name.isdigit() for name in texts["gpu"]):
        texts.setdefault("variant", texts.pop("gpu"))  # indices, which name no card
    return texts


def _use_stand_ins(numbers: NamedColumns) -> None:
    energy_mj, busy, memory_busy = (numbers.pop(name, numbers.unknown) for name in STAND_INS)
    with np.errstate(all="ignore"):
        numbers["power_w"] = first_known(numbers["power_w"], energy_mj / numbers["time_ms"])
    numbers["sm_activity"] = first_known(numbers["sm_activity"], busy)
    numbers["dram_utilisation"] = first_known(numbers["dram_utilisation"], DRAM_OF_MEMORY_BUSY * memory_busy)


def _settle_core(sheet: Sheet, numbers: NamedColumns) -> list[bool]:
    """Make `core_mhz` the clock that was seen, where one was. Gives the rows where it is only the most."""
    core_mhz, running_mhz = numbers["core_mhz"], numbers.pop("running_core_mhz", numbers.unknown)
    seen = np.isfinite(running_mhz)
    asked_mhz = np.where(seen & (core_mhz != running_mhz), core_mhz, np.nan)
    numbers["requested_core_mhz"] = first_known(numbers["requested_core_mhz"], asked_mhz)
    numbers["core_mhz"] = first_known(running_mhz, core_mhz)
    limited = np.isfinite(numbers["power_limit_w"] + core_mhz) & np.isnan(numbers["requested_core_mhz"])
    kernels = sheet.text("kernel")
    for rows in grouped(np.flatnonzero(limited).tolist(), kernels.__getitem__).values():
        limited[rows] = not _follows_limit(core_mhz[rows].tolist(), numbers["power_limit_w"][rows].tolist())
    stated = np.array(list(map(bool, _texts(sheet, "core_is_cap"))))
    return list((np.where(stated, _truths(sheet, "core_is_cap"), limited) & ~seen).tolist())


def _follows_limit(core_mhz: list[float], limit_w: list[float]) -> bool:
    """In a sweep of limits alone, a clock that differs from limit to limit can only have been observed."""
    return len(set(limit_w)) == len(limit_w) > 2 and len(set(core_mhz)) > 2


def _column_of_cards(sheet: Sheet, others: list[str]) -> str | None:
    """nvidia-smi heads the card `name`, and profilers `Device`. Other tables mean other things by those."""
    return next(
        (name for name in ("name", "device") if name in others and find_gpu(sheet.cells[name][-1])), None
    )


def _with_row_of_units(sheet: Sheet, spelt: dict[str, Spelt]) -> tuple[Sheet, dict[str, Spelt]]:
    first = {name: key(sheet.cells[each.column][0]) for name, each in spelt.items() if name in NUMBERS}
    units = {name: unit for name, unit in first.items() if unit and parse_unit(unit)}
    if "time_ms" not in units or len(sheet.lines) == 1:
        return sheet, spelt
    stated = {name: Spelt(spelt[name].column, unit) for name, unit in units.items()}
    return sheet.where([False] + [True] * len(sheet.lines)), spelt | stated


def _without_total(sheet: Sheet, kernel_column: str, number_column: str) -> Sheet:
    """A spreadsheet's last row of sums has no clock or a sum of clocks, unlike a kernel called `sum`."""
    if len(sheet.lines) < 3 or not _TOTAL.fullmatch(sheet.cells[kernel_column][-1].strip()):
        return sheet
    *others, last = sheet.numbers({number_column: ""})[number_column]
    is_kernel = np.isnan(others).all() or abs(last / np.nansum(others) - 1) > 0.001
    return sheet if is_kernel else sheet.where([True] * len(others))


def _texts(sheet: Sheet, name: str) -> list[str]:
    cells = sheet.cells.get(name) or sheet.text(name)
    texts = {cell: "" if cell.strip().lower() in _NO_TEXT else unprotected(cell) for cell in set(cells)}
    return list(map(texts.__getitem__, cells))


def _shapes(sheet: Sheet, name: str) -> list[Dim3 | None]:
    texts = _texts(sheet, name)
    shapes = list(map(dim3, texts))
    for row, (text, shape) in enumerate(zip(texts, shapes, strict=True)):
        if text and not shape:
            sheet.refuse(row, f"{name} is '{text}'. Write one to three sizes, as in 256 or 16x16x1.")
    return shapes


def _decoded(sheet: Sheet, name: str, kind: type) -> list[Any]:
    values: list[Any] = []
    try:
        for text in _texts(sheet, name):
            values.append(text and msgspec.json.decode(text, type=kind))
    except msgspec.DecodeError as error:
        sheet.refuse(len(values), f"{name} is not as dvfsmodel wrote it ({error}). Delete that column.")
    return values


def _truths(sheet: Sheet, name: str) -> list[bool]:
    texts = list(map(str.lower, _texts(sheet, name)))
    if wrong := next((text for text in dict.fromkeys(texts) if text not in _TRUTH), None):
        sheet.refuse(texts.index(wrong), f"{name} is '{wrong}'. Write true or false.")
    return list(map(_TRUTH.__getitem__, texts))


def _emulations(columns: Mapping[str, Floats], length: int) -> list[Emulation | None]:
    emulations: list[Emulation | None] = [None] * length
    for row in np.flatnonzero(np.isfinite(list(columns.values())).any(axis=0)):
        known: dict[str, Any] = {
            name: float(column[row]) for name, column in columns.items() if np.isfinite(column[row])
        }
        emulations[row] = Emulation(**known)
    return emulations
