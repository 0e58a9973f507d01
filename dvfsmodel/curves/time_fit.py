"""The most probable shape of a curve, given what its profile suggests and some timings."""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.curves.time_error import PriorError, TimeError
from dvfsmodel.curves.time_fit_error import fitted_error
from dvfsmodel.curves.time_formula import SHAPE, Terms, TimeFormula, unscaled_formula, within_limits
from dvfsmodel.curves.time_timings import Timings
from dvfsmodel.profiles.columns import Floats

# Standard deviations of log time and of the shape. The noise is small so that the curve meets its timings.
TIMING_NOISE = 0.004
MOST_REPEATS = 4  # more than these tell the mean better, but the formula cannot follow it any closer
# So far from the base in log clock a card is in an idle state, which the formula follows less and less well.
FAR, FAR_NOISE = float(np.log(4)), 0.1
SHAPE_SPREAD = np.array([0.12, 0.06, 2.0, 0.5, 0.7, 0.007, 0.03, 0.4])
TAIL_DEGREES = 8  # of Student's t: timings that contradict the profile overrule it
MAX_STEPS = 8  # `refined` has a millisecond
_SETTLED = np.array([0.05, 0.2])  # by refit: a gain in chi-squared that is not worth another step
_SINGLE: Any = np.float32  # three times as fast, and far more precise than any timing
_STEP_LENGTHS = np.array([2.5, 1.0, 0.5, 0.2, 0.05, 0.0], dtype=_SINGLE)[:, None]

# A poor profile, known by an error above the usual, leaves the limits of the SMs and of DRAM open.
_USUAL_ERROR, _OPENED = 0.2, [1, 1, 0, 0, 0, 0, 0, 0]
# From a profile alone a curve hedges, with a round knee and a latency of both clocks. Timings end that.
_UNHEDGING = [0, 0, 0.5, 0, 0.4, 0, 0, 0]
# Those three as (3, 8, refits). Stored models and curves keep their own, and so their answers.
FIRST_SPREAD = np.array([0.12, 0.06, 2.0, 0.6, 0.5, 0.007, 0.04, 0.4])
_FIRST = FIRST_SPREAD, [1, 2, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0.6, 0, 0, 0]
_REFITS = np.array([_FIRST, [SHAPE_SPREAD, _OPENED, _UNHEDGING]]).transpose(1, 2, 0)
# Past a sharp knee, a timing has no slope toward the other side: the search starts from the best of these.
_LIMIT_SHIFTS = (0, 0), (-0.2, 0), (0.2, 0), (0, -0.2), (0, 0.2), (-0.5, 0.5), (0.5, -0.5), (-2, 0), (0, -2)
_SHARE_SHIFTS = (0, 0), (-4, 0), (-1.5, 0), (1.5, 0), (3, 0), (6, 0), (0, 3), (0, 9)
_HOST_SHIFTS = -2, -0.5, 0.5, 1, 2
# Many timings leave few false minima, so each kind of shift is then tried alone.
MANY_TIMINGS = 5


def _starts(shifts: Iterable[tuple[Any, Any]]) -> Floats:
    others = [[-2, -2, -4, -2, 0, 0, 0, -2], *([0] * 7 + [host] for host in _HOST_SHIFTS)]
    return np.array([[*limits, *shares, 0, 0, 0, 0] for limits, shares in shifts] + others, _SINGLE).T[
        ..., None
    ]


_STARTS = _starts(product(_LIMIT_SHIFTS, _SHARE_SHIFTS))
_FEWER_STARTS = _starts(each for each in product(_LIMIT_SHIFTS, _SHARE_SHIFTS) if (0, 0) in each)


