"""Fitting the physics to sweeps: robust Gauss-Newton, with each parameter held near what was believed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.model.response.examples import Examples
from dvfsmodel.model.response.levels import Level
from dvfsmodel.model.response.physics import BY_CARD, shapes
from dvfsmodel.profiles.columns import Floats

# A kernel is one observation, whose mean miss in log time has this scale. Misses count in proportion, as they
# do in the score, so that an odd kernel pulls no harder than any other; small ones are rounded off.
MISS_SCALE, ROUNDED_BELOW = 0.05, 0.03
MAX_STEPS, SETTLED = 25, 0.02
# A card has an offset for each of these levels and all poorer ones, with so many times the usual deviations.
# The less a profile tells, the more its curve leans on what this card's work is usually like.
CARD_OFFSETS = {Level.counters: 1.0, Level.activity: 1.0, Level.power: 2.0}
_STEP_LENGTHS = (1.3, 0.6, 0.2, 0.05)


class Offset(NamedTuple):
    """A vector to be fitted and added to the parameters of some examples: of one card, say."""

    members: NDArray[np.bool_]
    deviations: Floats


def card_offsets(members: NDArray[np.bool_], level: Any) -> list[Offset]:
    return [Offset(members & (level >= first), factor * BY_CARD) for first, factor in CARD_OFFSETS.items()]


def card_adjustment(fitted: Floats) -> Floats:
    """The fitted `card_offsets` together, as (parameters, levels)."""
    return np.asarray(fitted.T @ np.less_equal.outer(list(CARD_OFFSETS), list(Level)))


def adjusted(parameters: Floats, examples: Examples) -> Floats:
    """Parameters of (parameters, levels), moved toward one card's examples."""
    level = examples.seen.level
    offsets = card_offsets(level >= 0, level)
    return parameters + card_adjustment(fit_offsets(examples, parameters[:, level], offsets))


def fit_offsets(examples: Examples, start: Floats, offsets: Sequence[Offset]) -> Floats:
    """The most probable offsets (offsets, parameters), from (parameters, examples) before them."""
    members, count = np.array([offset.members for offset in offsets], dtype=float), len(start)
    kinds, kind_of = np.unique(members, axis=1, return_inverse=True)
    rows_of_kinds = [np.flatnonzero(kind_of == index) for index in range(kinds.shape[1])]
    precision = np.array([offset.deviations for offset in offsets]) ** -2

    def cost(values: Floats) -> float:
        misses = examples.misses(shapes(start + values.T @ members, examples.seen))
        loss = (examples.weight * np.sqrt(misses**2 + ROUNDED_BELOW**2)).sum() / MISS_SCALE
        return float(loss + (precision * values**2).sum() / 2)

    values = np.zeros_like(precision)
    best = cost(values)
    for _ in range(MAX_STEPS):
        fitted, slopes = _shapes_and_slopes(start + values.T @ members, examples)
        shape_stiffness, shape_pull = normal_equations(examples, fitted)
        stiffness, pull = np.diag(precision.ravel()), -(precision * values).ravel()
        for kind, rows in zip(kinds.T, rows_of_kinds, strict=True):
            flat, own = slopes[rows].reshape(-1, count), np.flatnonzero(kind)
            block = flat.T @ (shape_stiffness[rows] @ slopes[rows]).reshape(flat.shape)
            places = (own[:, None] * count + np.arange(count)).ravel()
            stiffness[np.ix_(places, places)] += np.tile(block, (len(own), len(own)))
            pull[places] += np.tile(shape_pull[rows].ravel() @ flat, len(own))
        change = np.linalg.solve(stiffness, pull).reshape(values.shape)
        trials = ((cost(trial := values + length * change), trial) for length in _STEP_LENGTHS)
        before, (best, values) = best, next((each for each in trials if each[0] < best), (best, values))
        if before - best < SETTLED:
            break
    return values


def normal_equations(examples: Examples, fitted: Floats) -> tuple[Any, Any]:
    """How the loss curves (examples, 8, 8) and which way it falls (examples, 8) around each shape."""
    misses, slopes = examples.misses(fitted), examples.slopes(fitted).transpose(2, 0, 1).copy()
    weighted = slopes * (examples.weight / np.sqrt(misses**2 + ROUNDED_BELOW**2) / MISS_SCALE).T[:, None]
    return weighted @ slopes.mT, (weighted @ misses.T[..., None])[..., 0]


def _shapes_and_slopes(parameters: Floats, examples: Examples) -> tuple[Floats, Floats]:
    """The slopes are (examples, 8, parameters)."""
    step, fitted = 1e-5, shapes(parameters, examples.seen)
    slopes = np.empty((len(parameters), *fitted.shape))
    for at, nudge in enumerate(step * np.eye(len(parameters))):
        slopes[at] = (shapes(parameters + nudge[:, None], examples.seen) - fitted) / step
    return fitted, slopes.transpose(2, 1, 0).copy()
