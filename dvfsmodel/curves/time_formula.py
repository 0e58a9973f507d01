"""Time against both clocks in closed form, and the unconstrained shape that it is fitted through."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.profiles.columns import Floats

Number = Any  # a float or an array: the arithmetic is the same

# A shape holds the logarithms of these on its first axis; of `waiting`, the logarithm of the odds.
SHAPE = ("core", "dram", "waiting", "fixed", "sharpness", "core_exponent", "mem_exponent", "host")
# Any shape within the limits is monotone in both clocks, and cannot overflow at any plausible one.
LOWEST_SHAPE = np.log([1e-3, 1e-3, 1e-4, 1e-4, 1, 0.5, 0.5, 1e-4])
HIGHEST_SHAPE = np.log([8, 8, 1e4, 1e3, 32, 1.3, 1.5, 30])
_NEGLIGIBLE = -30  # in log; any less would underflow, which is slow


class TimeFormula(NamedTuple):
    """A time that no clock changes, plus the smooth maximum of four limits.

    The SMs' busiest units follow the core clock, and DRAM bandwidth the memory clock. Between the two the
    kernel is bound by latency, which follows both. A job that waits for its host follows neither.
    """

    scale_ms: Number
    base_core_mhz: Number
    base_mem_mhz: Number
    core: Number  # the limits at the base clocks, where the one of latency is 1
    dram: Number
    waiting: Number  # the share of the latency that is spent waiting for DRAM
    fixed: Number
    sharpness: Number
    core_exponent: Number
    mem_exponent: Number
    host: Number = 0.0

    def time_ms(self, core_mhz: Number, mem_mhz: Number) -> Number:
        scale_ms, base_core, base_mem, core, dram, waiting, fixed, p, core_exponent, mem_exponent, host = self
        c = (base_core / core_mhz) ** core_exponent
        m = (base_mem / mem_mhz) ** mem_exponent
        latency = (1 - waiting) * c + waiting * m
        return scale_ms * (fixed + ((core * c) ** p + (dram * m) ** p + latency**p + host**p) ** (1 / p))


def unscaled_formula(shape: Floats, base_core_mhz: Number = 1.0, base_mem_mhz: Number = 1.0) -> TimeFormula:
    core, dram, odds, *others = np.exp(shape)
    return TimeFormula(1.0, base_core_mhz, base_mem_mhz, core, dram, odds / (1 + odds), *others)


def within_limits(shape: Floats) -> Floats:
    lowest, highest = _limits(shape.ndim, shape.dtype)
    return np.asarray(np.minimum(np.maximum(shape, lowest), highest))


@cache
def _limits(dimensions: int, dtype: Any) -> tuple[Floats, Floats]:
    axes = (slice(None), *[None] * (dimensions - 1))
    return LOWEST_SHAPE[axes].astype(dtype), HIGHEST_SHAPE[axes].astype(dtype)


class Terms:
    """The formula in logarithms, with its derivatives, for fitting. It keeps its arguments' precision.

    `core` and `mem` are the logarithms of the base clock over the clock. They broadcast with `shape[0]`.
    """

    def __init__(self, shape: Floats, core: Floats, mem: Floats) -> None:
        odds, self._fixed, self._p, core_exponent, mem_exponent = np.exp(shape[2:7])
        self._c, self._m = c, m = core_exponent * core, mem_exponent * mem
        self._odds, self._for_dram, self._one_and_odds = odds, odds * np.exp(m), 1 + odds
        self._latency = np.exp(c) + self._for_dram  # times 1 + odds
        limits = np.empty((4, *self._latency.shape), self._latency.dtype)
        limits[0], limits[1], limits[3] = shape[0] + c, shape[1] + m, shape[7]
        limits[2] = np.log(self._latency / self._one_and_odds)
        largest = np.maximum.reduce(limits)
        self._logs = np.maximum((limits - largest) * self._p, _NEGLIGIBLE)
        self._powers = np.exp(self._logs)
        self._sum = np.add.reduce(self._powers)
        self._log_sum = np.log(self._sum)
        self._limited = np.exp(largest + self._log_sum / self._p)
        self._time = self._fixed + self._limited
        self.log_time: Floats = np.log(self._time)  # up to a constant

    def slopes(self) -> Floats:
        """The derivatives of `log_time` by each number of the shape, on a new first axis."""
        limited = self._limited / self._time
        core, dram, latency, host = shares = self._powers * (limited / self._sum)
        of_dram = latency * self._for_dram / self._latency
        return np.array([
            core,
            dram,
            of_dram - latency * (self._odds / self._one_and_odds),
            self._fixed / self._time,
            (np.add.reduce(shares * self._logs) - limited * self._log_sum) / self._p,
            (core + latency - of_dram) * self._c,
            (dram + of_dram) * self._m,
            host,
        ])  # fmt: skip
