"""The clock response of all cards together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.time_formula import within_limits
from dvfsmodel.datasets.families import family
from dvfsmodel.model.calibration import chance
from dvfsmodel.model.prior import Prior
from dvfsmodel.model.response import error_fitting, errors, physics
from dvfsmodel.model.response.clock_response import MIN_LEARNER_FAMILIES, ClockResponse
from dvfsmodel.model.response.correction import Correction, trust_by_level
from dvfsmodel.model.response.examples import Examples, examples_of, joined
from dvfsmodel.model.response.fitting import CARD_SPANS, Spans, by_level, fit_offsets, span_offsets
from dvfsmodel.model.response.levels import Level
from dvfsmodel.model.response.sweeps import coverage_of, sweeps_of
from dvfsmodel.model.rows import sound_profiles, with_known_clocks
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.priors.building import Trial
from dvfsmodel.training.priors.response_estimates import estimate_coefficient
from dvfsmodel.training.priors.sources import Source, public

MOST_KERNELS = 30  # a larger set, of variations on a few microbenchmarks, weighs no more than so many
SHARED_SPANS: Spans = {span: 1.0 for span in CARD_SPANS if span[0] != span[1]}
LEVEL_SPANS: Spans = {(level, level): 1.0 for level in Level if level not in (Level.counters, Level.power)}
GENERATION_SPANS: Spans = {(Level.counters, Level.traffic): 1.0}
PROGRAM_SETS = ("a100-dcgm", "tidy/a100-pcie", "tidy/rtx-pro-6000", "tidy/rtx4000-ada")
MIN_TRUST_FAMILIES = 4
ERRATIC_BELOW_MHZ = 495  # in the V100 SXM2's sweep


@cache
def sources() -> list[Source]:
    """The sets that give each row's clock. The RTX 3080 Ti, the RTX 5090 and the H200 are kept as checks."""
    sets = [
        *(
            public("wang-chu", f"{name}-*")
            for name in ("gtx980-high", "gtx980-low", "titanx-dvfs", "p100-dvfs")
        ),
        public("wang-chu", "v100-dvfs-*"),
        public("dso"),
        public("a100-dcgm"),
        *(public("tidy", f"{name}*") for name in ("a100-pcie-", "rtx-pro-6000-", "rtx2070-")),
        _with_rows(public("tidy", "rtx4000-ada-*"), lambda row: replace(row, core_is_cap=False)),  # observed
        _with_rows(public("tidy", "v100-sxm2-*"), lambda row: row.core_mhz >= ERRATIC_BELOW_MHZ and row),
    ]
    return [_known_sweeps(each, each.workloads) for each in sets]


def fit(sources: Sequence[Source], settings: Settings) -> Prior:
    guesses = np.tile(physics.GUESSES[:, None], len(Level))
    shared: dict[str, Any] = {
        "parameters": physics.named(guesses),
        "errors": errors.named(np.tile(errors.GUESSES[:, None], len(Level))),
        "correction": None,
        "trust": [1.0] * len(Level),
    }
    if not sources:
        return Prior(shared)
    # Odd rows bend no fit. They stay in the calibration, since a user's own runs can be as odd.
    sources = [
        _known_sweeps(each, sound_profiles(each.workloads, each.gpu, drop_unsound=True)[0])
        for each in sources
    ]
    parts = list(map(_as_what_it_is, sources))
    examples, gpus = joined(parts), {source.gpu.name: source.gpu for source in sources}
    card = np.repeat([source.gpu.name for source in sources], [len(part.family) for part in parts])
    generation, level = np.array([gpus[name].generation for name in card]), examples.seen.level
    generations = sorted(set(generation.tolist()))
    layers = [
        (SHARED_SPANS, physics.FOR_ALL, True),
        (LEVEL_SPANS, physics.BY_LEVEL, True),
        *((GENERATION_SPANS, physics.BY_GENERATION, generation == name) for name in generations),
        *((CARD_SPANS, physics.BY_CARD, card == name) for name in gpus),
    ]
    offsets = [
        each
        for spans, deviations, members in layers
        for each in span_offsets(spans, deviations, level, members)
    ]
    fitted = fit_offsets(examples, guesses[:, level], offsets)
    rows = iter(fitted)
    for_all, for_levels, *others = (
        by_level(spans, np.array([next(rows) for _ in spans])) for spans, *_ in layers
    )
    shared["parameters"] = physics.named(guesses + for_all + for_levels)
    if len(set(examples.family)) >= MIN_LEARNER_FAMILIES:
        members = np.array([offset.members for offset in offsets])
        shapes = physics.shapes(guesses[:, level] + fitted.T @ members, examples.seen)
        shared["correction"] = Correction.fit(examples, shapes, settings).to_dict()
    own = ({"parameters": physics.named(each)} for each in others)
    by_generation = {name: next(own) for name in generations}
    return Prior(
        shared, by_generation, {name: next(own) | _seen_on(gpu, sources) for name, gpu in gpus.items()}
    )


