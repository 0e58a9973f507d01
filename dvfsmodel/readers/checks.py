"""Refusing, with its line, a row of measurements that cannot be true."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.catalogue.possible import Quantity, impossible, possible_range
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.groups import numbered
from dvfsmodel.readers.rows import NamedColumns, Row, RowColumns, column, make_rows, place, whole_numbers
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import NOT_UTF8
from dvfsmodel.readers.spellings import FRACTIONS

MOST_FRACTION = 2  # profilers overshoot 100% a little; past this, the value is a percentage
_BOUNDED: tuple[Quantity, ...] = ("core_mhz", "mem_mhz", "power_w", "power_limit_w")
_WHOLE = ("launches", "repeats")
_WORK = ("warp_instructions", "dram_bytes", "dram_read_bytes", "fp32_flops", "global_load_sectors")


def checked_rows(sheet: Sheet, numbers: Mapping[str, Floats], **others: Sequence[Any]) -> list[Row]:
    """The sheet's rows, from columns under Profile's names. `kernel` is among `others`."""
    counters, kernels = NamedColumns(numbers, len(sheet.lines)), others["kernel"]

    def refuse_any(wrong: NDArray[np.bool_], name: str, cause: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            value = "empty" if np.isnan(counters[name][row]) else f"{counters[name][row]:g}"
            sheet.refuse(row, f"{name} of {kernels[row]} is {value}. {cause}")

    def shared_with_namesake(known: NDArray[np.bool_]) -> NDArray[np.bool_]:
        parts = (others.get(name, kernels) for name in ("kernel", "gpu", "grid", "variant"))
        launch = numbered(list(zip(*parts, strict=True)))
        return np.isin(launch, launch[known])

    if not all(kernels):
        sheet.refuse(list(kernels).index(""), "the kernel's name is empty. Name it, or delete the row.")
    time_ms = counters["time_ms"]
    remedy = "A time must be above zero: correct it, or delete the row."
    refuse_any(time_ms <= 0, "time_ms", remedy)
    if (untimed := np.isnan(time_ms)).any():
        counted = np.isfinite([counters[name] for name in _WORK]).any(axis=0)
        refuse_any(untimed & (~counted | shared_with_namesake(~untimed)), "time_ms", remedy)
    for name in ("core_mhz", "mem_mhz"):
        known = np.isfinite(counters[name])
        if (lacking := ~known & np.isnan(counters["power_limit_w"])).any() and known.any():
            refuse_any(lacking & shared_with_namesake(known), name, "Its other rows have it: fill it in.")
    for name in _BOUNDED:
        low, high = possible_range(name)
        if (wrong := (counters[name] < low) | (counters[name] > high)).any():
            refuse_any(wrong, name, _why(impossible(name, counters[name][wrong][0])))
    for name, values in numbers.items():
        refuse_any(values < 0, name, "It cannot be negative: correct it, or leave the cell empty.")
        if name in FRACTIONS:
            refuse_any(values > MOST_FRACTION, name, "Write it as a fraction from 0 to 1, or with a % sign.")
        if name in _WHOLE:
            refuse_any((values < 1) | (values % 1 > 0), name, "Write a whole number, at least 1.")
            others[name] = whole_numbers(values, 1)
    fractional = {name: values for name, values in numbers.items() if name not in _WHOLE}
    return make_rows(fractional, **others, origin=sheet.origins)


def check_names(rows: list[Row]) -> None:
    kernels = column(rows, "kernel")
    if not all(kernels):
        row = next(row for row in rows if not row.get("kernel"))
        raise DvfsError(f"{place(row)}: the kernel's name is empty. Export it again.")
    if NOT_UTF8 in "".join(kernels):
        row = next(row for row in rows if NOT_UTF8 in row["kernel"])
        raise DvfsError(f"{place(row)}: the name {row['kernel']} is not UTF-8. Save the file as UTF-8.")


def check_against_card(rows: list[Row]) -> None:
    """Once it is known which card each row was measured on."""
    columns = RowColumns(rows)
    gpus, card = columns.cards
    for quantity in _BOUNDED:
        low, high = np.array([possible_range(quantity, gpu) for gpu in gpus]).T
        values = columns[quantity]
        if (wrong := (values < low[card]) | (values > high[card])).any():
            row, gpu = rows[wrong.argmax()], gpus[card[wrong.argmax()]]
            cause = _why(impossible(quantity, row[quantity], gpu))
            raise DvfsError(f"{place(row)}: {quantity} of {row['kernel']} is {row[quantity]:g}. {cause}")


def _why(clause: str | None) -> str:
    return f"That cannot be: {clause}. Correct the cell, or name its unit in the header."
