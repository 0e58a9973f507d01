"""Reading training data, and refusing what no model should learn from."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import same_gpu
from dvfsmodel.collector.last import last_collection
from dvfsmodel.errors import DvfsError
from dvfsmodel.folders import shipped
from dvfsmodel.inputs.gather import Input, as_sources
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.card import card_to_train
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.read import read_profiles

if TYPE_CHECKING:
    from pandas import DataFrame

UNNAMED_GPU = "unnamed"
MIN_KERNELS = 2  # cross-validation holds one out

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    """One card's."""

    workloads: list[Profile]
    gpu: Gpu
    sources: list["Path | DataFrame"]

    def check_fit_for(self, settings: Settings) -> None:
        if settings.synthetic == "only" and not any(workload.synthetic for workload in self.workloads):
            raise DvfsError(
                "The data has no synthetic kernel to train on. Add some, or leave out --synthetic."
            )


def load_cards(data: "Sequence[Input | Sequence[Input]]", gpu: str | None = None) -> list[TrainingData]:
    """Each card's workloads from files, folders of shards and DataFrames, the card with the most first.

    With no data, they are what `collect` last wrote, else the shipped measurements.
    """
    sources = [source for each in data or _default_data(gpu) for source in as_sources(each)]
    # Where files disagree, the first one read wins, and that must not depend on how they were listed.
    sources.sort(key=lambda source: (source.name, str(source)) if isinstance(source, Path) else ("", ""))
    by_card = _by_card(read_profiles(sources, measured_on=gpu), gpu)
    for name, workloads in by_card.items():
        _check_measurements(workloads, f"the data of the {name}" if len(by_card) > 1 else "the data")
    cards = [TrainingData(each, card_to_train(name, each), sources) for name, each in by_card.items()]
    return sorted(cards, key=lambda card: (-len(card.workloads), card.gpu.name))


def load_training_data(data: "Sequence[Input | Sequence[Input]]", gpu: str | None = None) -> TrainingData:
    """As `load_cards`, where the data must be of one card."""
    card, *others = cards = load_cards(data, gpu)
    if others:
        names = ", ".join(each.gpu.name for each in cards)
        raise DvfsError(f"The data mixes GPUs: {names}. Choose one with --gpu.")
    return card


def _default_data(gpu: str | None) -> list[Path]:
    if collected := last_collection():
        log.info("Using the last collection, %s.", collected)
        return [collected]
    name = "h200" if gpu and gpu.lower() == "h200" else "h100"
    log.info("Nothing has been collected here: using the shipped %s measurements.", name)
    return sorted((shipped("data") / name).glob("synthetic*.csv"))


def _by_card(workloads: list[Profile], wanted: str | None) -> dict[str, list[Profile]]:
    by_card = defaultdict(list)
    for workload in workloads:
        by_card[workload.gpu or UNNAMED_GPU].append(
            workload if workload.gpu else replace(workload, gpu=UNNAMED_GPU)
        )
    found = ", ".join(f"{name} ('{each[0].kernel}')" for name, each in by_card.items())
    if wanted is None:
        if UNNAMED_GPU in by_card and len(by_card) > 1:
            raise DvfsError(
                f"The data mixes GPUs, and does not name them all: {found}. Name that one with --gpu."
            )
        return by_card
    kept = [workload for workload in workloads if workload.gpu and same_gpu(workload.gpu, wanted)]
    if not kept:
        raise DvfsError(f"The data was measured on {found}, not on {wanted}. Leave out --gpu.")
    if len(kept) < len(workloads):
        log.info("Left out %d kernels that were measured on other GPUs.", len(workloads) - len(kept))
    return {kept[0].gpu or wanted: kept}


def _check_measurements(workloads: list[Profile], data: str) -> None:
    timed = [workload for workload in workloads if workload.time_ms is not None]
    for workload in timed:
        if None in (workload.core_mhz, workload.mem_mhz) and not workload.power_limit_w:
            raise DvfsError(
                f"The data does not say at which clocks '{workload.kernel}' ran. Make a table of it first: "
                "dvfsmodel profile FILE --measured-at CORE/MEM -o table.csv"
            )
    if len({workload.kernel for workload in timed}) < MIN_KERNELS:
        held = f"only '{timed[0].kernel}'" if timed else "none"
        raise DvfsError(
            f"Training needs timings of at least {MIN_KERNELS} kernels, and {data} has {held}. "
            "For one kernel no training is needed: `dvfsmodel predict TABLE` fits its curve to its rows."
        )
