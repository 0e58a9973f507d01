"""Sharing one power budget among jobs that run at once, each on a GPU of its own."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.curves.choice import Choice, Goal, Setting, UnmetLimits, checked_slowdown
from dvfsmodel.curves.clocks import Values, checked
from dvfsmodel.curves.comparison import ROUNDING
from dvfsmodel.curves.fleet import Fleet, check_lengths
from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats

LOWEST_PRICE, HIGHEST_PRICE = 1e-12, 1e3  # of a watt, in slowdown of the weightiest job
PRICE_STEPS = 32
LAST_UPGRADES = 4


class Allocation(NamedTuple):
    """One value for each job."""

    core_mhz: Floats
    mem_mhz: Floats
    power_high_w: Floats  # the upper end of its interval: these add up to no more than the budget
    slowdown: Floats


def share_power(
    jobs: Fleet | Iterable[Tunable[float]],
    budget_w: float,
    *,
    weights: ArrayLike = 1.0,
    max_slowdown: ArrayLike | None = None,
) -> Allocation:
    """The clocks that keep the jobs within the budget at the least weighted sum of slowdowns.

    Jobs are a fleet, or curves and programs of any GPUs. `weights` and `max_slowdown` are one number, or one
    for each job. A budget that is too small raises `UnmetLimits`.
    """
    budget_w, weights = checked("budget_w", budget_w), checked("weights", weights)
    limits = np.inf if max_slowdown is None else checked_slowdown(max_slowdown)
    jobs = jobs if isinstance(jobs, Fleet) else list(jobs)
    if not jobs:
        return Allocation(*np.empty((len(Allocation._fields), 0)))
    check_lengths(len(jobs), weights, limits)
    core, mem, power_w, slowdown = _options(jobs, np.broadcast_to(limits, len(jobs)))
    cost = slowdown * np.reshape(weights / np.max(weights), (-1, 1))
    every = np.arange(len(jobs))

    def allocation(chosen: Values) -> Allocation:
        return Allocation(*(table[every, chosen] for table in (core, mem, power_w, slowdown)))

    leanest = allocation(power_w.argmin(axis=1))
    if (least_w := leanest.power_high_w.sum()) > budget_w:
        within = "" if max_slowdown is None else " within their slowdown limits"
        raise UnmetLimits(
            f"These {len(jobs)} jobs may draw {least_w:.0f} W at the least{within}, which is over the budget "
            f"of {budget_w:g} W. Raise the budget, or run fewer at once.",
            Choice(leanest.core_mhz, leanest.mem_mhz),
            np.zeros(len(jobs), dtype=bool),
        )
    return allocation(_use_up(_priced(cost, power_w, budget_w), cost, power_w, budget_w))


def _options(jobs: Fleet | list[Tunable[float]], limits: Floats) -> list[Floats]:
    """An Allocation's fields as (jobs, pairs) tables. A pair too slow for a job draws endless power."""

    def of(job: Tunable[Values], core: Floats, mem: Floats, limit: Values) -> tuple[Floats, Floats]:
        there = job.compare(Setting(core, mem), Goal())
        allowed = there.over_slowdown(limit) <= ROUNDING
        if not allowed.any(axis=0).all():
            raise DvfsError("A job has no clock pair that keeps its max_slowdown. Relax it.")
        ratio = there.run.time_ms / there.reference.time_ms
        return np.where(allowed, there.run.capped_w(), np.inf).T, ratio.T - 1

    if isinstance(jobs, Fleet):
        core, mem = jobs.pairs.arrays
        power_w, slowdown = np.empty((2, len(jobs), len(core)))
        for part, batch in jobs.batches(len(core)):
            power_w[part], slowdown[part] = of(batch, core[:, None], mem[:, None], limits[part])
        return list(np.broadcast_arrays(core, mem, power_w, slowdown))
    # Cards with fewer pairs repeat theirs, so that all rows are of one length.
    width = max(len(job.pairs) for job in jobs)
    rows = []
    for job, limit in zip(jobs, limits, strict=True):
        core, mem = (np.resize(clocks, width) for clocks in job.pairs.arrays)
        rows.append((core, mem, *of(job, core, mem, limit)))
    return list(np.array(rows).swapaxes(0, 1))


def _priced(cost: Floats, power_w: Floats, budget_w: float) -> Values:
    """Each job's choice at the lowest price of a watt at which all of them fit."""
    cheap, dear = LOWEST_PRICE, HIGHEST_PRICE
    greedy, lean = (cost + cheap * power_w).argmin(axis=1), power_w.argmin(axis=1)
    every = np.arange(len(cost))
    if power_w[every, greedy].sum() <= budget_w:
        return greedy
    for _ in range(PRICE_STEPS):
        price, chosen = (cheap * dear) ** 0.5, lean.copy()
        # A job that chooses alike at both prices does so at any between.
        torn = np.flatnonzero(greedy != lean)
        chosen[torn] = (cost[torn] + price * power_w[torn]).argmin(axis=1)
        if power_w[every, chosen].sum() <= budget_w:
            dear, lean = price, chosen
        else:
            cheap, greedy = price, chosen
    # Jobs that are alike change their minds at one price: as many as fit get the faster pair.
    extra_w = power_w[every, greedy] - power_w[every, lean]
    return np.where(extra_w.cumsum() <= budget_w - power_w[every, lean].sum(), greedy, lean)


def _use_up(chosen: Values, cost: Floats, power_w: Floats, budget_w: float) -> Values:
    """Give the watts that are left to the jobs that gain most from them."""
    every = np.arange(len(cost))
    for _ in range(LAST_UPGRADES):
        drawn_w = power_w[every, chosen]
        affordable = power_w <= (drawn_w + (budget_w - drawn_w.sum()))[:, None]
        best = np.where(affordable, cost, np.inf).argmin(axis=1)
        gains = cost[every, chosen] - cost[every, best]
        if gains.max() <= 0:
            break
        chosen[gains.argmax()] = best[gains.argmax()]
    return chosen
