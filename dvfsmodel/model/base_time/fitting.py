"""A regularised fit of positive numbers to measured times, under a loss that ignores outliers."""

from collections.abc import Callable, Iterable

import numpy as np

from dvfsmodel.model.base_time import physics
from dvfsmodel.model.base_time.costs import LEEWAYS, PAID, PAID_BY
from dvfsmodel.model.base_time.work import Work
from dvfsmodel.profiles.columns import Floats

NOISE = 0.08  # a miss in log time beyond which a kernel is taken to do something that the terms lack
_NUDGE = 1e-6
_MOST_STEPS, _SETTLED = 50, 2e-4
_STEP_LENGTHS = 1.5 / 2 ** np.arange(8)  # reweighting falls short, so a longer step is tried first

Function = Callable[[Floats], Floats]


def fit_costs(work: Work, measured_ms: Floats, weights: Floats, start: Floats) -> Floats:
    """The costs that explain these times best. One that no kernel pays stays at its start."""

    def log_time(costs: Floats) -> Floats:
        return np.log(physics.time_ms(physics.demands_ms(work, costs), work, costs))

    def slopes(costs: Floats) -> Floats:
        """A unit's costs add up, so one nudge of its demand serves them all."""
        demands = physics.demands_ms(work, costs)
        time_ms = physics.time_ms(demands, work, costs)
        nudged = ({**demands, unit: demand + _NUDGE * time_ms} for unit, demand in demands.items())
        by_unit = np.array([physics.time_ms(each, work, costs) / time_ms - 1 for each in nudged])
        table = PAID_BY.T @ by_unit * costs[:, None] * work.loads_ms / (_NUDGE * time_ms)
        table[~PAID] = log_slopes(log_time, costs, np.flatnonzero(~PAID).tolist())
        return np.asarray(table)

    return fit_robustly(log_time, slopes, np.log(measured_ms), weights, start, LEEWAYS, NOISE)


def log_slopes(function: Function, numbers: Floats, places: Iterable[int]) -> Floats:
    """A row for each of these numbers: how the function changes with its logarithm."""
    nudges, before = 1 + _NUDGE * np.eye(len(numbers)), function(numbers)
    return np.array([(function(numbers * nudges[place]) - before) / _NUDGE for place in places])


def fit_robustly(
    function: Function,
    slopes_of: Function,
    targets: Floats,
    weights: Floats,
    start: Floats,
    leeways: Floats,
    noise: float,
) -> Floats:
    """Gauss-Newton steps on a Cauchy loss, with a log-normal prior of widths `leeways` about `start`."""

    def numbers(moves: Floats) -> Floats:
        return np.asarray(start * np.exp(moves * leeways))

    def tried(moves: Floats) -> tuple[float, Floats, Floats]:
        misses = (targets - function(numbers(moves))) / noise
        return float(weights @ np.log1p(misses**2) + moves @ moves), moves, misses

    loss, moves, misses = tried(np.zeros(len(start)))
    for _ in range(_MOST_STEPS):
        slopes = slopes_of(numbers(moves)) * (leeways / noise)[:, None]
        pulls = slopes * weights / (1 + misses**2)
        step = np.linalg.solve(pulls @ slopes.T + np.eye(len(start)), pulls @ misses - moves)
        before, trials = loss, (tried(moves + length * step) for length in _STEP_LENGTHS)
        loss, moves, misses = next((each for each in trials if each[0] < before), (loss, moves, misses))
        if before - loss <= _SETTLED * before:
            break
    return numbers(moves)
