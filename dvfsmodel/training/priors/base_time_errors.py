"""What the held-out misses of absolute time decide: its learner's trust, and its intervals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from dvfsmodel.folders import shipped
from dvfsmodel.model.base_time.base_time import estimator_of
from dvfsmodel.model.base_time.errors import Errors, error_drivers
from dvfsmodel.model.base_time.estimator import Timed
from dvfsmodel.model.base_time.examples import EXAMPLES
from dvfsmodel.model.calibration import COVERAGE, error_scale, trust
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.priors.building import Trial
from dvfsmodel.training.priors.error_terms import fitted_terms
from dvfsmodel.training.priors.retargeting import with_operations_only
from dvfsmodel.training.priors.sources import Source

View = Callable[[Profile], Profile] | None  # what of a kernel's counts the model is shown


class Misses(NamedTuple):
    """An element, or a column, for each held-out kernel."""

    physical: Floats
    corrections: Floats  # the learner's, at full trust
    as_new_card: Floats  # the misses of the shared costs
    drivers: Floats
    weights: Floats
    is_real: Floats
    is_frozen: Floats
    families: Floats
    generations: Floats


def is_frozen(workload: Profile) -> bool:
    """Whether it is one of our real kernels that nothing is fitted to, and that only set the intervals."""
    return workload.gpu in ("h100", "h200") and workload.kernel in _frozen_names()


@cache
def _frozen_names() -> frozenset[str]:
    return frozenset((shipped("data") / "frozen.txt").read_text(encoding="utf-8").split())


def timed_kernels(sources: Sequence[Source], kind: str, view: View = None) -> list[Timed]:
    examples = ((EXAMPLES[kind](source.workloads, source.gpu), source.gpu) for source in sources)
    return [Timed.of([*map(view, kernels)] if view else kernels, gpu) for kernels, gpu in examples if kernels]


def learner_trust(trials: Sequence[Trial]) -> float:
    misses = _joined(trials, "source")
    if not misses:
        return 0.0
    return trust(
        misses.physical, misses.corrections, misses.families, misses.weights * (1 - misses.is_frozen)
    )


def new_card_error(trials: Sequence[Trial], reference: str) -> float:
    """What it adds to price another generation's kernels with the reference's costs, in place of its own."""
    misses = _joined(trials, "counters")
    if not misses or not (weights := misses.weights * (misses.generations != reference)).any():
        return Errors().new_card
    own, borrowed = (
        error_scale(each, 1.0, misses.families, weights) for each in (misses.physical, misses.as_new_card)
    )
    return float(np.sqrt(max(borrowed**2 - own**2, 0) / np.average(misses.drivers[-1], weights=weights)))


def fitted_errors(
    trials: Sequence[Trial], kind: str, share: float, new_card: float
) -> tuple[Errors, dict[str, Errors]]:
    """The errors on a new card, and those of each generation that has kernels of this kind."""
    if not (whole := _joined(trials, kind)):
        return Errors(new_card=new_card), {}
    # Real kernels are missed by more than synthetic ones, so they alone count where there are any.
    # Where there are none, every card stays a new one: that error is of one suite's costs on other suites.
    has_real = bool(whole.is_real.any())
    left, weights = whole.physical - share * whole.corrections, whole.weights * (whole.is_real == has_real)

    def fitted(start: Errors, among: Floats) -> Errors:
        terms = ["always", "beside_dram", "idle", "cached"] + ["unknown"] * (kind == "source")
        # The interpreter was developed on the open kernels, so only the frozen ones are missed as users' are.
        # They set the scale, and so must have no say in the shape.
        is_telling = (among * whole.is_frozen > 0) & (kind == "source")
        shaping = among * ~is_telling
        own = fitted_terms(start, terms, lambda each: each.of(whole.drivers), left, whole.families, shaping)
        if is_telling.any():
            own = own.scaled(
                _steady_scale((left / own.of(whole.drivers))[is_telling], whole.families[is_telling])
            )
        return own

    errors = Errors(new_card=0.0)
    if kind == "counters" and (sparse := _joined(trials, kind, with_operations_only)):
        among = sparse.weights * (sparse.is_real == has_real)
        errors = fitted_terms(
            fitted(errors, weights),
            ["unknown"],
            lambda each: each.of(sparse.drivers),
            sparse.physical,
            sparse.families,
            among,
        )
    generations = sorted(set(whole.generations.tolist()))
    by_generation = {
        name: fitted(errors, weights * (whole.generations == name))._replace(
            new_card=new_card * (not has_real)
        )
        for name in generations
    }
    return fitted(errors, weights)._replace(new_card=new_card), by_generation


def _steady_scale(sizes: Floats, families: Floats) -> float:
    """The conformal quantile by Harrell and Davis's estimate: among 40 kernels, a plain one rests on one."""
    from scipy.stats.mstats import hdquantiles

    names, places = np.unique(families, return_inverse=True)
    of_family = np.bincount(places, np.abs(sizes)) / np.bincount(places)  # a kernel is timed on two cards
    return float(hdquantiles(of_family, [min(COVERAGE * (1 + 1 / len(names)), 1)])[0])


def _joined(trials: Sequence[Trial], kind: str, view: View = None) -> Misses | None:
    batches = [batch for trial in trials for batch in _misses(trial, kind, view)]
    return Misses(*map(np.hstack, zip(*batches, strict=True))) if batches else None


def _misses(trial: Trial, kind: str, view: View) -> Iterator[Misses]:
    for source in trial.held_out:
        learnt, shared = (
            estimator_of(each, kind) for each in (trial.prior.of(source.gpu), trial.prior.shared)
        )
        physical = replace(learnt, stored_learners=())
        for timed in timed_kernels([source], kind, view):
            misses = physical.misses(timed)
            yield Misses(
                misses,
                misses - learnt.misses(timed),
                shared.misses(timed),
                error_drivers(timed.columns, timed.work, learnt.costs),
                timed.weights,
                np.array([not kernel.synthetic for kernel in timed.columns.profiles]),
                np.array(list(map(is_frozen, timed.columns.profiles))),
                np.array(timed.families),
                np.full(len(misses), source.gpu.generation),
            )
