"""The shipped prior of power: one fit of the physics across all cards, and one learner of what it misses."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.datasets.families import family
from dvfsmodel.model.learners import SupportVectors
from dvfsmodel.model.power import widths
from dvfsmodel.model.power.activity import Typical
from dvfsmodel.model.power.correction import LEARNER_SETTINGS, thinned
from dvfsmodel.model.power.errors import Errors
from dvfsmodel.model.power.fitting import BY_CARD, BY_GENERATION, BY_SPECIMEN, FOR_ALL, fit_offsets
from dvfsmodel.model.power.generations import generation_of, guessed_physics
from dvfsmodel.model.power.misses import POORER_VIEW, Misses, level_misses
from dvfsmodel.model.power.physics import Physics
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.power.running import TimeCurves
from dvfsmodel.model.power.sample import MOST_WORKLOADS, Sample
from dvfsmodel.model.power.training import learnable
from dvfsmodel.model.prior import Prior
from dvfsmodel.model.response.clock_response import ClockResponse
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.priors.building import Trial
from dvfsmodel.training.priors.sources import Source, measured, public

BRIEF_MS = 0.02  # shorter launches are mostly ramp and tail, and take little of a program's time
TYPICAL_FAMILIES = 10  # fewer show what one suite does, and not what is typical on its card


def sources() -> list[Source]:
    """Left out: the GTX 980's low sweep and the RTX 2070 Super's, which are far from stock voltages."""
    tidy = ("a100-pcie-*", "a40-*", "v100-training-*", "rtx4000-ada-*", "rtx-pro-6000-*")
    return [
        *(public("wang-chu", f"{card}-*-Power.csv") for card in ("gtx980-high", "p100", "v100")),
        public("dso"),
        public("a100-dcgm"),
        *(public("tidy", pattern) for pattern in tidy),
        measured("h100", "synthetic.csv"),
        measured("h100", "operators.csv"),
        measured("h100", "applied.csv"),
        measured("h200", "synthetic.csv"),
        with_counters(measured("h200", "applied.csv"), measured("h100", "applied.csv")),
    ]


def with_counters(timed: Source, counted: Source) -> Source:
    """Times and readings, with the counters that the same launches gave on a card with the same SMs."""
    twins = {each.kernel: each for each in counted.workloads}

    def joined_row(row: Profile) -> Profile:
        twin, names = twins[row.kernel], ("gpu", "core_mhz", "mem_mhz", "time_ms", "power_w")
        both = Columns([twin, row])
        pace = both.time_ms[0] / both.time_ms[1]
        peaks = both.mem_mhz * [counted.gpu.dram_bytes_per_cycle, timed.gpu.dram_bytes_per_cycle]
        scales = {"dram_utilisation": pace * peaks[0] / peaks[1], "l2_utilisation": pace}
        shares: Any = {name: min(getattr(twin, name) * scale, 1) for name, scale in scales.items()}
        return replace(twin, **{name: getattr(row, name) for name in names}, **shares)

    return timed._replace(workloads=[joined_row(each) for each in timed.workloads if each.kernel in twins])


def fit(sources: Sequence[Source], settings: Settings) -> Prior:
    sources = [each for source in sources if (each := _learnable(source, settings)).workloads]
    if not sources:
        return Prior({})
    prior, offsets = _with_typical_activity(sources), None
    for _ in range(2):  # the first fit tells at which clocks the rows under a limit ran
        samples = [_sample(source, prior, settings) for source in sources]
        prior, offsets = _with_physics(prior, sources, samples, offsets)
    cards = {name: dict(layer) for name, layer in prior.cards.items()}
    for source, sample in zip(sources, samples, strict=True):
        own = cards[source.gpu.name]
        own["measured"] = sorted({*own.get("measured", ()), *sample.measured()})
    return replace(prior, shared={**prior.shared, "learner": _learner(prior, sources, samples)}, cards=cards)


def _learner(prior: Prior, sources: Sequence[Source], samples: Sequence[Sample]) -> dict[str, Any]:
    """Support vectors, which do better than trees on held-out families of the H100's kernels."""
    parts = []
    for source, sample in zip(sources, samples, strict=True):
        if sample.has_activity.any():
            level = level_misses(PowerModel.of(prior, source.gpu), sample.workloads, source.gpu)
            own = slice(len(sample.workloads))
            # What a whole set draws more or less is its specimen's doing, and not its kernels'.
            parts.append((level.features[own], level.misses[own] - np.median(level.misses[own])))
    seen, targets = map(np.concatenate, zip(*parts, strict=True))
    return thinned(SupportVectors.fit(seen, targets, None, dict(LEARNER_SETTINGS["svr"])), seen).to_dict()


