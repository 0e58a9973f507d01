"""What the physics leaves open, learnt by GBDT or SVR, and believed as far as it helps held-out families."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dvfsmodel.curves.time_fit import FIRST_SPREAD, SHAPE_SPREAD
from dvfsmodel.curves.time_formula import SHAPE, within_limits
from dvfsmodel.model.calibration import trust
from dvfsmodel.model.learners import Learner, fit_learner, learner_from_dict, together
from dvfsmodel.model.response.examples import Examples
from dvfsmodel.model.response.fitting import normal_equations
from dvfsmodel.model.response.levels import Level
from dvfsmodel.model.response.signals import Signals
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.elementwise import anywhere, clip, maximum

LEARNT = ("core", "dram", "waiting", "fixed", "sharpness", "host")
STEP_UNITS = FIRST_SPREAD  # stored learners rely on these
MAX_SVR_EXAMPLES = 1000  # its time to fit grows with their square, and its time to predict with their number
# One setting for all data.
GBDT = {
    "trees": 20,
    "max_depth": 4,
    "learning_rate": 0.16,
    "subsample": 0.7,
    "colsample_bynode": 0.2,
    "min_child_weight": 1,
    "reg_lambda": 3,
    "base_score": 0,
}
SVR = {"C": 1.0, "epsilon": 0.02, "gamma": 0.1}
SWEEP_WEIGHT = 10  # of a kernel's own sweep, against the physics, where its own shape is concerned


class Learners(dict[str, Learner]):
    """By the number of the shape that each corrects."""

    @cached_property
    def predict(self) -> Callable[[Floats], Floats]:
        return together(list(self.values()))

    @cached_property
    def units(self) -> Floats:
        """A row for each learner: what a step of 1 adds to the shape."""
        return np.diag(STEP_UNITS)[[SHAPE.index(name) for name in self]]


@dataclass(frozen=True)
class Correction:
    learners: Learners  # of steps in the shape, in `STEP_UNITS`
    features: int  # how many they read, from the first
    trust: Sequence[float] = (1.0,) * len(Level)  # the share of each step that is taken, by level

    @classmethod
    def fit(cls, examples: Examples, shapes: Floats, settings: Settings) -> "Correction":
        if settings.algo == "svr":
            chosen = np.random.default_rng(settings.seed).permutation(shapes.shape[1])[:MAX_SVR_EXAMPLES]
            examples, shapes = examples.take(chosen), shapes[:, chosen]
        features, (steps, shown) = _features(examples.seen, shapes), _own_steps(examples, shapes)
        weights = shown * np.sqrt(examples.importance.sum(axis=0))
        fit = partial(fit_learner, settings.algo, features, seed=settings.seed, gbdt=GBDT, svr=SVR)
        places = {name: SHAPE.index(name) for name in LEARNT}
        return cls(
            Learners({name: fit(steps[at], weights=weights[at]) for name, at in places.items()}),
            features.shape[1],
        )

    def steps(self, seen: Signals, shapes: Floats) -> Floats:
        """What to add to the physics' shapes."""
        steps, shares = np.zeros(shapes.shape[::-1]), np.array(self.trust)[seen.level]
        if anywhere(trusted := shares > 0):
            features = _features(seen, shapes)[trusted][:, : self.features]
            steps[trusted] = self.learners.predict(features).T @ self.learners.units
        return np.asarray(steps.T * shares)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"learners": {name: each.to_dict() for name, each in self.learners.items()}}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Correction":
        learners = {name: learner_from_dict(learner) for name, learner in stored["learners"].items()}
        return cls(Learners(learners), stored["features"], tuple(stored["trust"]))


def trust_by_level(examples: Examples, shapes: Floats, steps: Floats) -> Floats:
    """From out-of-fold shapes and steps. It is 0 for a level with no examples."""
    before, shares = examples.misses(shapes), np.zeros(len(Level))
    gained = before - examples.misses(within_limits(shapes + steps))
    for level in np.unique(examples.seen.level):
        own = examples.seen.level == level
        shares[level] = trust(before.T[own], gained.T[own], examples.family[own], examples.importance.T[own])
    return shares


def _own_steps(examples: Examples, shapes: Floats) -> tuple[Floats, Floats]:
    """The Newton step from each shape toward its sweep, and how much the sweep shows of each number."""
    stiffness, pull = normal_equations(
        examples.weighted(SWEEP_WEIGHT / examples.importance.sum(axis=0)), shapes
    )
    covariance = np.linalg.inv(stiffness * SHAPE_SPREAD * SHAPE_SPREAD[:, None] + np.eye(len(SHAPE)))
    # A sweep that never reaches a limit says next to nothing about it.
    shown = 1.02 - covariance.diagonal(axis1=1, axis2=2)
    steps = (covariance @ (pull * SHAPE_SPREAD)[..., None])[..., 0] * SHAPE_SPREAD / STEP_UNITS
    return steps.T, shown.T


def _features(seen: Signals, shapes: Floats) -> Floats:
    """Stored learners read these by place, so a new one goes at the end."""
    core, _, waiting, fixed, *_, host = shapes
    return np.array([
        np.exp(core), clip(waiting, -5, 5), seen.dram, seen.fabric, seen.writes, seen.occupancy,
        seen.activity, seen.issue, maximum(seen.arithmetic, seen.fp64), seen.shared, seen.l2_excess,
        seen.level, seen.load, seen.clock, seen.texture, seen.l2, seen.eligible, seen.tensor, seen.idleness,
        seen.program, np.log(seen.time_us), fixed, np.exp(host),
    ]).T  # fmt: skip
