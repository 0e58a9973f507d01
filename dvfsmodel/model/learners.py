"""GBDT and SVR: fitted by XGBoost and scikit-learn, stored without pickle, evaluated by NumPy alone."""

import json
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from dvfsmodel.model.calibration import Families, trust
from dvfsmodel.model.holdout import held_out_in_turn
from dvfsmodel.profiles.columns import Floats

Node = Any  # a leaf's value, or [feature, threshold, whether unknown goes left, left node, right node]

BATCH_ROWS = 1024  # keeps the table of rows by trees, or by support vectors, in the processor's cache
_UNKNOWN = np.finfo(np.float32).max  # where NaN sorts
GBDT_DEFAULTS = {"trees": 100, "max_depth": 3, "learning_rate": 0.05}
SVR_DEFAULTS = {"C": 1.0, "epsilon": 0.02}


class Learner(Protocol):
    def predict(self, features: Floats) -> Floats:
        """One value for each row of `features`, in which NaN is unknown."""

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


def learner_from_dict(stored: Mapping[str, Any]) -> Learner:
    if stored["algo"] == "gbdt":
        return Trees(stored["features"], stored["intercept"], stored["trees"])
    return SupportVectors(*(np.array(stored[field.name], dtype=float) for field in fields(SupportVectors)))


class _Split(NamedTuple):
    feature: int
    threshold: float
    unknown_goes_left: bool
    tree: int
    left_leaves: int  # a bit for each leaf


class Trees:
    """XGBoost's trees, evaluated without walking them.

    A split that sends a row right rules out the leaves on its left, and the row ends in the leftmost that
    remains. So each feature's value picks a row of bit masks, one for each tree, and the masks are ANDed.
    """

    def __init__(self, features: int, intercept: float, trees: Sequence[Node]) -> None:
        self._intercept, self._trees = intercept, trees
        leaves: list[list[float]] = [[] for _ in trees]
        splits = [split for index, tree in enumerate(trees) for split in _walk(tree, index, leaves[index])]
        width = max(map(len, leaves))
        self._leaves = np.array([values + [0.0] * (width - len(values)) for values in leaves]).ravel()
        self._first_leaves = np.arange(len(trees)) * width
        every_leaf = np.full(len(trees), 2**width - 1, dtype=np.min_scalar_type(2**width - 1))
        self._features = np.arange(features)
        tables = (_mask_table(feature, splits, every_leaf) for feature in self._features.tolist())
        self._starts, self._masks = map(np.concatenate, zip(*tables, strict=True))

    @classmethod
    def fit(
        cls, features: Floats, targets: Floats, weights: Floats | None, parameters: dict[str, Any]
    ) -> "Trees":
        import xgboost

        trees = parameters.pop("trees")
        data = xgboost.DMatrix(features, targets, weight=weights, nthread=1)
        # One thread adds in one order, so the same data and seed give the same trees.
        booster = xgboost.train({**parameters, "nthread": 1}, data, num_boost_round=trees)
        return cls.from_xgboost(json.loads(booster.save_raw("json")))

    @classmethod
    def from_xgboost(cls, document: Mapping[str, Any]) -> "Trees":
        """From a model in XGBoost's own JSON format."""
        numbers, model = document["learner"]["learner_model_param"], document["learner"]["gradient_booster"]
        trees = [_nested(tree) for tree in model["model"]["trees"]]
        return cls(int(numbers["num_feature"]), float(numbers["base_score"].strip("[]")), trees)

    def predict(self, features: Floats) -> Floats:
        # XGBoost compares in single precision. Complex numbers sort by real part first: one search does all.
        keys = self._features + 1j * np.fmin(features.astype(np.float32), _UNKNOWN)
        return np.concatenate([self._predict_batch(batch) for batch in _batches(keys)])

    def scaled(self, factor: float) -> "Trees":
        def times(node: Node) -> Node:
            return [*node[:3], times(node[3]), times(node[4])] if isinstance(node, list) else factor * node

        return Trees(len(self._features), factor * self._intercept, list(map(times, self._trees)))

    def to_dict(self) -> dict[str, Any]:
        features = len(self._features)
        return {"algo": "gbdt", "features": features, "intercept": self._intercept, "trees": self._trees}

    def _predict_batch(self, keys: Any) -> Floats:
        rows = self._starts.searchsorted(keys.T, side="right") - 1
        remaining = np.bitwise_and.reduce(self._masks[rows])
        leftmost = np.bitwise_count(~remaining & (remaining - 1))
        return np.asarray(self._intercept + self._leaves.take(self._first_leaves + leftmost).sum(axis=1))


def _mask_table(feature: int, splits: list[_Split], every_leaf: Any) -> tuple[Any, Any]:
    """The key at which each row starts, and the leaves of each tree that remain from there on."""
    own = [split for split in splits if split.feature == feature]
    starts = np.unique(np.array([-_UNKNOWN, *(split.threshold for split in own), _UNKNOWN], dtype=np.float32))
    table = np.tile(every_leaf, (len(starts), 1))
    for split in own:
        first, end = starts.searchsorted(np.float32(split.threshold)), -1 if split.unknown_goes_left else None
        table[first:end, split.tree] &= ~table.dtype.type(split.left_leaves)
    return feature + 1j * starts.astype(np.float64), table


def _nested(tree: Mapping[str, Any], node: int = 0) -> Node:
    left, right = tree["left_children"][node], tree["right_children"][node]
    value = tree["split_conditions"][node]
    if left < 0:
        return value
    split = tree["split_indices"][node], value, tree["default_left"][node]
    return [*split, _nested(tree, left), _nested(tree, right)]


def _walk(node: Node, index: int, leaves: list[float]) -> Iterator[_Split]:
    """Yield the splits, and append the leaves' values from left to right."""
    if not isinstance(node, list):
        leaves.append(node)
        return
    (feature, threshold, unknown_goes_left, left, right), first = node, len(leaves)
    yield from _walk(left, index, leaves)
    yield _Split(feature, threshold, unknown_goes_left, index, 2 ** len(leaves) - 2**first)
    yield from _walk(right, index, leaves)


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
        vectors = self.vectors.reshape(-1, len(self.means))  # an empty list has lost its shape
        lengths = (vectors**2).sum(axis=1)
        sums = [
            np.exp(2 * batch @ vectors.T - lengths - (batch**2).sum(axis=1, keepdims=True))
            @ self.coefficients
            for batch in _batches(np.nan_to_num((features - self.means) * self.scales))
        ]
        return np.asarray(np.concatenate(sums) + self.intercept)

    def scaled(self, factor: float) -> "SupportVectors":
        return replace(self, coefficients=factor * self.coefficients, intercept=factor * self.intercept)

    def to_dict(self) -> dict[str, Any]:
        return {"algo": "svr"} | {field.name: getattr(self, field.name).tolist() for field in fields(self)}


def _batches(features: Any) -> list[Any]:
    return [features[start : start + BATCH_ROWS] for start in range(0, len(features) or 1, BATCH_ROWS)]
