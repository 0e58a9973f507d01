"""What the out-of-fold misses of absolute time decide: its learners' trust, and its intervals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from dvfsmodel.model.base_time.base_time import estimator_of
from dvfsmodel.model.base_time.errors import KNOWN_CARD, Errors
from dvfsmodel.model.base_time.estimator import Estimator, Timed
from dvfsmodel.model.base_time.examples import EXAMPLES
from dvfsmodel.model.calibration import error_scale, trust
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.priors.building import Trial
from dvfsmodel.training.priors.error_terms import fitted_terms
from dvfsmodel.training.priors.sources import Source

View = Callable[[Profile], Profile] | None  # what of a kernel's counts the model is shown
_TERMS = ("always", "beside_dram", "idle", "cached")
_TERMS_FROM_SOURCE = (*_TERMS, "uneven", "unknown")


class Misses(NamedTuple):
    """An element, or a column, for each held-out kernel."""

    physical: Floats
    corrections: Floats  # the learner's, at full trust
    as_new_card: Floats  # the misses of the shared costs
    drivers: Floats
    weights: Floats
    is_real: Floats
    families: Floats
    generations: Floats

    @property
    def telling(self) -> Floats:
        """Weights. Real kernels are harder than synthetic ones, so they alone count if there are any."""
        return np.asarray(self.weights * (self.is_real == self.is_real.any()))

    @property
    def trust(self) -> float:
        return trust(self.physical, self.corrections, self.families, self.telling)

    def fitted(self, start: Errors, terms: Sequence[str], weights: Floats, share: float) -> Errors:
        left = self.physical - share * self.corrections
        return fitted_terms(
            start, terms, lambda each: each.of(self.drivers), left, self.families, weights, weights
        )


def timed_kernels(sources: Sequence[Source], kind: str, view: View = None) -> list[Timed]:
    examples = ((EXAMPLES[kind](source.workloads, source.gpu), source.gpu) for source in sources)
    return [Timed.of([*map(view, kernels)] if view else kernels, gpu) for kernels, gpu in examples if kernels]


def misses_of(trials: Sequence[Trial], kind: str, view: View = None) -> Misses | None:
    batches = [batch for trial in trials for batch in _misses(trial, kind, view)]
    return Misses(*map(np.hstack, zip(*batches, strict=True))) if batches else None


def new_card_errors(counted: Misses | None, reference: str) -> dict[str, float]:
    """How far another generation's kernels move when priced with the reference's costs, and not its own."""
    errors = Errors(*np.zeros(len(Errors._fields)))._replace(new_card=0.3, new_memory=0.1, synthetic=1.0)
    if counted:
        moved = counted._replace(physical=counted.as_new_card - counted.physical)
        errors = moved.fitted(errors, list(KNOWN_CARD), moved.telling * (moved.generations != reference), 0)
    return {name: getattr(errors, name) for name in KNOWN_CARD}


def fitted_errors(
    misses: Misses, sparse: Misses | None, share: float, new_card: Mapping[str, float]
) -> tuple[Errors, dict[str, Errors]]:
    """The errors on a new card, and those of each generation that has such kernels.

    `sparse` has the misses of counters with most of them hidden, and is None for the interpreter's counts.
    """
    terms = _TERMS if sparse else _TERMS_FROM_SOURCE
    pooled = misses.fitted(Errors(**KNOWN_CARD), terms, misses.telling, share)
    if sparse:
        pooled = sparse.fitted(pooled, ["unknown"], sparse.telling, share)
    by_generation = {}
    for name in sorted(set(misses.generations.tolist())):
        is_own = misses.generations == name
        own = misses.fitted(pooled, terms, misses.telling * is_own, share)
        left, synthetic = misses.physical - share * misses.corrections, is_own * (1 - misses.is_real)
        by_generation[name] = own._replace(
            # With no real kernels, the error of one suite's costs on another stays.
            new_card=new_card["new_card"] * (not misses.is_real.any()),
            synthetic=error_scale(left, own.of(misses.drivers), misses.families, misses.weights * synthetic),
        )
    return pooled._replace(**new_card), by_generation


def _misses(trial: Trial, kind: str, view: View) -> Iterator[Misses]:
    shared = replace(estimator_of(trial.prior.shared, kind), stored_learners=())

    @cache
    def estimator(card: str) -> Estimator:
        return estimator_of(trial.prior.of(cards[card]), kind)

    cards = {source.gpu.name: source.gpu for source in trial.held_out}
    for source in trial.held_out:
        learnt = estimator(source.gpu.name)
        for timed in timed_kernels([source], kind, view):
            misses = replace(learnt, stored_learners=()).misses(timed)
            yield Misses(
                misses,
                misses - learnt.misses(timed),
                shared.misses(timed),
                learnt.drivers(timed),
                timed.weights,
                np.array([not kernel.synthetic for kernel in timed.columns.profiles]),
                np.array(timed.families),
                np.full(len(misses), source.gpu.generation),
            )
