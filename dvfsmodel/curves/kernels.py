"""What a Curve and a Fleet share: a time formula and a power formula for each kernel."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.curves.choice import Figure
from dvfsmodel.curves.clocks import INFINITY, ClockPairs, Values, checked_watts
from dvfsmodel.curves.power_curve import PowerCurve
from dvfsmodel.curves.power_limit import under_limit, with_reading, with_timing
from dvfsmodel.curves.run import KernelRun, no_power_model
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.profiles.elementwise import anywhere

_remembered = lru_cache(maxsize=4096)(under_limit)  # a scheduler asks one curve again and again


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Kernels(Tunable[Figure]):
    """Each number is a float for one kernel, or an array over many."""

    gpu_name: str
    launches: Values
    time: TimeCurve
    power: PowerCurve | None
    reference: ClockPair
    pairs: ClockPairs
    reference_power: PowerCurve | None = None  # where the reference is under another limit than `power`

    @property
    def has_power(self) -> bool:
        return self.power is not None

    def with_power_limit(self, limit_w: ArrayLike) -> Self:
        power = self._under(checked_watts("power_limit_w", limit_w))
        return replace(self, power=power, reference_power=self.reference_power or self.power)

    def fields_at(self, index: int | slice) -> dict[str, Any]:
        """The fields of one of the kernels, or of several."""

        def chosen(values: Values) -> Values:
            return at(values, index)

        return {
            "gpu_name": self.gpu_name,
            "launches": chosen(self.launches),
            "time": self.time.map(chosen),
            "power": self.power and self.power.map(chosen),
            "reference": ClockPair._make(map(chosen, self.reference)),
            "pairs": self.pairs,
            "reference_power": self.reference_power and self.reference_power.map(chosen),
        }

    def _run(self, core: Values, mem: Values, limit_w: Values = None) -> KernelRun:
        power = self.power if limit_w is None else self._under(limit_w)
        is_own_limit = limit_w is None and self.reference_power is None
        return KernelRun(self.time, power, core, mem, self.reference.core_mhz if is_own_limit else INFINITY)

    def _reference_run(self) -> KernelRun:
        core, mem = self.reference
        return KernelRun(self.time, self.reference_power or self.power, core, mem, core)

    def _host_launches(self) -> Values:
        return self.launches

    def _under(self, limit_w: Values) -> PowerCurve:
        if self.power is None:
            raise no_power_model()
        search = (
            _remembered if isinstance(limit_w, float) and type(self.time.timings) is tuple else under_limit
        )
        return search(self.time, self.reference_power or self.power, limit_w, *self.pairs.core_range_mhz)

    def _refined(self, core: Values, mem: Values, time_ms: Values, power_w: Values) -> dict[str, Any]:
        """The fields that one more measurement of each kernel changes. NaN stands for none."""
        if self.power is None:
            return {"time": self.time.refined(core, mem, time_ms)}
        lowest_mhz, top_mhz = self.pairs.core_range_mhz
        time, power = with_timing(self.time, self.power, core, mem, time_ms)
        if anywhere(power_w > 0):
            power = with_reading(time, power, core, mem, power_w, top_mhz)
        own = self.reference_power and under_limit(
            time, power, self.reference_power.set_limit_w, lowest_mhz, top_mhz
        )
        return {"time": time, "power": power, "reference_power": own}


def at(values: Values, index: int | slice) -> Values:
    """Of an array over the kernels. One value for all stays as it is."""
    if type(values) is np.ndarray and values.ndim:
        return values[index] if isinstance(index, slice) else values.item(index)
    return values if values is None or type(values) is str else float(values)
