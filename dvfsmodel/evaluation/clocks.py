"""Scoring time at other clocks, on kernels whose family the model never saw."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.datasets.families import family
from dvfsmodel.evaluation.folds import run_folds
from dvfsmodel.evaluation.protocols import Answer, Protocol
from dvfsmodel.model.response.sweeps import sweeps_of
from dvfsmodel.model.rows import is_disturbed
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.training.folds import MAX_FOLDS, Fold, family_folds


def score_clocks(
    protocol: Protocol,
    workloads: Sequence[Profile],
    gpu: Gpu,
    settings: Settings,
    jobs: int = -1,
    max_folds: int = MAX_FOLDS,
) -> pd.DataFrame:
    """A row for each answer."""
    real = [workload for workload in workloads if not workload.synthetic]
    if settings.synthetic == "only" and real:
        held_out = tuple(sorted({family(workload.kernel) for workload in real}))
        training = [workload for workload in workloads if family(workload.kernel) not in held_out]
        folds = [Fold(training, real, replace(settings, held_out=held_out))]
    else:
        folds = family_folds(workloads, settings, max_folds)
    folds = [fold._replace(scored=sweeps) for fold in folds if (sweeps := scored_sweeps(fold.scored))]
    scores = run_folds(partial(_score_fold, protocol, gpu), folds, jobs)
    return pd.DataFrame([row for rows in scores for row in rows])


def scored_sweeps(workloads: Sequence[Profile]) -> list[Profile]:
    """The rows at each workload's highest power limit that are not marked, however odd their times."""
    kept = []
    for workload in workloads:
        rows = [row for row in workload.rows if not is_disturbed(row.throttle_reasons)]
        highest_w = max((row.power_limit_w or np.inf for row in rows), default=0)
        if rows := [row for row in rows if (row.power_limit_w or np.inf) == highest_w]:
            kept.append(replace(rows[0], other_clocks=tuple(rows[1:])))
    return sweeps_of(kept)


def _score_fold(protocol: Protocol, gpu: Gpu, fold: Fold) -> list[dict[str, Any]]:
    return [_scores(answer) for answer in protocol(fold, gpu)]


def _scores(answer: Answer) -> dict[str, Any]:
    rows = Columns(answer.sweep.rows)
    ratios = answer.time_ms / rows.time_ms
    errors, unseen = 100 * np.abs(ratios - 1), np.delete(np.arange(len(ratios)), answer.given)
    scores = {
        "unseen_mape_percent": errors[unseen].mean() if unseen.size else np.nan,
        "mape_percent": errors.mean(),
    }
    if unseen.size and answer.log_error is not None:
        scores["coverage_percent"] = 100 * (np.abs(np.log(ratios)) <= answer.log_error)[unseen].mean()
        scores["half_width_percent"] = 100 * answer.log_error[unseen].mean()
    if answer.power_w is not None and (read := unseen[rows.power_w[unseen] > 0]).size:
        scores["unseen_power_mape_percent"] = 100 * np.abs(answer.power_w / rows.power_w - 1)[read].mean()
    return {"kernel": answer.sweep.kernel, "method": answer.method, **scores}
