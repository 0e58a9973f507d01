"""The measurements that the shipped priors are fitted to."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.datasets.public import public_files
from dvfsmodel.folders import shipped
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.data import load_training_data


class Source(NamedTuple):
    """One set of workloads, measured on one card."""

    name: str
    gpu: Gpu
    workloads: list[Profile]


@cache
def public(data_set: str, *patterns: str) -> Source:
    """The files of a public set that match any of the patterns, or all of them, read together."""
    files = [path for path in public_files(data_set) if not patterns or any(map(path.match, patterns))]
    data = load_training_data(files)
    return Source("/".join((data_set, *patterns[:1])), data.gpu, data.workloads)


@cache
def measured(card: str, pattern: str) -> Source:
    """Our own measurements in data/CARD."""
    data = load_training_data(sorted((shipped("data") / card).glob(pattern)))
    return Source(f"{card}/{pattern}", data.gpu, data.workloads)


def only(sources: Sequence[Source], is_kept: Callable[[Profile], bool]) -> list[Source]:
    """With only these workloads. A source that has none left is left out."""
    kept = (source._replace(workloads=list(filter(is_kept, source.workloads))) for source in sources)
    return [source for source in kept if source.workloads]
