"""How busy each unit that draws power is, with typical values where a profile does not say."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.profiles.utilisation import Utilisation, utilisation

UNITS = ("active", "dram", "issue", "fp32", "fp64", "fp16", "tensor", "shared", "l1", "l2")
ACTIVE, DRAM, ISSUE = 0, 1, 2
PIPES = slice(UNITS.index("fp32"), UNITS.index("l1"))
IDLE_ACTIVITY = 0.001
PRIOR_KERNELS = 3  # what earlier typical values weigh against new kernels


class Activity(NamedTuple):
    """A row for each profile, and a column for each of UNITS."""

    shares: Utilisation
    seen: Floats  # NaN is unknown
    completed: Floats


class Typical(NamedTuple):
    """Of each unit's activity, over a card's kernels."""

    means: Sequence[float] = (0.9, 0.4, 0.4, 0.1, 0.02, 0.0, 0.0, 0.2, 0.15, 0.2)
    deviations: Sequence[float] = (0.2, 0.3, 0.2, 0.1, 0.1, 0.05, 0.1, 0.25, 0.2, 0.15)
    issued_per_operation: float = 1.25  # instructions, in synthetic kernels above half of the arithmetic peak

    def activity(self, columns: Columns, gpu: Gpu) -> Activity:
        """Unknown units get typical values, in proportion to what is known to be busy."""
        shares = utilisation(columns, gpu)
        seen, typical = _units(shares), np.array(self.means)
        guesses = typical * np.fmin(seen[:, ACTIVE, None] / typical[ACTIVE], 1)
        if np.isnan(issue := seen[:, ISSUE]).any():
            sm = gpu.sm
            arithmetic = np.nansum([shares.fp32 * sm.fp32_lanes, shares.fp64 * sm.fp64_lanes], axis=0)
            least = self.issued_per_operation * arithmetic / (WARP_THREADS * sm.issue_slots)
            guesses[:, ISSUE] = np.maximum(guesses[:, ISSUE], np.minimum(least, 1))
            issue = first_known(issue, guesses[:, ISSUE])
        guesses[:, PIPES] = typical[PIPES] * issue[:, None] / typical[ISSUE]
        return Activity(shares, seen, first_known(seen, guesses))

    def updated(self, seen: Floats) -> "Typical":
        known = np.ma.masked_invalid(seen)
        counts = known.count(axis=0)
        # A unit that most kernels leave idle is taken to be idle: its mean would come from the few that fill it.
        means = known.mean(axis=0) * (2 * (seen > IDLE_ACTIVITY).sum(axis=0) >= counts)
        found = np.array([means.filled(0), known.std(axis=0).filled(0)])
        return Typical(
            *((found * counts + np.array(self[:2]) * PRIOR_KERNELS) / (counts + PRIOR_KERNELS)).tolist()
        )


def _units(shares: Utilisation) -> Floats:
    # The SM's figure is that of its busiest unit, which is often the one that loads and stores.
    half_of_l1 = shares.busiest_in_l1 / 2
    issue = np.fmax(shares.busiest_in_sm - half_of_l1, shares.busiest_in_sm / 2)
    filled = shares._replace(
        issue=first_known(shares.issue, issue),
        shared=first_known(shares.shared, half_of_l1),
        l1=first_known(shares.l1, half_of_l1),
    )
    return np.array([getattr(filled, unit) for unit in UNITS]).T
