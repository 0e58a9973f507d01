"""The few figures that tell a user, right after training, what to expect of the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.examples import counted_examples, interpreted_examples
from dvfsmodel.model.model import Model
from dvfsmodel.model.response.sweeps import sweeps_of
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile
from dvfsmodel.training.folds import Fold, family_folds

ENOUGH_SCORED = 100  # workloads; each further fold would cost as much as the training itself
_OF_A_RUN = ("time_ms", "power_w", "sm_activity", "ipc", "eligible_warps")
_HIDDEN: dict[str, Any] = dict.fromkeys(
    name for name in NUMERIC_FIELDS if name in _OF_A_RUN or name.endswith("_utilisation")
)


def cross_validated_error(workloads: Sequence[Profile], gpu: Gpu, settings: Settings) -> dict[str, float]:
    """In percent: of time at other settings where the data has several, else of absolute time."""
    folds = family_folds(workloads, settings, max_folds=0)
    if any(map(_timed_elsewhere, workloads)):
        scores: list[list[float]] = []
        for fold in folds:
            scores += _at_other_settings(fold, gpu)
            if len(scores) >= ENOUGH_SCORED:
                break
        names = ["time_mape_percent", "coverage_percent"]
    else:  # one fold is enough here, since such sets are large
        scores = _from_counts(max(folds, key=lambda fold: len(fold.scored)), gpu)
        names = ["absolute_time_mape_percent"]
    return (
        dict(zip(names, np.round(100 * np.mean(scores, axis=0), 2).tolist(), strict=True)) if scores else {}
    )


def without_timing(profile: Profile) -> Profile:
    """Its counts alone."""
    return replace(profile, other_clocks=(), **_HIDDEN)


def _timed_elsewhere(workload: Profile) -> list[Profile]:
    limited = [row for row in workload.other_clocks if row.time_ms and row.power_limit_w]
    swept = [row for sweep in sweeps_of([workload]) for row in sweep.other_clocks]
    return (limited or swept) if workload.time_ms else []


def _at_other_settings(fold: Fold, gpu: Gpu) -> list[list[float]]:
    model, scores = Model.fit(fold.training, gpu, fold.settings, absolute_time=False), []
    for workload in fold.scored:
        if others := _timed_elsewhere(workload):
            curve, rows = model.curve(replace(workload, other_clocks=())), Columns(others)
            core_mhz, mem_mhz = np.where(
                np.isnan([rows.core_mhz, rows.mem_mhz]),
                np.c_[list(curve.reference)],
                [rows.core_mhz, rows.mem_mhz],
            )
            at = curve.predict(core_mhz, mem_mhz, rows.power_limit_w if others[0].power_limit_w else None)
            covered = (at.time_low_ms <= rows.time_ms) & (rows.time_ms <= at.time_high_ms)
            scores.append([abs(at.time_ms / rows.time_ms - 1).mean(), covered.mean()])
    return scores


def _from_counts(fold: Fold, gpu: Gpu) -> list[list[float]]:
    timed = interpreted_examples(fold.scored, gpu) or counted_examples(fold.scored, gpu)
    if not timed or "sms" in gpu.guessed:
        return []
    rows, curves = (
        Columns(timed),
        Model.fit(fold.training, gpu, fold.settings).curves(map(without_timing, timed)),
    )
    return abs(curves.time_ms(rows.core_mhz, rows.mem_mhz) / rows.time_ms - 1)[:, None].tolist()  # type: ignore[no-any-return]
