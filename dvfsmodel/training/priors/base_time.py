"""The prior of absolute time: costs for all cards, each generation and each card, a learner, and errors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dvfsmodel.model.base_time.base_time import estimator_of, with_rates_of
from dvfsmodel.model.base_time.costs import TYPICAL, costs_from, named_costs
from dvfsmodel.model.base_time.estimator import GBDT, LARGEST_CORRECTION, SVR, Timed
from dvfsmodel.model.base_time.examples import EXAMPLES, tensor_clock_ratio
from dvfsmodel.model.base_time.features import FEATURES
from dvfsmodel.model.base_time.fitting import fit_costs
from dvfsmodel.model.base_time.work import Work
from dvfsmodel.model.learners import fit_learner, learner_from_dict
from dvfsmodel.model.prior import Layer, Prior
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.training.priors import retargeting
from dvfsmodel.training.priors.base_time_errors import (
    fitted_errors,
    is_frozen,
    learner_trust,
    new_card_error,
    timed_kernels,
)
from dvfsmodel.training.priors.building import Trial
from dvfsmodel.training.priors.sources import Source, measured, only, public

# Only its cards have both kinds of counts, so its costs stand for the generations that have no data.
REFERENCE = "Hopper"


def sources() -> list[Source]:
    ours = [measured(card, f"{kind}*.csv") for card in ("h100", "h200") for kind in ("synthetic", "real")]
    theirs = [
        public("wang-chu", f"{card}-{kind}*-Performance.csv")
        for card in ("gtx980", "titanx", "p100")
        for kind in ("synthetic", "real")
    ]
    v100 = public("wang-chu", "v100-dvfs-real-Performance.csv")
    return [*ours, *theirs, v100]


def fit(sources: Sequence[Source], settings: Settings) -> Prior:
    def layer(of: Sequence[Source], start: Layer) -> dict[str, Any]:
        counters, source = (costs_from(start[f"{kind}_costs"]) for kind in EXAMPLES)
        fitted = _fitted_costs(timed_kernels(of, "counters"), counters)
        # The interpreter's own kernels tell more about its costs than any counters do.
        if interpreted := timed_kernels(of, "source"):
            source = _fitted_costs(interpreted, source)
        elif start is not typical:
            source = with_rates_of(source, fitted, counters)
        return {"counters_costs": named_costs(fitted), "source_costs": named_costs(source)}

    sources = only(sources, lambda workload: not is_frozen(workload))
    typical = {f"{kind}_costs": named_costs(TYPICAL) for kind in EXAMPLES}
    by_generation = _grouped(sources, lambda source: source.gpu.generation)
    shared = layer(by_generation.get(REFERENCE, []), typical)
    generations = {name: {} if name == REFERENCE else layer(of, shared) for name, of in by_generation.items()}
    cards = {}
    for name, of in _grouped(sources, lambda source: source.gpu.name).items():
        gpu, workloads = of[0].gpu, [workload for source in of for workload in source.workloads]
        kernels = {kind: examples(workloads, gpu) for kind, examples in EXAMPLES.items()}
        counts = {f"{kind}_kernels": len(each) for kind, each in kernels.items()}
        is_alone = len(of) == len(by_generation[gpu.generation])
        cards[name] = counts | ({} if is_alone else layer(of, shared | generations[gpu.generation]))
        if ratio := tensor_clock_ratio(kernels["source"], gpu):
            cards[name]["tensor_clock_ratio"] = ratio
            generations[gpu.generation].setdefault("tensor_clock_ratio", ratio)
    prior = Prior(shared, generations, cards)
    costs = {kind: shared[f"{kind}_costs"] for kind in EXAMPLES}
    learnt = {"source_learner": _learner(prior, sources, settings)}
    return replace(prior, shared=shared | learnt | {"retargeting": retargeting.fit(sources, costs)})


def calibrated(prior: Prior, trials: Sequence[Trial]) -> Prior:
    shared, share = dict(prior.shared), learner_trust(trials)
    generations = {name: dict(layer) for name, layer in prior.generations.items()}
    if stored := shared["source_learner"]:
        shared["source_learner"] = (
            stored | learner_from_dict(stored).scaled(share).to_dict() if share else None
        )
    new_card = new_card_error(trials, REFERENCE)
    for kind in EXAMPLES:
        errors, by_generation = fitted_errors(trials, kind, share, new_card)
        shared[f"{kind}_errors"] = errors._asdict()
        for name, own in by_generation.items():
            generations[name][f"{kind}_errors"] = own._asdict()
    shared["retargeting"] = retargeting.calibrated(prior, trials)
    return Prior(shared, generations, prior.cards)


def _grouped(sources: Sequence[Source], label: Callable[[Source], str]) -> dict[str, list[Source]]:
    return {
        name: [each for each in sources if label(each) == name] for name in dict.fromkeys(map(label, sources))
    }


def _fitted_costs(batches: Sequence[Timed], start: Floats) -> Floats:
    if not batches:
        return start
    time_ms, weights = np.hstack([(each.columns.time_ms, each.weights) for each in batches])
    return fit_costs(Work.joined([each.work for each in batches]), time_ms, weights, start)


def _learner(prior: Prior, sources: Sequence[Source], settings: Settings) -> dict[str, Any] | None:
    """Of the misses from source. One of the misses from counters makes real kernels worse on every card."""
    features, misses, weights = [], [], []
    for source in sources:
        physical = estimator_of(prior.of(source.gpu), "source")
        for timed in timed_kernels([source], "source"):
            features.append(physical.features(timed.work))
            misses.append(physical.misses(timed).clip(-LARGEST_CORRECTION, LARGEST_CORRECTION))
            weights.append(timed.weights)
    if not features:
        return None
    how: dict[str, Any] = {"weights": np.hstack(weights), "seed": settings.seed, "gbdt": GBDT, "svr": SVR}
    return fit_learner(settings.algo, np.vstack(features), np.hstack(misses), **how).to_dict() | {
        "inputs": FEATURES
    }
