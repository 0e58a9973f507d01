"""The figures of some work at given clocks. Each is computed only if it is asked for."""

from typing import Any, Protocol

import numpy as np

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.curves.clocks import Values, at_most
from dvfsmodel.curves.power_curve import NO_LIMIT, PowerCurve
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.elementwise import anywhere


class Run(Protocol):
    """Errors are 90% half-widths of logarithms. A `reference` is another run of the same work."""

    running_mhz: Values
    time_ms: Values

    @property
    def has_power(self) -> bool: ...
    @property
    def limit_w(self) -> Values: ...
    def time_error(self) -> Values: ...
    def slowdown_error(self, reference: Any) -> Values: ...
    def hold_error_scale(self) -> Values: ...
    def power_w(self) -> Values: ...
    def power_error(self) -> Values: ...
    def power_ratio_error(self, reference: Any) -> Values: ...
    def power_high_w(self) -> Values: ...
    def capped_w(self) -> Values: ...  # what a power cap is compared with
    def idle_w(self) -> Values: ...
    def least_w(self) -> Values: ...


class KernelRun:
    """One kernel, or arrays of kernels, each under the power limit on its own."""

    __slots__ = (
        "_core_mhz",
        "_error_at",
        "_mem_mhz",
        "_power",
        "_power_w",
        "_time",
        "running_mhz",
        "time_ms",
    )

    def __init__(
        self, time: TimeCurve, power: PowerCurve | None, core_mhz: Values, mem_mhz: Values, known_mhz: Values
    ) -> None:
        """A ceiling above `known_mhz` is only an estimate, so the errors go on growing past it."""
        self._time, self._power, self._core_mhz, self._mem_mhz = time, power, core_mhz, mem_mhz
        self._power_w: Values = None
        self.running_mhz = error_mhz = core_mhz
        if power is not None and not (type(power.ceiling_mhz) is float and power.ceiling_mhz >= NO_LIMIT):
            self.running_mhz = power.running_mhz(core_mhz, mem_mhz)
            if anywhere(power.ceiling_mhz < known_mhz):
                error_mhz = at_most(core_mhz, power.ceiling_mhz + NO_LIMIT * (power.ceiling_mhz >= known_mhz))
        self._error_at = error_mhz, mem_mhz
        self.time_ms = time.formula.time_ms(self.running_mhz, mem_mhz)

    @property
    def has_power(self) -> bool:
        return self._power is not None

    @property
    def limit_w(self) -> Values:
        return NO_LIMIT if self._power is None else self._power.set_limit_w

    def time_error(self) -> Values:
        return self._time.log_error(*self._error_at)

    def slowdown_error(self, reference: "KernelRun") -> Values:
        return self._time.slowdown_log_error(*self._error_at, reference._error_at)

    def hold_error_scale(self) -> Values:
        return self._known_power().hold_error_scale

    def power_w(self) -> Values:
        if self._power_w is None:
            self._power_w = self._known_power().power_w(self._core_mhz, self._mem_mhz, self.time_ms)
        return self._power_w

    def peak_w(self) -> Values:
        """What the card compares with its limit."""
        return self._known_power().peak_w(self._core_mhz, self._mem_mhz, self.time_ms)

    def power_error(self) -> Values:
        return self._known_power().log_error(*self._error_at)

    def power_ratio_error(self, reference: "KernelRun") -> Values:
        return self._known_power().ratio_log_error(*self._error_at, ClockPair(*reference._error_at))

    def power_high_w(self) -> Values:
        return at_most(self.power_w() * np.exp(self.power_error()), self._known_power().limit_w)

    capped_w = power_high_w

    def idle_w(self) -> Values:
        return self._known_power().idle_w(self.running_mhz, self._mem_mhz)

    def least_w(self) -> Values:
        return self._known_power().least_w

    def _known_power(self) -> PowerCurve:
        if self._power is None:
            raise no_power_model()
        return self._power


def no_power_model() -> DvfsError:
    return DvfsError(
        "This model has no power part, so it gives time only. "
        "Train it on measurements that have a power_w column."
    )
