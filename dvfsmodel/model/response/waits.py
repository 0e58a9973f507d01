"""Time that a kernel is known to spend waiting, which no clock changes."""

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.time_formula import SHAPE, unscaled_formula, within_limits
from dvfsmodel.model.base_time.placement import placement_of
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.elementwise import anywhere, minimum
from dvfsmodel.profiles.kinds import waits_for_others
from dvfsmodel.profiles.profile import Profile

MOST_WAITING = 0.998  # of a kernel's time: the formula needs a little that follows the clocks


def waiting_shares(columns: Columns, gpu: Gpu) -> Floats:
    """All of a collective's time on a timeline, and what the source of a kernel sleeps for."""
    return minimum(columns.column(_waiting_share(each, gpu) for each in columns.profiles), MOST_WAITING)


def _waiting_share(profile: Profile, gpu: Gpu) -> float:
    if profile.timeline:
        return waits_for_others(profile.kernel)
    if profile.emulation and profile.emulation.path_sleep_ms and profile.time_ms:
        waves = np.ceil(placement_of(Columns([profile]), gpu).waves.item())
        return float(waves * profile.emulation.path_sleep_ms / profile.time_ms)
    return 0.0


def with_waiting(shapes: Floats, shares: Floats) -> Floats:
    """With these shares of the time at the base clocks added to the part that is fixed."""
    if not anywhere(shares):
        return shapes
    formula, shapes = unscaled_formula(shapes), shapes.copy()
    shapes[SHAPE.index("fixed")] += np.log1p(formula.time_ms(1, 1) / formula.fixed * shares / (1 - shares))
    return within_limits(shapes)
