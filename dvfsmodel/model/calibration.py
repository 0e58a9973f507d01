"""What out-of-fold misses decide: how wide an interval is, and how far a learner is believed.

A miss is the logarithm of a measured value over its prediction. An error is the half-width of a 90% interval,
on the same scale. Misses given here must come from fits that never saw the missed kernel's family.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dvfsmodel.profiles.columns import Floats

COVERAGE = 0.9
PRIOR_FAMILIES = 3  # what an earlier calibration weighs against new misses
MOST_EARLIER = 20  # families: however many other cards have, this one may differ from them
SMALLEST_MISS = 0.003  # measurements do not repeat any better
_SOFTNESS = 20  # rounds the corner of the quantile loss, for the optimiser
_PULL = 0.12  # toward the starting coefficients, against the loss of one family
_TRUSTS = np.linspace(0, 1, 11)

Families = Sequence[str] | np.ndarray[Any, Any]


def error_scale(
    misses: Floats, errors: Floats | float, families: Families, weights: Any = 1.0, *, earlier: int = 0
) -> float:
    """The factor by which `errors` must grow to hold nine misses in ten. It stays near 1 for few families.

    `families` names each row of `misses`. `errors` and `weights` broadcast to `misses`, where NaN is no miss.
    `earlier` is how many families, of any card, have set `errors` already.
    """
    weights = np.where(np.isnan(misses), 0, weights)
    if not weights.any():
        return 1.0
    count = len(set(np.asarray(families)[weights.reshape(len(misses), -1).any(axis=1)].tolist()))
    sizes = (np.maximum(np.abs(misses), SMALLEST_MISS) / errors)[weights > 0]
    # As in conformal prediction, few families call for a higher quantile. Half the usual step suits
    # families that each bring several misses.
    level = min(COVERAGE * (1 + 0.5 / max(count, min(earlier, MOST_EARLIER))), 1)
    scale = np.quantile(sizes, level, weights=weights[weights > 0], method="inverted_cdf")
    return float(scale ** (count / (count + PRIOR_FAMILIES)))


def error_coefficients(
    errors_of: Any, start: Floats, misses: Floats, weights: Any = 1.0, *, families: int = 60
) -> Floats:
    """The coefficients with which `errors_of(coefficients)` best follows the 90th percentile of the misses.

    This is quantile regression, which few families hold near `start`. Follow it with `error_scale`.
    """
    from scipy.optimize import minimize

    shares = np.where(np.isnan(misses), 0, weights)
    shares, log_sizes = shares / shares.sum(), np.log(np.nan_to_num(np.abs(misses)) + SMALLEST_MISS)

    def loss(coefficients: Floats) -> float:
        excess = log_sizes - np.log(errors_of(coefficients))
        pinball = COVERAGE * excess + np.logaddexp(0, -_SOFTNESS * excess) / _SOFTNESS
        return float((shares * pinball).sum() + _PULL / families * ((coefficients - start) ** 2).sum())

    return np.asarray(minimize(loss, start, method="BFGS", options={"gtol": 1e-4}).x)


def trust(misses: Floats, corrections: Floats, families: Families, weights: Any = 1.0) -> float:
    """The share, from 0 to 1, of a learner's out-of-fold corrections that is worth applying.

    It is the share that leaves the least mean miss, shrunk as far as its gain could be chance among these
    families. So a learner that adds nothing gets 0.
    """
    weights = np.where(np.isnan(misses), 0, weights)
    left = np.nan_to_num(np.abs(misses - np.multiply.outer(_TRUSTS, corrections))) * weights
    by_row = left.reshape(len(_TRUSTS), len(misses), -1).sum(axis=-1)
    best = int(by_row.sum(axis=1).argmin())
    return float(_TRUSTS[best] * max(0, 1 - chance(by_row[0] - by_row[best], families) ** 2))


def chance(gains: Floats, families: Families) -> float:
    """The standard error of the families' mean gain, over that mean. It is infinite for no gain."""
    sums = np.bincount(np.unique(families, return_inverse=True)[1], gains)
    if len(sums) < 2 or sums.mean() <= 0:
        return np.inf
    return float(sums.std(ddof=1) / np.sqrt(len(sums)) / sums.mean())
