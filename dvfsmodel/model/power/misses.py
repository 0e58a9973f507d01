"""How a model misses workloads that it never saw, and the errors and trust that follow."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.datasets.families import family
from dvfsmodel.model.calibration import PRIOR_FAMILIES, error_coefficients, error_scale
from dvfsmodel.model.power.activity import DRAM
from dvfsmodel.model.power.correction import in_each_view
from dvfsmodel.model.power.errors import Errors, time_errors
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.power.readings import Points, table_of
from dvfsmodel.model.power.running import TimeCurves
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile

POORER_VIEW = 0.25  # what a kernel weighs as a poorer tool would have reported it
MOVED = 0.02  # in log clock


class LevelMisses(NamedTuple):
    """Of the physics' estimate: an entry for each view of each workload."""

    families: Floats
    misses: Floats
    corrections: Floats  # what the model's learners add
    features: Floats
    unknown_shares: Floats
    weights: Floats


class ResponseMisses(NamedTuple):
    """Of the curve through a reading: an entry for each other row."""

    families: Floats
    misses: Floats
    core_distances: Floats
    mem_distances: Floats
    core_time_errors: Floats
    mem_time_errors: Floats
    weights: Floats


def level_misses(model: PowerModel, workloads: list[Profile], gpu: Gpu) -> LevelMisses:
    """The workloads are those of a Sample."""
    names, profiles = zip(
        *((view, each) for view, shown in in_each_view(workloads, gpu) for each in shown), strict=True
    )
    columns = Columns(profiles)
    at, activity = Points.of(columns), model.typical.activity(columns, gpu)
    estimate = model.estimate(columns, gpu, activity, at)
    is_own = np.array(names) == "all"
    has_activity = np.tile(~np.isnan(activity.seen[is_own, DRAM]), len(profiles) // len(workloads))
    return LevelMisses(
        np.array([family(each.kernel) for each in profiles]),
        np.log(at.power_w / estimate.physics_w),
        model.correction(estimate.features),
        estimate.features,
        estimate.unknown_share,
        np.where(is_own, 1, POORER_VIEW * has_activity),
    )


def response_misses(
    model: PowerModel, workloads: list[Profile], gpu: Gpu, time_curves: TimeCurves
) -> ResponseMisses:
    swept = [each for each in workloads if each.other_clocks]
    if not swept:
        return ResponseMisses(*np.empty((len(ResponseMisses._fields), 0)))
    views, rows = dict(in_each_view(swept, gpu)), table_of(swept * 2)
    columns = Columns(views["all"] + views["time"])
    time, at = time_curves(columns), Points.of(columns)
    predicted_w = model.predict(columns, gpu, time).unhindered_w(*rows[:2], time.time_ms(*rows[:2]))
    distances = abs(np.log(np.array(rows[:2]) / np.array(at[:2])[:, None]))
    is_other = (distances.max(axis=0) > MOVED) & ~np.isnan(rows.power_w)
    weights = np.repeat([1, POORER_VIEW], len(swept)) / np.maximum(is_other.sum(axis=0), 1)
    families = np.array([family(each.kernel) for each in swept * 2])
    parts = families, np.log(rows.power_w / predicted_w), *distances, *time_errors(time, at), weights
    return ResponseMisses(*(np.broadcast_to(part, is_other.shape)[is_other] for part in parts))


Misses = TypeVar("Misses", LevelMisses, ResponseMisses)


def joined(parts: Sequence[Misses]) -> Misses:
    filled = [part for part in parts if len(part.misses)] or parts
    return type(parts[0])(*map(np.concatenate, zip(*filled, strict=True)))


def calibrated(start: Errors, level: LevelMisses, response: ResponseMisses) -> Errors:
    """The level's misses are taken less their corrections. Few families leave the errors near `start`."""
    errors = _fitted(
        start,
        ("level", "unknown"),
        lambda errors: errors.of_estimate(level.unknown_shares, 0.0),
        level._replace(misses=level.misses - level.corrections),
    )
    if not len(response.misses):
        return errors
    distances = np.array([response.core_distances, response.mem_distances])

    def response_errors(errors: Errors) -> Floats:
        slopes = errors.of_slopes(np.array([response.core_time_errors, response.mem_time_errors]))
        return np.asarray(np.hypot(*(slopes * distances ** min(errors.exponent, 1))))

    errors = _fitted(errors, ("core", "mem", "time", "exponent"), response_errors, response)
    return errors._replace(exponent=min(errors.exponent, 1))


def _fitted(
    start: Errors, names: tuple[str, ...], errors_of: Callable[[Errors], Floats], found: Misses
) -> Errors:
    def errors_with(logs: Floats) -> Errors:
        return start._replace(**dict(zip(names, np.exp(logs).tolist(), strict=True)))

    logs = np.log([getattr(start, name) for name in names])
    count = len(set(found.families.tolist()))
    best = error_coefficients(lambda logs: errors_of(errors_with(logs)), logs, found.misses, found.weights)
    logs += (best - logs) * count / (count + PRIOR_FAMILIES)
    scale = error_scale(found.misses, errors_of(errors_with(logs)), found.families, found.weights)
    return errors_with(logs + np.log(scale) * (np.array(names) != "exponent"))
