"""Gradient-boosted trees: fitted by XGBoost, stored as nested lists, evaluated by NumPy alone."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.profiles.columns import Floats

Node = Any  # a leaf's value, or [feature, threshold, whether unknown goes left, left node, right node]
BATCH_ROWS = 256  # keeps the table of rows by trees, or by support vectors, in the processor's cache
_UNKNOWN = np.finfo(np.float32).max  # where NaN sorts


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
        self._feature_count, self._intercept, self._trees = features, intercept, trees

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
        return by_row(self._sums(features, [0], self._intercept), features)

    @staticmethod
    def together(learners: Sequence["Trees"]) -> Callable[[Floats], Floats]:
        """Several learners of the same features in one pass, which gives (learners, rows)."""
        forest = Trees(learners[0]._feature_count, 0, [tree for each in learners for tree in each._trees])
        firsts = np.cumsum([0, *(len(each._trees) for each in learners[:-1])])
        return partial(
            forest._sums, firsts=firsts, intercepts=np.array([[each._intercept] for each in learners])
        )

    def scaled(self, factor: float) -> "Trees":
        def times(node: Node) -> Node:
            return [*node[:3], times(node[3]), times(node[4])] if isinstance(node, list) else factor * node

        return Trees(self._feature_count, factor * self._intercept, list(map(times, self._trees)))

    def to_dict(self) -> dict[str, Any]:
        features = self._feature_count
        return {"algo": "gbdt", "features": features, "intercept": self._intercept, "trees": self._trees}

    @cached_property
    def _tables(self) -> tuple[Any, Any, Any]:
        """The keys at which the rows of masks start, the masks, and each tree's leaves."""
        leaves: list[list[float]] = [[] for _ in self._trees]
        splits = [
            split for index, tree in enumerate(self._trees) for split in _walk(tree, index, leaves[index])
        ]
        width = max(map(len, leaves))
        every_leaf = np.full(len(leaves), 2**width - 1, dtype=np.min_scalar_type(2**width - 1))
        tables = (_mask_table(feature, splits, every_leaf) for feature in range(self._feature_count))
        starts, masks = map(np.concatenate, zip(*tables, strict=True))
        return starts, masks, np.array([values + [0.0] * (width - len(values)) for values in leaves])

    def _sums(self, features: Floats, firsts: Any, intercepts: Any) -> Any:
        """Over each run of trees, from one of `firsts` to the next."""
        starts, masks, leaves = self._tables
        first_leaves, sums = np.arange(0, leaves.size, leaves.shape[1]), []
        # XGBoost compares in single precision. Complex numbers sort by real part first: one search does all.
        for keys in batches(
            np.arange(self._feature_count) + 1j * np.fmin(features.astype(np.float32), _UNKNOWN)
        ):
            remaining = np.bitwise_and.reduce(
                masks.take(starts.searchsorted(keys.T, side="right") - 1, axis=0)
            )
            leftmost = np.bitwise_count(~remaining & (remaining - 1))
            sums.append(np.add.reduceat(leaves.take(first_leaves + leftmost), firsts, axis=1))
        return np.concatenate(sums).T + intercepts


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


def batches(features: Any) -> list[Any]:
    features = features.reshape(-1, features.shape[-1])
    return [features[start : start + BATCH_ROWS] for start in range(0, len(features) or 1, BATCH_ROWS)]


def by_row(values: Floats, features: Floats) -> Floats:
    """One value for each row of the features, or a scalar for a lone row."""
    return values.reshape(features.shape[:-1])[()]
