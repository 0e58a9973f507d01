"""From a profile to its power curve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_curve import READING_ERROR, PowerCurve
from dvfsmodel.curves.power_limit import ceiling_mhz
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.curves.time_error import NINETY_PERCENT
from dvfsmodel.model.power.activity import activities
from dvfsmodel.model.power.card import Scale, anchored, scale_of
from dvfsmodel.model.power.fitting import fit_traits
from dvfsmodel.model.power.limit import rated_limit_w
from dvfsmodel.model.power.readings import Points, readings_w, table_of, with_readings
from dvfsmodel.model.power.traits import Traits, prior_traits
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile

TYPICAL_STEP = 0.4  # in log clock
WORK_SHARE = 0.5  # of a typical kernel's power, which an error in its time carries over to


@dataclass(frozen=True)
class PowerModel:
    traits: Traits
    scale: Scale
    limit_w: float
    # What was not measured on this card: "level" (the watts), and the response to "core" and "mem".
    carried_over: tuple[str, ...]

    @classmethod
    def fit(cls, workloads: Sequence[Profile], gpu: Gpu, settings: Settings) -> "PowerModel | None":
        """None where neither a reading nor a rating says how many watts the card draws."""
        prior = prior_traits(gpu, settings)
        if usable := learnable(workloads, settings):
            traits, sample = fit_traits(usable, gpu, prior)
            unswept = tuple(clock for clock in ("core", "mem") if not sample.is_swept(clock))
            return cls(traits, sample.scale, sample.limit_w, unswept)
        if gpu.power_limit_w is None:
            return None
        return cls(prior, scale_of(gpu, 0), rated_limit_w(gpu), ("level", "core", "mem"))

    def predict(self, columns: Columns, gpu: Gpu, time: TimeCurve) -> PowerCurve:
        """Through each profile's reading where it has one, and near those of its other rows."""
        core_mhz, mem_mhz = columns.core_mhz, columns.mem_mhz
        at = Points(core_mhz, mem_mhz, time.time_ms(core_mhz, mem_mhz), readings_w(columns.power_w))
        seen = activities(columns, gpu)
        curves = self.traits.card.curves(self.scale, self.traits.completed(seen), at)
        anchor_error: Values = READING_ERROR
        if (unread := np.isnan(at.power_w)).any():
            estimate_w = np.minimum(curves.power_w(*at[:3]), self.limit_w)
            anchor_error = np.where(unread, self._estimate_error(seen, estimate_w, time), READING_ERROR)
            at = at._replace(power_w=np.where(unread, estimate_w, at.power_w))
        core_error, mem_error = self._response_errors(time, at)
        curves = anchored(curves, at)._replace(
            limit_w=np.maximum(self.limit_w, at.power_w),
            set_limit_w=np.maximum(self.limit_w, at.power_w),
            anchor_error=anchor_error,
            core_error=core_error,
            mem_error=mem_error,
            error_exponent=self.traits.errors.exponent,
        )
        if swept := [index for index, profile in enumerate(columns.profiles) if profile.other_clocks]:
            curves = _with_other_rows(curves, columns, time, swept)
        return curves._replace(ceiling_mhz=ceiling_mhz(time, curves, self.scale.core_mhz))

    def _response_errors(self, time: TimeCurve, at: Points) -> Floats:
        """Along each clock: the card's own, and what doubt about the time adds a typical step away."""
        errors = self.traits.errors
        core_mhz, mem_mhz = np.exp(-TYPICAL_STEP * np.eye(2))[..., None] * np.array(at[:2])[:, None]
        time_errors = time.slowdown_log_error(core_mhz, mem_mhz, at[:2]) / TYPICAL_STEP**errors.exponent
        return np.asarray(np.hypot([[errors.core], [errors.mem]], WORK_SHARE * time_errors))

    def _estimate_error(self, activity: Floats, estimate_w: Floats, time: TimeCurve) -> Floats:
        """Each unit whose activity is unknown widens it, and so does a time that is itself an estimate."""
        doubts_w = self.scale.power_w * self.traits.card.unit_powers * self.traits.activity_spread
        unknown_w = NINETY_PERCENT * np.sqrt(np.isnan(activity) @ doubts_w**2)
        variance = self.traits.errors.level**2 + (unknown_w / estimate_w) ** 2
        return np.asarray(np.sqrt(variance + (WORK_SHARE * time.error.level) ** 2))

    def to_dict(self) -> dict[str, Any]:
        return self.traits.to_dict() | {
            "scale": self.scale._asdict(),
            "limit_w": self.limit_w,
            "carried_over": self.carried_over,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "PowerModel":
        scale = Scale(**stored["scale"])
        return cls(Traits.from_dict(stored), scale, stored["limit_w"], tuple(stored["carried_over"]))


def learnable(workloads: Sequence[Profile], settings: Settings) -> list[Profile]:
    return [each for each in with_readings(workloads) if each.synthetic or settings.synthetic != "only"]


def _with_other_rows(curves: PowerCurve, columns: Columns, time: TimeCurve, swept: list[int]) -> PowerCurve:
    """The curves fitted to every row."""
    numbers = np.array(np.broadcast_arrays(*curves))
    by_length: dict[int, list[int]] = {}
    for index in swept:
        by_length.setdefault(len(columns.profiles[index].other_clocks), []).append(index)
    for indices in by_length.values():
        rows = table_of([columns.profiles[index] for index in indices])
        time_ms = time.map(itemgetter(indices)).time_ms(*rows[:2])
        fitted = PowerCurve(*numbers[:, indices]).fitted(*rows._replace(time_ms=time_ms))
        numbers[:, indices] = fitted._replace(timed_mhz=rows.core_mhz.max(axis=0))
    return PowerCurve(*numbers)
