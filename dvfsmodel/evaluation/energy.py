"""Scoring power, and the clocks recommended from it, on kernels that the model never saw."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.curve import Curve
from dvfsmodel.evaluation.folds import Fold, family_folds, run_folds
from dvfsmodel.model.model import Model
from dvfsmodel.model.power.readings import Points, is_reading, table_of, with_readings
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.profiles.profile import Profile

MAX_SLOWDOWN = 0.05
BROKEN_SLOWDOWN = 0.06  # the promise leaves a point for the measurements' own noise
SCORES = (
    "power_mape_percent",
    "power_coverage_percent",  # of the 90% interval, a given reading aside
    "regret_percent",  # measured energy at the pair chosen with no limit, over the lowest measured
    "saving_percent",  # this and the next are measured at the pair chosen for MAX_SLOWDOWN
    "limit_broken_percent",
)


def score_energy(workloads: Sequence[Profile], gpu: Gpu, settings: Settings, jobs: int = -1) -> pd.DataFrame:
    """One row for each kernel and method, and none where the data has no power."""
    folds = family_folds(workloads, settings) if with_readings(workloads) else []
    records = run_folds(partial(score_fold, gpu=gpu), folds, jobs)
    return pd.DataFrame([row for rows in records for row in rows], columns=["kernel", "method", *SCORES])


def score_fold(fold: Fold, gpu: Gpu) -> list[dict[str, Any]]:
    scored = _sweeps(fold.scored)
    if not scored:
        return []
    model = Model.fit(fold.training, gpu, fold.settings, absolute_time=False)
    given_rows = [replace(workload, other_clocks=()) for workload in scored]
    unread_rows = [replace(row, power_w=None) for row in given_rows]
    records = []
    for workload, given, estimated in zip(
        scored, model.curves(given_rows), model.curves(unread_rows), strict=True
    ):
        sweep = _as_set(workload)
        scores = {f"{fold.settings.algo}, power estimated": _model_scores(estimated, sweep, given_rows=0)}
        if workload.other_clocks:
            scores = {fold.settings.algo: _model_scores(given, sweep, given_rows=1)} | scores
        records += [{"kernel": workload.kernel, "method": method, **row} for method, row in scores.items()]
    return records + score_baselines(fold)


def score_baselines(fold: Fold) -> list[dict[str, Any]]:
    """What needs no model."""
    others = _ratios_by_pair(
        _sweeps([each for each in fold.training if each.synthetic or fold.settings.synthetic != "only"])
    )
    return [
        {"kernel": workload.kernel, "method": method, **row}
        for workload in _sweeps(fold.scored)
        if workload.other_clocks
        for method, row in _baseline_scores(_as_set(workload), others).items()
    ]


def _sweeps(workloads: Sequence[Profile]) -> list[Profile]:
    """Each with the first row that has power as its base, and the others under the same limit."""
    read = (filter(is_reading, workload.rows) for workload in with_readings(workloads))
    return [
        replace(base, other_clocks=tuple(row for row in others if row.power_limit_w == base.power_limit_w))
        for base, *others in read
    ]


def _as_set(workload: Profile) -> Points:
    """Its rows at the clocks that were asked for, which the power limit may have lowered."""
    rows = table_of([workload]).take((slice(None), 0))
    return rows._replace(core_mhz=first_known(rows.requested_core_mhz, rows.core_mhz))


def _model_scores(curve: Curve, sweep: Points, given_rows: int) -> dict[str, float]:
    predicted: Any = curve.predict(sweep.core_mhz, sweep.mem_mhz)
    covered = (predicted.power_low_w <= sweep.power_w) & (sweep.power_w <= predicted.power_high_w)
    scores = _power_scores(predicted.power_w, sweep)
    scores["power_coverage_percent"] = 100 * covered[given_rows:].mean()
    if len(pairs := _pairs(sweep)) == 1:
        return scores
    free, limited = (curve.best_clocks("energy", limit, pairs=pairs) for limit in (None, MAX_SLOWDOWN))
    return scores | _choice_scores(sweep, pairs.index(free), pairs.index(limited))


def _baseline_scores(sweep: Points, others: pd.DataFrame) -> dict[str, dict[str, float]]:
    """`others` tells what the kernels of other families did at each pair."""
    time, power = sweep.time_ms / sweep.time_ms[0], sweep.power_w / sweep.power_w[0]
    usual = others.reindex(_pairs(sweep))
    usual = (usual / usual.iloc[0]).fillna(1.0)  # what no other kernel ran at looks like the base
    return {
        "stay at base": _choice_scores(sweep, 0, 0),
        "best single pair": _least_energy_scores(sweep, usual["energy"].to_numpy(), usual["time"].to_numpy()),
        "one mean power curve": _power_scores(sweep.power_w[0] * usual["power"].to_numpy(), sweep),
        "oracle": _least_energy_scores(sweep, time * power, time),
    }


def _ratios_by_pair(workloads: Sequence[Profile]) -> pd.DataFrame:
    """Time, power and energy over each kernel's own at its base, averaged over the kernels."""
    ratios = pd.DataFrame(
        [
            (*pair, time_ms / rows.time_ms[0], power_w / rows.power_w[0])
            for rows in map(_as_set, workloads)
            for pair, time_ms, power_w in zip(_pairs(rows), rows.time_ms, rows.power_w, strict=True)
        ],
        columns=["core", "mem", "time", "power"],
        dtype=float,
    )
    return ratios.assign(energy=ratios["time"] * ratios["power"]).groupby(["core", "mem"]).mean()


def _least_energy_scores(sweep: Points, energy: Floats, time_ratio: Floats) -> dict[str, float]:
    limited = np.where(time_ratio <= 1 + MAX_SLOWDOWN, energy, np.inf)
    return _choice_scores(sweep, int(energy.argmin()), int(limited.argmin()))


def _choice_scores(sweep: Points, free: int, limited: int) -> dict[str, float]:
    energy_mj = sweep.time_ms * sweep.power_w
    return {
        "regret_percent": 100 * (energy_mj[free] / energy_mj.min() - 1),
        "saving_percent": 100 * (1 - energy_mj[limited] / energy_mj[0]),
        "limit_broken_percent": 100.0 * (sweep.time_ms[limited] / sweep.time_ms[0] - 1 > BROKEN_SLOWDOWN),
    }


def _power_scores(predicted_w: Floats, sweep: Points) -> dict[str, float]:
    return {"power_mape_percent": 100 * abs(predicted_w / sweep.power_w - 1).mean()}


def _pairs(sweep: Points) -> list[tuple[float, float]]:
    return list(zip(sweep.core_mhz.tolist(), sweep.mem_mhz.tolist(), strict=True))
