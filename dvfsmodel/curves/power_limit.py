"""Time and power together: where a kernel meets the card's power limit, and what a measurement changes."""

from collections.abc import Callable

import numpy as np

from dvfsmodel.curves.clocks import Values, plain
from dvfsmodel.curves.power_curve import NO_LIMIT, READING_ERROR, PowerCurve
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.profiles.elementwise import anywhere, clip, isnan, maximum, minimum, where

FURTHEST_CLOCK = 1.25  # of the card's top one: what-ifs may go past it
LOWEST_CLOCK = 0.07  # of the clock that was asked for: no card goes lower
HELD_PHASE = 0.97  # of the highest clock on a timeline: a kernel seen under this ran in a phase at the limit
HOLD_ERROR = 0.06  # 90% half-width of the log of the power at which a card holds work back
TIMING_ERROR = 0.01
_SEARCH_STEPS = np.linspace(0, 1, 9)
_TRIAL_STEPS = np.linspace(0, 1, 33)


def under_limit(
    time: TimeCurve, power: PowerCurve, limit_w: Values, lowest_mhz: Values, top_mhz: Values
) -> PowerCurve:
    """The curve when `limit_w` is set, in place of its present limit.

    A card that cannot get under its limit stays at its lowest clock, and draws more than the limit.
    """
    # The present ceiling may rest on a measurement, so no other limit's lies on the wrong side of it.
    least_mhz = where(limit_w >= power.set_limit_w, power.ceiling_mhz, lowest_mhz)
    most_mhz = where(limit_w <= power.set_limit_w, power.ceiling_mhz, NO_LIMIT)
    held = with_ceiling(time, power._replace(set_limit_w=limit_w), least_mhz, most_mhz, top_mhz)
    return held._replace(limit_w=plain(where(limit_w == power.set_limit_w, power.limit_w, held.limit_w)))


def with_ceiling(
    time: TimeCurve, power: PowerCurve, least_mhz: Values, most_mhz: Values, top_mhz: Values
) -> PowerCurve:
    """With the ceiling that `set_limit_w` makes, kept between two clocks, and the power there."""
    mem_mhz, furthest_mhz = power.anchor_mem_mhz, FURTHEST_CLOCK * top_mhz
    ceiling = held_mhz(
        lambda core_mhz: power.peak_w(core_mhz, mem_mhz, time.time_ms(core_mhz, mem_mhz)),
        power.set_limit_w + 0 * power.core_mj,
        clip(least_mhz, power.lowest_mhz, top_mhz),
        top_mhz,
    )
    ceiling = clip(ceiling, least_mhz, most_mhz)
    reached_mhz = minimum(ceiling, furthest_mhz)
    held_w = power.unhindered_w(reached_mhz, mem_mhz, time.time_ms(reached_mhz, mem_mhz))
    # The search stops a hair from the limit.
    is_limit = (ceiling == NO_LIMIT) | (abs(held_w / power.set_limit_w - 1) < 0.002)
    held_w = where(is_limit, power.set_limit_w, held_w)
    return power._replace(limit_w=plain(held_w), ceiling_mhz=plain(ceiling))


def held_mhz(
    power_w: Callable[[Values], Values], limit_w: Values, lowest_mhz: Values, top_mhz: Values
) -> Values:
    """The core clock at which `power_w`, which rises with it, reaches the limit; else NO_LIMIT.

    `power_w` is given clocks of the shape of `limit_w`, or with one more axis in front.
    """
    furthest_mhz, steps = FURTHEST_CLOCK * top_mhz, len(_SEARCH_STEPS) - 1
    start_mhz = lowest_mhz + 0.0 * limit_w
    if not anywhere(power_w(furthest_mhz + 0.0 * start_mhz) >= limit_w):
        return NO_LIMIT + 0.0 * start_mhz
    span_mhz = furthest_mhz - start_mhz
    for _ in range(2):  # the second round searches the step of the first in which the limit lay
        drawn_w = power_w(start_mhz + np.multiply.outer(_SEARCH_STEPS, span_mhz))
        under, span_mhz = shares_under(drawn_w, limit_w).sum(axis=0), span_mhz / steps
        found_mhz = start_mhz + span_mhz * under
        start_mhz = start_mhz + span_mhz * minimum(np.floor(under), steps - 1)
    return where(found_mhz > furthest_mhz - 1e-6, NO_LIMIT, found_mhz)


def busy_share(busy_ms: Values, wall_ms: Values, paused_ms: float = 0.0) -> Values:
    """What a timeline's mean power has of its kernels' power above idle. A limit leaves long pauses out."""
    return busy_ms / clip(busy_ms, wall_ms - paused_ms, wall_ms)


def shares_under(rising: Values, limit: Values) -> Values:
    """How much of each step along the first axis lies under the limit."""
    return np.minimum(np.maximum((limit - rising[:-1]) / np.maximum(rising[1:] - rising[:-1], 1e-9), 0), 1)