class _Problem(NamedTuple):
    """Kernels lie along the last axis. Before it come the shape's numbers, or the timings."""

    prior: Floats
    tail: Floats
    core: Floats
    mem: Floats
    log_time: Floats
    weights: Floats  # one over each timing's noise
    shares: Floats  # of each timing in the curve's level
    settled: Floats

    def centred(self, values: Floats) -> Floats:
        """The curve's level is free, so only differences between timings count."""
        return np.asarray((values - np.add.reduce(values * self.shares, -2, keepdims=True)) * self.weights)

    def best_of(self, trials: Floats) -> tuple[Floats, Floats]:
        """From shapes (8, trials, kernels), each kernel's best and its cost."""
        trials = within_limits(trials)
        misses = self.centred(self.log_time - Terms(trials[:, :, None], self.core, self.mem).log_time)
        surprise = np.add.reduce(np.log1p(np.square(trials - self.prior[:, None]) / self.tail[:, None]))
        costs = np.add.reduce(misses * misses, 1) + TAIL_DEGREES * surprise
        best, kernels = costs.argmin(axis=0), np.arange(costs.shape[1])
        return trials[:, best, kernels], costs[best, kernels]

    def step(self, shape: Floats) -> Floats:
        """Gauss-Newton's."""
        terms = Terms(shape[:, None], self.core, self.mem)
        slopes, misses = self.centred(terms.slopes()), self.centred(self.log_time - terms.log_time)
        back = self.prior - shape
        precision = TAIL_DEGREES / (self.tail + back * back)
        pull = np.add.reduce(slopes * misses, 1) + precision * back
        by_kernel = np.ascontiguousarray(slopes.transpose(2, 0, 1), dtype=np.float64)
        stiffness = by_kernel @ by_kernel.mT
        stiffness.reshape(len(stiffness), -1)[:, :: len(SHAPE) + 1] += precision.T
        return np.asarray(np.linalg.solve(stiffness, pull.T[..., None])[..., 0].T, dtype=_SINGLE, order="C")


def fit_timings(
    prior: Floats, error: PriorError, base_mhz: Floats, timings: Timings
) -> tuple[TimeFormula, TimeError]:
    """Prior shapes are (8, kernels), their base clocks (2, kernels), and the timings (n, kernels)."""
    core, mem = np.log(base_mhz[:, None] / timings[:2])
    log_time = np.log(timings.time_ms)
    variance = TIMING_NOISE**2 / np.minimum(timings.repeats, MOST_REPEATS) + timings.variance_of_mean
    far = np.maximum(np.maximum(abs(core), abs(mem)) - FAR, 0)
    nearness = 1 / (1 + (FAR_NOISE * far / TIMING_NOISE) ** 2)
    variance = variance / nearness
    shares = 1 / variance / (1 / variance).sum(axis=0)
    shapes = prior
    if len(core) > 1:
        refit = np.asarray(error.refit, np.intp)
        usual_spread, opened, unhedging = _REFITS.take(refit, axis=-1)
        spread = usual_spread * np.clip(error.core / _USUAL_ERROR, 1, 3) ** opened
        start, tail = within_limits(prior + unhedging), TAIL_DEGREES * spread**2
        numbers = start, tail, core, mem, log_time - log_time[0], variance**-0.5, shares, _SETTLED[refit]
        shapes = _fit_shapes(_Problem(*(each.astype(_SINGLE) for each in numbers))).astype(np.float64)
    misses = log_time - Terms(shapes, core, mem).log_time
    log_scale = (shares * misses).sum(axis=0)
    formula = unscaled_formula(shapes, *base_mhz)._replace(scale_ms=np.exp(log_scale))
    return formula, fitted_error(formula, error, timings, misses - log_scale, nearness)


def _fit_shapes(problem: _Problem) -> Floats:
    """With a search along each step. A kernel that has settled drops out."""
    starts = _FEWER_STARTS if len(problem.core) >= MANY_TIMINGS else _STARTS
    shapes, cost = problem.best_of(problem.prior[:, None] + starts)
    moving, shape = np.arange(len(cost)), shapes
    for _ in range(MAX_STEPS - 1):
        before = cost
        shape, cost = problem.best_of(shape[:, None] + _STEP_LENGTHS * problem.step(shape)[:, None])
        shapes[:, moving] = shape
        gained = before - cost >= problem.settled
        if not (count := np.count_nonzero(gained)):
            break
        if count < len(gained):
            moving, shape, cost = moving[gained], shape.compress(gained, axis=-1), cost[gained]
            problem = _Problem(*(each.compress(gained, axis=-1) for each in problem))
    return shapes
