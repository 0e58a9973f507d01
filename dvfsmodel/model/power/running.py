"""The core clock that a row ran at, where a power limit may have held it below the one it states."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.power_limit import likeliest_mhz
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.model.power.holding import OVER_LIMIT, SAME_CLOCK
from dvfsmodel.model.power.limit import AT_LIMIT, FLAT_POWER, FLAT_ROWS, NEAR_LIMIT, shown_limit_w
from dvfsmodel.model.power.lone_clock import lone_clocks_mhz
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.power.readings import Points, is_timed
from dvfsmodel.profiles.columns import Columns, first_known
from dvfsmodel.profiles.profile import Profile

TimeCurves = Callable[[Columns], TimeCurve]


def at_running_clocks(
    columns: Columns, gpu: Gpu, power: PowerModel, time_curves: TimeCurves
) -> list[Profile]:
    """Every row with the clock that it ran at. Where that was inferred, `requested_core_mhz` is its cap."""
    marked, capped = list(columns.profiles), []
    for index in _in_doubt(columns, power.limit_w):
        marked[index] = with_caps(marked[index], gpu, power.limit_w)
        if any(row.core_is_cap for row in marked[index].rows):
            capped.append(index)
    if not capped:
        return marked
    leading = with_leading_clocks([marked[index] for index in capped], gpu, power)
    for index, profile in zip(capped, _with_other_clocks(leading, gpu, power, time_curves), strict=True):
        marked[index] = profile
    return marked


def with_caps(workload: Profile, gpu: Gpu, default_w: float) -> Profile:
    """With `core_is_cap` on the rows whose clock is in doubt, and only on those."""
    shown_w = shown_limit_w(workload, default_w) if workload.other_clocks else None

    def marked(row: Profile) -> Profile:
        if not row.time_ms or not (row.power_limit_w or (row.core_mhz and row.mem_mhz)):
            return replace(row, core_is_cap=False) if row.core_is_cap else row
        share = (row.power_w or np.nan) / (row.power_limit_w or shown_w or default_w)
        # A table that says nothing of limits often gives the clock that was set. Our collector observes it,
        # and so does a profiler that counts instructions.
        is_unsaid = not (
            row.power_limit_w or row.requested_core_mhz or row.time_ci_ms or row.warp_instructions
        )
        may_be_set = bool(workload.other_clocks) or SAME_CLOCK * (row.core_mhz or 0) >= gpu.default_core_mhz
        is_cap = (
            row.core_is_cap
            or not row.core_mhz
            or (is_unsaid and may_be_set and AT_LIMIT < share < OVER_LIMIT)
        )
        if not (is_cap or shown_w or not row.mem_mhz):
            return row
        return replace(
            row,
            core_mhz=row.core_mhz or gpu.default_core_mhz,
            mem_mhz=row.mem_mhz or gpu.default_mem_mhz,
            power_limit_w=row.power_limit_w or shown_w,
            core_is_cap=is_cap and not share < NEAR_LIMIT,
        )

    first, *others = rows = list(map(marked, workload.rows))
    is_same = all(new is old for new, old in zip(rows, workload.rows, strict=True))
    return workload if is_same else replace(first, other_clocks=tuple(others))


def with_leading_clocks(workloads: list[Profile], gpu: Gpu, power: PowerModel) -> list[Profile]:
    """Each with a clock for at least one row: where none is known, the row of the highest limit's."""
    workloads = list(workloads)
    places = {
        index: max(range(len(each.rows)), key=lambda at: _freedom(each.rows[at]))
        for index, each in enumerate(workloads)
        if all(row.core_is_cap or not is_timed(row) for row in each.rows) and each.core_is_cap
    }
    if places:
        clocks = lone_clocks_mhz([workloads[index].rows[at] for index, at in places.items()], gpu, power)
        for (index, at), core_mhz in zip(places.items(), clocks.tolist(), strict=True):
            workloads[index] = _with_clocks(workloads[index], {at: core_mhz})
    return workloads


def leading_row(workload: Profile) -> Profile:
    """The first row if its clock is known, else the known one that drew the most."""
    known = [row for row in workload.rows if is_timed(row) and not row.core_is_cap]
    return workload if not workload.core_is_cap else max(known, key=lambda row: row.power_w or 0)


def _with_other_clocks(
    workloads: list[Profile], gpu: Gpu, power: PowerModel, time_curves: TimeCurves
) -> list[Profile]:
    """The rest of the rows get their clocks from the curves through the known ones."""
    places = [
        (index, at)
        for index, each in enumerate(workloads)
        for at, row in enumerate(each.rows)
        if row.core_is_cap
    ]
    if not places:
        return workloads
    owners, of_row = np.unique([index for index, _ in places], return_inverse=True)
    known = Columns([_known_part(workloads[index]) for index in owners.tolist()])
    time = time_curves(known)
    curves = power.predict(known, gpu, time).map(lambda values: np.broadcast_to(values, len(known))[of_row])
    rows = Points.of(Columns([workloads[index].rows[at] for index, at in places]))
    limit_w = first_known(rows.power_limit_w, power.limit_w)
    clocks_mhz = likeliest_mhz(time.map(lambda values: values[of_row]), curves, *rows[:4], limit_w)
    found: list[dict[int, float]] = [{} for _ in workloads]
    for (index, at), core_mhz in zip(places, clocks_mhz.tolist(), strict=True):
        found[index][at] = core_mhz
    return list(map(_with_clocks, workloads, found))


def _known_part(workload: Profile) -> Profile:
    lead = leading_row(workload)
    others = (row for row in workload.other_clocks if row is not lead and not row.core_is_cap)
    return replace(lead, other_clocks=tuple(others))


def _with_clocks(workload: Profile, clocks_mhz: dict[int, float]) -> Profile:
    def ran_at(row: Profile, core_mhz: float) -> Profile:
        cap_mhz = row.core_mhz or core_mhz
        core_mhz = cap_mhz if SAME_CLOCK * core_mhz >= cap_mhz else core_mhz
        return replace(row, core_mhz=core_mhz, requested_core_mhz=cap_mhz, core_is_cap=False)

    rows = [ran_at(row, clocks_mhz[at]) if at in clocks_mhz else row for at, row in enumerate(workload.rows)]
    return replace(rows[0], other_clocks=tuple(rows[1:])) if len(rows) > 1 else rows[0]


def _in_doubt(columns: Columns, default_w: float) -> list[int]:
    """A quick sieve for `with_caps`: rows with a limit or a cap, readings near the default limit or flat."""
    counts, rows = columns.every_row
    is_limited = (rows.core_is_cap > 0) | (rows.power_limit_w > 0) | (rows.power_w > AT_LIMIT * default_w)
    if rows is columns:
        return np.flatnonzero(is_limited).tolist()
    firsts = counts.cumsum() - counts
    is_flat = rows.power_w > FLAT_POWER * np.fmax.reduceat(rows.power_w, firsts).repeat(counts)
    return np.flatnonzero(np.add.reduceat(FLAT_ROWS * is_limited + is_flat, firsts) >= FLAT_ROWS).tolist()


def _freedom(row: Profile) -> tuple[bool, float, float]:
    return row.core_is_cap, row.power_limit_w or np.inf, row.core_mhz or 0
