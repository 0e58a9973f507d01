"""From a profile to its power curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_curve import READING_ERROR, PowerCurve
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.model.learners import Learner, learner_from_dict
from dvfsmodel.model.power.activity import DRAM, Activity, Typical
from dvfsmodel.model.power.correction import features
from dvfsmodel.model.power.errors import Errors, time_errors
from dvfsmodel.model.power.generations import generation_of, guessed_physics, nearest_generation, scale_of
from dvfsmodel.model.power.holding import held_to_limit, sustained
from dvfsmodel.model.power.limit import raised_w, rated_limit_w, was_burst
from dvfsmodel.model.power.physics import Physics, Scale
from dvfsmodel.model.power.programs import Programs
from dvfsmodel.model.power.readings import Points
from dvfsmodel.model.power.views import VIEWS, view_of
from dvfsmodel.model.prior import Prior
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import anywhere, isnan, where

ASPECTS = ("level", "core", "mem")  # the watts, and the response to each clock
SWEEP_READINGS = 3  # from so many on, a kernel's readings refit its voltage and idle power freely


class Estimate(NamedTuple):
    """What the activity alone says of the power at each profile's own clocks."""

    physics_w: Floats
    views: Values
    features: Floats
    unknown_share: Floats  # the deviation of the power of the units whose activity is unknown
    work_share: Floats  # of the power, which an error in the time carries over to


@dataclass(frozen=True, kw_only=True)
class PowerModel:
    physics: Physics
    scale: Scale
    typical: Typical
    errors: Errors
    limit_w: float  # for rows that state none
    carried_over: tuple[str, ...]  # the ASPECTS that were not measured on this card
    learners: tuple[Mapping[str, Any], ...] = ()  # as they are stored, each with its "trust" in each view
    sweep_readings: float = SWEEP_READINGS

    @classmethod
    def of(cls, prior: Prior, gpu: Gpu) -> "PowerModel":
        """A card's entry and its generation, moved by the measurements of all cards, its like and itself."""
        generation = generation_of(gpu)
        nearest = {**prior.generations.get(nearest_generation(generation), {}), "trust": 0}
        layers = prior.shared, prior.generations.get(generation, nearest), prior.cards.get(gpu.name, {})
        offsets = sum(np.array(list(layer["offsets"].values())) for layer in layers if "offsets" in layer)
        merged = {name: value for layer in layers for name, value in layer.items()}
        return cls(
            physics=Physics(*(np.array(guessed_physics(gpu)) * np.exp(offsets)).tolist()),
            scale=scale_of(gpu),
            typical=Typical(*merged.get("typical", ())),
            errors=Errors(**merged.get("errors", {})),
            limit_w=rated_limit_w(gpu),
            carried_over=tuple(name for name in ASPECTS if name not in merged.get("measured", ())),
            learners=({**merged["learner"], "trust": merged["trust"]},)
            if np.any(merged.get("trust"))
            else (),
        )

    def predict(self, columns: Columns, gpu: Gpu, time: TimeCurve) -> PowerCurve:
        """Through each profile's reading where it has one, near its other rows', and under its limit."""
        at = Points.of(columns)._replace(time_ms=time.time_ms(columns.core_mhz, columns.mem_mhz))
        is_burst = was_burst(columns, gpu, self.limit_w)
        limit_w = first_known(at.power_limit_w, raised_w(self.limit_w, at.power_w * ~is_burst))
        activity = self.typical.activity(columns, gpu)
        curves = self.physics.curves(self.scale, activity, at)._replace(set_limit_w=limit_w)
        anchor_error: Values = READING_ERROR
        is_sustained: Values = ~is_burst
        if anywhere(unread := isnan(at.power_w)):
            power_w, error = self.estimated(columns, gpu, activity, at, time.error.level)
            was_timed = time.prior.measured_ms > 0
            # A low guess would add up over a timeline, and would lift the clock of a time that is estimated.
            power_w *= where(columns.is_alone & was_timed, np.array(self.errors.shares)[view_of(activity)], 1)
            curves, power_w, keeps_limit = sustained(
                curves, at, power_w, error, was_timed, Programs(columns.profiles)
            )
            at = at._replace(power_w=first_known(at.power_w, power_w))
            anchor_error, is_sustained = (
                where(unread, error, READING_ERROR),
                where(unread, keeps_limit, is_sustained),
            )
        core_error, mem_error = self.errors.of_slopes(time_errors(time, at))
        curves = self.physics.anchored(curves, activity, at)
        curves = curves._replace(
            least_w=curves.idle_w(0.0, min(gpu.mem_clocks_mhz)),
            anchor_error=anchor_error,
            core_error=core_error,
            mem_error=mem_error,
            error_exponent=self.errors.exponent,
            hold_error_scale=self.errors.hold,
        )
        return held_to_limit(curves, time, columns, at, is_sustained, gpu, self.sweep_readings)

    def estimated(
        self, columns: Columns, gpu: Gpu, activity: Activity, at: Points, time_error: Values = 0.0
    ) -> tuple[Floats, Floats]:
        """The power with no limit, and its error."""
        estimate = self.estimate(columns, gpu, activity, at)
        power_w = estimate.physics_w * np.exp(self.correction(estimate))
        from_time = estimate.work_share * time_error
        return power_w, self.errors.of_estimate(estimate.unknown_share, estimate.views, from_time)

    def estimate(self, columns: Columns, gpu: Gpu, activity: Activity, at: Points) -> Estimate:
        curves = self.physics.curves(self.scale, activity, at)
        physics_w = curves.unhindered_w(*at[:3])
        core_w = self.scale.core_w * (at.core_mhz / self.scale.core_mhz) ** 2
        units_w = np.multiply.outer(core_w, self.physics.unit_shares)
        units_w[..., DRAM] = self.physics.dram * self.scale.mem_w_per_mhz * at.mem_mhz
        unknown_w = np.sqrt(((np.isnan(activity.seen) * units_w * self.typical.deviations) ** 2).sum(axis=-1))
        busyness = activity.completed @ self.physics.unit_shares
        seen = features(columns, gpu, activity, busyness, physics_w / self.scale.board_w)
        work_share = 1 - curves.idle_w(*at[:2]) / physics_w
        return Estimate(physics_w, view_of(activity), seen, unknown_w / physics_w, work_share)

    def correction(self, estimate: Estimate) -> Values:
        """What the learners add to log power."""
        added = (
            trusts[estimate.views] * learner.predict(estimate.features[..., :count])
            for learner, trusts, count in self._learners
        )
        return sum(added, 0 * estimate.physics_w)

    @cached_property
    def _learners(self) -> list[tuple[Learner, Floats, int]]:
        """With its trusts and its number of features. Unpacked only when a profile has no reading."""
        return [
            (
                learner_from_dict(each),
                np.full(VIEWS, each["trust"]),
                each.get("features") or len(each["means"]),
            )
            for each in self.learners
        ]

    def to_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name)._asdict() for name in ("physics", "scale", "typical", "errors")}
        others = "limit_w", "carried_over", "learners", "sweep_readings"
        return parts | {name: getattr(self, name) for name in others}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "PowerModel":
        return cls(
            physics=Physics(**stored["physics"]),
            scale=Scale(**stored["scale"]),
            typical=Typical(**stored["typical"]),
            errors=Errors(**stored["errors"]),
            limit_w=stored["limit_w"],
            carried_over=tuple(stored["carried_over"]),
            learners=tuple(stored["learners"]),
            sweep_readings=stored.get("sweep_readings", SWEEP_READINGS),
        )
