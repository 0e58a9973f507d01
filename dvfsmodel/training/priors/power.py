"""The shipped prior of power: one fit of the physics across all cards, and one learner of what it misses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.calibration import trust
from dvfsmodel.model.learners import fit_learner
from dvfsmodel.model.power import misses
from dvfsmodel.model.power.activity import Typical
from dvfsmodel.model.power.correction import LEARNER_SETTINGS
from dvfsmodel.model.power.errors import Errors
from dvfsmodel.model.power.fitting import BY_CARD, BY_GENERATION, FOR_ALL, fit_offsets
from dvfsmodel.model.power.generations import generation_of, guessed_physics
from dvfsmodel.model.power.misses import LevelMisses, ResponseMisses, joined, level_misses, response_misses
from dvfsmodel.model.power.physics import Physics
from dvfsmodel.model.power.power_model import ASPECTS, PowerModel
from dvfsmodel.model.power.running import TimeCurves
from dvfsmodel.model.power.sample import Sample
from dvfsmodel.model.power.training import learnable, with_typical
from dvfsmodel.model.prior import Prior
from dvfsmodel.model.response.clock_response import ClockResponse
from dvfsmodel.model.settings import Settings
from dvfsmodel.training.priors.building import Trial
from dvfsmodel.training.priors.sources import Source, measured, public


def sources() -> list[Source]:
    """Left out: the GTX 980's low sweep and the RTX 2070 Super's, which are far from stock voltages."""
    tidy = ("a100-pcie-*", "a40-*", "v100-training-*", "rtx4000-ada-*", "rtx-pro-6000-*")
    return [
        *(public("wang-chu", f"{card}-*-Power.csv") for card in ("gtx980-high", "p100", "v100")),
        public("dso"),
        public("a100-dcgm"),
        *(public("tidy", pattern) for pattern in tidy),
        measured("h100", "synthetic.csv"),
        measured("h200", "synthetic.csv"),
    ]


def fit(sources: Sequence[Source], settings: Settings) -> Prior:
    sources = [each for source in sources if (each := _learnable(source, settings)).workloads]
    if not sources:
        return Prior({})
    cards = {source.gpu.name: source.gpu for source in sources}
    typical = {name: _typical(gpu, sources) for name, gpu in cards.items()}
    shared = {
        "typical": np.mean(
            [each for each in typical.values() if each != Typical()] or [Typical()], axis=0
        ).tolist()
    }
    of_cards = {name: {"typical": each} if each != Typical() else {} for name, each in typical.items()}
    generations = sorted({generation_of(gpu) for gpu in cards.values()})
    members = np.array([
        [1.0, *(generation_of(each.gpu) == name for name in generations), *(each.gpu.name == name for name in cards)]
        for each in sources
    ])  # fmt: skip
    deviations = np.array([FOR_ALL, *[BY_GENERATION] * len(generations), *[BY_CARD] * len(cards)])
    guesses = np.array([guessed_physics(generation_of(source.gpu)) for source in sources])

    def prior_with(offsets: Any) -> Prior:
        layers = iter([{"offsets": Physics(*row)._asdict()} for row in offsets.tolist()])
        return Prior(
            shared | next(layers),
            {name: next(layers) for name in generations},
            {name: own | next(layers) for name, own in of_cards.items()},
        )

    offsets = np.zeros_like(deviations)
    for _ in range(2):  # the first fit tells at which clocks the rows under a limit ran
        samples = [_sample(source, prior_with(offsets), settings) for source in sources]
        # Sweeps with counters also show what to make of a reading that comes without them.
        counted = [at for at, each in enumerate(samples) if each.has_activity.all() and each.clocked.time_ms.size]
        every = [*range(len(samples)), *counted]
        bare = [samples[at].without_activity(PowerModel.of(prior_with(offsets), sources[at].gpu).typical, sources[at].gpu) for at in counted]
        kept = [1.0] * len(samples) + [misses.POORER_VIEW] * len(bare)
        offsets, _ = fit_offsets(samples + bare, guesses[every], members[every], deviations, start=offsets, kept=kept)
    for name, own in of_cards.items():
        shown = {
            aspect
            for each, sample in zip(sources, samples, strict=True)
            if each.gpu.name == name
            for aspect in sample.measured()
        }
        own["measured"] = [aspect for aspect in ASPECTS if aspect in shown]
    prior = prior_with(offsets)
    level = joined([
        level_misses(PowerModel.of(prior, source.gpu), sample.workloads, source.gpu)
        for source, sample in zip(sources, samples, strict=True)
        if sample.has_activity.any()
    ])  # fmt: skip
    learner = fit_learner(
        settings.algo, level.features, level.misses, weights=level.weights, **LEARNER_SETTINGS
    )
    return replace(prior, shared={**prior.shared, "learner": learner.to_dict()})


def calibrated(prior: Prior, trials: Sequence[Trial]) -> Prior:
    """A card with no data gets the errors that the others show without their own and their generation's."""
    own, unseen = dict(_misses(trials, with_layers=True)), dict(_misses(trials, with_layers=False))
    if not own:
        return prior
    levels, responses = zip(*(map(_weighing_one, pair) for pair in unseen.values()), strict=True)
    shared = misses.calibrated(Errors(), joined(levels), joined(responses))
    cards = dict(prior.cards)
    for name, (level, response) in own.items():
        if name in cards:
            share = trust(level.misses, level.corrections, level.families, level.weights)
            level = level._replace(corrections=share * level.corrections)
            errors = misses.calibrated(shared, level, response)
            if "level" not in cards[name]["measured"]:
                errors, share = errors._replace(level=shared.level), 0
            cards[name] = {**cards[name], "trust": share, "errors": errors._asdict()}
    return replace(prior, shared={**prior.shared, "errors": shared._asdict()}, cards=cards)


