"""Each unit's utilisation in a library kernel, learnt from operators that were measured with counters."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.folders import shipped
from dvfsmodel.model.learners import Learner, fit_learner, learner_from_dict
from dvfsmodel.model.library.features import Features
from dvfsmodel.model.library.first_guess import MOST_DRAM, first_guess, ramp
from dvfsmodel.profiles.columns import Floats, first_known

CARD = "h100"  # that the operators were measured on
# `lanes` is the FP32 or FP64 units, in a product that uses no tensor cores. `writes` is of DRAM's traffic.
# `clock` is of the default: the card slows itself under tensor work, before any power limit acts.
UNITS = ("dram", "tensor", "lanes", "issue", "shared", "l2", "active", "occupancy", "writes", "clock")
# A few operators fall on a slow path of their library, so large misses count in proportion, not squared.
GBDT: dict[str, Any] = {"objective": "reg:pseudohubererror", "huber_slope": 0.15, "base_score": 0}
GBDT |= {"trees": 80, "max_depth": 5, "learning_rate": 0.08, "min_child_weight": 2, "colsample_bynode": 0.5}
# DRAM matters most, and is the hardest to tell.
FINER = {"trees": 250, "max_depth": 6, "learning_rate": 0.04, "subsample": 0.7, "colsample_bynode": 0.3}
SVR = {"C": 0.5, "epsilon": 0.01}
MIDDLE = 0.3  # where the shares without a first guess start from


@dataclass(frozen=True)
class LibraryKernels:
    learners: Mapping[str, Learner]  # of what each unit's first guess misses

    @classmethod
    def fit(cls, seen: Features, measured: Mapping[str, Floats], weights: Floats, algo: str) -> Self:
        (matrix, first), learners = _inputs(seen), {}
        for unit in UNITS:
            misses = measured[unit] - first.get(unit, MIDDLE)
            known = ~np.isnan(misses) & _has(seen, unit)
            gbdt = GBDT | FINER if unit == "dram" else GBDT
            learners[unit] = fit_learner(
                algo, matrix[known], misses[known], weights=weights[known], gbdt=gbdt, svr=SVR
            )
        return cls(learners)

    def predict(self, seen: Features, gpu: Gpu) -> dict[str, Floats]:
        matrix, first = _inputs(seen)
        shares = {
            unit: _has(seen, unit) * np.clip(first.get(unit, MIDDLE) + learner.predict(matrix), 0, 1)
            for unit, learner in self.learners.items()
        }
        shares["dram"] = np.minimum(shares["dram"], MOST_DRAM)
        return _with_own_bandwidth(shares, seen, gpu)

    def to_dict(self) -> dict[str, Any]:
        return {unit: learner.to_dict() for unit, learner in self.learners.items()}


def learner_file() -> Path:
    return shipped("models") / "library" / "learner.json"


@cache
def shipped_learner() -> LibraryKernels:
    stored = json.loads(learner_file().read_text(encoding="utf-8"))
    return LibraryKernels({unit: learner_from_dict(each) for unit, each in stored.items()})


def _inputs(seen: Features) -> tuple[Floats, dict[str, Floats]]:
    first = first_guess(seen)
    return np.column_stack([seen.matrix(), first["dram"], first["tensor"]]), first


def _has(seen: Features, unit: str) -> Any:
    if unit == "lanes":
        return seen.multiplies > seen.uses_tensor_cores
    return seen.uses_tensor_cores > 0 if unit == "tensor" else np.ones(len(seen.kind), dtype=bool)


def _with_own_bandwidth(shares: dict[str, Floats], seen: Features, gpu: Gpu) -> dict[str, Floats]:
    """Where nothing tells a kernel's bytes: the same work fills a narrower bus further, up to its limit."""
    is_blind = np.isnan(first_known(seen.traffic, seen.launch_traffic)) & (seen.uses_tensor_cores == 0)
    narrower = max(_bytes_per_sm_cycle(get_gpu(CARD)) / _bytes_per_sm_cycle(gpu), 1)
    demand = shares["dram"] * np.where(is_blind, narrower, 1)
    slower = np.maximum(demand / np.maximum(MOST_DRAM * ramp(seen), shares["dram"]), 1)
    return (
        shares
        | {unit: shares[unit] / slower for unit in ("lanes", "issue", "shared", "l2")}
        | {"dram": demand / slower}
    )


def _bytes_per_sm_cycle(gpu: Gpu) -> float:
    return gpu.dram_bytes_per_cycle * gpu.default_mem_mhz / (gpu.sms * gpu.default_core_mhz)
