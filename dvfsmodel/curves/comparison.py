"""A setting beside the reference: slowdown, saving, and whether it keeps the limits."""

from collections.abc import Callable

import numpy as np

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.curves.choice import Goal, Prediction, Setting
from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_curve import NO_LIMIT
from dvfsmodel.curves.run import Run

STEADY_SHARE = 0.6  # of a typical kernel's power: idle and clock terms, as against the energy of its work
ROUNDING = 1e-9  # so that the reference meets a slowdown limit of zero


class Comparison:
    __slots__ = ("_goal", "_host_ms", "_reference_clocks", "_run_at", "_setting", "reference", "run")

    def __init__(
        self,
        run_at: Callable[[Values, Values, Values], Run],
        setting: Setting,
        reference: Run,
        reference_clocks: ClockPair,
        goal: Goal,
        host_ms: Values,
    ) -> None:
        self._run_at, self._setting, self._goal, self._host_ms = run_at, setting, goal, host_ms
        self.run, self.reference, self._reference_clocks = run_at(*setting), reference, reference_clocks

    def prediction(self) -> Prediction[Values]:
        run, host_ms = self.run, self._host_ms
        time_error, slowdown_error = self._errors(lambda run: run.time_error(), self._slowdown_error)
        figures: list[Values] = [*self._setting[:2]]
        figures += [bound + host_ms for bound in _with_bounds(run.time_ms, time_error)]
        figures += [
            (bound + host_ms) / (self.reference.time_ms + host_ms) - 1
            for bound in _with_bounds(run.time_ms, slowdown_error)
        ]
        known = dict(zip(Prediction._fields, figures, strict=False)) | {"running_core_mhz": run.running_mhz}
        if run.has_power:
            known |= self._energy_figures(slowdown_error)
        values = known.values()
        has_arrays = any(type(each) is np.ndarray and each.ndim for each in values)
        shaped = np.broadcast_arrays(*values) if has_arrays else map(float, values)
        return Prediction(**dict(zip(known, shaped, strict=True)))

    def best(self) -> tuple[Values, Values]:
        """The index of the best along the first axis, or the closest; and if it keeps the limits."""
        run, goal = self.run, self._goal
        cost = run.time_ms if goal.objective == "time" else self._energy_mj(run)
        if goal.objective == "edp":
            cost = cost * (run.time_ms + self._host_ms)
        excess = None if goal.max_slowdown is None else self.over_slowdown(goal.max_slowdown)
        if goal.power_cap_w is not None:
            over_cap = run.capped_w() / goal.power_cap_w - 1
            excess = over_cap if excess is None else np.maximum(excess, over_cap)
        if excess is None:
            return cost.argmin(axis=0), True
        # One search does both: a cost is mapped below zero, where it beats any excess.
        rank = np.where(excess > ROUNDING, excess, -1 / cost)
        return rank.argmin(axis=0), rank.min(axis=0) < 0

    def over_slowdown(self, max_slowdown: Values) -> Values:
        """By what share the upper end of the time's interval exceeds the time allowed."""
        [error] = self._errors(self._slowdown_error)
        allowed_ms = (self.reference.time_ms + self._host_ms) * (1 + max_slowdown) - self._host_ms
        return self.run.time_ms * np.exp(error) / allowed_ms - 1

    def _errors(self, *errors_of: Callable[[Run], Values]) -> list[Values]:
        """Of time. Where a limit holds the card back, an error in power is one in the clock too."""
        run, reference = self.run, self.reference
        errors = [error_of(run) for error_of in errors_of]
        is_held = reference.running_mhz < self._reference_clocks.core_mhz
        is_other = run.limit_w is not reference.limit_w and run.limit_w != reference.limit_w
        if is_held is False and is_other is False:
            return errors
        level, of_clock = reference.power_error(), 0.0
        if np.any(is_held):  # work that draws less than was thought ran faster at the reference
            of_clock = np.maximum(self._log_slowdown(level, level) * is_held, 0)
        if not np.any(is_other):
            return [np.hypot(error, of_clock) for error in errors]
        # Work that draws more is slowed as by a lower limit. What that limit adds is calibrated as a whole.
        at_ceiling = self._run_at(*self._reference_clocks, self._setting.power_limit_w)
        margin = np.hypot(level, at_ceiling.power_ratio_error(reference))
        of_lower = np.maximum(self._log_slowdown(-margin, -level) * is_other, of_clock)
        unchanged = self._run_at(*self._setting[:2], reference.limit_w)
        share = np.where(run.limit_w < reference.limit_w, run.hold_error_scale() ** 2, 1)
        variances = (
            (error**2 + of_lower**2, error_of(unchanged) ** 2 + of_clock**2)
            for error, error_of in zip(errors, errors_of, strict=True)
        )
        return [np.sqrt(share * whole + (1 - share) * np.minimum(own, whole)) for whole, own in variances]

    def _slowdown_error(self, run: Run) -> Values:
        return run.slowdown_error(self.reference)

    def _log_slowdown(self, log_change: Values, reference_log_change: Values) -> Values:
        """How much the slowdown grows if both limits change by these logarithms."""
        run, reference = self.run, self.reference
        here = self._run_at(*self._setting[:2], run.limit_w * np.exp(log_change))
        there = self._run_at(*self._reference_clocks, reference.limit_w * np.exp(reference_log_change))
        return np.log(here.time_ms / run.time_ms * reference.time_ms / there.time_ms)

    def _energy_figures(self, slowdown_error: Values) -> dict[str, Values]:
        run = self.run
        power_w, energy_mj = run.power_w(), self._energy_mj(run)
        # The node's draw is known. Of the GPU's, only the part that runs on adds up over a longer time.
        drawn_w = power_w + run.idle_w() * self._host_ms / run.time_ms if self._goal.counts_node else power_w
        power_error_w = run.power_ratio_error(self.reference) * drawn_w
        time_error_w = slowdown_error * (STEADY_SHARE * power_w + self._goal.static_power_w)
        error = np.hypot(power_error_w, time_error_w) * run.time_ms / energy_mj
        ratio, least_ratio, most_ratio = _with_bounds(energy_mj / self._energy_mj(self.reference), error)
        return {
            "power_w": power_w,
            "power_low_w": np.maximum(
                power_w / np.exp(run.power_error()), np.minimum(run.least_w(), power_w)
            ),
            "power_high_w": run.power_high_w(),
            "energy_mj": energy_mj,
            "energy_saving": 1 - ratio,
            "energy_saving_low": 1 - most_ratio,
            "energy_saving_high": 1 - least_ratio,
            "power_limit_w": np.where(run.limit_w < NO_LIMIT, run.limit_w, np.inf),
        }

    def _energy_mj(self, run: Run) -> Values:
        static_w = self._goal.static_power_w
        if not self._goal.counts_node:
            return run.power_w() * run.time_ms
        return (run.power_w() + static_w) * run.time_ms + (run.idle_w() + static_w) * self._host_ms


def _with_bounds(value: Values, error: Values) -> tuple[Values, Values, Values]:
    factor = np.exp(error)
    return value, value / factor, value * factor
