"""Fitting the physics of several cards at once, each held near what it shares with the others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.model.power.activity import DRAM, UNITS
from dvfsmodel.model.power.physics import Physics
from dvfsmodel.model.power.sample import Sample
from dvfsmodel.profiles.columns import Floats

# How far data may move each parameter's logarithm: for all cards, for a generation, and for one card.
_USUAL = 0.6, 0.4, 0.4
_OTHERS = {
    "knee": (0.01, 0.1, 0.07),
    "rise": (0.1, 0.3, 0.45),
    "bend": (0.1, 0.4, 0.6),
    "board": (0.6, 0.15, 0.55),  # idle power follows a card's cooler, rating and bin more than its chip
    "leak": (0.6, 0.15, 0.55),
    "guessed_dram": (0.2, 0.2, 0.5),
    "kernel_swing": (0.1, 0.1, 0.5),
    "job_swing": (0.5, 0.1, 0.5),
    "quiet_swing": (1, 0.1, 0.5),
    "lowest": (0.01, 0.1, 0.4),
}
FOR_ALL, BY_GENERATION, BY_CARD = np.array([_OTHERS.get(name, _USUAL) for name in Physics._fields]).T
VOLTAGE, UNDER_LIMITS = slice(0, 3), slice(Physics._fields.index("kernel_swing"), None)
# Two cards of one kind differ in their voltage and idle power, and hardly in what their units draw.
BY_SPECIMEN = BY_CARD * np.where(np.arange(len(BY_CARD)) < Physics._fields.index("active"), 1, 0.1)
_IS_UNIT = np.isin(Physics._fields, UNITS[DRAM:])
_IS_GIVE = np.array([name.endswith("_give") for name in Physics._fields])
ON_ITS_OWN = np.sqrt(FOR_ALL**2 + BY_GENERATION**2 + BY_CARD**2)  # a user's card may be unlike any other
# A fit's noise, in log power, is somewhat over its mean miss, since misses are not independent.
NOISE_PER_MISS, LEAST_NOISE = 1.5, 0.01
TRUSTING_NOISE, TRUSTING_STEPS = 0.02, 3
MOST_STEPS, SETTLED = 25, 0.05  # the latter is a gain in chi-squared
_ROUNDED = 0.25  # of the noise: past this, the loss grows only as the miss does
_NUDGE = 0.01  # wide enough to feel the knee move past a measured clock
_NUDGES = _NUDGE * np.eye(len(Physics._fields) + 1, len(Physics._fields), k=-1)
_STEP_LENGTHS = np.array([0, 2, 1, 0.5, 0.2, 0.05])


def fit_offsets(
    samples: Sequence[Sample],
    guesses: Floats,
    members: Floats,
    deviations: Floats,
    *,
    start: Floats | None = None,
    kept: Sequence[float] | None = None,
) -> tuple[Floats, float]:
    """The most probable offsets, and their cost.

    Sample i has the physics `guesses[i] * exp(members[i] @ offsets)`. `deviations` has a row for each offset.
    `kept` weighs each sample.
    """
    offsets = np.zeros_like(deviations) if start is None else start
    weights = [
        [each * share for each in sample.weights()]
        for sample, share in zip(samples, kept or [1.0] * len(samples), strict=True)
    ]
    shown = list(map(_shown, samples))

    def misses(index: int, moves: Floats) -> list[Floats]:
        trials = guesses[index] * np.exp(members[index] @ offsets + moves)
        return samples[index].misses(Physics(*trials.T[..., None]))

    for round_ in range(MOST_STEPS):
        # Iteratively reweighted Gauss-Newton, with each kind of miss weighed by its present noise.
        # The first rounds trust the readings, or a poor start would pass for noisy data.
        most_noise = TRUSTING_NOISE if round_ < TRUSTING_STEPS else np.inf
        precision = 1 / (deviations * np.hypot(deviations, offsets))
        curvature, slope = np.diag(precision.ravel()).reshape(2 * offsets.shape), precision * offsets
        noises = []
        for index, member in enumerate(members):
            nudged = misses(index, _NUDGES[np.append(True, shown[index])])
            noises.append(
                [_noise(each[:, 0], weight) for each, weight in zip(nudged, weights[index], strict=True)]
            )
            noises[index][1] = min(noises[index][1], most_noise)
            scaled, weight = _flat(nudged, weights[index], noises[index])
            slopes = np.zeros((len(Physics._fields), len(weight)))
            slopes[shown[index]] = (scaled[1:] - scaled[0]) / _NUDGE
            weighted = slopes * (weight / np.hypot(_ROUNDED, scaled[0]))
            own = np.flatnonzero(member)
            curvature[own[:, None], :, own] += weighted @ slopes.T
            slope[own] += weighted @ scaled[0]
        step = (
            -np.linalg.solve(curvature.reshape(slope.size, -1), slope.ravel())
            .reshape(offsets.shape)
            .clip(-1, 1)
        )
        steps = np.multiply.outer(_STEP_LENGTHS, step)
        costs = np.hypot(1, (offsets + steps) / deviations).sum(axis=(1, 2))
        for index, member in enumerate(members):
            scaled, weight = _flat(misses(index, member @ steps), weights[index], noises[index])
            costs += np.hypot(_ROUNDED, scaled) @ weight
        best = np.nanargmin(costs)
        offsets = offsets + steps[best]
        if round_ >= TRUSTING_STEPS and 2 * (costs[0] - costs[best]) < SETTLED * len(samples):
            break
    counts = np.array([[each.sum() for each in own] for own in weights])
    return offsets, float(costs[best] + (counts * np.log(noises)).sum())


def _shown(sample: Sample) -> NDArray[np.bool_]:
    """Which parameters the sample can move."""
    shown = ~_IS_GIVE
    # Watts at one core clock cannot tell a higher voltage from a busier card,
    shown[VOLTAGE] = "core" in sample.measured()
    # nor can watts alone tell a hungry unit from a busy one.
    shown[_IS_UNIT] = sample.has_activity.any() & sample.activity.completed[:, DRAM:].any(axis=0)
    shown[UNDER_LIMITS] = sample.held.time_ms.size > 0
    return shown


def _noise(misses: Floats, weights: Floats) -> float:
    return max(LEAST_NOISE, NOISE_PER_MISS * float((abs(misses) * weights).sum() / max(weights.sum(), 1e-9)))


def _flat(misses: list[Floats], weights: list[Floats], noises: list[float]) -> tuple[Floats, Floats]:
    """Misses over their noise as (trials, misses), and their weights."""
    scaled = [
        each.swapaxes(0, 1)[:, weight > 0] / noise
        for each, weight, noise in zip(misses, weights, noises, strict=True)
    ]
    return np.concatenate(scaled, axis=1), np.concatenate([weight[weight > 0] for weight in weights])
