"""The prior of absolute time: costs for all cards, each generation and each card, a learner, and errors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dvfsmodel.folders import shipped
from dvfsmodel.model.base_time.base_time import estimator_of, with_rates_of
from dvfsmodel.model.base_time.costs import TYPICAL, costs_from, named_costs
from dvfsmodel.model.base_time.errors import Errors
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
    misses_of,
    new_card_errors,
    timed_kernels,
)
from dvfsmodel.training.priors.building import Trial
from dvfsmodel.training.priors.sources import Source, measured, only, public

# Only its cards have both kinds of counts, so its costs stand for the generations that have no data.
REFERENCE = "Hopper"
OURS = ("synthetic", "real", "applied")


def sources() -> list[Source]:
    frozen = (shipped("data") / "frozen.txt").read_text(encoding="utf-8").split()
    ours = [measured(card, f"{kind}*.csv") for card in ("h100", "h200") for kind in OURS]
    ours.append(measured("h100", "unstudied*.csv"))

    theirs = [
        public("wang-chu", f"{card}-{kind}*-Performance.csv")
        for card in ("gtx980", "titanx", "p100")
        for kind in ("synthetic", "real")
    ]
    v100 = public("wang-chu", "v100-dvfs-real-Performance.csv")
    return [*only(ours, lambda workload: workload.kernel not in frozen), *theirs, v100]


def fit(sources: Sequence[Source], settings: Settings) -> Prior:
    def layer(of: Sequence[Source], start: Layer) -> dict[str, Any]:
        counters, source = (costs_from(start[f"{kind}_costs"]) for kind in EXAMPLES)
        own = _fitted_costs(timed_kernels(of, "counters"), counters)
        # The interpreter's own kernels tell more about its costs than any counters do.
        if interpreted := timed_kernels(of, "source"):
            source = _fitted_costs(interpreted, source)
        elif start is not typical:
            source = with_rates_of(source, own, counters)
        return {"counters_costs": named_costs(own), "source_costs": named_costs(source)}

    typical = {f"{kind}_costs": named_costs(TYPICAL) for kind in EXAMPLES}
    by_generation = _grouped(sources, lambda source: source.gpu.generation)
    reference = by_generation.get(REFERENCE, [])
    fitted = layer(reference, typical)
    # Counters miss much of what slows a real kernel, and costs that make up for it suit no other generation.
    synthetic = timed_kernels(only(reference, lambda workload: workload.synthetic), "counters")
    shared = fitted | {"counters_costs": named_costs(_fitted_costs(synthetic, TYPICAL))}
    generations = {
        name: {"counters_costs": fitted["counters_costs"]} if name == REFERENCE else layer(of, shared)
        for name, of in by_generation.items()
    }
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
    costs = {kind: fitted[f"{kind}_costs"] for kind in EXAMPLES}
    learnt = {
        "source_learner": _learner(prior, reference, settings),
        "retargeting": retargeting.fit(sources, costs),
        "stream_launch_ms": _stream_launch_ms() if reference else 0.0,
    }
    return replace(prior, shared=shared | learnt)


def calibrated(prior: Prior, trials: Sequence[Trial]) -> Prior:
    shared = dict(prior.shared) | {"retargeting": retargeting.calibrated(prior, trials)}
    generations = {name: dict(layer) for name, layer in prior.generations.items()}
    by_kind = {kind: misses_of(trials, kind) for kind in EXAMPLES}
    new_card = new_card_errors(by_kind["counters"], REFERENCE)
    for kind, misses in by_kind.items():
        share = misses.trust if misses else 0.0
        if stored := shared.get(f"{kind}_learner"):
            trusted = stored | learner_from_dict(stored).scaled(share).to_dict()
            shared[f"{kind}_learner"] = trusted if share else None
        sparse = misses_of(trials, kind, retargeting.with_operations_only) if kind == "counters" else None
        pooled, by_generation = (
            fitted_errors(misses, sparse, share, new_card) if misses else (Errors(**new_card), {})
        )
        shared[f"{kind}_errors"] = pooled._asdict()
        for name, own in by_generation.items():
            generations[name][f"{kind}_errors"] = own._asdict()
    return Prior(shared, generations, prior.cards)


def _stream_launch_ms() -> float:
    """The same launches were timed in a graph and in a stream."""
    times = pd.read_csv(shipped("data") / "h100" / "launch-cost.csv")
    return float((times["stream_ms"] - times["graph_ms"]).median())


def _grouped(sources: Sequence[Source], label: Callable[[Source], str]) -> dict[str, list[Source]]:
    return {
        name: [each for each in sources if label(each) == name] for name in dict.fromkeys(map(label, sources))
    }


def _fitted_costs(batches: Sequence[Timed], start: Floats) -> Floats:
    if not batches:
        return start
    time_ms, weights = np.hstack([(each.columns.time_ms, each.weights) for each in batches])
    return fit_costs(Work.joined([each.work for each in batches]), time_ms, weights, start)


def _learner(prior: Prior, sources: Sequence[Source], settings: Settings) -> Layer | None:
    """Of the misses from source. One for counters gains only 1% on held-out families."""
    features, misses, weights = [], [], []
    for source in sources:
        physical = estimator_of(prior.of(source.gpu), "source")
        for timed in timed_kernels([source], "source"):
            features.append(physical.features(timed))
            misses.append(physical.misses(timed).clip(-LARGEST_CORRECTION, LARGEST_CORRECTION))
            weights.append(timed.weights)
    if not features:
        return None
    how: dict[str, Any] = {"weights": np.hstack(weights), "seed": settings.seed, "gbdt": GBDT, "svr": SVR}
    return fit_learner(settings.algo, np.vstack(features), np.hstack(misses), **how).to_dict() | {
        "inputs": FEATURES
    }
