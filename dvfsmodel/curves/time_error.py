"""How far a curve may be off: a Bayesian linear model of its error in log time."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.curves.time_formula import Number, TimeFormula
from dvfsmodel.curves.time_timings import Timings
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.elementwise import anywhere, maximum

NINETY_PERCENT = 1.645  # standard deviations
# 90% half-widths in log time.
REPEAT_ERROR = 0.004  # between two measurements of one launch
FORMULA_ERROR = 0.006  # of a curve that is fitted to timings, before calibration
SLOPE_CORRELATION = -0.7  # time that was wrongly put down to one clock mostly belongs to the other
NEARBY = 0.05  # in log clock: so near to a pair, a curve is off as it is at that pair
MET = 0.01  # a misfit under this is no more than `FORMULA_ERROR` allows for
ANCHORS = 3
_A_LITTLE_FURTHER = np.array([[-0.02], [0.02]])  # in log clock, so that timings at one pair have a slope too


class Position(NamedTuple):
    """The three directions in which a curve goes wrong: the knee's place, and the slope along each clock."""

    knee: Number  # from 0, well on the SMs' side of the knee, to 1, well on the flat side
    core: Number
    mem: Number


class PriorError(NamedTuple):
    """From a profile alone: 90% half-widths of the error's slope in each direction."""

    knee: Number
    core: Number
    mem: Number
    roughness: Number  # how much more than usual the card's timings stray from a curve fitted to some
    host_noise: Number = 0.0  # of the time that a job waits for its host, which varies from run to run
    bend: Number = 0.3  # how much of its `slack` between timings a curve takes up


class Anchor(NamedTuple):
    """A pair where repeated timings tell the time better than the fit does. All zero for none."""

    core: Number = 0.0  # logarithms of the clocks
    mem: Number = 0.0
    variance: Number = 0.0


def knee_ratio(formula: TimeFormula) -> Number:
    """The core clock over the memory clock at which DRAM, or the host, takes over from the SMs."""
    sm_side = maximum(formula.core, 1 - formula.waiting)
    flat_side = maximum(maximum(formula.dram, formula.waiting), formula.host)
    return sm_side / flat_side * formula.base_core_mhz / formula.base_mem_mhz


def position(knee: Number, core_mhz: Number, mem_mhz: Number) -> Position:
    # Softer than the curve's own knee, since the real one may be some way off.
    odds = (((core_mhz / mem_mhz / knee) ** 2) ** 2) ** 2  # on arrays, squaring is far quicker than `** 8`
    return Position(odds / (1 + odds), _log(core_mhz), _log(mem_mhz))


def _log(mhz: Number) -> Number:
    return math.log(mhz) if isinstance(mhz, float) else np.log(mhz)


def _nearness(one: Position, other: Position | Anchor) -> Number:
    """1 at the same clocks, and toward 0 far from them."""
    return 1 / (1 + ((one.core - other.core) ** 2 + (one.mem - other.mem) ** 2) / NEARBY**2)


class TimeError(NamedTuple):
    """The error at `centre`, and the covariance of its slopes from there, all scaled to 90% half-widths."""

    knee_ratio: Number
    level: Number
    centre: Position
    variances: Position
    covariances: Position  # each between the two other directions
    misfit: Number = 0.0  # how far the curve misses its own timings, where that is more than usual
    anchors: tuple[Anchor, ...] = (Anchor(),) * ANCHORS

    @property
    def is_bent_near_timings(self) -> bool:
        """Whether the last two fields act."""
        return anywhere(self.misfit) or anywhere(self.anchors[0].core)

    def at(self, core_mhz: Number, mem_mhz: Number) -> Number:
        point = position(self.knee_ratio, core_mhz, mem_mhz)
        variance = self.level**2 + self._variance(point, self.centre)
        if anywhere(self.anchors[0].core):
            nearness, anchored = self._anchored(point)
            variance = variance + nearness * (anchored - variance)
        return variance**0.5

    def of_ratio(self, core_mhz: Number, mem_mhz: Number, reference: tuple[Number, Number]) -> Number:
        end, start = position(self.knee_ratio, core_mhz, mem_mhz), position(self.knee_ratio, *reference)
        variance = self._variance(end, start)
        if self.is_bent_near_timings:
            apart = 1 - _nearness(end, start)
            variance = variance + 2 * self.misfit**2 * apart
            if anywhere(self.anchors[0].core):
                (near_end, at_end), (near_start, at_start) = self._anchored(end), self._anchored(start)
                variance = variance + near_end * near_start * ((at_end + at_start) * apart - variance)
        return variance**0.5

    def _anchored(self, point: Position) -> tuple[Number, Number]:
        """How near the point is to an anchor, and the variance there."""
        nearness = [_nearness(point, anchor) ** 4 for anchor in self.anchors]
        variance = sum(near * anchor.variance for near, anchor in zip(nearness, self.anchors, strict=True))
        return np.minimum(sum(nearness), 1), variance / sum(nearness)

    def _variance(self, end: Position, start: Position) -> Number:
        knee, core, mem = end.knee - start.knee, end.core - start.core, end.mem - start.mem
        own, joint = self.variances, self.covariances
        return abs(
            knee * (own.knee * knee + 2 * joint.mem * core + 2 * joint.core * mem)
            + core * (own.core * core + 2 * joint.knee * mem)
            + mem * own.mem * mem
        )

    def to_dict(self) -> dict[str, Any]:
        """The linear model under one key. The rest has another, and only where it acts."""
        return {"error": self[:5]} | ({"near_timings": self[5:]} if self.is_bent_near_timings else {})

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "TimeError":
        knee, level, centre, variances, covariances = stored["error"]
        error = cls(knee, level, Position(*centre), Position(*variances), Position(*covariances))
        misfit, anchors = stored.get("near_timings", error[5:])
        return error._replace(misfit=misfit, anchors=tuple(Anchor(*each) for each in anchors))


