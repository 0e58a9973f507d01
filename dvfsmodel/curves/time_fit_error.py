"""The error that is left in a curve once it has been fitted to timings."""

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.curves.time_error import (
    ANCHORS,
    NINETY_PERCENT,
    REPEAT_ERROR,
    SLOPE_CORRELATION,
    Anchor,
    Position,
    PriorError,
    TimeError,
    host_share,
    knee_ratio,
    position,
)
from dvfsmodel.curves.time_formula import TimeFormula
from dvfsmodel.curves.time_timings import Timings
from dvfsmodel.profiles.columns import Floats

FORMULA_ERROR = 0.006  # between the timings, on a card whose `PriorError.roughness` is 1
MET = 0.01  # a misfit under this is no more than the usual
LOOSE = 0.02  # a curve that may stray further between its timings has a narrower interval at them
_A_LITTLE_FURTHER = np.array([[-0.02], [0.02]])  # in log clock, so that timings at one pair have a slope too
_INVERSE_CORRELATION = np.linalg.inv(
    np.array([[1, 0, 0], [0, 1, SLOPE_CORRELATION], [0, SLOPE_CORRELATION, 1]])
)


def slack(formula: TimeFormula, timings: Timings) -> Floats:
    """How far a curve that meets its timings can stray between them.

    Log time falls with log clock at a slope between 0 and 1. So a mean slope `s` across a gap leaves it free
    by `s (1 - s)` of the gap: not at all where the kernel plainly follows the clock, or plainly does not.
    """
    balance = np.sort(np.log(timings.core_mhz / timings.mem_mhz), axis=0)
    ends = balance[[0, -1]] + _A_LITTLE_FURTHER
    slow_ms, fast_ms = formula.time_ms(np.exp(ends) * formula.base_mem_mhz, formula.base_mem_mhz)
    slope = np.minimum(np.log(slow_ms / fast_ms) / (ends[1] - ends[0]), 1)
    widest_gap = (balance[1:] - balance[:-1]).max(axis=0, initial=0)
    return np.asarray(slope * (1 - slope) * widest_gap)


def fitted_error(
    formula: TimeFormula, error: PriorError, timings: Timings, misses: Floats, weights: Floats
) -> TimeError:
    """The error left after timings. They, the formula's misses and their weights are (n, kernels)."""
    knee, count = knee_ratio(formula), len(misses)
    points = np.array(position(knee, timings.core_mhz, timings.mem_mhz))
    centre = points.sum(axis=1) / count
    offsets = (points - centre[:, None]).transpose(2, 0, 1)
    off = NINETY_PERCENT**2 * (misses**2 + timings.variance_of_mean)
    misfit = ((weights * off).sum(axis=0) / weights.sum(axis=0)) ** 0.5
    floor, between = (
        (error.roughness * FORMULA_ERROR, error.bend * slack(formula, timings))
        if count > 1
        else (REPEAT_ERROR, np.zeros_like(misfit))
    )
    of_host = error.host_noise * host_share(formula, (timings.time_ms * np.exp(-misses)).min(axis=0))
    level = (floor**2 + between**2 + misfit**2 + of_host**2) ** 0.5
    inverse = 1 / np.array(error[:3]).T
    precision = inverse[:, None] * _INVERSE_CORRELATION * inverse[..., None]
    covariance = np.linalg.inv(precision + offsets @ offsets.mT / level[:, None, None] ** 2)
    at_timings = off + (REPEAT_ERROR**2 + misfit**2 + of_host**2) / timings.repeats
    return TimeError(
        knee,
        level,
        Position(*centre),
        Position(*covariance.diagonal(axis1=1, axis2=2).T),
        Position(covariance[:, 1, 2], covariance[:, 0, 2], covariance[:, 0, 1]),
        misfit * (misfit > MET),
        _anchors(formula, timings, at_timings, between > LOOSE),
    )


def _anchors(
    formula: TimeFormula, timings: Timings, variances: Floats, is_loose: NDArray[np.bool_]
) -> tuple[Anchor, ...]:
    """The pairs where the time is known better than around them: repeated ones, and any of a loose curve.

    The base pair comes first, since slowdowns are measured against it, and then the most repeated.
    """
    table = np.zeros((ANCHORS, len(Anchor._fields), variances.shape[1]))
    if (is_known := (timings.repeats > 1) | is_loose).any():
        is_base = (timings.core_mhz == formula.base_core_mhz) & (timings.mem_mhz == formula.base_mem_mhz)
        ranks = np.where(is_base, np.inf, timings.repeats)
        best = np.argsort(-ranks, axis=0, kind="stable")[:ANCHORS]
        counts = (is_known | is_base) & is_known.any(axis=0)
        numbers = np.array([*np.log(timings[:2]), variances]) * counts
        table[: len(best)] = np.take_along_axis(numbers, best[None], axis=1).swapaxes(0, 1)
    return tuple(Anchor(*each) for each in table)
