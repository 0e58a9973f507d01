"""Reading training data, and refusing what no model should learn from."""

import logging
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
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.read import read_profiles
from dvfsmodel.training.card import card_of

if TYPE_CHECKING:
    from pandas import DataFrame

UNNAMED_GPU = "unnamed"
MIN_KERNELS = 2  # cross-validation holds one out

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    workloads: list[Profile]
    gpu: Gpu
    sources: list["Path | DataFrame"]

    def check_fit_for(self, settings: Settings) -> None:
        if settings.synthetic == "only" and not any(workload.synthetic for workload in self.workloads):
            raise DvfsError(
                "The data has no synthetic kernel to train on. Add some, or leave out --synthetic."
            )


def load_training_data(data: "Sequence[Input | Sequence[Input]]", gpu: str | None = None) -> TrainingData:
    """One GPU's workloads from files, folders of shards and DataFrames.

    With no data, they are what `collect` last wrote, else the shipped measurements.
    """
    sources = [source for each in data or _default_data(gpu) for source in as_sources(each)]
    workloads = read_profiles(sources, measured_on=gpu)
    name, workloads = _of_one_gpu(workloads, gpu)
    _check_measurements(workloads)
    return TrainingData(workloads, card_of(name, workloads), sources)


def _default_data(gpu: str | None) -> list[Path]:
    if collected := last_collection():
        log.info("Using the last collection, %s.", collected)
        return [collected]
    name = "h200" if gpu and gpu.lower() == "h200" else "h100"
    log.info("Nothing has been collected here: using the shipped %s measurements.", name)
    return sorted((shipped("data") / name).glob("synthetic*.csv"))


def _of_one_gpu(workloads: list[Profile], wanted: str | None) -> tuple[str, list[Profile]]:
    first_kernels = {workload.gpu: workload.kernel for workload in reversed(workloads)}
    found = ", ".join(f"{name or 'no named GPU'} ('{kernel}')" for name, kernel in first_kernels.items())
    if wanted is None:
        if len(first_kernels) > 1:
            raise DvfsError(f"The data mixes GPUs: {found}. A model is for one: choose it with --gpu.")
        name = next(iter(first_kernels), None) or UNNAMED_GPU
        return name, [workload if workload.gpu else replace(workload, gpu=name) for workload in workloads]
    kept = [workload for workload in workloads if workload.gpu and same_gpu(workload.gpu, wanted)]
    if not kept:
        raise DvfsError(f"The data was measured on {found}, not on {wanted}. Leave out --gpu.")
    if len(kept) < len(workloads):
        log.info("Left out %d kernels that were measured on other GPUs.", len(workloads) - len(kept))
    return kept[0].gpu or wanted, kept


def _check_measurements(workloads: list[Profile]) -> None:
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
            f"Training needs timings of at least {MIN_KERNELS} kernels, and the data has {held}. "
            "For one kernel no training is needed: `dvfsmodel predict TABLE` fits its curve to its rows."
        )
