"""The widths of power's intervals, from out-of-fold misses."""

from collections.abc import Callable

import numpy as np

from dvfsmodel.model.calibration import PRIOR_FAMILIES, error_coefficients, error_scale
from dvfsmodel.model.power.errors import Errors
from dvfsmodel.model.power.misses import LevelMisses, LimitMisses, Misses, ResponseMisses
from dvfsmodel.model.power.views import VIEWS
from dvfsmodel.profiles.columns import Floats


def calibrated(start: Errors, misses: Misses) -> Errors:
    """Few families leave the errors near `start`."""
    return _of_limits(_of_response(_of_level(start, misses.level), misses.response), misses.limit)


def _of_level(start: Errors, level: LevelMisses) -> Errors:
    misses = level.misses - level.corrections
    in_views = [level.weights * (level.views == view) for view in range(VIEWS)]
    shares = [1.0] + [_least_wrong_share(start.shares[view], level, view) for view in range(1, VIEWS)]
    misses -= np.log(shares)[level.views]

    def errors_of(errors: Errors) -> Floats:
        return np.asarray(errors.of_estimate(level.unknown_shares, level.views))

    errors = _fitted(start, ("level", "unknown"), errors_of, level._replace(misses=misses))
    scales = [error_scale(misses, errors_of(errors), level.families, weights) for weights in in_views]
    return errors._replace(shares=shares, scales=np.multiply(errors.scales, scales).tolist())


def _least_wrong_share(start: float, level: LevelMisses, view: int) -> float:
    """The factor that leaves the least mean percentage error: a median in which low readings weigh more."""
    misses, weights = level.misses - level.corrections, level.weights * (level.views == view)
    # Synthetic kernels alone are too extreme to show it.
    if not (count := len(set(level.families[level.is_real & (weights > 0)].tolist()))):
        return start
    found = np.exp(np.quantile(misses, 0.5, weights=weights * np.exp(-misses), method="inverted_cdf"))
    return float(start * (min(found, 1) / start) ** (count / (count + PRIOR_FAMILIES)))


def _of_response(start: Errors, response: ResponseMisses) -> Errors:
    if not len(response.misses):
        return start
    distances = np.array([response.core_distances, response.mem_distances])

    def errors_of(errors: Errors) -> Floats:
        slopes = errors.of_slopes(np.array([response.core_time_errors, response.mem_time_errors]))
        return np.asarray(np.hypot(*(slopes * distances ** min(errors.exponent, 1))))

    errors = _fitted(start, ("core", "mem", "time", "exponent"), errors_of, response)
    return errors._replace(exponent=min(errors.exponent, 1))


def _of_limits(start: Errors, limit: LimitMisses) -> Errors:
    """A miss depends on the limit as much as on the family, so each row counts as one."""
    rows = np.arange(len(limit.misses))
    scale = error_scale(limit.misses, start.hold * limit.errors, rows, limit.weights)
    return start._replace(hold=start.hold * scale)


def _fitted(
    start: Errors,
    names: tuple[str, ...],
    errors_of: Callable[[Errors], Floats],
    found: LevelMisses | ResponseMisses,
) -> Errors:
    def errors_with(logs: Floats) -> Errors:
        return start._replace(**dict(zip(names, np.exp(logs).tolist(), strict=True)))

    logs = np.log([getattr(start, name) for name in names])
    count = len(set(found.families.tolist()))
    best = error_coefficients(lambda logs: errors_of(errors_with(logs)), logs, found.misses, found.weights)
    logs += (best - logs) * count / (count + PRIOR_FAMILIES)
    scale = error_scale(found.misses, errors_of(errors_with(logs)), found.families, found.weights)
    return errors_with(logs + np.log(scale) * (np.array(names) != "exponent"))
