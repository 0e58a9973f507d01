"""What every reader gives: rows of Profile's fields, with unknown ones left out."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import fields
from functools import cached_property
from itertools import repeat
from math import ceil, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.groups import numbered
from dvfsmodel.profiles.profile import WARP_THREADS, Dim3, Profile

# Beside Profile's fields, a row may hold:
#   signature, variant  which tell apart workloads of one name and shape
#   run, program        where a file holds several runs, or the files are of several programs
#   place               on the timeline that a table was saved with
#   clock_doubt         the relative error of clocks that a profiler read
#   clocks_unstated     where the format has no place for clocks, so that the card's default is taken
#   device, start_ms    the GPU's index in a log or a list of events, and an event's start
#   busy                the share of a log's time in which a kernel ran
Row = dict[str, Any]
SETTING = ("core_mhz", "mem_mhz", "power_limit_w")
_FIELDS = frozenset(field.name for field in fields(Profile))


class NamedColumns(dict[str, Floats]):
    """Columns by name. One that the file lacks is all NaN, so that formulas need no cases."""

    def __init__(self, columns: Mapping[str, Floats], length: int) -> None:
        super().__init__(columns)
        self.unknown = np.full(length, np.nan)

    def __missing__(self, name: str) -> Floats:
        return self.unknown


class RowColumns(NamedColumns):
    """The numbers of some rows, each column gathered when it is first asked for."""

    def __init__(self, rows: Sequence[Row]) -> None:
        super().__init__({}, len(rows))
        self.rows, self.present = rows, set[str]().union(*rows)

    def __missing__(self, name: str) -> Floats:
        if name not in self.present:
            return self.unknown
        return self.setdefault(name, floats(self.rows, name))

    @cached_property
    def cards(self) -> tuple[list[Gpu | None], NDArray[np.intp]]:
        """The distinct ones, with None for those that the catalogue lacks, and which is each row's."""
        names = column(self.rows, "gpu")
        return [find_gpu(name) if name else None for name in dict.fromkeys(names)], numbered(names)


def whole_numbers(values: Floats, unknown: int) -> list[int]:
    return list(np.nan_to_num(values, nan=unknown).clip(unknown, 2**53).astype(np.int64).tolist())


def make_rows(numbers: Mapping[str, Floats], **others: Sequence[Any]) -> list[Row]:
    """Rows from columns. Unknown are NaN and infinity in `numbers`, and anything false in `others`."""
    full: dict[str, Sequence[Any]] = {name: column for name, column in others.items() if all(column)}
    full |= {name: column.tolist() for name, column in numbers.items() if np.isfinite(column).all()}
    rows: list[Row] = list(map(dict, map(zip, repeat(tuple(full)), zip(*full.values(), strict=True))))
    for name in others.keys() - full.keys():
        for row, value in zip(rows, others[name], strict=True) if any(others[name]) else ():
            if value:
                row[name] = value
    for name in numbers.keys() - full.keys():
        known = np.flatnonzero(np.isfinite(numbers[name]))
        for index, value in zip(known.tolist(), numbers[name][known].tolist(), strict=True):
            rows[index][name] = value
    return rows


def column(rows: Iterable[Row], name: str) -> list[Any]:
    return list(map(dict.get, rows, repeat(name)))


def floats(rows: Sequence[Row], name: str) -> Floats:
    return np.fromiter(map(dict.get, rows, repeat(name), repeat(np.nan)), np.float64, len(rows))


def clock_pair(row: Row) -> tuple[float | None, float | None]:
    return row.get("core_mhz"), row.get("mem_mhz")


def setting(row: Row) -> tuple[float | None, ...]:
    return tuple(map(row.get, SETTING))


def is_estimate(row: Row) -> bool:
    """Whether it is counts from the source, of a launch that never ran."""
    return "emulation" in row and "time_ms" not in row


def launch_of(row: Row) -> str | None:
    """Its file, if that is a table with a row for each launch. Every other reader gives `launches`."""
    return None if "launches" in row else file_of(row)


def add_note(row: Row, note: str) -> None:
    row["notes"] = tuple(dict.fromkeys((*row.get("notes", ()), note)))


def place(row: Row) -> str:
    return str(row["origin"])


def file_of(row: Row) -> str:
    return place(row).partition(", line ")[0]


def launch_warps(grid: Dim3, block: Dim3) -> float:
    return float(prod(grid) * ceil(prod(block) / WARP_THREADS))


def to_profiles(rows: Sequence[Row], present: Set[str] | None = None) -> list[Profile]:
    """The rows become the profiles' own dictionaries. `present` has all their keys, if that is known."""
    for name in (present or set().union(*rows)) - _FIELDS:
        for row in rows:
            row.pop(name, None)
    return list(map(Profile.adopting, rows))


def to_row(profile: Profile) -> Row:
    return {name: value for name, value in vars(profile).items() if value is not None}
