"""Time that a kernel is known to spend waiting, which no clock changes."""

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.time_formula import SHAPE, unscaled_formula, within_limits
from dvfsmodel.model.base_time.placement import placement_of
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.kinds import waits_for_others

MOST_WAITING = 0.998  # of a kernel's time: the formula needs a little that follows the clocks


def waiting_shares(columns: Columns, gpu: Gpu) -> Floats:
    """All of a collective's time on a timeline, and what the source of a kernel sleeps for."""
    shares = np.zeros(len(columns))
    for at, each in enumerate(columns.profiles):
        if each.timeline:
            shares[at] = waits_for_others(each.kernel)
        elif each.emulation and each.emulation.path_sleep_ms:
            waves = np.ceil(placement_of(Columns([each]), gpu).waves[0])
            shares[at] = waves * each.emulation.path_sleep_ms / columns.time_ms[at]
    return np.minimum(shares, MOST_WAITING)


def with_waiting(shapes: Floats, shares: Floats) -> Floats:
    """With these shares of the time at the base clocks added to the part that is fixed."""
    if not shares.any():
        return shapes
    formula, shapes = unscaled_formula(shapes), shapes.copy()
    shapes[SHAPE.index("fixed")] += np.log1p(formula.time_ms(1, 1) / formula.fixed * shares / (1 - shares))
    return within_limits(shapes)
