"""The one way in to every protocol."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from dvfsmodel.errors import DvfsError
from dvfsmodel.evaluation.absolute import score_absolute, score_counts, score_retargeting
from dvfsmodel.evaluation.clocks import score_clocks, scored_sweeps
from dvfsmodel.evaluation.energy import score_energy
from dvfsmodel.evaluation.power_limits import limit_sweep, score_power_limits
from dvfsmodel.evaluation.protocols import PROTOCOLS
from dvfsmodel.evaluation.summary import INTERPRETER
from dvfsmodel.inputs.gather import Input
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.data import TrainingData, load_cards, load_training_data
from dvfsmodel.training.folds import MAX_FOLDS

NAMES = (*PROTOCOLS, "energy", "power-limits", "absolute", "counts")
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

    With no `protocol`, sweeps are scored on time at other clocks, and on energy where they have power. Data
    at several power limits is scored on time under them, and the rest on absolute time.
    `retarget` is the same launches timed on another card, to be
    predicted instead. `kernels` limits the rows, not the training. `base` is the (core, memory) pair whose
    row is the profile, in place of the default one. The settings are those of `train`.
    """
    chosen = Settings(**settings)
    if protocol not in (None, *NAMES):
        raise DvfsError(f"There is no protocol '{protocol}'. Choose one of {', '.join(NAMES)}.")
    if jobs == 0:
        raise DvfsError("No work can be done with 0 jobs. Give their number, or -1 for one on each core.")
    cards = load_cards(data, gpu)
    if missing := set(kernels or ()) - {each.kernel for card in cards for each in card.workloads}:
        raise DvfsError(
            f"The data has no kernel '{min(missing)}'. `dvfsmodel profile` lists those that it has."
        )
    if base:
        cards = [replace(card, workloads=_based_at(base, card.workloads)) for card in cards]
    scores = pd.concat(
        [_of_card(card, protocol, retarget, chosen, jobs) for card in cards], ignore_index=True
    )
    return scores[scores["kernel"].isin(kernels)].reset_index(drop=True) if kernels else scores


def _of_card(
    card: TrainingData, protocol: str | None, retarget: "Input | None", settings: Settings, jobs: int
) -> pd.DataFrame:
    card.check_fit_for(settings)
    if retarget is not None:
        target = load_training_data([retarget])
        tables = [score_retargeting(card.workloads, card.gpu, target.workloads, target.gpu)]
    else:
        tables = [_score(name, card, settings, jobs) for name in ([protocol] if protocol else _default(card))]
    if tables[0].empty:
        raise DvfsError(f"The data has nothing to score: this protocol needs {_needs(protocol, retarget)}.")
    # A kernel that was launched in several ways counts once.
    means = [table.groupby(KEYS, sort=False).mean() for table in tables if not table.empty]
    scores = pd.concat(means, axis="columns").dropna(axis="columns", how="all").reset_index()
    scores.insert(1, "gpu", card.gpu.name)
    return scores


def _default(card: TrainingData) -> tuple[str, ...]:
    if scored_sweeps(card.workloads):
        return "time", "energy"
    return ("power-limits",) if any(map(limit_sweep, card.workloads)) else ("absolute",)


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
    if protocol == "power-limits":
        return score_power_limits(data.workloads, data.gpu, settings, jobs)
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
        "power-limits": "a power_limit_w column with several limits, and power_w",
        "energy": "a power_w column",
        "absolute": "counters and a time at the default clocks",
        "counts": "the same launches from a profiler and from `dvfsmodel profile --static`",
    }.get(protocol, "kernels timed at several clock pairs")
