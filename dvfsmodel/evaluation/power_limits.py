"""Scoring time and power under lower power limits, from the row at the highest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.evaluation.folds import Fold, family_folds, run_folds
from dvfsmodel.model.model import Model
from dvfsmodel.model.power.readings import Points
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile

SCORES = ("mape_percent", "coverage_percent", "power_mape_percent")


def score_power_limits(
    workloads: Sequence[Profile], gpu: Gpu, settings: Settings, jobs: int = -1
) -> pd.DataFrame:
    """One row for each workload and method. Only limits under the power of the given row are scored."""
    folds = family_folds(workloads, settings) if any(map(limit_sweep, workloads)) else []
    records = run_folds(partial(score_fold, gpu=gpu), folds, jobs)
    return pd.DataFrame([row for rows in records for row in rows], columns=["kernel", "method", *SCORES])


def score_fold(fold: Fold, gpu: Gpu) -> list[dict[str, Any]]:
    sweeps = list(filter(None, map(limit_sweep, fold.scored)))
    if not sweeps:
        return []
    curves = Model.fit(fold.training, gpu, fold.settings, absolute_time=False).curves(
        replace(each, other_clocks=()) for each in sweeps
    )
    records = []
    for sweep, curve in zip(sweeps, curves, strict=True):
        rows = Points.of(Columns(sweep.other_clocks))
        core_mhz = _cap_mhz(sweep) or gpu.default_core_mhz
        predicted: Any = curve.predict(core_mhz, curve.reference.mem_mhz, rows.power_limit_w)
        covered = (predicted.time_low_ms <= rows.time_ms) & (rows.time_ms <= predicted.time_high_ms)
        scores = {
            fold.settings.algo: _scores(predicted.time_ms, predicted.power_w, rows)
            | {"coverage_percent": 100 * covered.mean()},
            "no change": _scores(sweep.time_ms, rows.power_limit_w, rows),
        }
        records += [{"kernel": sweep.kernel, "method": method, **row} for method, row in scores.items()]
    return records


def limit_sweep(workload: Profile) -> Profile | None:
    """The row at the highest limit and clock, with those at that clock whose limits are under its power."""
    rows = [row for row in workload.rows if row.power_limit_w and row.time_ms and row.power_w]
    if not rows:
        return None
    given = max(rows, key=lambda row: (row.power_limit_w, _cap_mhz(row) or np.inf))
    lower = (row for row in rows if row.power_limit_w < given.power_w and _cap_mhz(row) == _cap_mhz(given))  # type: ignore[operator]
    sweep = replace(given, other_clocks=tuple(replace(row, other_clocks=()) for row in lower))
    return sweep if sweep.other_clocks else None


def _cap_mhz(row: Profile) -> float | None:
    """The clock that was set beside the limit, if one was."""
    return row.requested_core_mhz or (row.core_mhz if row.core_is_cap else None)


def _scores(time_ms: Any, power_w: Floats, rows: Points) -> dict[str, float]:
    return {
        "mape_percent": 100 * abs(time_ms / rows.time_ms - 1).mean(),
        "power_mape_percent": 100 * abs(power_w / rows.power_w - 1).mean(),
    }