def _misses(
    trials: Sequence[Trial], with_layers: bool
) -> Iterator[tuple[str, tuple[LevelMisses, ResponseMisses]]]:
    levels: dict[str, list[LevelMisses]] = {}
    responses: dict[str, list[ResponseMisses]] = {}
    for prior, held_out, settings in trials:
        trusting = {**prior.shared, "trust": float(with_layers and "learner" in prior.shared)}
        tried = replace(prior, shared=trusting) if with_layers else Prior(trusting)
        for source in (_learnable(each, replace(settings, synthetic="mixed")) for each in held_out):
            if source.workloads:
                gpu, workloads = source.gpu, _sample(source, prior, settings).workloads
                model, time_curves = PowerModel.of(tried, gpu), _time_curves(gpu, settings)
                levels.setdefault(gpu.name, []).append(level_misses(model, workloads, gpu))
                responses.setdefault(gpu.name, []).append(response_misses(model, workloads, gpu, time_curves))
    return ((name, (joined(levels[name]), joined(responses[name]))) for name in levels)


def _weighing_one(found: misses.Misses) -> misses.Misses:
    return found._replace(weights=found.weights / max(found.weights.sum(), 1e-9))


def _learnable(source: Source, settings: Settings) -> Source:
    return source._replace(workloads=learnable(source.workloads, source.gpu, settings))


def _typical(gpu: Gpu, sources: Sequence[Source]) -> Typical:
    workloads = [each for source in sources if source.gpu.name == gpu.name for each in source.workloads]
    found = with_typical(PowerModel.of(Prior({}), gpu), workloads, gpu).typical
    return Typical() if np.allclose(found, Typical()) else found


def _sample(source: Source, prior: Prior, settings: Settings) -> Sample:
    model = PowerModel.of(prior, source.gpu)
    return Sample.of(source.workloads, source.gpu, model, _time_curves(source.gpu, settings))


def _time_curves(gpu: Gpu, settings: Settings) -> TimeCurves:
    response = ClockResponse.fit([], gpu, settings)
    return lambda columns: response.predict(columns, gpu, np.zeros(len(columns)))
