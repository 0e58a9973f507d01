"""The measurements that the shipped priors are fitted to."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.datasets.public import public_files
from dvfsmodel.folders import shipped
from dvfsmodel.profiles.card import card_to_train
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.read import read_profiles


class Source(NamedTuple):
    """One set of workloads, measured on one card."""

    name: str
    gpu: Gpu
    workloads: list[Profile]


@cache
def public(data_set: str, *patterns: str) -> Source:
    """The files of a public set that match any of the patterns, or all of them, read together."""
    files = [path for path in public_files(data_set) if not patterns or any(map(path.match, patterns))]
    return _source("/".join((data_set, *patterns[:1])), files)


@cache
def measured(card: str, pattern: str) -> Source:
    """Our own measurements in data/CARD."""
    return _source(f"{card}/{pattern}", sorted((shipped("data") / card).glob(pattern)))


def _source(name: str, files: list[Path]) -> Source:
    workloads = read_profiles(files)
    [card] = {workload.gpu for workload in workloads if workload.gpu}
    return Source(name, card_to_train(card, workloads), workloads)


def only(sources: Sequence[Source], is_kept: Callable[[Profile], bool]) -> list[Source]:
    """With only these workloads. A source that has none left is left out."""
    kept = (source._replace(workloads=list(filter(is_kept, source.workloads))) for source in sources)
    return [source for source in kept if source.workloads]
