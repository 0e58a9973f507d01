"""Repeated launches of one run, merged where their shape and work agree."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter

import numpy as np

from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.groups import grouped
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile
from dvfsmodel.readers.rows import Row, column, to_profiles, to_row

# Field: how far above the least of a group another launch may be, as a ratio and a slack for small values.
SAME_WORK = {
    "warp_instructions": (1.05, 100.0),
    "fp32_flops": (1.05, 1000.0),
    "fp64_flops": (1.05, 1000.0),
    "global_load_sectors": (1.1, 100.0),
    "global_store_sectors": (1.1, 100.0),
}
_SAME_TRAFFIC = {"dram_bytes": (1.25, 2e6)}  # it varies with what L2 happened to hold
SAME_TIME = {"time_ms": (1.25, 0.003)}
_LAUNCH = ("run", "kernel", "gpu", "grid", "block", "core_mhz", "mem_mhz")
_NUMERIC = frozenset(NUMERIC_FIELDS)


def merge_launches(profiles: Sequence[Profile]) -> list[Profile]:
    """A Profile for each distinct launch, in order: the mean of its repeats, counted in `launches`."""
    return to_profiles(merge_rows(list(map(to_row, profiles))))


def merge_rows(rows: list[Row]) -> list[Row]:
    merged = []
    for alike in grouped(rows, lambda row: tuple(map(row.get, _LAUNCH))).values():
        if len(alike) == 1:
            merged += alike
            continue
        # Without a count of instructions, only the time shows that a launch did other work.
        limits = SAME_WORK | _SAME_TRAFFIC | ({} if "warp_instructions" in alike[0] else SAME_TIME)
        builds = grouped(alike, lambda row: (row.get("signature"), row.get("shared_bytes"))).values()
        groups = [group for build in builds for group in split_by_size(build, limits)]
        for number, group in enumerate(groups, 1):
            merged.append(mean_launch(group) | ({"variant": str(number)} if len(groups) > 1 else {}))
    return merged


def split_by_size(rows: list[Row], limits: Mapping[str, tuple[float, float]]) -> list[list[Row]]:
    """Groups that agree in each of these fields, smallest first. Rows that lack one join a lone group."""
    groups = [rows]
    for name, (ratio, slack) in limits.items():
        groups = [part for group in groups for part in _split(group, name, ratio, slack)]
    return groups


def _split(rows: list[Row], name: str, ratio: float, slack: float) -> list[list[Row]]:
    values = [row[name] for row in rows if name in row]
    if not values or max(values) <= min(values) * ratio + slack:
        return [rows]
    groups: list[list[Row]] = []
    for row in sorted((row for row in rows if name in row), key=itemgetter(name)):
        if not groups or row[name] > groups[-1][0][name] * ratio + slack:
            groups.append([])
        groups[-1].append(row)
    lacking = [row for row in rows if name not in row]
    return [*groups, lacking] if lacking else groups


def combined(rows: Sequence[Row], middle: Callable[[Floats], float]) -> Row:
    """One row with all that these know: `middle` of each number that varies (NaN where a row lacks it), and
    the first of anything else."""
    row: Row = {}
    for other in reversed(rows):
        row |= other
    for name in _NUMERIC & row.keys():
        values = column(rows, name)
        if values.count(row[name]) + values.count(None) < len(values):
            row[name] = float(middle(np.array(values, dtype=np.float64)))
    if "notes" in row:
        row["notes"] = tuple(dict.fromkeys(note for other in rows for note in other.get("notes", ())))
    return row


def mean_launch(rows: list[Row]) -> Row:
    """The mean keeps the run's total: `launches` times `time_ms`."""
    if len(rows) == 1:
        return rows[0]
    launches = np.array([row.get("launches", 1) for row in rows])
    mean = combined(rows, lambda values: np.nansum(values * launches) / (launches @ np.isfinite(values)))
    return mean | {"launches": int(launches.sum())}