def _known_sweeps(source: Source, workloads: Sequence[Profile]) -> Source:
    return source._replace(workloads=sweeps_of(with_known_clocks(workloads, source.gpu)))


def _seen_on(gpu: Gpu, sources: Sequence[Source]) -> dict[str, Any]:
    sweeps = [sweep for source in sources if source.gpu.name == gpu.name for sweep in source.workloads]
    return coverage_of(sweeps, gpu) | {"families": sorted({family(sweep.kernel) for sweep in sweeps})}


def calibrated(prior: Prior, trials: Sequence[Trial]) -> Prior:
    """A card with data is judged by its own misses, and any other by those of the shared numbers alone."""
    held_out = [(trial.prior, source, _examples(source)) for trial in trials for source in trial.held_out]
    examples = joined([each for _, _, each in held_out])
    card = np.concatenate([[source.gpu.name] * len(each.family) for _, source, each in held_out])
    level = examples.seen.level

    def out_of_fold(*, as_unknown_card: bool) -> Any:
        """The physics' shapes, and the learner's steps."""
        found = []
        for inner, source, each in held_out:
            response = ClockResponse.of(Prior(inner.shared) if as_unknown_card else inner, source.gpu)
            shapes = replace(response, corrections=()).shapes(each.seen)
            found.append((shapes, response.shapes(each.seen) - shapes))
        return map(np.hstack, zip(*found, strict=True))

    shapes, steps = out_of_fold(as_unknown_card=False)
    trust = trust_by_level(examples, shapes, steps)
    guesses = errors.from_named(prior.shared["errors"])
    corrected = within_limits(shapes + trust[level] * steps)
    coefficients = error_fitting.fitted(guesses, examples, corrected, mem_is_swept=True)
    shared_shapes, shared_steps = out_of_fold(as_unknown_card=True)
    corrected = within_limits(shared_shapes + trust[level] * shared_steps)
    of_unknown = error_fitting.fitted(coefficients, examples, corrected, mem_is_swept=False)
    coefficients[errors.UNSWEPT_MEM] = of_unknown[errors.UNSWEPT_MEM]
    cards, by_card = {}, {}
    for name, layer in prior.cards.items():
        is_own = card == name
        own, own_shapes, own_steps = examples.take(is_own), shapes[:, is_own], steps[:, is_own]
        own_trust = _card_trust(trust, own, own_shapes, own_steps)
        corrected = within_limits(own_shapes + own_trust[own.seen.level] * own_steps)
        by_card[name] = error_fitting.scaled(coefficients, own, corrected, earlier=len(prior.families))
        cards[name] = {**layer, "trust": own_trust.tolist()}
    estimate = estimate_coefficient(trials, by_card)
    for each in (of_unknown, *by_card.values()):
        each[errors.ESTIMATE] = estimate
    cards = {name: layer | {"errors": errors.named(by_card[name])} for name, layer in cards.items()}
    shared = {**prior.shared, "trust": trust.tolist(), "errors": errors.named(of_unknown)}
    return Prior(shared, prior.generations, cards)


def _card_trust(pooled: Any, examples: Examples, shapes: Any, steps: Any) -> Any:
    """As on all cards, but less where this card's gain is in doubt, and none where it has no gain."""
    corrected = within_limits(shapes + pooled[examples.seen.level] * steps)
    gains = (examples.weight * (abs(examples.misses(shapes)) - abs(examples.misses(corrected)))).sum(axis=0)
    trust = pooled.copy()
    for level in np.unique(examples.seen.level):
        own = examples.seen.level == level
        few = len(set(examples.family[own])) < MIN_TRUST_FAMILIES
        trust[level] *= 0 if few else 1 / max(1, chance(gains[own], examples.family[own]))
    return trust


def _as_what_it_is(source: Source) -> Examples:
    """The fit is told which sets are of single kernels. Calibration is not, as a user's table does not."""
    examples = _examples(source)
    if source.name.startswith(PROGRAM_SETS):
        return examples
    return examples._replace(seen=examples.seen._replace(program=0 * examples.seen.program))


def _examples(source: Source) -> Examples:
    kinds = (
        [each for each in source.workloads if each.synthetic == synthetic] for synthetic in (False, True)
    )
    return joined(
        [examples_of(kind, source.gpu).weighted(min(1, MOST_KERNELS / len(kind))) for kind in kinds if kind]
    )


def _with_rows(source: Source, change: Callable[[Any], Any]) -> Source:
    """With each row changed, or left out where the change gives nothing."""

    def changed(workload: Profile) -> Profile:
        rows: list[Profile] = list(filter(None, map(change, workload.rows)))
        return replace(rows[0], other_clocks=tuple(rows[1:]))

    return source._replace(workloads=list(map(changed, source.workloads)))
