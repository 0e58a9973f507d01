"""The one way in to every protocol."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from dvfsmodel.errors import DvfsError
from dvfsmodel.evaluation.absolute import score_absolute, score_counts, score_retargeting
from dvfsmodel.evaluation.clocks import score_clocks
from dvfsmodel.evaluation.energy import score_energy
from dvfsmodel.evaluation.folds import MAX_FOLDS
from dvfsmodel.evaluation.protocols import PROTOCOLS
from dvfsmodel.evaluation.summary import INTERPRETER
from dvfsmodel.inputs.gather import Input
from dvfsmodel.model.response.sweeps import sweeps_of
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.data import TrainingData, load_training_data

NAMES = (*PROTOCOLS, "energy", "absolute", "counts")
KEYS = ["kernel", "method"]


def evaluate(
    *data: "Input | Sequence[Input]",
    gpu: str | None = None,
    protocol: str | None = None,
    retarget: "Input | None" = None,
    kernels: Collection[str] | None = None,
    base: tuple[float, float] | None = None,
    jobs: int = -1,
    **settings: Any,
) -> pd.DataFrame:
    """Score the model and its baselines on held-out kernels: a row for each kernel and method.

    With no `protocol`, sweeps are scored on time at other clocks, and on energy where they have power; data
    at one clock pair is scored on absolute time. `retarget` is the same launches timed on another card, to be
    predicted instead. `kernels` limits the rows, not the training. `base` is the (core, memory) pair whose
    row is the profile, in place of the default one. The settings are those of `train`.
    """
    chosen = Settings(**settings)
    if protocol not in (None, *NAMES):
        raise DvfsError(f"There is no protocol '{protocol}'. Choose one of {', '.join(NAMES)}.")
    if jobs == 0:
        raise DvfsError("No work can be done with 0 jobs. Give their number, or -1 for one on each core.")
    loaded = load_training_data(data, gpu)
    if base:
        loaded = replace(loaded, workloads=_based_at(base, loaded.workloads))
    if missing := set(kernels or ()) - {workload.kernel for workload in loaded.workloads}:
        raise DvfsError(
            f"The data has no kernel '{min(missing)}'. `dvfsmodel profile` lists those that it has."
        )
    loaded.check_fit_for(chosen)
    if retarget is not None:
        target = load_training_data([retarget])
        tables = [score_retargeting(loaded.workloads, loaded.gpu, target.workloads, target.gpu)]
    else:
        default = ("time", "energy") if sweeps_of(loaded.workloads) else ("absolute",)
        tables = [_score(name, loaded, chosen, jobs) for name in ([protocol] if protocol else default)]
    if tables[0].empty:
        raise DvfsError(f"The data has nothing to score: this protocol needs {_needs(protocol, retarget)}.")
    # A kernel that was launched in several ways counts once.
    means = [table.groupby(KEYS, sort=False).mean() for table in tables if not table.empty]
    scores = pd.concat(means, axis="columns").dropna(axis="columns", how="all").reset_index()
    scores.insert(1, "gpu", loaded.gpu.name)
    return scores[scores["kernel"].isin(kernels)].reset_index(drop=True) if kernels else scores


def _based_at(base: tuple[float, float], workloads: list[Profile]) -> list[Profile]:
    def is_elsewhere(row: Profile) -> bool:
        return (row.core_mhz, row.mem_mhz) != tuple(base)

    ordered = [
        sorted((replace(row, other_clocks=()) for row in each.rows), key=is_elsewhere) for each in workloads
    ]
    if lacking := [first.kernel for first, *others in ordered if others and is_elsewhere(first)]:
        raise DvfsError(
            "'{}' has no row at {:g}/{:g} MHz. Name a pair of the sweep.".format(lacking[0], *base)
        )
    return [replace(first, other_clocks=tuple(others)) for first, *others in ordered]


def _score(protocol: str, data: TrainingData, settings: Settings, jobs: int) -> pd.DataFrame:
    if protocol == "energy":
        return score_energy(data.workloads, data.gpu, settings, jobs)
    if protocol == "absolute":
        return score_absolute(data.workloads, data.gpu, settings, jobs)
    if protocol == "counts":
        return score_counts(data.workloads).assign(method=INTERPRETER)
    # These two refit the pooled prior for each fold, so they hold out a group of families at a time.
    max_folds = 0 if protocol in ("low-clocks", "carried-over") else MAX_FOLDS
    return score_clocks(PROTOCOLS[protocol], data.workloads, data.gpu, settings, jobs, max_folds)


def _needs(protocol: str | None, retarget: object) -> str:
    if retarget is not None:
        return "the same launches timed on both cards"
    return {
        None: "kernels timed at several clock pairs, or counters and a time at the default clocks",
        "energy": "a power_w column",
        "absolute": "counters and a time at the default clocks",
        "counts": "the same launches from a profiler and from `dvfsmodel profile --static`",
    }.get(protocol, "kernels timed at several clock pairs")
