"""What a learner sees of a launch. All are shares and ratios, so twice the work gets the same correction."""

from collections.abc import Iterable

import numpy as np

from dvfsmodel.model.base_time.costs import COSTS, PAID, UNITS
from dvfsmodel.model.base_time.physics import Demands
from dvfsmodel.model.base_time.work import Work
from dvfsmodel.profiles.columns import Floats

_RANKED = ("third unit", "second unit", "first unit", "all units")
_RATIOS = ("resident warps", "lockstep", "share of a wave", "warp efficiency")


def feature_names(costs: Iterable[str]) -> list[str]:
    return [*UNITS, *_RANKED, *(name for name in costs if COSTS[name].unit), *_RATIOS]


FEATURES = feature_names(COSTS)


def features_of(work: Work, demands: Demands, physical_ms: Floats) -> Floats:
    """A row for each of `FEATURES`."""
    units, placement = np.array(list(demands.values())), work.placement
    times_ms = np.concatenate([units, np.sort(units, axis=0)[-3:], [units.sum(axis=0)], work.loads_ms[PAID]])
    ratios = placement.resident_warps, placement.lockstep, 1 / placement.waves, work.warp_efficiency
    return np.concatenate([times_ms / physical_ms, ratios])
