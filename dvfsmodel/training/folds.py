"""Holding out whole kernel families, from the training data and from the shipped priors alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dvfsmodel.datasets.families import family
from dvfsmodel.model.holdout import group_of
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.profile import Profile

MAX_FOLDS = 40  # with more families than this, they are held out a group at a time


class Fold(NamedTuple):
    training: list[Profile]
    scored: list[Profile]  # whole workloads: show the model only the first row of each
    settings: Settings  # its `held_out` names the scored families


def family_folds(workloads: Sequence[Profile], settings: Settings, max_folds: int = MAX_FOLDS) -> list[Fold]:
    """Folds that score every real kernel once, or every synthetic one where there are no real ones."""
    scored = [workload for workload in workloads if not workload.synthetic] or list(workloads)
    families = sorted({family(workload.kernel) for workload in scored})
    groups: dict[object, list[str]] = {}
    for name in families:
        groups.setdefault(name if len(families) <= max_folds else group_of(name), []).append(name)
    return [
        Fold(
            [workload for workload in workloads if family(workload.kernel) not in held_out],
            [workload for workload in scored if family(workload.kernel) in held_out],
            replace(settings, held_out=tuple(held_out)),
        )
        for held_out in groups.values()
    ]
