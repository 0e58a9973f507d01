"""What is asked of the clocks, and what comes back."""

import math
from contextlib import suppress
from typing import Generic, Literal, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.curves.clocks import Values, checked, checked_watts
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats

Objective = Literal["energy", "edp", "time"]
OBJECTIVES = get_args(Objective)
Figure = TypeVar("Figure", float, Floats)

MOST_NODE_W = 20_000  # more than any server draws


class Choice(NamedTuple, Generic[Figure]):
    core_mhz: Figure
    mem_mhz: Figure


class Setting(NamedTuple):
    """Floats or arrays that broadcast. Without a power limit, the work keeps the one that it is under."""

    core_mhz: Values
    mem_mhz: Values
    power_limit_w: Values = None


class Prediction(NamedTuple, Generic[Figure]):
    """Everything about one clock pair. Bounds are of 90% intervals; without a power model, power is None."""

    core_mhz: Figure
    mem_mhz: Figure
    time_ms: Figure  # host time included, where given
    time_low_ms: Figure
    time_high_ms: Figure
    slowdown: Figure  # against the reference pair, as a fraction
    slowdown_low: Figure
    slowdown_high: Figure
    power_w: Figure | None = None  # the GPU's alone, while it runs kernels
    power_low_w: Figure | None = None
    power_high_w: Figure | None = None
    energy_mj: Figure | None = None  # the node's other power and host time included, where given
    energy_saving: Figure | None = None
    energy_saving_low: Figure | None = None
    energy_saving_high: Figure | None = None
    power_limit_w: Figure | None = None  # infinite where the card has none
    running_core_mhz: Figure | None = None  # under `core_mhz` where the power limit holds the card back


class UnmetLimits(DvfsError):
    """No pair keeps the limits. `closest` comes nearest; `met` marks the kernels that do keep them."""

    def __init__(self, message: str, closest: Choice[Values] | Setting, met: Values) -> None:
        super().__init__(message, closest, met)
        self.closest, self.met = closest, met

    def __str__(self) -> str:
        return str(self.args[0])


class Goal(NamedTuple):
    """The arguments of `best_clocks`. For a fleet, each number may be an array over the kernels."""

    objective: Objective = "energy"
    max_slowdown: Values = None
    power_cap_w: Values = None
    static_power_w: Values = 0.0
    host_time_s: Values = 0.0

    @staticmethod
    def of(
        objective: Objective = "energy",
        max_slowdown: ArrayLike | None = None,
        power_cap_w: ArrayLike | None = None,
        static_power_w: ArrayLike = 0.0,
        host_time_s: ArrayLike = 0.0,
    ) -> "Goal":
        """Checked."""
        if objective not in OBJECTIVES:
            raise DvfsError(f"The objective '{objective}' is unknown. Choose {', '.join(OBJECTIVES)}.")
        return Goal(
            objective,
            None if max_slowdown is None else checked_slowdown(max_slowdown),
            None if power_cap_w is None else checked_watts("power_cap_w", power_cap_w),
            checked("static_power_w", static_power_w, or_zero=True, most=MOST_NODE_W),
            checked("host_time_s", host_time_s, or_zero=True),
        )

    @property
    def counts_node(self) -> bool:
        extras = self.static_power_w + self.host_time_s
        return not isinstance(extras, float) or extras > 0


def checked_slowdown(slowdown: ArrayLike) -> Values:
    """0.05 and "5%" are the same. A bare 5 could mean 5% or 500%, so it is refused. Infinity is no limit."""
    if isinstance(slowdown, str) and slowdown.strip().endswith("%"):
        with suppress(ValueError):
            if 0 <= (percent := float(slowdown.strip()[:-1])) < math.inf:
                return percent / 100
    if isinstance(slowdown, float) and 0 <= slowdown <= 1:
        return float(slowdown)
    is_free = np.asarray(slowdown, dtype=object) == math.inf
    fraction = checked("max_slowdown", np.where(is_free, 0, np.asarray(slowdown, dtype=object)), or_zero=True)
    if (most := np.max(fraction, initial=0)) > 1:
        raise DvfsError(
            f"max_slowdown is a fraction up to 1, not {most:g}. For {most:g}%, pass {most / 100:g}."
        )
    if is_free.any():
        return np.where(is_free, math.inf, fraction)[()]
    return fraction
