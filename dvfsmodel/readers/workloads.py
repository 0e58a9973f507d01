"""Rows from all files, gathered into workloads: one launch, at each setting that it was measured at."""

import logging
from collections.abc import Callable, Hashable, Set
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.catalogue.lookup import contradiction, find_gpu
from dvfsmodel.profiles.groups import grouped, numbered
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile
from dvfsmodel.readers.derived import derive
from dvfsmodel.readers.merge import SAME_WORK, split_by_size
from dvfsmodel.readers.repeats import one_row_a_setting
from dvfsmodel.readers.rows import SETTING, Row, RowColumns, column, floats, is_estimate, place, to_profiles

log = logging.getLogger(__name__)

USUAL_SHARE = 0.8  # counts averaged over all launches of a kernel stand for a launch this common
_IDENTITY: tuple[Callable[[Row], Hashable], ...] = (
    lambda row: row.get("compute_capability"),
    lambda row: row.get("program"),
    lambda row: (row["grid"], row.get("block")) if "grid" in row else None,
    lambda row: row.get("variant"),
    lambda row: row.get("file"),
    lambda row: row.get("cache"),
)
_TELLING = frozenset(
    ("gpu", "compute_capability", "grid", "block", "program", "variant", "file", "cache", "emulation")
)


def gather_workloads(rows: list[Row]) -> list[list[Row]]:
    """In the order of the inputs, each with one row for each setting."""
    if not rows:
        return []
    kernel = numbered(column(rows, "kernel"))
    is_plain = _are_plain_sweeps(rows, kernel).tolist()
    ordered = list(map(rows.__getitem__, kernel.argsort(kind="stable").tolist()))
    workloads = []
    for plain, (start, end) in zip(
        is_plain, pairwise([0, *np.bincount(kernel).cumsum().tolist()]), strict=True
    ):
        workloads += [ordered[start:end]] if plain else _workloads(ordered[start:end])
    return workloads


def as_profiles(workloads: list[list[Row]]) -> list[Profile]:
    """The first row of each is the one that knows most, then the least limited, the default, the fastest."""
    columns = RowColumns(rows := list(chain.from_iterable(workloads)))
    derive(columns)
    sizes = np.fromiter(map(len, workloads), np.intp, len(workloads))
    core_mhz, mem_mhz, limit_w = (np.nan_to_num(columns[name]) for name in SETTING)
    gpus, card = columns.cards
    defaults = np.array([gpu.default_clocks if gpu else (-1, -1) for gpu in gpus])
    at_default = (defaults[card] == np.stack([core_mhz, mem_mhz], axis=1)).all(axis=1)
    # What was asked for, and how well it was timed, are no knowledge of the kernel.
    counted = set(NUMERIC_FIELDS) - {*SETTING, "requested_core_mhz", "requested_mem_mhz", "time_ci_ms"}
    known = sum(np.isfinite(columns[name]) for name in counted & columns.present) + np.zeros(len(rows))
    timed = np.isfinite(columns["time_ms"])
    best_last = [mem_mhz, core_mhz, at_default, np.where(limit_w, limit_w, np.inf), known, timed]
    order = np.lexsort([*-np.array(best_last), np.arange(len(sizes)).repeat(sizes)])
    rows = list(map(rows.__getitem__, order.tolist()))
    profiles, starts = to_profiles(rows, columns.present), [0, *sizes.cumsum().tolist()]
    for start, end in pairwise(starts):
        rows[start]["other_clocks"] = tuple(profiles[start + 1 : end])
    return [profiles[start] for start in starts[:-1]]


def _are_plain_sweeps(rows: list[Row], kernel: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For each kernel, whether its rows differ in their settings and in nothing that could part them."""
    present: Set[str] = set().union(*rows)
    settings = np.nan_to_num(
        [floats(rows, name) for name in SETTING if name in present] or [np.zeros(len(rows))]
    )
    order = np.lexsort([*settings, kernel])
    settings, kernel = settings[:, order], kernel[order]
    # Each row against the one before it.
    is_odd = (np.diff(settings) == 0).all(axis=0) | ~settings[:, :-1].any(axis=0)
    for name in present & _TELLING:
        is_odd |= np.diff(numbered(column(rows, name))[order]) != 0
    plain = np.ones(kernel[-1] + 1, bool)
    plain[kernel[1:][is_odd & (np.diff(kernel) == 0)]] = False
    starts = np.flatnonzero(np.diff(kernel, prepend=-1))
    for name in present & SAME_WORK.keys():
        values, (ratio, slack) = floats(rows, name)[order], SAME_WORK[name]
        plain &= ~(np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts) * ratio + slack)
    return plain


def _workloads(namesakes: list[Row]) -> list[list[Row]]:
    """A row that does not say its card, shape or work joins the rows that do, if those agree."""
    _share_card(namesakes)
    # Counts from the source complete a bare timing, but are never mixed with counts that came with a time.
    counted = any("time_ms" in row and "warp_instructions" in row for row in namesakes)
    groups = list(grouped(namesakes, lambda row: (row.get("gpu"), counted and is_estimate(row))).values())
    for label in _IDENTITY:
        groups = [part for group in groups for part in _split(group, label)]
    return [
        workload
        for group in groups
        for launch in (split_by_size(group, SAME_WORK) if len(group) > 1 else [group])
        for workload in (one_row_a_setting(launch) if len(launch) > 1 else [launch])
    ]


def _share_card(rows: list[Row]) -> None:
    names = {row.get("gpu") for row in rows}
    if len(names) != 2 or None not in names:
        return
    [name] = filter(None, names)
    gpu = find_gpu(name)
    for row in rows:
        if not (
            gpu and contradiction(gpu, row.get("compute_capability"), row.get("sms"), row.get("mem_mhz"))
        ):
            row["gpu"] = name


def _split(rows: list[Row], label: Callable[[Row], Hashable]) -> list[list[Row]]:
    if len(rows) == 1:
        return [rows]
    groups = grouped(rows, label)
    if len(groups) - (None in groups) <= 1:
        return [rows]
    unplaced = groups.pop(None, [])
    launches = {name: max(row.get("launches", 1) for row in group) for name, group in groups.items()}
    total, usual = sum(launches.values()), max(launches, key=launches.__getitem__)
    apart = []
    for row in unplaced:
        about = f"{place(row)} does not tell the {len(groups)} different launches of {row['kernel']} apart"
        if row.get("launches", 1) != total:
            log.warning(f"{about}, so it is a workload of its own.")
            apart.append(row)
        elif "time_ms" in row:
            continue  # their summary, which adds nothing
        elif launches[usual] >= USUAL_SHARE * total:
            groups[usual].append(row | {"launches": launches[usual]})
        else:
            log.warning(f"{about}, so its average counts are left out.")
    return [*groups.values(), apart] if apart else list(groups.values())
