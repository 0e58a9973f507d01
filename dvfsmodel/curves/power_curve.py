"""The formula for power. Each number is a float for one kernel, or an array for many."""

from collections.abc import Callable, Iterable
from operator import mul
from typing import NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.curves.clocks import Values, at_most
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.elementwise import maximum, minimum, where

TERMS = 6
NO_LIMIT = 1e9  # finite, because JSON has no infinity
READING_ERROR = 0.02  # 90% half-width of one power reading, in log power
# Likewise before any reading: of the three idle terms, the three busy ones, and the voltage's two rises.
# Only a sweep can tell the idle power and the voltage from a reading's noise, so it has the second row.
_PRIOR_ERRORS = np.array([[0.4] * TERMS + [1e-3] * 2, [1, 1, 1, 0.4, 0.4, 0.4, 0.2, 0.4]])
_INDEPENDENT_READINGS = 8  # a sweep's rows share their misses, so more of them say little more
_STIFFNESSES = np.eye(TERMS + 2) * (READING_ERROR / _PRIOR_ERRORS[:, None]) ** 2
# Under a limit, work that is slower than was thought draws less, so the card lets it run faster.
HOLD_ERROR_SCALE = 0.6  # a round guess, which calibration replaces


class PowerCurve(NamedTuple):
    """What the card draws with its clocks running, plus the energy of one launch spread over its time."""

    board_w: Values
    mem_w_per_mhz: Values
    leak_w: Values  # this and the next two are at the lowest voltage, and grow with its square
    core_w_per_mhz: Values
    core_mj: Values
    mem_mj: Values
    knee_mhz: Values  # the voltage is at its lowest up to here
    rise_per_mhz: Values
    rise_per_mhz2: Values
    limit_w: Values  # the most that it draws on average: near `set_limit_w`, but not always under it
    ceiling_mhz: Values  # the core clock that the card holds it to
    timed_mhz: Values  # the highest core clock that it was timed at
    anchor_core_mhz: Values
    anchor_mem_mhz: Values
    anchor_error: Values  # 90% half-width in log power at the anchor
    core_error: Values  # that of the change over one unit of log clock
    mem_error: Values
    error_exponent: Values  # of the distance: 1 where errors are of slope, less where they are noise
    set_limit_w: Values = NO_LIMIT  # what `nvidia-smi -pl` set
    peak_ratio: Values = 1.0  # above idle, the power of its busy stretches over its mean power
    lowest_mhz: Values = 0.0  # no limit pushes it under this clock, nor under the card's lowest
    hold_error_scale: Values = HOLD_ERROR_SCALE  # of the error of time that a lower limit adds
    least_w: Values = 0.0  # idle at the card's lowest clocks: no interval reaches under it

    def running_mhz(self, core_mhz: Values, mem_mhz: Values) -> Values:
        """The clock that the card holds. One ceiling serves all memory clocks, so time never rises."""
        return at_most(core_mhz, self.ceiling_mhz)

    def voltage_squared(self, core_mhz: Values) -> Values:
        """Relative to the lowest voltage."""
        past_knee_mhz = core_mhz - at_most(core_mhz, self.knee_mhz)
        voltage = 1 + past_knee_mhz * (self.rise_per_mhz + past_knee_mhz * self.rise_per_mhz2)
        return voltage * voltage

    def power_w(self, core_mhz: Values, mem_mhz: Values, time_ms: Values) -> Values:
        """While launches of this length follow one another."""
        return at_most(self.unhindered_w(core_mhz, mem_mhz, time_ms), self.limit_w)

    def unhindered_w(self, core_mhz: Values, mem_mhz: Values, time_ms: Values) -> Values:
        core_w = self.leak_w + self.core_w_per_mhz * core_mhz + self.core_mj / time_ms
        other_w = self.board_w + self.mem_w_per_mhz * mem_mhz + self.mem_mj / time_ms
        return self.voltage_squared(core_mhz) * core_w + other_w

    def peak_w(self, core_mhz: Values, mem_mhz: Values, time_ms: Values) -> Values:
        """What the card compares with its limit: a job with quiet phases slows before its mean is there."""
        return self.peak_of(self.unhindered_w(core_mhz, mem_mhz, time_ms), core_mhz, mem_mhz)

    def peak_of(self, mean_w: Values, core_mhz: Values, mem_mhz: Values) -> Values:
        return mean_w + (self.peak_ratio - 1) * self.swinging_w(mean_w, core_mhz, mem_mhz)

    def peak_ratio_at(self, limit_w: Values, core_mhz: Values, mem_mhz: Values, time_ms: Values) -> Values:
        """The ratio with which it would just meet this limit at these clocks."""
        mean_w = self.unhindered_w(core_mhz, mem_mhz, time_ms)
        return 1 + (limit_w - mean_w) / maximum(self.swinging_w(mean_w, core_mhz, mem_mhz), 1e-3)

    def swinging_w(self, mean_w: Values, core_mhz: Values, mem_mhz: Values) -> Values:
        """At a lower clock the kernels stretch, and the quiet phases count for less."""
        return (mean_w - self.idle_w(core_mhz, mem_mhz)) * at_most(core_mhz / self.timed_mhz, 1.0) ** 2

    def idle_w(self, core_mhz: Values, mem_mhz: Values) -> Values:
        """With the clocks set and no kernel running."""
        return self.voltage_squared(core_mhz) * self.leak_w + self.board_w + self.mem_w_per_mhz * mem_mhz

    def ratio_log_error(self, core_mhz: Values, mem_mhz: Values, reference: ClockPair) -> Values:
        """The 90% half-width of log power here less log power at the reference."""
        return self._variance(core_mhz / reference.core_mhz, mem_mhz / reference.mem_mhz) ** 0.5

    def log_error(self, core_mhz: Values, mem_mhz: Values) -> Values:
        variance = self._variance(core_mhz / self.anchor_core_mhz, mem_mhz / self.anchor_mem_mhz)
        # An estimate is about as far off at any clocks, so the two do not add up.
        return maximum(self.anchor_error, variance**0.5)

    def _variance(self, core_ratio: Values, mem_ratio: Values) -> Values:
        along_core = self.core_error**2 * abs(np.log(core_ratio)) ** (2 * self.error_exponent)
        return along_core + self.mem_error**2 * abs(np.log(mem_ratio)) ** (2 * self.error_exponent)

    def terms_w(self, core_mhz: Values, mem_mhz: Values, time_ms: Values) -> Floats:
        """The six terms of `power_w` along a new first axis, in the order of the fields."""
        squared = self.voltage_squared(core_mhz)
        factors = (1.0, mem_mhz, squared, squared * core_mhz, squared / time_ms, 1 / time_ms)
        terms = list(map(mul, self, factors))
        zero = 0 * sum(terms)  # of the shape that they broadcast to
        return np.array([term + zero for term in terms])

    def map(self, function: Callable[[Values], Values]) -> "PowerCurve":
        return PowerCurve(*map(function, self))

    def scaled(self, scales: Iterable[Values]) -> "PowerCurve":
        """With each of the six terms times its own scale."""
        sizes = [size * scale for size, scale in zip(self[:TERMS], scales, strict=True)]
        return PowerCurve(*sizes, *self[TERMS:])

    def fitted(
        self, core_mhz: Floats, mem_mhz: Floats, time_ms: Floats, power_w: Floats, is_sweep: Values = False
    ) -> "PowerCurve":
        """Refitted to these readings, with each term and the voltage's rise kept near its present size.

        They lie along the first axis, and NaN power stands for none.
        """
        known = ~np.isnan(power_w)
        counts = np.add.reduce(known)
        repeats = maximum(is_sweep * counts / _INDEPENDENT_READINGS, 1)
        stiffness = _STIFFNESSES[1 * is_sweep] * repeats[..., None, None]
        curve, log_scales = self, np.zeros(stiffness.shape[:-1])
        log_w, past_knee_mhz = np.log(np.where(known, power_w, 1)), np.maximum(core_mhz - self.knee_mhz, 0)
        for _ in range(3):  # Gauss-Newton steps
            terms_w = curve.terms_w(core_mhz, mem_mhz, time_ms)
            total_w = np.add.reduce(terms_w)
            rises = past_knee_mhz * curve.rise_per_mhz, past_knee_mhz**2 * curve.rise_per_mhz2
            by_voltage_w = 2 * np.add.reduce(terms_w[2:5]) / (1 + rises[0] + rises[1])
            slopes = (np.concatenate([terms_w, by_voltage_w * rises]) * (known / total_w)).T
            pull = slopes.mT @ (log_w - np.log(total_w)).T[..., None] - stiffness @ log_scales[..., None]
            step = np.linalg.solve(slopes.mT @ slopes + stiffness, pull)[..., 0]
            # Power is linear in a term, so a long step in its logarithm would overshoot.
            log_scales += np.sign(step) * np.log1p(abs(step))
            *scales, rise, bend = np.exp(log_scales).T
            curve = self.scaled(scales)._replace(
                rise_per_mhz=self.rise_per_mhz * rise, rise_per_mhz2=self.rise_per_mhz2 * bend
            )
        # The first reading becomes the anchor.
        first = known.argmax(axis=0), *np.indices(counts.shape, sparse=True)
        return curve._replace(
            anchor_core_mhz=where(counts > 0, core_mhz[first], self.anchor_core_mhz),
            anchor_mem_mhz=where(counts > 0, mem_mhz[first], self.anchor_mem_mhz),
            anchor_error=where(counts > 0, minimum(self.anchor_error, READING_ERROR), self.anchor_error),
        )
