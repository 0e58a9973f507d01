"""Fitting the physics to sweeps: robust Gauss-Newton, with each parameter held near what was believed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.model.response.examples import Examples
from dvfsmodel.model.response.levels import Level
from dvfsmodel.model.response.physics import BY_TRAINING, FIXED, shapes
from dvfsmodel.model.response.signals import Signals
from dvfsmodel.profiles.columns import Floats

# A kernel is one observation, whose mean miss in log time has this scale at each level. Misses count in
# proportion, as they do in the score, so that an odd kernel pulls no harder than any other; small ones are
# rounded off.
MISS_SCALES, ROUNDED_BELOW = np.array([0.025, 0.04, 0.05, 0.08, 0.12, 0.12]), 0.02
MAX_STEPS, SETTLED = 24, 1e-4  # a share of the loss that is not worth another step
STEPS_ON_SLOPES, _NUDGE = 3, 1e-5  # the slopes by the parameters cost most of a step, and change little
FREE_ABOVE = 10 * FIXED
# Each span of levels has an offset of its own, with so many times the usual deviations. Profiles that are
# silent on DRAM share none with the others: they would bend the card's hardware to fit unknown work.
Spans = Mapping[tuple[Level, Level], float]
CARD_SPANS: Spans = {
    (Level.counters, Level.traffic): 1.3,
    (Level.activity, Level.traffic): 1.0,
    (Level.power, Level.time): 0.15,
    (Level.time, Level.time): 1.5,
}
# Training moves a card further, since the data in hand is of the very board that will be asked about.
TRAINING_SPANS: Spans = {**CARD_SPANS, (Level.counters, Level.traffic): 2.6}
# Each step's length and its damping, in the priors' precision. The first that lowers the loss is taken.
_STEPS = ((1.3, 0), (1, 3), (1, 30), (1, 300), (0.3, 3000))


class Offset(NamedTuple):
    """A vector to be fitted and added to the parameters of some examples: of one card, say."""

    members: NDArray[np.bool_]
    deviations: Floats


def span_offsets(spans: Spans, deviations: Floats, level: Any, members: Any = True) -> list[Offset]:
    return [
        Offset(members & (first <= level) & (level <= last), factor * deviations)
        for (first, last), factor in spans.items()
    ]


def by_level(spans: Spans, fitted: Floats) -> Floats:
    """The fitted `span_offsets` together, as (parameters, levels)."""
    return np.asarray(fitted.T @ [[first <= level <= last for level in Level] for first, last in spans])


def adjusted(parameters: Floats, examples: Examples) -> Floats:
    """Parameters of (parameters, levels), moved toward one card's examples."""
    offsets = span_offsets(TRAINING_SPANS, BY_TRAINING, examples.seen.level)
    fitted = fit_offsets(examples, parameters[:, examples.seen.level], offsets)
    return parameters + by_level(TRAINING_SPANS, fitted)


def fit_offsets(examples: Examples, start: Floats, offsets: Sequence[Offset]) -> Floats:
    """The most probable offsets (offsets, parameters), from (parameters, examples) before them."""
    members = np.array([offset.members for offset in offsets], dtype=float)
    kinds, kind_of = np.unique(members, axis=1, return_inverse=True)
    rows_of_kinds = [np.flatnonzero(kind_of == index) for index in range(kinds.shape[1])]
    deviations, weight = np.array([offset.deviations for offset in offsets]), _weights(examples)
    is_free = (deviations > FREE_ABOVE) & members.any(axis=1, keepdims=True)
    moving, free = np.flatnonzero(is_free.any(axis=0)), np.flatnonzero(is_free[:, is_free.any(axis=0)])
    precision, count = deviations[is_free] ** -2, len(moving)

    def offsets_of(values: Floats) -> Floats:
        filled = np.zeros_like(deviations)
        filled[is_free] = values
        return filled

    def cost(values: Floats) -> float:
        misses = examples.misses(shapes(start + offsets_of(values).T @ members, examples.seen))
        return float((weight * _sizes(misses)).sum() + precision @ values**2 / 2)

    values = np.zeros_like(precision)
    best = cost(values)
    for step in range(MAX_STEPS):
        parameters = start + offsets_of(values).T @ members
        fitted = shapes(parameters, examples.seen)
        if is_fresh := step % STEPS_ON_SLOPES == 0:
            slopes = _slopes(parameters, moving, fitted, examples.seen)
        shape_stiffness, shape_pull = normal_equations(examples, fitted)
        stiffness, pull = np.zeros((len(offsets) * count,) * 2), np.zeros(len(offsets) * count)
        for kind, rows in zip(kinds.T, rows_of_kinds, strict=True):
            flat, own = slopes[rows].reshape(-1, count), np.flatnonzero(kind)
            block = flat.T @ (shape_stiffness[rows] @ slopes[rows]).reshape(flat.shape)
            places = (own[:, None] * count + np.arange(count)).ravel()
            stiffness[np.ix_(places, places)] += np.tile(block, (len(own), len(own)))
            pull[places] += np.tile(shape_pull[rows].ravel() @ flat, len(own))
        stiffness, pull = stiffness[np.ix_(free, free)], pull[free] - precision * values
        changes = (length * _solved(stiffness, pull, precision, damping) for length, damping in _STEPS)
        trials = ((cost(trial := values + change), trial) for change in changes)
        before, (best, values) = best, next((each for each in trials if each[0] < best), (best, values))
        if is_fresh and before - best < SETTLED * best:
            break
    return offsets_of(values)


def normal_equations(examples: Examples, fitted: Floats) -> tuple[Any, Any]:
    """How the loss curves (examples, 8, 8) and which way it falls (examples, 8) around each shape."""
    misses, slopes = examples.misses_and_slopes(fitted)
    slopes = slopes.transpose(2, 0, 1).copy()
    weighted = slopes * (_weights(examples) / _sizes(misses)).T[:, None]
    return weighted @ slopes.mT, (weighted @ misses.T[..., None])[..., 0]


def _solved(stiffness: Floats, pull: Floats, precision: Floats, damping: float) -> Floats:
    """Most offsets act on no example, such as a job's on a card with only kernels, and need no solving."""
    acting, change = np.flatnonzero(stiffness.diagonal()), pull / precision / (1 + damping)
    damped = stiffness[np.ix_(acting, acting)] + np.diag((1 + damping) * precision[acting])
    change[acting] = np.linalg.solve(damped, pull[acting])
    return change


def _weights(examples: Examples) -> Floats:
    return np.asarray(examples.importance / MISS_SCALES[examples.seen.level])


def _sizes(misses: Floats) -> Floats:
    return np.sqrt(misses**2 + ROUNDED_BELOW**2)


def _slopes(parameters: Floats, moving: NDArray[np.intp], fitted: Floats, seen: Signals) -> Floats:
    """Of the shapes by the moving parameters, as (examples, 8, moving)."""
    nudges = _NUDGE * np.eye(len(parameters))[moving, :, None]
    slopes = np.array([shapes(parameters + nudge, seen) - fitted for nudge in nudges]) / _NUDGE
    return slopes.transpose(2, 1, 0).copy()
