"""GBDT and SVR: fitted by XGBoost and scikit-learn, stored without pickle, evaluated by NumPy alone."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from dvfsmodel.model.calibration import Families, trust
from dvfsmodel.model.holdout import held_out_in_turn
from dvfsmodel.model.trees import Trees, batches, by_row
from dvfsmodel.profiles.columns import Floats

GBDT_DEFAULTS = {"trees": 100, "max_depth": 3, "learning_rate": 0.05}
SVR_DEFAULTS = {"C": 1.0, "epsilon": 0.02}


class Learner(Protocol):
    def predict(self, features: Floats) -> Floats:
        """One value for each row of `features`, in which NaN is unknown. A lone row gives a scalar."""

    def scaled(self, factor: float) -> "Learner":
        """The learner whose predictions are this one's times `factor`."""

    def to_dict(self) -> dict[str, Any]: ...


def fit_learner(
    algo: str,
    features: Floats,
    targets: Floats,
    *,
    weights: Floats | None = None,
    seed: int = 0,
    gbdt: Mapping[str, Any] | None = None,
    svr: Mapping[str, Any] | None = None,
) -> Learner:
    """`gbdt` holds XGBoost's parameters (depth 6 at most) and `trees`; `svr` holds scikit-learn's."""
    if algo == "gbdt":
        return Trees.fit(features, targets, weights, {**GBDT_DEFAULTS, "seed": seed, **(gbdt or {})})
    return SupportVectors.fit(features, targets, weights, {**SVR_DEFAULTS, **(svr or {})})


def fit_trusted(
    algo: str,
    features: Floats,
    misses: Floats,
    families: Families,
    *,
    weights: Floats | None = None,
    **how: Any,
) -> tuple[Learner | None, Floats]:
    """A learner of the misses, shrunk to what it adds on held-out families, and its out-of-fold corrections.

    The learner is None where it adds nothing. `how` goes to `fit_learner`.
    """
    weights, corrections = np.ones(len(misses)) if weights is None else weights, np.zeros(len(misses))
    for held in held_out_in_turn(families):
        learner = fit_learner(algo, features[~held], misses[~held], weights=weights[~held], **how)
        corrections[held] = learner.predict(features[held])
    share = trust(misses, corrections, families, weights)
    trusted = fit_learner(algo, features, misses, weights=weights, **how).scaled(share) if share else None
    return trusted, share * corrections


def together(learners: Sequence[Learner]) -> Callable[[Floats], Floats]:
    """The predictions of several learners of the same features, as (learners, rows)."""
    if len(trees := [each for each in learners if isinstance(each, Trees)]) == len(learners):
        return Trees.together(trees)
    return partial(_each, learners)


def _each(learners: Sequence[Learner], features: Floats) -> Floats:
    return np.array([learner.predict(features) for learner in learners])


def learner_from_dict(stored: Mapping[str, Any]) -> Learner:
    if stored["algo"] == "gbdt":
        return Trees(stored["features"], stored["intercept"], stored["trees"])
    return SupportVectors(*(np.array(stored[field.name], dtype=float) for field in fields(SupportVectors)))


@dataclass(frozen=True, eq=False)
class SupportVectors:
    """An RBF regression on standardised features, where an unknown value counts as the mean."""

    means: Floats
    scales: Floats  # with the kernel's width folded in
    vectors: Floats
    coefficients: Floats
    intercept: Floats

    @classmethod
    def fit(
        cls, features: Floats, targets: Floats, weights: Floats | None, parameters: dict[str, Any]
    ) -> "SupportVectors":
        from sklearn.svm import SVR

        known = np.ma.masked_invalid(features)
        means, deviations = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        gamma = parameters.pop("gamma", 1 / features.shape[1])
        # A feature that never varied says nothing, whatever its value later.
        scales = np.sqrt(gamma) / np.where(deviations > 1e-9, deviations, np.inf)
        scaled, contiguous_weights = np.nan_to_num((features - means) * scales), copy(weights)
        svr = SVR(gamma=1.0, **parameters).fit(scaled, targets, contiguous_weights)
        return cls(means, scales, svr.support_vectors_, svr.dual_coef_[0], svr.intercept_)

    def predict(self, features: Floats) -> Floats:
        doubled, lengths = self._tables
        sums = [
            np.exp(batch @ doubled - lengths - np.vecdot(batch, batch)[:, None]) @ self.coefficients
            for batch in batches(self.standardised(features))
        ]
        return by_row(np.concatenate(sums) + self.intercept, features)

    def standardised(self, features: Floats) -> Floats:
        scaled = (features - self.means) * self.scales
        return np.where(np.isfinite(scaled), scaled, 0.0)

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        vectors = self.vectors.reshape(-1, len(self.means))  # an empty list has lost its shape
        return 2 * vectors.T.copy(), (vectors**2).sum(axis=1)

    def scaled(self, factor: float) -> "SupportVectors":
        return replace(self, coefficients=factor * self.coefficients, intercept=factor * self.intercept)

    def to_dict(self) -> dict[str, Any]:
        return {"algo": "svr"} | {field.name: getattr(self, field.name).tolist() for field in fields(self)}
