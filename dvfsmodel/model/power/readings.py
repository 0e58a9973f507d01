"""The rows of workloads, as arrays."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.elementwise import where
from dvfsmodel.profiles.profile import Profile

BATCH_ROWS = 10_000  # whose intermediate arrays stay in the processor's cache


class Points(NamedTuple):
    """Measurements as arrays. Power is NaN where it was not read, and the limit where none was stated."""

    core_mhz: Floats
    mem_mhz: Floats
    time_ms: Floats
    power_w: Floats
    power_limit_w: Floats
    requested_core_mhz: Floats

    @staticmethod
    def of(columns: Columns) -> "Points":
        points = Points(*(getattr(columns, name) for name in Points._fields))
        return points._replace(power_w=readings_w(points.power_w))

    def take(self, index: Any) -> "Points":
        return Points(*(array[index] for array in self))


def table_of(workloads: Sequence[Profile]) -> Points:
    """Arrays of (rows, workloads), the profile's own row first.

    It also stands, without its power, for rows that lack a time or clocks and at the end of short columns.
    """
    counts, every_row = Columns(workloads).every_row
    return _table(np.array(Points.of(every_row)), counts.cumsum() - counts, counts)


def sweep_batches(columns: Columns) -> Iterator[tuple[Any, Points]]:
    """The indices and the table of the profiles that have several rows, a few alike at a time."""
    counts, every_row = columns.every_row
    rows, firsts = np.array(Points.of(every_row)), counts.cumsum() - counts
    for count in np.unique(counts[counts > 1]):
        alike = np.flatnonzero(counts == count)
        for indices in np.array_split(alike, min(len(alike), 1 + count * len(alike) // BATCH_ROWS)):
            yield indices, _table(rows, firsts[indices], counts[indices])


def _table(rows: Floats, firsts: Any, counts: Any) -> Points:
    depths = np.arange(counts.max())[:, None]
    places = np.where(depths < counts, firsts + depths, firsts)
    is_own = (depths < counts) & (rows[:3, places] > 0).all(axis=0)
    table = Points(*rows[:, np.where(is_own, places, firsts)])
    return table._replace(power_w=np.where(is_own, table.power_w, np.nan))


def readings_w(power_w: Floats) -> Floats:
    """A sensor that is not there reads zero, which is no reading."""
    return where(power_w > 0, power_w, np.nan)


def with_readings(workloads: Sequence[Profile]) -> list[Profile]:
    """Those that a fit can learn from."""
    return [each for each in workloads if is_timed(each) and any(map(is_reading, each.rows))]


def is_reading(row: Profile) -> bool:
    return is_timed(row) and (row.power_w or 0) > 0


def is_timed(row: Profile) -> bool:
    return bool(row.time_ms and row.core_mhz and row.mem_mhz)
