"""How busy each unit that draws power is, with typical values where a profile does not say."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import anywhere, fmax, fmin, isnan, maximum
from dvfsmodel.profiles.profile import WARP_THREADS, Profile
from dvfsmodel.profiles.utilisation import Utilisation, utilisation

UNITS = ("active", "dram", "issue", "fp32", "fp64", "fp16", "tensor", "shared", "l1", "l2")
ACTIVE, DRAM, ISSUE, SHARED, L2 = map(UNITS.index, ("active", "dram", "issue", "shared", "l2"))
PIPES = slice(UNITS.index("fp32"), UNITS.index("l1"))
# Medians of the H100's kernels that use over half of the arithmetic's peak.
ISSUED_PER_OPERATION, SHARED_PER_ARITHMETIC, L2_PER_TENSOR, H100_TENSOR_FLOPS = 1.25, 0.8, 0.9, 4096
L2_PER_DRAM = 0.35  # all of DRAM's traffic passes through L2, which is about three times as wide
REUSING_ARITHMETIC = 0.2  # from this share of its peak on, L2 mostly serves operands that DRAM never sees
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
    implied_share: float = 1.0  # how far the work that one unit implies in others is believed

    def activity(self, columns: Columns, gpu: Gpu) -> Activity:
        """Unknown units get typical values, in proportion to what is known to be busy."""
        shares = utilisation(columns, gpu)
        seen, typical = _units(shares), self.means
        if not anywhere(isnan(seen)):
            return Activity(shares, seen.T, seen.T)
        guesses = np.multiply.outer(typical, fmin(seen[ACTIVE] / typical[ACTIVE], 1))
        implied = self.implied_share * _implied(shares, gpu)
        arithmetic = fmax(fmax(shares.fp32, shares.fp64), fmax(shares.tensor, 0))
        l2_per_dram = self.implied_share * L2_PER_DRAM * maximum(1 - arithmetic / REUSING_ARITHMETIC, 0)
        beside_dram = maximum(guesses[L2] - l2_per_dram * guesses[DRAM], 0)
        guesses[L2] = beside_dram + l2_per_dram * first_known(seen[DRAM], guesses[DRAM])
        guesses[ISSUE] = first_known(seen[ISSUE], maximum(guesses[ISSUE], implied[ISSUE]))
        guesses[PIPES] = np.multiply.outer(typical[PIPES], guesses[ISSUE] / typical[ISSUE])
        return Activity(shares, seen.T, first_known(seen, np.maximum(guesses, implied)).T)

    def updated(self, workloads: Sequence[Profile], gpu: Gpu) -> "Typical":
        """Synthetic kernels are made to be extreme, so only real ones count."""
        real = [each for each in workloads if not each.synthetic]
        if not real:
            return self
        seen = self.activity(Columns(real), gpu).seen
        known = np.ma.masked_invalid(seen)
        counts = known.count(axis=0)
        # The mean of a unit that most kernels leave idle would come from the few that fill it.
        means = np.ma.minimum(known.mean(axis=0), 2 * np.ma.median(known, axis=0))  # type: ignore[no-untyped-call]
        means[UNITS.index("tensor")] = 0  # more instructions never mean more of it, unless a profile says so
        found = np.array([means.filled(0), known.std(axis=0).filled(0)])
        return Typical(
            *((found * counts + np.array(self[:2]) * PRIOR_KERNELS) / (counts + PRIOR_KERNELS)).tolist()
        )


def _implied(shares: Utilisation, gpu: Gpu) -> Floats:
    """Arithmetic has to be issued and fed."""
    sm = gpu.sm
    lanes = fmax(shares.fp32, 0) * sm.fp32_lanes + fmax(shares.fp64, 0) * sm.fp64_lanes
    tensor = fmax(shares.tensor, 0) * min(sm.tensor_flops / H100_TENSOR_FLOPS, 1)
    implied = np.zeros((len(UNITS), *lanes.shape))
    implied[ISSUE] = ISSUED_PER_OPERATION * lanes / (WARP_THREADS * sm.issue_slots)
    implied[SHARED] = SHARED_PER_ARITHMETIC * (lanes / (WARP_THREADS * sm.issue_slots) + tensor)
    implied[L2] = L2_PER_TENSOR * tensor
    return np.minimum(implied, 1)


def _units(shares: Utilisation) -> Floats:
    # The SM's figure is that of its busiest unit, which is often the one that loads and stores.
    half_of_l1 = shares.busiest_in_l1 / 2
    issue = fmax(shares.busiest_in_sm - half_of_l1, shares.busiest_in_sm / 2)
    filled = shares._replace(
        issue=first_known(shares.issue, issue),
        shared=first_known(shares.shared, half_of_l1),
        l1=first_known(shares.l1, half_of_l1),
    )
    return np.array([getattr(filled, unit) for unit in UNITS])
