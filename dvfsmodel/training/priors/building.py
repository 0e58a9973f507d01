"""Fitting a part's prior, and calibrating it on families that inner fits never saw."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from dvfsmodel.datasets.families import family
from dvfsmodel.drafts import draft_of
from dvfsmodel.model.holdout import GROUPS, group_of
from dvfsmodel.model.prior import EVERYTHING, NOTHING, SYNTHETIC, WITHOUT_GROUP, Prior, prior_file
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.priors.sources import Source, only

PARTS = ("base_time", "response", "power")  # each may use the shipped priors of those before it
DIGITS = 5  # so that another machine's rounding seldom changes a file


class Trial(NamedTuple):
    """An uncalibrated prior, and the workloads that were held out of it."""

    prior: Prior
    held_out: list[Source]
    settings: Settings  # for whatever other part of the model is needed to predict them


class Builder(Protocol):
    def sources(self) -> list[Source]: ...

    def fit(self, sources: Sequence[Source], settings: Settings) -> Prior:
        """From no sources, the round guesses. `settings` bars from other parts what the sources lack."""

    def calibrated(self, prior: Prior, trials: Sequence[Trial]) -> Prior:
        """With its errors and its learners' trust set by the trials' misses. There is at least one trial."""


def builder(part: str) -> Builder:
    return cast(Builder, import_module(f"{__package__}.{part}"))


def prior_maker(part: str, sources: Sequence[Source]) -> Callable[[Collection[int], bool], Prior]:
    """A function of the groups to leave out, and of whether to leave out real kernels. It shares its fits."""
    build = builder(part)
    families = {family(each.kernel) for source in sources for each in source.workloads}

    def selected(groups: Collection[int], synthetic: bool) -> list[Source]:
        def is_kept(workload: Profile) -> bool:
            return (workload.synthetic or not synthetic) and group_of(family(workload.kernel)) in groups

        return only(sources, is_kept)

    def settings_for(groups: Collection[int], synthetic: bool) -> Settings:
        held_out = tuple(sorted(name for name in families if group_of(name) not in groups))
        return Settings(synthetic="only" if synthetic else "mixed", held_out=held_out)

    @cache
    def fitted(groups: frozenset[int], synthetic: bool) -> Prior:
        kept = selected(groups, synthetic)
        seen = frozenset(family(each.kernel) for source in kept for each in source.workloads)
        return replace(build.fit(kept, settings_for(groups, synthetic)), families=seen)

    def made(without: Collection[int], synthetic: bool) -> Prior:
        groups = frozenset(range(GROUPS)).difference(without)
        trials = [
            Trial(fitted(groups - {group}, synthetic), held_out, settings_for(groups - {group}, synthetic))
            for group in sorted(groups)
            if (held_out := selected([group], synthetic))
        ]
        prior = fitted(groups, synthetic)
        return replace(build.calibrated(prior, trials), families=prior.families) if trials else prior

    return made


def variants(part: str) -> Iterator[tuple[str, Prior]]:
    made = prior_maker(part, builder(part).sources())
    yield EVERYTHING, made((), False)
    yield from ((name, made([group], False)) for group, name in enumerate(WITHOUT_GROUP))
    yield SYNTHETIC, made((), True)
    yield NOTHING, made(range(GROUPS), False)


def without_card(card: str, settings: Settings, parts: Sequence[str]) -> Settings:
    """These settings, with priors that have not seen the card either. That takes the public data."""
    groups = {group_of(name) for name in settings.held_out}
    priors = {
        part: _maker_without_card(part, card)(groups, settings.synthetic == "only")
        for part in parts
        if card in settings.prior(part).cards
    }
    return replace(settings, priors={**settings.priors, **priors})


@cache
def _maker_without_card(part: str, card: str) -> Callable[[Collection[int], bool], Prior]:
    return prior_maker(part, [source for source in builder(part).sources() if source.gpu.name != card])


def write(part: str, variant: str, prior: Prior) -> None:
    text = json.dumps(vars(prior) | {"families": sorted(prior.families)}, allow_nan=False)
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.{DIGITS}g}") + 0.0)
    lines = (f'"{name}":{json.dumps(layer, separators=(",", ":"))}' for name, layer in rounded.items())
    with draft_of(prior_file(part, variant)) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
