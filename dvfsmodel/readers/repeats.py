"""Several timings of one launch at one setting, made into one row."""

import logging
from math import sqrt
from statistics import median, median_low

import numpy as np

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.groups import grouped
from dvfsmodel.profiles.names import listed
from dvfsmodel.profiles.student import student_t
from dvfsmodel.readers.merge import SAME_TIME, combined, mean_launch, split_by_size
from dvfsmodel.readers.rows import Row, launch_of, place, setting

log = logging.getLogger(__name__)

REPEAT_RATIO = 1.5  # two timings further apart than this are not of the same work
_TIMING = {"time_ms", "time_ci_ms", "power_w", "throttle_reasons", "requested_core_mhz", "requested_mem_mhz"}
_NO_SETTING = (None, None, None)


def one_row_a_setting(rows: list[Row]) -> list[list[Row]]:
    """The workloads in rows that nothing else tells apart. At a lone setting, unlike times are several."""
    settings = grouped(rows, setting)
    if _NO_SETTING in settings and len(settings) > 1:
        _join_unclocked(settings.pop(_NO_SETTING), list(settings.values()))
    timings = list(map(_without_throttled_timings, settings.values()))
    odd = _odd(timings[0]) if len(timings) == 1 else []
    # Every launch counts towards a program's time, but one stray repeat among many does not.
    if odd and (any(map(launch_of, odd)) or 2 * len(odd) >= len(_timed(timings[0]))):
        return [[_repeated(alike)] for alike in split_by_size(timings[0], SAME_TIME)]
    return [[_repeated(_without_odd_timings(alike)) for alike in timings]]


def _join_unclocked(unclocked: list[Row], settings: list[list[Row]]) -> None:
    host = max(settings, key=lambda rows: (len(rows[0]), rows[0].get("core_mhz", 0)))
    timed = _timed(unclocked)
    if timed and (len(settings) > 1 or "time_ms" in host[0]):
        raise DvfsError(
            f"{place(timed[0])} does not say at which clocks {host[0]['kernel']} was timed, and "
            f"{place(host[0])} does. Pass --measured-at CORE/MEM for the first."
        )
    host += unclocked


def _timed(rows: list[Row]) -> list[Row]:
    return [row for row in rows if "time_ms" in row]


def _odd(rows: list[Row]) -> list[Row]:
    if len(timed := _timed(rows)) < 2:
        return []
    middle = median_low(row["time_ms"] for row in timed)
    return [row for row in timed if not 1 / REPEAT_RATIO <= row["time_ms"] / middle <= REPEAT_RATIO]


def _without_odd_timings(rows: list[Row]) -> list[Row]:
    if not (odd := _odd(rows)):
        return rows
    timed = sorted(_timed(rows), key=lambda row: row["time_ms"])
    fast, slow = timed[0], timed[-1]
    if 2 * len(odd) >= len(timed):
        raise DvfsError(
            f"{fast['kernel']} takes {fast['time_ms']:g} ms ({place(fast)}) and {slow['time_ms']:g} ms "
            f"({place(slow)}) at the same clocks. Delete the wrong row, or give different workloads "
            "different names."
        )
    where = listed([f"{row['time_ms']:g} ms ({place(row)})" for row in odd])
    log.warning(f"Left out, as most timings of {fast['kernel']} at the same clocks disagree: {where}.")
    left_out = set(map(id, odd))
    return [_untimed(row) if id(row) in left_out else row for row in rows]


def _without_throttled_timings(rows: list[Row]) -> list[Row]:
    """A run that was disturbed, or pulled down to this setting, gives way to one that was not."""
    if len(rows) > 1 and any("throttle_reasons" not in row for row in _timed(rows)):
        return [_untimed(row) if "throttle_reasons" in row else row for row in rows]
    return rows


def _untimed(row: Row) -> Row:
    """Its counts still hold."""
    return {name: value for name, value in row.items() if name not in _TIMING}


def _repeated(rows: list[Row]) -> Row:
    """A table's launches give their mean and add up. Repeats give their median, and do not."""
    if len(rows) == 1:
        return rows[0]
    runs = list(map(mean_launch, grouped(rows, lambda row: launch_of(row) or id(row)).values()))
    row = combined(runs, lambda values: median(values[np.isfinite(values)].tolist()))
    for name in ("requested_core_mhz", "requested_mem_mhz"):
        if name in row:
            row[name] = min(other[name] for other in rows if name in other)
    row["launches"] = max(run.get("launches", 1) for run in runs)
    if len(timed := _timed(rows)) > 1:
        row["origin"] = timed[0]["origin"]
        row["repeats"] = sum(other.get("repeats", 1) for other in timed)
        row.setdefault("time_ci_ms", _half_interval([other["time_ms"] for other in timed]))
    return row


def _half_interval(values: list[float]) -> float:
    """Of their mean, at 95%."""
    freedom, mean = len(values) - 1, sum(values) / len(values)
    variance = sum((value - mean) ** 2 for value in values) / freedom
    return student_t(freedom) * sqrt(variance / len(values))
