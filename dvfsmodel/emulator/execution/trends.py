"""When a value that converges or grows will reach its bound, from how it has moved so far."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dvfsmodel.ptx.formats import Array

_MOST_BEND = 0.1  # in log, between the slopes of two stretches
_LEAST_ERROR = 0.05  # rounding bends a long run of floats


class Reading(NamedTuple):
    iteration: int
    value: Array
    bound: Array


class _Law(NamedTuple):
    """The axes on which it is a straight line."""

    distance: Callable[[Array, Array], Array]
    scale: Callable[[Array], Array] = np.asarray
    unscale: Callable[[Array], Array] = np.asarray


def _log_ratio(value: Array, bound: Array) -> Array:
    return np.asarray(np.log(value / bound))


_LAWS = _Law(np.subtract), _Law(_log_ratio), _Law(_log_ratio, np.log, np.exp)  # steady, geometric, a power


def last_iteration(readings: Sequence[Reading]) -> tuple[Array, Array]:
    """By thread, from three readings: when it crosses, infinite if no law fits, and the error in log."""
    ends, bends = [], []
    for law in _LAWS:
        x = law.scale(np.array([each.iteration for each in readings], np.float64))
        y = [law.distance(each.value.astype(np.float64), each.bound.astype(np.float64)) for each in readings]
        earlier, slope = ((y[i + 1] - y[i]) / (x[i + 1] - x[i]) for i in (0, 1))
        ahead, bend = -y[2] / slope, np.abs(np.log(slope / earlier))
        fits = (ahead > 0) & (bend < _MOST_BEND)
        ends.append(np.where(fits, law.unscale(x[2] + ahead), np.inf))
        bends.append(np.where(fits, bend, np.inf))
    best = np.argmin(bends, axis=0)
    end, bend = np.choose(best, ends), np.choose(best, bends)
    # A slope that bends so much in one doubling may go on bending in each of those to come.
    return end, _LEAST_ERROR + bend * np.log2(end / readings[2].iteration) ** 2
