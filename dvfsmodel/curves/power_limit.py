"""Time and power together: where a kernel meets the card's power limit, and what a measurement changes."""

from collections.abc import Callable

import numpy as np

from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_curve import NO_LIMIT, READING_ERROR, PowerCurve
from dvfsmodel.curves.time_curve import TimeCurve

CLOCK_STEPS = np.linspace(0, 1, 16)
FURTHEST_CLOCK = 1.25  # of the card's top one: what-ifs may go past it

SEARCH_STEPS = np.linspace(0, 1, 9)


def under_limit(
    time: TimeCurve, power: PowerCurve, limit_w: Values, lowest_mhz: Values, top_mhz: Values
) -> PowerCurve:
    """The curve when `limit_w` is set, in place of its present limit.

    A card that cannot get under its limit stays at its lowest clock, and draws more than the limit.
    """
    mem_mhz = power.anchor_mem_mhz
    ceiling = held_mhz(
        lambda core_mhz: power.peak_w(core_mhz, mem_mhz, time.time_ms(core_mhz, mem_mhz)),
        limit_w + 0 * power.core_mj,
        lowest_mhz,
        top_mhz,
    )
    reached_mhz = np.minimum(ceiling, FURTHEST_CLOCK * top_mhz)
    held_w = power.unhindered_w(reached_mhz, mem_mhz, time.time_ms(reached_mhz, mem_mhz))
    held_w = np.where(ceiling < NO_LIMIT, held_w, limit_w)
    if np.ndim(ceiling) == 0:
        held_w, ceiling, limit_w = float(held_w), float(ceiling), float(limit_w)
    return power._replace(limit_w=held_w, ceiling_mhz=ceiling, set_limit_w=limit_w)


def held_mhz(
    power_w: Callable[[Values], Values], limit_w: Values, lowest_mhz: Values, top_mhz: Values
) -> Values:
    """The core clock at which `power_w`, which rises with it, reaches the limit; else NO_LIMIT.

    `power_w` is given clocks of the shape of `limit_w`, with one more axis in front.
    """
    furthest_mhz = FURTHEST_CLOCK * top_mhz
    start_mhz, span_mhz = lowest_mhz + 0.0 * limit_w, furthest_mhz - lowest_mhz + 0.0 * limit_w
    for _ in range(3):  # each round searches the step of the last one in which the limit lay
        drawn_w = power_w(start_mhz + np.multiply.outer(SEARCH_STEPS, span_mhz))
        under = ((limit_w - drawn_w[:-1]) / np.maximum(drawn_w[1:] - drawn_w[:-1], 1e-9)).clip(0, 1)
        steps, span_mhz = under.sum(axis=0), span_mhz / len(under)
        found_mhz = start_mhz + span_mhz * steps
        start_mhz = start_mhz + span_mhz * np.minimum(np.floor(steps), len(under) - 1)
    return np.where(drawn_w[-1] < limit_w * (found_mhz > 0.999 * furthest_mhz), NO_LIMIT, found_mhz)


def ceiling_mhz(time: TimeCurve, power: PowerCurve, top_mhz: float) -> Values:
    """Where the unhindered power reaches the limit, but not below a clock that the kernel was timed at."""
    span_mhz = np.maximum(FURTHEST_CLOCK * top_mhz - power.timed_mhz, 1)
    core_mhz, mem_mhz = power.timed_mhz + np.multiply.outer(CLOCK_STEPS, span_mhz), power.anchor_mem_mhz
    power_w = power._replace(limit_w=NO_LIMIT).power_w(core_mhz, mem_mhz, time.time_ms(core_mhz, mem_mhz))
    # Power rises with the clock, so the share of each step that lies under the limit adds up to the answer.
    under = ((power.limit_w - power_w[:-1]) / np.maximum(power_w[1:] - power_w[:-1], 1e-9)).clip(0, 1)
    return np.where(power_w[-1] > power.limit_w, power.timed_mhz + span_mhz * under.mean(axis=0), NO_LIMIT)


def with_timing(
    time: TimeCurve, power: PowerCurve, core_mhz: Values, mem_mhz: Values, time_ms: Values
) -> tuple[TimeCurve, PowerCurve]:
    """NaN stands for no timing."""
    # A timing nearer to the unhindered curve than to the held-back one shows that the card kept up.
    held_ms = time.time_ms(np.minimum(core_mhz, power.ceiling_mhz), mem_mhz)
    kept_up = time_ms < (held_ms + time.time_ms(core_mhz, mem_mhz)) / 2
    ceiling = np.maximum(power.ceiling_mhz, core_mhz * kept_up)
    ran_at_mhz = np.minimum(core_mhz, ceiling)
    refined = time.refined(ran_at_mhz, mem_mhz, time_ms)
    # A timing says nothing of the power at the anchor, so a launch's energy follows its length there.
    anchor = power.anchor_core_mhz, power.anchor_mem_mhz
    stretch = refined.time_ms(*anchor) / time.time_ms(*anchor)
    return refined, power._replace(
        core_mj=power.core_mj * stretch,
        mem_mj=power.mem_mj * stretch,
        ceiling_mhz=ceiling,
        timed_mhz=np.maximum(power.timed_mhz, ran_at_mhz * (time_ms > 0)),
    )


def with_reading(
    time: TimeCurve, power: PowerCurve, core_mhz: Values, mem_mhz: Values, power_w: Values, top_mhz: float
) -> PowerCurve:
    """After `with_timing` at the same pair. NaN stands for no reading."""
    anchor = power.anchor_core_mhz, power.anchor_mem_mhz
    was_read = power.anchor_error <= READING_ERROR
    anchor_w = np.where(was_read, power.power_w(*anchor, time.time_ms(*anchor)), np.nan)
    rows = np.broadcast_arrays(*anchor, anchor_w, np.minimum(core_mhz, power.ceiling_mhz), mem_mhz, power_w)
    cores, mems, readings_w = (np.array(pair) for pair in zip(rows[:3], rows[3:], strict=True))
    fitted = power.fitted(cores, mems, time.time_ms(cores, mems), readings_w)
    # A ceiling that a timing was taken at stays, or the curve would leave that timing.
    stays = np.isnan(power_w) | (power.timed_mhz >= power.ceiling_mhz)
    return fitted._replace(ceiling_mhz=np.where(stays, power.ceiling_mhz, ceiling_mhz(time, fitted, top_mhz)))