def likeliest_mhz(
    time: TimeCurve,
    power: PowerCurve,
    cap_mhz: Values,
    mem_mhz: Values,
    time_ms: Values,
    power_w: Values,
    limit_w: Values,
) -> Values:
    """The clock, up to `cap_mhz`, that best explains a timing under a limit, and its reading or NaN."""

    def cost(core_mhz: Values) -> Values:
        time_error = np.hypot(time.log_error(core_mhz, mem_mhz), TIMING_ERROR)
        power_error = power.log_error(core_mhz, mem_mhz)
        drawn_w, unread = power.unhindered_w(core_mhz, mem_mhz, time_ms), np.isnan(power_w)
        # Under its cap the card is at its limit, and at its cap or its lowest clock on one side of it.
        mean_w = np.where(unread, drawn_w, power_w)
        over = np.log(np.maximum(power.peak_of(mean_w, core_mhz, mem_mhz), mean_w) / limit_w)
        over = np.maximum(over, 0) * unread + np.minimum(over, 0) * (core_mhz < cap_mhz)
        return (
            (np.log(time.time_ms(core_mhz, mem_mhz) / time_ms) / time_error) ** 2
            + np.where(unread, 0, np.log(drawn_w / power_w) / power_error) ** 2
            + over**2 / (HOLD_ERROR**2 + unread * power_error**2)
        )

    most_mhz = cap_mhz + 0 * power.core_mj + 0 * mem_mhz
    ratio = np.full(np.shape(most_mhz), LOWEST_CLOCK)
    for _ in range(2):
        trials_mhz = most_mhz * np.exp(np.multiply.outer(_TRIAL_STEPS, np.log(ratio)))
        best_mhz = np.take_along_axis(trials_mhz, cost(trials_mhz).argmin(axis=0)[None], axis=0)[0]
        step = ratio ** (1 / (len(_TRIAL_STEPS) - 1))
        most_mhz, ratio = np.minimum(best_mhz / step, cap_mhz), step**2
    return best_mhz


def with_timing(
    time: TimeCurve, power: PowerCurve, core_mhz: Values, mem_mhz: Values, time_ms: Values
) -> tuple[TimeCurve, PowerCurve]:
    """NaN stands for no timing. One above the ceiling also shows where the ceiling really is."""
    ran_at_mhz, is_above = core_mhz, (core_mhz > power.ceiling_mhz) & (time_ms > 0)
    if any_above := anywhere(is_above):
        limit_w = _acting_limit_w(power)
        likeliest = likeliest_mhz(time, power, core_mhz, mem_mhz, time_ms, np.nan, limit_w)
        # Work speeds up no more than its clock does, whatever its power.
        needed_mhz = power.timed_mhz * time.time_ms(power.timed_mhz, mem_mhz) / time_ms
        needed_mhz = (
            minimum(needed_mhz, core_mhz) * (time.prior.measured_ms > 0) * (needed_mhz > power.timed_mhz)
        )
        ran_at_mhz = plain(where(is_above, maximum(likeliest, needed_mhz), core_mhz))
    refined = time.refined(ran_at_mhz, mem_mhz, time_ms)
    # A timing says nothing of the power at the anchor, so a launch's energy follows its length there.
    anchor = power.anchor_core_mhz, power.anchor_mem_mhz
    stretch = refined.time_ms(*anchor) / time.time_ms(*anchor)
    power = power._replace(
        core_mj=power.core_mj * stretch,
        mem_mj=power.mem_mj * stretch,
        timed_mhz=maximum(power.timed_mhz, ran_at_mhz * (time_ms > 0)),
    )
    if any_above:
        power = _with_readings(refined, power, ran_at_mhz, mem_mhz, where(is_above, power.limit_w, np.nan))
        power = power._replace(ceiling_mhz=where(is_above, ran_at_mhz, power.ceiling_mhz))
    return refined, power


def with_reading(
    time: TimeCurve, power: PowerCurve, core_mhz: Values, mem_mhz: Values, power_w: Values, top_mhz: float
) -> PowerCurve:
    """After `with_timing` at the same pair. NaN stands for no reading."""
    was_held, ran_at_mhz = core_mhz >= power.ceiling_mhz, minimum(core_mhz, power.ceiling_mhz)
    fitted = _with_readings(time, power, ran_at_mhz, mem_mhz, power_w)
    limit_w = _acting_limit_w(power)
    shown = maximum(fitted.peak_ratio_at(limit_w, ran_at_mhz, mem_mhz, time.time_ms(ran_at_mhz, mem_mhz)), 1)
    ratio = where(was_held, shown, minimum(shown, power.peak_ratio))
    # A ceiling that a timing was taken at stays, or the curve would leave that timing.
    moved = with_ceiling(
        time,
        fitted._replace(set_limit_w=limit_w, peak_ratio=ratio),
        minimum(power.timed_mhz, power.ceiling_mhz),
        where(power.timed_mhz >= power.ceiling_mhz, power.ceiling_mhz, NO_LIMIT),
        top_mhz,
    )
    if not anywhere(unread := isnan(power_w)):
        return moved
    return PowerCurve(*(where(unread, *both) for both in zip(power, moved, strict=True)))


def _acting_limit_w(power: PowerCurve) -> Values:
    """The one that was set, else the most that it was seen to draw."""
    return where(power.set_limit_w < NO_LIMIT, power.set_limit_w, power.limit_w)


def _with_readings(
    time: TimeCurve, power: PowerCurve, core_mhz: Values, mem_mhz: Values, power_w: Values
) -> PowerCurve:
    """Fitted to this reading, and to the anchor's where that was read."""
    anchor = power.anchor_core_mhz, power.anchor_mem_mhz
    was_read = power.anchor_error <= READING_ERROR
    anchor_w = where(was_read, power.unhindered_w(*anchor, time.time_ms(*anchor)), np.nan)
    rows = np.broadcast_arrays(*anchor, anchor_w, core_mhz, mem_mhz, power_w)
    cores, mems, readings_w = (np.array(pair) for pair in zip(rows[:3], rows[3:], strict=True))
    return power.fitted(cores, mems, time.time_ms(cores, mems), readings_w)
