"""Time from one kind of counts: the physical estimate, times what learners make of its misses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.datasets.families import family
from dvfsmodel.model.base_time import physics
from dvfsmodel.model.base_time.costs import costs_from, named_costs
from dvfsmodel.model.base_time.errors import KNOWN_CARD, Errors, error_drivers
from dvfsmodel.model.base_time.examples import weights_of
from dvfsmodel.model.base_time.features import FEATURES, feature_names, features_of
from dvfsmodel.model.base_time.fitting import fit_costs
from dvfsmodel.model.base_time.physics import Demands
from dvfsmodel.model.base_time.work import Work, clock_ratios, work_of
from dvfsmodel.model.calibration import error_scale
from dvfsmodel.model.holdout import held_out_in_turn
from dvfsmodel.model.learners import Learner, fit_trusted, learner_from_dict
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.elementwise import clip, maximum, where
from dvfsmodel.profiles.profile import Profile

MIN_KERNELS = 20  # fewer adjust the costs, and leave the interval
MIN_LEARNER_FAMILIES = 10  # with fewer, held-out folds cannot tell what a learner adds
LARGEST_CORRECTION = 0.5  # in log time: a learner refines the physics, and never overrules it
GBDT = {
    "objective": "reg:pseudohubererror",
    "huber_slope": 0.1,
    "trees": 200,
    "max_depth": 5,
    "learning_rate": 0.05,
    "min_child_weight": 3,
    "reg_lambda": 5,
    "subsample": 0.6,
    "colsample_bynode": 0.25,
    "base_score": 0,
}
OWN_GBDT = GBDT | {"trees": 50, "learning_rate": 0.15}  # a card's own has only the rest to learn
SVR = {"C": 0.2, "epsilon": 0.01, "gamma": 0.015}


class Timed(NamedTuple):
    """Timed kernels of one kind and one card, at the clocks that they ran at."""

    columns: Columns
    work: Work
    weights: Floats
    families: list[str]

    @classmethod
    def of(cls, kernels: Sequence[Profile], gpu: Gpu) -> Self:
        columns = Columns(kernels)
        work = work_of(columns, gpu).at(*clock_ratios(columns, gpu))
        return cls(columns, work, weights_of(kernels), [family(kernel.kernel) for kernel in kernels])


@dataclass(frozen=True, eq=False)
class Estimator:
    costs: Floats
    errors: Errors
    stored_learners: tuple[Mapping[str, Any], ...] = ()  # their corrections add up

    @cached_property
    def learners(self) -> list[tuple[Learner, Any]]:
        """Each with the places of its features. Built on first use, as measured kernels need none."""
        return [
            (learner_from_dict(stored), np.array(list(map(FEATURES.index, stored["inputs"]))))
            for stored in self.stored_learners
        ]

    def priced(self, work: Work) -> tuple[Demands, Floats]:
        """Each unit's demand, and the time that they make."""
        demands = physics.demands_ms(work, self.costs)
        return demands, physics.time_ms(demands, work, self.costs)

    def corrected_ms(self, work: Work, demands: Demands, time_ms: Floats) -> Floats:
        if self.learners:
            features = features_of(work, demands, time_ms)
            correction = sum(learner.predict(features[places].T) for learner, places in self.learners)
            correction = where(work.missing_counts > 0, 0, correction)  # no learner has seen such kernels
            time_ms = time_ms * np.exp(clip(correction, -LARGEST_CORRECTION, LARGEST_CORRECTION))
        return maximum(time_ms, work.roofline_ms)

    def misses(self, timed: Timed) -> Floats:
        return np.log(timed.columns.time_ms / self.corrected_ms(timed.work, *self.priced(timed.work)))

    def features(self, timed: Timed) -> Floats:
        return features_of(timed.work, *self.priced(timed.work)).T

    def drivers(self, timed: Timed) -> Floats:
        return error_drivers(timed.columns, timed.work, *self.priced(timed.work))

    def trained(self, kernels: Sequence[Profile], gpu: Gpu, settings: Settings) -> "Estimator":
        """This estimator, moved towards timed kernels of the card."""
        synthetic = [kernel for kernel in kernels if kernel.synthetic]
        real = [kernel for kernel in kernels if not kernel.synthetic]
        stages = {"only": [synthetic], "mixed": [synthetic + real], "pretrain": [synthetic, real]}
        trained = self
        for stage in filter(None, stages[settings.synthetic]):
            trained = trained._adjusted(Timed.of(stage, gpu), settings)
        return trained

    def to_dict(self) -> dict[str, Any]:
        learners = list(self.stored_learners)
        return {"costs": named_costs(self.costs), "errors": self.errors._asdict(), "learners": learners}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        # A learner from before they named their inputs saw the shares of the costs that its model had.
        learners = ({"inputs": feature_names(stored["costs"]), **each} for each in stored["learners"])
        return cls(costs_from(stored["costs"]), Errors(**stored["errors"]), tuple(learners))

    def _adjusted(self, timed: Timed, settings: Settings) -> "Estimator":
        adjusted = self._with_costs_of(timed, np.ones(len(timed.weights), dtype=bool))
        if len(timed.weights) < MIN_KERNELS:
            return adjusted
        misses = adjusted.misses(timed)
        learner, corrections = adjusted._learner(timed, misses, settings)
        errors = self.errors._replace(**KNOWN_CARD)
        if settings.synthetic == "only":  # the error of one suite's costs on another stays
            errors = errors._replace(new_card=self.errors.new_card)
        # Synthetic kernels are missed by less than real ones, so only real ones may set the interval.
        is_real = np.array([not kernel.synthetic for kernel in timed.columns.profiles])
        if is_real.any() and (folds := list(held_out_in_turn(timed.families))):
            for held in folds:
                misses[held] = self._with_costs_of(timed, ~held).misses(timed)[held]
            expected = errors.of(adjusted.drivers(timed))
            errors = errors.scaled(error_scale(misses - corrections, expected, timed.families, is_real))
        own = (learner.to_dict() | {"inputs": FEATURES},) if learner else ()
        return Estimator(adjusted.costs, errors, self.stored_learners + own)

    def _learner(self, timed: Timed, misses: Floats, settings: Settings) -> tuple[Learner | None, Floats]:
        # What a learner finds in the counters of synthetic kernels does not hold for real ones.
        is_telling = [bool(kernel.emulation) or not kernel.synthetic for kernel in timed.columns.profiles]
        if len(set(compress(timed.families, is_telling))) < MIN_LEARNER_FAMILIES:
            return None, np.zeros(len(misses))
        how: dict[str, Any] = {"weights": timed.weights, "seed": settings.seed, "gbdt": OWN_GBDT, "svr": SVR}
        clipped = np.clip(misses, -LARGEST_CORRECTION, LARGEST_CORRECTION)
        return fit_trusted(settings.algo, self.features(timed), clipped, timed.families, **how)

    def _with_costs_of(self, timed: Timed, is_used: Any) -> "Estimator":
        work, time_ms = timed.work.where(is_used), timed.columns.time_ms[is_used]
        fitted = replace(self, costs=fit_costs(work, time_ms, timed.weights[is_used], self.costs))
        vars(fitted)["learners"] = self.learners
        return fitted