def prior_error(formula: TimeFormula, level: Number, error: PriorError) -> TimeError:
    """The error of a curve through one time, which is itself off by `level`."""
    knee, zero = knee_ratio(formula), 0 * error.knee
    return TimeError(
        knee,
        level + zero,
        position(knee, formula.base_core_mhz, formula.base_mem_mhz),
        Position(*(slope**2 for slope in error[:3])),
        Position(SLOPE_CORRELATION * error.core * error.mem, zero, zero),
        zero,
        (Anchor(zero, zero, zero),) * ANCHORS,
    )


def host_share(formula: TimeFormula, time_ms: Number) -> Number:
    """How far the host is the limit, where the curve has this time."""
    return (
        formula.host / maximum(time_ms / formula.scale_ms - formula.fixed, formula.host + 1e-9)
    ) ** formula.sharpness


def noise_of(formula: TimeFormula, error: PriorError, timing: Timings) -> Number:
    """The error of a measured time that the curve passes through."""
    of_host = error.host_noise * host_share(formula, timing.time_ms)
    return (
        (REPEAT_ERROR**2 + of_host**2) / timing.repeats + NINETY_PERCENT**2 * timing.variance_of_mean
    ) ** 0.5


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
    floor = (
        np.hypot(error.roughness * FORMULA_ERROR, error.bend * slack(formula, timings))
        if count > 1
        else REPEAT_ERROR
    )
    level = np.hypot(
        np.hypot(floor, misfit),
        error.host_noise * host_share(formula, (timings.time_ms * np.exp(-misses)).min(axis=0)),
    )
    inverse = 1 / np.array(error[:3]).T
    precision = inverse[:, None] * _INVERSE_CORRELATION * inverse[..., None]
    covariance = np.linalg.inv(precision + offsets @ offsets.mT / level[:, None, None] ** 2)
    return TimeError(
        knee,
        level,
        Position(*centre),
        Position(*covariance.diagonal(axis1=1, axis2=2).T),
        Position(covariance[:, 1, 2], covariance[:, 0, 2], covariance[:, 0, 1]),
        misfit * (misfit > MET),
        _anchors(formula, timings, off + (REPEAT_ERROR**2 + misfit**2) / timings.repeats),
    )


def _anchors(formula: TimeFormula, timings: Timings, variances: Floats) -> tuple[Anchor, ...]:
    """The most repeated pairs, and beside them the base pair, which slowdowns are measured against."""
    table = np.zeros((ANCHORS, len(Anchor._fields), variances.shape[1]))
    if (is_repeated := timings.repeats > 1).any():
        is_base = (timings.core_mhz == formula.base_core_mhz) & (timings.mem_mhz == formula.base_mem_mhz)
        ranks = np.where(is_base, np.inf, timings.repeats)
        best = np.argsort(-ranks, axis=0, kind="stable")[:ANCHORS]
        counts = (is_repeated | is_base) & is_repeated.any(axis=0)
        numbers = np.array([*np.log(timings[:2]), variances]) * counts
        table[: len(best)] = np.take_along_axis(numbers, best[None], axis=1).swapaxes(0, 1)
    return tuple(Anchor(*each) for each in table)


_INVERSE_CORRELATION = np.linalg.inv(
    np.array([[1, 0, 0], [0, 1, SLOPE_CORRELATION], [0, SLOPE_CORRELATION, 1]])
)
