"""How far a power curve may be off."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_curve import HOLD_ERROR_SCALE, READING_ERROR
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.model.power.readings import Points
from dvfsmodel.model.power.views import VIEWS
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.elementwise import hypot

TYPICAL_STEP = 0.4  # in log clock
WORK_SHARE = 0.5  # of a typical kernel's power, which an error in its time carries over to
_LOWER = float(np.exp(-TYPICAL_STEP))


class Errors(NamedTuple):
    """90% half-widths in log power, and weights. The defaults are round guesses."""

    level: float = 0.5  # of an estimate made with every unit's activity known
    unknown: float = 1.6  # times the deviation of the power of the units whose activity is not
    core: float = 0.15  # of the change over one unit of log clock
    mem: float = 0.15
    time: float = WORK_SHARE  # times the error of the time's own change
    exponent: float = 0.75  # how those three grow with the distance
    hold: float = HOLD_ERROR_SCALE  # times the error of time that a lower limit adds
    # The last two have an entry for each view. A wide estimate is least wrong in percent below its median.
    shares: Sequence[float] = (1.0,) * VIEWS  # times the estimate
    scales: Sequence[float] = (1.0,) * VIEWS  # times its error

    def of_estimate(self, unknown_share: Floats, views: Values, from_time: Values = 0.0) -> Values:
        own = np.array(self.scales)[views] * hypot(self.level, self.unknown * unknown_share)
        return hypot(hypot(own, READING_ERROR), from_time)

    def halfway_to(self, other: "Errors") -> "Errors":
        pairs: Any = zip(self, other, strict=True)
        return Errors._make(np.sqrt(np.multiply(*pair)).tolist() for pair in pairs)

    def of_slopes(self, time_errors: Floats) -> Floats:
        """Along the core clock and along the memory clock."""
        from_time = self.time * time_errors / TYPICAL_STEP**self.exponent
        return np.asarray(np.hypot((self.core, self.mem), from_time.T).T)


def time_errors(time: TimeCurve, at: Points) -> Floats:
    """Of the slowdown, a typical step down each clock."""
    core_mhz, mem_mhz = clocks = at[:2]
    steps = (_LOWER * core_mhz, mem_mhz), (core_mhz, _LOWER * mem_mhz)
    return np.array([time.slowdown_log_error(*step, clocks) for step in steps])
