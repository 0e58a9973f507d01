"""Rows from all files, gathered into workloads: one launch, at each clock pair that it was measured at."""

import logging
from collections.abc import Callable, Hashable
from functools import cache
from statistics import median, median_low

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import contradiction, find_gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.card import complete
from dvfsmodel.readers.merge import SAME_TIME, SAME_WORK, combined, split_by_size
from dvfsmodel.readers.rows import Row, clock_pair, grouped, is_estimate, place, setting, to_profile

log = logging.getLogger(__name__)

REPEAT_RATIO = 1.5  # two timings further apart than this are not of the same work
USUAL_SHARE = 0.8  # counts averaged over all launches of a kernel stand for a launch this common
_TIMING = {"time_ms", "time_ci_ms", "power_w", "throttle_reasons", "requested_core_mhz", "requested_mem_mhz"}
_NO_CLOCKS = (None, None, None)
_IDENTITY: tuple[Callable[[Row], Hashable], ...] = (
    lambda row: row.get("compute_capability"),
    lambda row: (row["grid"], row.get("block")) if "grid" in row else None,
    lambda row: row.get("variant"),
    lambda row: row.get("cache"),
)


def gather_workloads(rows: list[Row]) -> list[Profile]:
    card = cache(lambda name: name and find_gpu(name))
    profiles = []
    for namesakes in grouped(rows, lambda row: row["kernel"]).values():
        for workload in _workloads(namesakes) if len(namesakes) > 1 else [namesakes]:
            gpu = card(workload[0].get("gpu"))
            for row in workload:
                complete(row, gpu)
            if len(workload) > 1:
                workload.sort(key=lambda row: _rank(row, gpu), reverse=True)
            profiles.append(to_profile(workload[0], workload[1:]))
    return profiles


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
        for workload in (_by_clocks(launch) if len(launch) > 1 else [launch])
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


def _by_clocks(rows: list[Row]) -> list[list[Row]]:
    """One row a clock pair. At a single pair, times that disagree are taken for different workloads."""
    pairs = grouped(rows, setting)
    if _NO_CLOCKS in pairs and len(pairs) > 1:
        unclocked = pairs.pop(_NO_CLOCKS)
        host = max(pairs.values(), key=lambda repeats: _rank(repeats[0], None))
        timed = [row for row in unclocked if "time_ms" in row]
        if timed and (len(pairs) > 1 or "time_ms" in host[0]):
            raise DvfsError(
                f"{place(timed[0])} does not say at which clocks {rows[0]['kernel']} was timed, and "
                f"{place(host[0])} does. Pass --measured-at CORE/MEM for the first."
            )
        host += unclocked
    for repeats in pairs.values():
        if conflict := _conflict(repeats):
            if len(pairs) == 1:
                return [[_repeated(group)] for group in split_by_size(repeats, SAME_TIME)]
            fast, slow = conflict
            raise DvfsError(
                f"{fast['kernel']} takes {fast['time_ms']:g} ms ({place(fast)}) and {slow['time_ms']:g} ms "
                f"({place(slow)}) at the same clocks. Delete the wrong row, or give different workloads "
                "different names."
            )
    return [[_repeated(repeats) for repeats in pairs.values()]]


def _conflict(repeats: list[Row]) -> tuple[Row, Row] | None:
    """The fastest and slowest row, unless most of the times agree."""
    timed = sorted((row for row in repeats if "time_ms" in row), key=lambda row: row["time_ms"])
    if len(timed) < 2:
        return None
    middle = median_low(row["time_ms"] for row in timed)
    agreeing = sum(1 / REPEAT_RATIO <= row["time_ms"] / middle <= REPEAT_RATIO for row in timed)
    return None if 2 * agreeing > len(timed) else (timed[0], timed[-1])


def _repeated(repeats: list[Row]) -> Row:
    """Measurements of the same thing: their median, and no more launches than any one of them had."""
    if len(repeats) == 1:
        return repeats[0]
    if any("time_ms" in row and "throttle_reasons" not in row for row in repeats):
        repeats = [_without_throttled_timing(row) for row in repeats]
    row = combined(repeats, lambda values: median(values[np.isfinite(values)].tolist()))
    for name in ("requested_core_mhz", "requested_mem_mhz"):
        if name in row:
            row[name] = min(other[name] for other in repeats if name in other)
    return row | {"launches": max(other.get("launches", 1) for other in repeats)}


def _without_throttled_timing(row: Row) -> Row:
    """A run that was pulled down to this pair gives way to one that asked for it. Its counts still hold."""
    return {name: row[name] for name in row.keys() - _TIMING} if "throttle_reasons" in row else row


def _rank(row: Row, gpu: Gpu | None) -> tuple[bool, int, float, bool, float, float]:
    """The first row of a workload is the one that knows most, then the default pair, then the fastest."""
    known = sum(type(value) is float for value in row.values())
    at_default = gpu is not None and clock_pair(row) == gpu.default_clocks
    limit_w = row.get("power_limit_w", np.inf)
    return "time_ms" in row, known, limit_w, at_default, row.get("core_mhz", 0), row.get("mem_mhz", 0)