def calibrated(prior: Prior, trials: Sequence[Trial]) -> Prior:
    """A card with no data gets the errors that the others show without their own and their generation's."""
    own, unseen = _misses(trials, with_layers=True), _misses(trials, with_layers=False)
    if not own:
        return prior
    shared = widths.calibrated(
        Errors(), Misses.joined([each.weighing_at_most(1) for each in unseen.values()])
    )
    cards, generations = dict(prior.cards), dict(prior.generations)
    generation = {source.gpu.name: generation_of(source.gpu) for trial in trials for source in trial.held_out}
    for name in cards.keys() & own:
        # One or two specimens cannot show how far the next will be off, so a generation's are pooled.
        alike = [each for each in sorted(cards.keys() & own) if generation[each] == generation[name]]
        level = Misses.joined([own[each] for each in alike]).level
        has_level = "level" in cards[name]["measured"]
        trusts = level.trusts() * has_level
        errors = widths.calibrated(shared, own[name]._replace(level=level.trusting(trusts)))
        errors = errors if has_level else errors._replace(level=shared.level)
        cards[name] = {**cards[name], "errors": errors._asdict()}
        if has_level:
            generations[generation[name]] = {**generations[generation[name]], "trust": trusts.tolist()}
    return Prior({**prior.shared, "errors": shared._asdict()}, generations, cards)


def _with_typical_activity(sources: Sequence[Source]) -> Prior:
    """Of each card that ran varied real kernels. Cards with the same SMs share that of the one with most."""
    cards: dict[str, dict[str, Any]] = {source.gpu.name: {} for source in sources}
    gpus = {source.gpu.name: source.gpu for source in sources}
    real: dict[str, list[Profile]] = {name: [] for name in gpus}
    for _, gpu, workloads in sources:
        real[gpu.name] += [
            each for each in workloads if not each.synthetic and (each.time_ms or 0) > BRIEF_MS
        ]
    varied = [name for name in real if len({family(each.kernel) for each in real[name]}) >= TYPICAL_FAMILIES]
    by_generation = {
        generation_of(gpus[name]): Typical().updated(real[name], gpus[name])[:2]
        for name in sorted(varied, key=lambda name: len(real[name]))
    }
    for name in varied:
        cards[name]["typical"] = by_generation[generation_of(gpus[name])]
    pooled = np.mean(list(by_generation.values()) or [Typical()[:2]], axis=0)
    return Prior({"typical": pooled.tolist()}, cards=cards)


def _with_physics(
    prior: Prior, sources: Sequence[Source], samples: list[Sample], start: Floats | None
) -> tuple[Prior, Floats]:
    """One fit of offsets for all cards, each generation, each card, and each of its several specimens."""
    cards, generations = [each.gpu.name for each in sources], [generation_of(each.gpu) for each in sources]
    # Limits alone, with neither clocks nor counters, show how one card behaves and not why.
    seen = (each.has_activity.any() or each.clocked.time_ms.size for each in samples)
    known = list(dict.fromkeys(compress(generations, seen)))
    layers = [
        (FOR_ALL, [True] * len(sources)),
        *((BY_GENERATION, np.equal(generations, name)) for name in known),
        *((BY_CARD, np.equal(cards, name)) for name in dict.fromkeys(cards)),
        *(
            (BY_SPECIMEN, row)
            for row, card in zip(np.eye(len(sources)), cards, strict=True)
            if cards.count(card) > 1
        ),
    ]
    deviations, members = (np.array(each, dtype=float) for each in zip(*layers, strict=True))
    # Sweeps with counters also show what to make of a reading that comes without them.
    counted = [at for at, each in enumerate(samples) if each.has_activity.all() and each.clocked.time_ms.size]
    bare = [
        samples[at].without_activity(PowerModel.of(prior, sources[at].gpu).typical, sources[at].gpu)
        for at in counted
    ]
    every = [*range(len(samples)), *counted]
    offsets, _ = fit_offsets(
        samples + bare,
        np.array([guessed_physics(sources[at].gpu) for at in every]),
        members.T[every],
        deviations,
        start=start,
        kept=[1.0] * len(samples) + [POORER_VIEW] * len(bare),
    )
    fitted = ({"offsets": Physics(*row)._asdict()} for row in offsets.tolist())
    return Prior(
        {**prior.shared, **next(fitted)},
        {name: next(fitted) for name in known},
        {name: {**prior.cards[name], **next(fitted)} for name in dict.fromkeys(cards)},
    ), offsets


def _misses(trials: Sequence[Trial], with_layers: bool) -> dict[str, Misses]:
    """By card."""
    parts: dict[str, list[Misses]] = {}
    for prior, held_out, settings in trials:
        trusting = {name: {**layer, "trust": 1.0} for name, layer in prior.cards.items()}
        tried = replace(prior, cards=trusting) if with_layers else Prior(prior.shared)
        for source in (_learnable(each, replace(settings, synthetic="mixed")) for each in held_out):
            if source.workloads:
                gpu, sample = source.gpu, _sample(source, prior, settings)
                found = Misses.of(PowerModel.of(tried, gpu), sample, gpu, _time_curves(gpu, settings))
                parts.setdefault(gpu.name, []).append(found.weighing_at_most(MOST_WORKLOADS / len(trials)))
    return {name: Misses.joined(own) for name, own in parts.items()}


def _learnable(source: Source, settings: Settings) -> Source:
    return source._replace(workloads=learnable(source.workloads, source.gpu, settings))


def _sample(source: Source, prior: Prior, settings: Settings) -> Sample:
    model = PowerModel.of(prior, source.gpu)
    return Sample.of(source.workloads, source.gpu, model, _time_curves(source.gpu, settings))


def _time_curves(gpu: Gpu, settings: Settings) -> TimeCurves:
    response = ClockResponse.fit([], gpu, settings)
    return lambda columns: response.predict(columns, gpu, np.zeros(len(columns)))
