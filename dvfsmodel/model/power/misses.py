"""How a model misses workloads that it never saw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.curves.choice import Goal, Setting
from dvfsmodel.curves.clocks import ClockPairs
from dvfsmodel.curves.kernels import Kernels
from dvfsmodel.datasets.families import family
from dvfsmodel.model.calibration import trust
from dvfsmodel.model.power.activity import DRAM
from dvfsmodel.model.power.errors import time_errors
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.power.readings import Points, table_of
from dvfsmodel.model.power.running import TimeCurves
from dvfsmodel.model.power.sample import Sample, family_shares
from dvfsmodel.model.power.views import BARE, VIEWS, in_each_view, in_view
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.profile import Profile

POORER_VIEW = 0.25  # what a kernel weighs as a poorer tool would have reported it
MOVED = 0.02  # in log clock


class LevelMisses(NamedTuple):
    """Of the physics' estimate: an entry for each workload as measured, and then in each poorer view."""

    families: Floats
    misses: Floats
    corrections: Floats  # what the model's learners add
    features: Floats
    unknown_shares: Floats
    views: Any
    is_real: Any
    weights: Floats

    def trusts(self) -> Floats:
        """The share of the corrections that is worth applying in each view. A bare time has no features."""
        in_view = ((self.views == view) & (self.weights > 0) & (view != BARE) for view in range(VIEWS))
        parts = self.misses, self.corrections, self.families, self.weights
        return np.array([trust(*(part[rows] for part in parts)) if rows.any() else 0 for rows in in_view])

    def trusting(self, trusts: Floats) -> "LevelMisses":
        return self._replace(corrections=trusts[self.views] * self.corrections)


class ResponseMisses(NamedTuple):
    """Of the curve through a reading: an entry for each other row."""

    families: Floats
    misses: Floats
    core_distances: Floats
    mem_distances: Floats
    core_time_errors: Floats
    mem_time_errors: Floats
    weights: Floats


class LimitMisses(NamedTuple):
    """Of time: an entry for each row under a limit that is lower than the anchor's reading."""

    misses: Floats
    errors: Floats  # with a `hold` of 1
    weights: Floats


Kind = TypeVar("Kind", LevelMisses, ResponseMisses, LimitMisses)


class Misses(NamedTuple):
    level: LevelMisses
    response: ResponseMisses
    limit: LimitMisses

    @staticmethod
    def of(model: PowerModel, sample: Sample, gpu: Gpu, time_curves: TimeCurves) -> "Misses":
        return Misses(
            level_misses(model, sample.workloads, gpu),
            _response_misses(model, sample.workloads, gpu, time_curves),
            _limit_misses(model, sample, gpu, time_curves),
        )

    @staticmethod
    def joined(parts: Sequence["Misses"]) -> "Misses":
        return Misses._make(map(_joined, zip(*parts, strict=True)))

    def weighing_at_most(self, most: float) -> "Misses":
        """So that a large set does not drown the others."""
        return Misses._make(
            kind._replace(weights=kind.weights * most / max(kind.weights.sum(), most)) for kind in self
        )


def _joined(parts: Sequence[Kind]) -> Kind:
    filled = [part for part in parts if len(part.misses)] or parts
    return type(parts[0])(*map(np.concatenate, zip(*filled, strict=True)))


def level_misses(model: PowerModel, workloads: list[Profile], gpu: Gpu) -> LevelMisses:
    """The workloads are those of a Sample."""
    names, profiles = zip(
        *((view, each) for view, shown in in_each_view(workloads, gpu) for each in shown), strict=True
    )
    columns = Columns(profiles)
    at, activity = Points.of(columns), model.typical.activity(columns, gpu)
    estimate = model.estimate(columns, gpu, activity, at)
    is_own = np.array(names) == "all"
    has_activity = np.tile(~np.isnan(activity.seen[is_own, DRAM]), VIEWS)
    is_whole = np.isnan(columns.sm_utilisation) | (columns.l1_utilisation >= 0)  # as Nsight Compute gives it
    return LevelMisses(
        np.array([family(each.kernel) for each in profiles]),
        np.log(at.power_w / estimate.physics_w),
        model.correction(estimate),
        estimate.features,
        estimate.unknown_share,
        estimate.views,
        np.tile([not each.synthetic for each in workloads], VIEWS),
        np.where(is_own, 1, POORER_VIEW * (has_activity & is_whole))
        * np.tile(family_shares(workloads), VIEWS),
    )


def _response_misses(
    model: PowerModel, workloads: list[Profile], gpu: Gpu, time_curves: TimeCurves
) -> ResponseMisses:
    swept = [each for each in workloads if each.other_clocks]
    if not swept:
        return ResponseMisses(*np.empty((len(ResponseMisses._fields), 0)))
    rows = table_of(swept * 2)
    columns = Columns([replace(each, other_clocks=()) for each in swept] + in_view(swept, gpu, "time"))
    time, at = time_curves(columns), Points.of(columns)
    predicted_w = model.predict(columns, gpu, time).unhindered_w(*rows[:2], time.time_ms(*rows[:2]))
    distances = abs(np.log(np.array(rows[:2]) / np.array(at[:2])[:, None]))
    is_other = (distances.max(axis=0) > MOVED) & ~np.isnan(rows.power_w)
    weights = np.repeat([1, POORER_VIEW], len(swept)) / np.maximum(is_other.sum(axis=0), 1)
    families = np.array([family(each.kernel) for each in swept * 2])
    parts = families, np.log(rows.power_w / predicted_w), *distances, *time_errors(time, at), weights
    return ResponseMisses(*(np.broadcast_to(part, is_other.shape)[is_other] for part in parts))


def _limit_misses(model: PowerModel, sample: Sample, gpu: Gpu, time_curves: TimeCurves) -> LimitMisses:
    rows, anchors = sample.held, sample.anchors
    is_lower = (rows.power_limit_w < anchors.power_w) & (rows.core_mhz >= anchors.core_mhz)
    if not (is_lower := is_lower & (rows.power_w > 0)).any():
        return LimitMisses(*np.empty((len(LimitMisses._fields), 0)))
    columns = Columns([replace(each, other_clocks=()) for each in sample.workloads])
    time = time_curves(columns)
    curves: Kernels[Floats] = Kernels(
        gpu_name=gpu.name,
        launches=1,
        time=time,
        power=model.predict(columns, gpu, time)._replace(hold_error_scale=1.0),
        reference=ClockPair._make(
            (first_known(anchors.requested_core_mhz, anchors.core_mhz), anchors.mem_mhz)
        ),
        pairs=ClockPairs.of(gpu.clock_pairs),
    )
    at = curves.compare(Setting(*rows[:2], rows.power_limit_w), Goal()).prediction()
    weights = 1 / np.maximum(is_lower.sum(axis=0), 1)
    parts = np.log(rows.time_ms / at.time_ms), np.log(at.time_high_ms / at.time_ms), weights
    return LimitMisses(*(np.broadcast_to(part, is_lower.shape)[is_lower] for part in parts))
