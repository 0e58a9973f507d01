"""What every reader gives: rows of Profile's fields, with unknown ones left out."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import lru_cache
from math import ceil, prod
from typing import Any, TypeVar

import numpy as np

from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.profile import WARP_THREADS, Dim3, Profile

# Beside Profile's fields a row may hold: `file` and `line`, for messages; `signature` and `variant`, which
# tell apart workloads of one name and shape; `run`, where a file holds several; and `clock_doubt`, the
# relative error of clocks that a profiler read.
Row = dict[str, Any]
_FIELDS = frozenset(field.name for field in fields(Profile))
_Key = TypeVar("_Key", bound=Hashable)


class Counters(dict[str, Floats]):
    """Columns by name. One that the file lacks is all NaN, so that formulas need no cases."""

    def __init__(self, columns: Mapping[str, Floats], length: int) -> None:
        super().__init__(columns)
        self.unknown = np.full(length, np.nan)

    def __missing__(self, name: str) -> Floats:
        return self.unknown


def whole_numbers(values: Floats, unknown: int) -> list[int]:
    return list(np.nan_to_num(values, nan=unknown).clip(unknown, 2**53).astype(np.int64).tolist())


def make_rows(numbers: Mapping[str, Floats], **others: Sequence[Any]) -> list[Row]:
    """Rows from columns. Unknown are NaN and infinity in `numbers`, and anything false in `others`."""
    full: dict[str, Sequence[Any]] = {name: column for name, column in others.items() if all(column)}
    full |= {name: column.tolist() for name, column in numbers.items() if np.isfinite(column).all()}
    rows = [dict(zip(full, values, strict=True)) for values in zip(*full.values(), strict=True)]
    for name in others.keys() - full.keys():
        for row, value in zip(rows, others[name], strict=True):
            if value:
                row[name] = value
    for name in numbers.keys() - full.keys():
        known = np.flatnonzero(np.isfinite(numbers[name]))
        for index, value in zip(known.tolist(), numbers[name][known].tolist(), strict=True):
            rows[index][name] = value
    return rows


def grouped(rows: Iterable[Row], label: Callable[[Row], _Key]) -> dict[_Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[label(row)].append(row)
    return groups


def clock_pair(row: Row) -> tuple[float | None, float | None]:
    return row.get("core_mhz"), row.get("mem_mhz")


def setting(row: Row) -> tuple[float | None, float | None, float | None]:
    return row.get("core_mhz"), row.get("mem_mhz"), row.get("power_limit_w")


def is_estimate(row: Row) -> bool:
    """Whether it is counts from the source, of a launch that never ran."""
    return "emulation" in row and "time_ms" not in row


def add_note(row: Row, note: str) -> None:
    row["notes"] = tuple(dict.fromkeys((*row.get("notes", ()), note)))


def place(row: Row) -> str:
    return f"{row['file']}, line {row['line']}" if "line" in row else str(row["file"])


@lru_cache(maxsize=4096)
def dim3(text: str) -> Dim3 | None:
    """`(256, 1, 1)`, `256x1x1` or `256`; None for anything else."""
    sizes = [int(size) for size in re.findall(r"(?<!\d)\d{1,12}", text.removesuffix(".0"))]
    if not 1 <= len(sizes) <= 3 or 0 in sizes or not re.fullmatch(r"[\d\s,;xX×()\[\]]+(\.0)?", text):
        return None
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def launch_warps(grid: Dim3, block: Dim3) -> float:
    return float(prod(grid) * ceil(prod(block) / WARP_THREADS))


def to_profile(row: Row, others: Sequence[Row] = ()) -> Profile:
    known = dict(row)
    for name in row.keys() - _FIELDS:
        del known[name]
    known["file"] = row.get("source_file")
    if "file" in row:
        known["origin"] = place(row)
    return Profile(**known, other_clocks=tuple(map(to_profile, others)))


def to_row(profile: Profile) -> Row:
    row = {
        name: value for name in _FIELDS - {"other_clocks"} if (value := getattr(profile, name)) is not None
    }
    row["source_file"] = row.pop("file", None)
    return row
