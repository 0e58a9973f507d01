"""The calls that a kernel, a fleet of kernels and a whole program share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.curves.choice import Choice, Figure, Goal, Objective, Prediction, Setting, UnmetLimits
from dvfsmodel.curves.clocks import ClockPairs, Values, checked_watts
from dvfsmodel.curves.comparison import Comparison
from dvfsmodel.curves.run import Run, no_power_model
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats


class Tunable(ABC, Generic[Figure]):
    """Whatever has a setting to choose. `Figure` is what one setting gives: a float, or a fleet's array."""

    __slots__ = ()
    gpu_name: str
    reference: ClockPair  # slowdown and saving are measured against this pair, under the input's own limit
    pairs: ClockPairs

    @property
    @abstractmethod
    def has_power(self) -> bool: ...

    @abstractmethod
    def with_power_limit(self, limit_w: ArrayLike) -> Self:
        """The same work after `nvidia-smi -pl`: a core clock is then the most that it may run at."""

    @abstractmethod
    def _run(self, core: Values, mem: Values, limit_w: Values = None) -> Run: ...

    @abstractmethod
    def _reference_run(self) -> Run: ...

    @overload
    def time_ms(self, core_mhz: float, mem_mhz: float) -> Figure: ...
    @overload
    def time_ms(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Figure | Floats: ...
    def time_ms(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Values:
        return self._run(*self._checked(core_mhz, mem_mhz)).time_ms

    @overload
    def power_w(self, core_mhz: float, mem_mhz: float) -> Figure: ...
    @overload
    def power_w(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Figure | Floats: ...
    def power_w(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Values:
        return self._run(*self._checked(core_mhz, mem_mhz)).power_w()

    @overload
    def energy_mj(self, core_mhz: float, mem_mhz: float) -> Figure: ...
    @overload
    def energy_mj(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Figure | Floats: ...
    def energy_mj(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Values:
        run = self._run(*self._checked(core_mhz, mem_mhz))
        return run.time_ms * run.power_w()

    @overload
    def running_core_mhz(self, core_mhz: float, mem_mhz: float) -> Figure: ...
    @overload
    def running_core_mhz(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Figure | Floats: ...
    def running_core_mhz(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Values:
        """The clock that the card holds under its power limit."""
        return self.predict(core_mhz, mem_mhz).running_core_mhz

    def predict(
        self,
        core_mhz: ArrayLike,
        mem_mhz: ArrayLike,
        power_limit_w: ArrayLike | None = None,
        *,
        static_power_w: ArrayLike = 0.0,
        host_time_s: ArrayLike = 0.0,
    ) -> Prediction[Values]:
        """Time, power, energy, slowdown and saving with their intervals, all of one shape."""
        limit_w = None if power_limit_w is None else checked_watts("power_limit_w", power_limit_w)
        goal = Goal.of(static_power_w=static_power_w, host_time_s=host_time_s)
        return self.compare(Setting(*self._checked(core_mhz, mem_mhz), limit_w), goal).prediction()

    def best_clocks(
        self,
        objective: Objective = "energy",
        max_slowdown: ArrayLike | None = None,
        power_cap_w: ArrayLike | None = None,
        *,
        static_power_w: ArrayLike = 0.0,
        host_time_s: ArrayLike = 0.0,
        pairs: Iterable[tuple[float, float]] | None = None,
    ) -> Choice[Figure]:
        """The pair of least energy, energy-delay product ("edp") or time.

        The upper ends of the intervals of slowdown and of power keep the limits. Where no pair does,
        `UnmetLimits` is raised, and holds the closest.
        """
        goal = Goal.of(objective, max_slowdown, power_cap_w, static_power_w, host_time_s)
        among = self.pairs if pairs is None else ClockPairs.of(pairs)
        return Choice(*self._kept(Setting(*among.for_search), goal)[:2])

    def best_power_limit(
        self,
        limits_w: ArrayLike,
        objective: Objective = "energy",
        max_slowdown: ArrayLike | None = None,
        power_cap_w: ArrayLike | None = None,
        *,
        static_power_w: ArrayLike = 0.0,
        host_time_s: ArrayLike = 0.0,
    ) -> Figure:
        """The best of these power limits, as `best_clocks` judges pairs, at the highest reference clocks."""
        goal = Goal.of(objective, max_slowdown, power_cap_w, static_power_w, host_time_s)
        core, mem = (float(np.max(clocks)) for clocks in self.reference)
        among = Setting(core, mem, np.atleast_1d(checked_watts("limits_w", limits_w)))
        best: Figure = self._kept(among, goal).power_limit_w
        return best

    def pareto_front(
        self: "Tunable[float]",
        *,
        static_power_w: float = 0.0,
        host_time_s: float = 0.0,
        pairs: Iterable[tuple[float, float]] | None = None,
    ) -> list[Prediction[float]]:
        """The pairs that no other beats on both time and energy, fastest first."""
        among = Setting(*ClockPairs.of(self.pairs if pairs is None else pairs).arrays)
        return self.front(among, Goal.of(static_power_w=static_power_w, host_time_s=host_time_s))

    def front(self: "Tunable[float]", among: Setting, goal: Goal) -> list[Prediction[float]]:
        """Of these settings, those that no other beats on both time and energy."""
        if not self.has_power:
            raise no_power_model()
        everywhere = self.compare(among, goal).prediction()
        order = np.lexsort(np.array([everywhere.energy_mj, everywhere.time_ms]))
        energy_mj = np.asarray(everywhere.energy_mj)[order]
        least_before = np.minimum.accumulate(np.append(np.inf, energy_mj[:-1]))
        return [Prediction(*row) for row in np.array(everywhere).T[order[energy_mj < least_before]].tolist()]

    def compare(self, setting: Setting, goal: Goal) -> Comparison:
        """A setting that has been checked, beside the reference."""
        host_ms = 1000 * goal.host_time_s / self._host_launches()
        return Comparison(self._run, setting, self._reference_run(), self.reference, goal, host_ms)

    def choose(self, among: Setting, goal: Goal) -> tuple[Setting, Values]:
        """The best of arrays of settings, or the closest where none keeps the limits; and whether it does."""
        if np.ndarray in map(type, goal):
            raise DvfsError("Each limit must be one number here. A fleet takes one for each of its kernels.")
        index, met = self.compare(among, goal).best()
        return Setting(*[each.item(index) if type(each) is np.ndarray else each for each in among]), met

    def why_unmet(self, closest: Setting, met: Values, goal: Goal) -> str:
        first = int(np.argmin(met))

        def at_first(values: Values) -> float:
            return float(np.broadcast_to(values, met.shape).flat[first])

        there = self.compare(closest, goal)
        limits, reached = [], []
        if goal.max_slowdown is not None:
            limits.append(f"a slowdown of {at_first(goal.max_slowdown):.1%}")
            reached.append(f"be {at_first(there.prediction().slowdown_high):.1%} slower")
        if goal.power_cap_w is not None:
            limits.append(f"{at_first(goal.power_cap_w):g} W")
            reached.append(f"draw {at_first(there.run.capped_w()):.0f} W")
        others = f" (nor {met.size - met.sum() - 1} more of the kernels)" if (~met).sum() > 1 else ""
        knob, setting = "clock pair", f"{at_first(closest.core_mhz):g}/{at_first(closest.mem_mhz):g} MHz"
        if closest.power_limit_w is not None:
            knob, setting = "power limit", f"{at_first(closest.power_limit_w):g} W"
        return (
            f"No {knob} of the {self.gpu_name} is sure to keep {self._name(first)} within "
            f"{' and '.join(limits)}{others}. The closest is {setting}, "
            f"where it may {' and '.join(reached)}. Relax a limit."
        )

    def _kept(self, among: Setting, goal: Goal) -> Setting:
        best, met = self.choose(among, goal)
        if met is True or met is np.True_ or met.all():
            return best
        closest = Choice(*best[:2]) if best.power_limit_w is None else best
        raise UnmetLimits(self.why_unmet(best, met, goal), closest, met)

    def _checked(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> tuple[Values, Values]:
        return self.pairs.checked(core_mhz, mem_mhz)

    def _host_launches(self) -> Values:
        """How many launches share the host's time."""
        return 1.0

    def _name(self, index: int) -> str:
        return "the program"
