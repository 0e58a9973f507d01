"""Scoring absolute time (from counters, from source, moved between cards) and the interpreter's counts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.datasets.families import family
from dvfsmodel.evaluation.folds import Fold, family_folds, run_folds
from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.base_time.examples import (
    counted_examples,
    default_row,
    interpreted_examples,
    launch_key,
    ran_by_default,
)
from dvfsmodel.model.holdout import group_of
from dvfsmodel.model.model import Model
from dvfsmodel.model.prior import shipped_prior
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile

COUNTS = (
    "warp_instructions",
    "fp32_flops",
    "fp64_flops",
    "global_load_sectors",
    "global_store_sectors",
    "shared_wavefronts",
    "dram_bytes",
)


def score_absolute(
    workloads: Sequence[Profile], gpu: Gpu, settings: Settings, jobs: int = -1
) -> pd.DataFrame:
    """A row for each kernel and method. Methods that end in "from source" saw the interpreter's counts."""
    synthetic = [workload for workload in workloads if workload.synthetic]
    real = [workload for workload in workloads if not workload.synthetic]
    if settings.synthetic == "only" and real:
        folds = [Fold(synthetic, real, settings)]
    else:
        folds = family_folds(workloads, settings)
    return pd.concat(run_folds(partial(_score_fold, gpu=gpu), folds, jobs), ignore_index=True)


def score_shipped(workloads: Sequence[Profile], gpu: Gpu) -> pd.DataFrame:
    """As `score_absolute`, for the model that ships, which learns nothing from these workloads."""
    return pd.concat([_score_fold(fold, gpu) for fold in _shipped_folds(workloads)], ignore_index=True)


def score_retargeting(
    workloads: Sequence[Profile], source: Gpu, measured: Sequence[Profile], target: Gpu
) -> pd.DataFrame:
    """Launches of `source`, moved to `target` and compared with the same launches among `measured`."""
    truth = {
        launch_key(each): row.time_ms
        for each in measured
        if (row := default_row(each, target)) and ran_by_default(row, target)
    }
    known = [each for each in workloads if each.time_ms and launch_key(each) in truth]
    scores = [_scores([], "no change", np.empty(0), np.empty(0))]
    for _, scored, settings in _shipped_folds(known):
        model = Model.fit([], target, settings)
        before_ms, after_ms = Columns(scored).time_ms, np.array([truth[launch_key(each)] for each in scored])
        scores += [
            _scores(scored, "no change", before_ms, after_ms),
            _scores(scored, "ratio of peak rates", before_ms * _peak(source) / _peak(target), after_ms),
            _predicted("retargeted", model, scored, after_ms),
            _predicted("retargeted from a bare time", model, list(map(_bare, scored)), after_ms),
        ]
    return pd.concat(scores, ignore_index=True)


def score_counts(workloads: Sequence[Profile]) -> pd.DataFrame:
    """The interpreter's error in percent against the profiler, by kernel. NaN: both count none."""
    counted = {launch_key(each): each for each in workloads if each.emulation is None}
    interpreted = [each for each in workloads if each.emulation and launch_key(each) in counted]
    theirs = Columns([counted[launch_key(each)] for each in interpreted])
    ours = Columns(list(map(_in_cache_state, interpreted, theirs.profiles)))
    errors = {}
    for name in COUNTS:
        ours_count, their_count = getattr(ours, name), getattr(theirs, name)
        # Counting something where the profiler counts none is 100% off.
        scale = np.where(their_count > 0, their_count, np.where(ours_count > 0, ours_count, np.nan))
        errors[name] = 100 * np.abs(ours_count - their_count) / scale
    return pd.DataFrame({"kernel": [each.kernel for each in interpreted], **errors})


def _in_cache_state(interpreted: Profile, measured: Profile) -> Profile:
    seen = interpreted.emulation
    if seen and measured.cache == "warm":
        return replace(interpreted, dram_bytes=seen.warm_dram_read_bytes + seen.warm_dram_write_bytes)
    return interpreted


def _shipped_folds(workloads: Sequence[Profile]) -> list[Fold]:
    """With no training data: each family under the best shipped prior that has not seen it."""
    seen, groups = shipped_prior("base_time").families, defaultdict(list)
    for workload in workloads:
        name = family(workload.kernel)
        groups[group_of(name) if name in seen else None].append(workload)
    return [
        Fold([], scored, Settings(held_out=tuple(sorted({family(each.kernel) for each in scored}))))
        for scored in groups.values()
    ]


def _score_fold(fold: Fold, gpu: Gpu) -> pd.DataFrame:
    # At the default clocks, no other part of the model has anything to learn.
    base_time = BaseTime.fit(fold.training, gpu, fold.settings)
    model = replace(Model.fit([], gpu, fold.settings), base_time=base_time)
    unlearnt = {
        name: replace(getattr(model.base_time, name), stored_learners=())
        for name in ("from_counters", "from_source")
    }
    physics_alone = replace(model, base_time=replace(model.base_time, **unlearnt))
    scores = [_scores([], "physics alone", np.empty(0), np.empty(0))]
    for suffix, examples in ("", counted_examples), (" from source", interpreted_examples):
        kernels = [kernel for kernel in examples(fold.scored, gpu) if ran_by_default(kernel, gpu)]
        untimed = [replace(kernel, time_ms=None, power_w=None) for kernel in kernels]
        methods = {fold.settings.algo: model, "physics alone": physics_alone} if kernels else {}
        for method, each in methods.items():
            scores.append(_predicted(method + suffix, each, untimed, Columns(kernels).time_ms))
    return pd.concat(scores, ignore_index=True)


def _peak(gpu: Gpu) -> float:
    return gpu.sms * gpu.sm.fp32_lanes * gpu.default_core_mhz


def _bare(profile: Profile) -> Profile:
    kept = ("kernel", "gpu", "time_ms", "core_mhz", "mem_mhz", "core_is_cap")
    return Profile(**{name: getattr(profile, name) for name in kept})


def _predicted(method: str, model: Model, profiles: Sequence[Profile], measured_ms: Floats) -> pd.DataFrame:
    """What `predict` says at the card's default clocks and power limit, against the truth."""
    answer = model.curves(profiles).predict(*model.gpu.default_clocks)
    is_covered = (answer.time_low_ms <= measured_ms) & (measured_ms <= answer.time_high_ms)
    return _scores(profiles, method, np.asarray(answer.time_ms), measured_ms, is_covered)


def _scores(
    kernels: Sequence[Profile],
    method: str,
    predicted_ms: Floats,
    measured_ms: Floats,
    is_covered: Any = np.nan,
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "kernel": pd.Series([kernel.kernel for kernel in kernels], dtype=str),
            "method": method,
            "mape_percent": 100 * np.abs(predicted_ms / measured_ms - 1),
            "coverage_percent": 100.0 * is_covered,
        }
    )
