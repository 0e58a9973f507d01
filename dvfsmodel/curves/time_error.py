"""How far a curve may be off: a Bayesian linear model of its error in log time."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.curves.time_formula import Number, TimeFormula
from dvfsmodel.curves.time_timings import Timings
from dvfsmodel.profiles.elementwise import anywhere, maximum

FIRST_REFIT, NEWEST_REFIT = 0.0, 1.0
NINETY_PERCENT = 1.645  # standard deviations
# 90% half-widths in log time.
REPEAT_ERROR = 0.004  # between two measurements of one launch
SLOPE_CORRELATION = -0.7  # time that was wrongly put down to one clock mostly belongs to the other
NEARBY = 0.05  # in log clock: so near to a pair, a curve is off as it is at that pair
ANCHORS = 3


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
    refit: Number = NEWEST_REFIT  # which of the priors in time_fit.py its model was calibrated with


class Anchor(NamedTuple):
    """A pair whose timings tell the time better than the fit does. All zero for none."""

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


def _squared_distance(one: Position, other: Position | Anchor) -> Number:
    """In units of `NEARBY`."""
    return ((one.core - other.core) ** 2 + (one.mem - other.mem) ** 2) / NEARBY**2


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
            variance = (1 - nearness) * variance + anchored
        return variance**0.5

    def of_ratio(self, core_mhz: Number, mem_mhz: Number, reference: tuple[Number, Number]) -> Number:
        end, start = position(self.knee_ratio, core_mhz, mem_mhz), position(self.knee_ratio, *reference)
        variance = self._variance(end, start)
        if self.is_bent_near_timings:
            apart = 1 - 1 / (1 + _squared_distance(end, start))
            variance = variance + 2 * self.misfit**2 * apart
            if anywhere(self.anchors[0].core):
                (near_end, at_end), (near_start, at_start) = self._anchored(end), self._anchored(start)
                anchored = (at_end * near_start + at_start * near_end) * apart
                variance = (1 - near_end * near_start) * variance + anchored
        return variance**0.5

    def _anchored(self, point: Position) -> tuple[Number, Number]:
        """The anchors' share of the variance at the point, and what they add to it. Both end at `NEARBY`."""
        total: Number = 0.0
        variance: Number = 0.0
        for anchor in self.anchors:
            if anywhere(anchor.core):
                near = maximum(1 - _squared_distance(point, anchor), 0) ** 2
                total, variance = total + near, variance + near * anchor.variance
        excess = maximum(total, 1)
        return total / excess, variance / excess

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
