"""Where the power limit holds each curve back, given the rows that it rests on."""

from operator import itemgetter

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_curve import NO_LIMIT, PowerCurve
from dvfsmodel.curves.power_limit import with_ceiling
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.model.power.limit import AT_LIMIT, BURST_MS, NEAR_LIMIT, raised_w
from dvfsmodel.model.power.programs import Programs
from dvfsmodel.model.power.readings import Points, sweep_batches
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import anywhere, clip, isnan, maximum, minimum, where

SAME_CLOCK = 1.002  # a mean clock falls this far short of the one that was set
OVER_LIMIT = 1.02  # only a card at its lowest clock reads more


def fell_short(rows: Points) -> Values:
    return rows.requested_core_mhz > SAME_CLOCK * rows.core_mhz


def sustained(
    curves: PowerCurve, at: Points, estimate_w: Floats, error: Floats, was_timed: Values, programs: Programs
) -> tuple[PowerCurve, Floats, Values]:
    """Estimates brought into line with their program's reading or its limit; and whether it keeps that limit.

    Work that was timed at a clock probably kept its limit there. But a profiler times brief bursts, which the
    card lets pass: an estimate that is surely over the limit stands.
    """
    idle_w = minimum(curves.idle_w(at.core_mhz, at.mem_mhz), AT_LIMIT * estimate_w)
    mean_w = idle_w + programs.mean(estimate_w - idle_w)
    most_w = idle_w + (curves.set_limit_w - idle_w) / curves.peak_ratio
    over = np.log(mean_w / most_w)
    is_sure = clip(over / programs.typical(error) - 0.5, 0, 1)
    stands = where(was_timed, is_sure * (at.time_ms < BURST_MS), 1)
    was_held = fell_short(at) & (mean_w > NEAR_LIMIT * most_w)
    target_w = where(was_held, most_w, where(over > 0, most_w * np.exp(over * stands), mean_w))
    # A program's reading corrects its idle power too, which is most of it where the GPU mostly waits.
    reading_w, busy_w = programs.readings_w(at.power_w), mean_w - idle_w
    reading_w = where(isnan(at.power_w), reading_w, np.nan)
    diluted_w = busy_w * programs.unpaused_share
    root = (np.sqrt(idle_w**2 + 4 * diluted_w * reading_w) - idle_w) / (2 * diluted_w)
    idle_scale, busy_scale = (
        first_known(root, 1.0),
        first_known(root**2, maximum(target_w - idle_w, 1e-3) / busy_w),
    )
    power_w = idle_scale * idle_w + busy_scale * (estimate_w - idle_w)
    return curves.scaled([idle_scale] * 3 + [1.0] * 3), power_w, (target_w <= most_w) | (reading_w > 0)


def held_to_limit(
    curves: PowerCurve,
    time: TimeCurve,
    columns: Columns,
    at: Points,
    is_sustained: Values,
    gpu: Gpu,
    sweep_readings: float,
) -> PowerCurve:
    """Fitted to every row, and with a ceiling that lets each run as it was seen to."""
    limit_w, profiles, is_alone = curves.set_limit_w, columns.profiles, columns.is_alone
    in_held_phase = Programs(profiles).ran_slower(at.core_mhz) if anywhere(~is_alone) else np.False_
    at_limit = curves.peak_ratio_at(limit_w, *at[:3])
    most_ratio = where(is_sustained & is_alone, maximum(at_limit, 1), np.inf)
    curves = curves._replace(
        peak_ratio=where(in_held_phase, maximum(at_limit, 0), minimum(curves.peak_ratio, most_ratio)),
        lowest_mhz=minimum(curves.lowest_mhz, at.core_mhz),
    )
    least_mhz = where(is_sustained | in_held_phase, at.core_mhz, min(gpu.core_clocks_mhz))
    if len(columns.every_row[1]) > len(columns):
        curves, least_mhz = _with_other_rows(curves, time, columns, least_mhz, sweep_readings)
    was_held = fell_short(at) & (at.power_w > NEAR_LIMIT * limit_w) & is_alone
    most_mhz = where(was_held | in_held_phase, least_mhz, NO_LIMIT)
    return with_ceiling(time, curves, least_mhz, most_mhz, max(gpu.core_clocks_mhz))


def _with_other_rows(
    curves: PowerCurve, time: TimeCurve, columns: Columns, least_mhz: Floats, sweep_readings: float
) -> tuple[PowerCurve, Floats]:
    """Also the highest clock at which each ran under its own limit or a lower one."""
    numbers = np.array(np.broadcast_arrays(*curves, least_mhz))
    table = numbers.reshape(len(numbers), -1)  # a view, with a column for a lone profile too
    for indices, rows in sweep_batches(columns):
        own = PowerCurve(*table[:-1, indices])
        own_time = time if len(indices) == len(columns) else time.map(itemgetter(indices))
        rows = rows._replace(time_ms=own_time.time_ms(*rows[:2]))
        unstated_w = raised_w(own.set_limit_w, np.fmax.reduce(rows.power_w * np.isnan(rows.power_limit_w)))
        rows = rows._replace(power_limit_w=first_known(rows.power_limit_w, unstated_w))
        own = own._replace(set_limit_w=rows.power_limit_w[0])
        own = own.fitted(*rows[:4], is_sweep=(rows.power_w > 0).sum(axis=0) >= sweep_readings)
        table[:-1, indices] = np.broadcast_arrays(*_with_holds(own, rows))
        table[-1, indices] = (rows.core_mhz * (rows.power_limit_w <= own.set_limit_w)).max(axis=0)
    return PowerCurve(*numbers[:-1]), numbers[-1]


def _with_holds(curves: PowerCurve, rows: Points) -> PowerCurve:
    """Rows that a lower limit held back show how near to a limit the work runs, and how low the card goes."""
    curves, share = curves._replace(timed_mhz=rows.core_mhz.max(axis=0)), rows.power_w / rows.power_limit_w
    at_lowest = share > OVER_LIMIT
    is_held = ((share > AT_LIMIT) | (fell_short(rows) & (share > NEAR_LIMIT))) & ~at_lowest
    is_held &= rows.power_limit_w < rows.power_limit_w.max(axis=0)
    peak_ratio = curves.peak_ratio
    if is_held.any():
        # By least squares in watts: at a low clock the ratio hardly acts, so such a row says little of it.
        mean_w = curves.unhindered_w(*rows[:3])
        swinging_w = is_held * curves.swinging_w(mean_w, *rows[:2])
        shown = (swinging_w * (rows.power_limit_w - mean_w)).sum(axis=0) / (
            (swinging_w**2).sum(axis=0) + 1e-9
        )
        peak_ratio = np.where(is_held.any(axis=0), 1 + np.maximum(shown, 0), peak_ratio)
    lowest_mhz = np.where(at_lowest.any(axis=0), NO_LIMIT, curves.lowest_mhz)
    return curves._replace(
        peak_ratio=peak_ratio,
        lowest_mhz=np.minimum(lowest_mhz, rows.core_mhz.min(axis=0)),
    )
