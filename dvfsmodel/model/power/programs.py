"""Kernels that share a timeline, and so share a clock and a mean power."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_limit import HELD_PHASE, busy_share
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.profiles.timeline import Timeline


class Programs:
    """A profile on no timeline is a program of its own."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        members: dict[Timeline, list[int]] = {}
        for index, profile in enumerate(profiles):
            if profile.timeline:
                members.setdefault(profile.timeline, []).append(index)
        self._parts = []
        shares: Values = np.ones(len(profiles)) if members else np.float64(1)
        self.unpaused_share = shares  # of each kernel's program's time
        for timeline, indices in members.items():
            busy_ms = timeline.busy_ms[[profiles[index].timeline_index for index in indices]]
            wall_ms = timeline.wall_ms(np.ones_like(timeline.busy_ms))
            share = busy_share(timeline.busy_ms.sum(), wall_ms, timeline.paused_ms)
            shares[indices] = busy_share(timeline.busy_ms.sum(), wall_ms) / share
            # Kernels that were filtered out are taken to be like the rest.
            self._parts.append((indices, share * busy_ms / busy_ms.sum(), timeline.power_w))

    def mean(self, above_idle_w: Floats) -> Floats:
        """For each kernel, along the last axis, the mean that the limit sees: long pauses aside."""
        means_w = above_idle_w.copy()
        for indices, weights, _ in self._parts:
            means_w[..., indices] = (above_idle_w[..., indices] @ weights)[..., None]
        return means_w

    def typical(self, values: Floats) -> Floats:
        """Likewise, over the time that kernels run."""
        return self.mean(values) / self.mean(np.ones_like(values)) if self._parts else values

    def ran_slower(self, core_mhz: Floats) -> NDArray[np.bool_]:
        """Kernels seen well under their program's highest clock ran in a phase that the limit held back."""
        is_slower = np.zeros(len(core_mhz), dtype=bool)
        for indices, _, _ in self._parts:
            is_slower[indices] = core_mhz[indices] < HELD_PHASE * core_mhz[indices].max()
        return is_slower

    def readings_w(self, own_w: Floats) -> Floats:
        """Each kernel's program's mean power over its whole time, or NaN."""
        readings_w = self.mean(own_w)
        for indices, _, power_w in self._parts:
            readings_w[indices] = power_w or np.nan
        return readings_w
