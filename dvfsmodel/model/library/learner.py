"""Each unit's utilisation in a library kernel, learnt from operators that were measured with counters."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from dvfsmodel.folders import shipped
from dvfsmodel.model.learners import Learner, fit_learner, learner_from_dict
from dvfsmodel.model.library.features import Features
from dvfsmodel.profiles.columns import Floats, first_known

# `lanes` is the FP32 or FP64 units' share in a product that uses no tensor cores; `writes` is of DRAM's traffic.
UNITS = ("dram", "tensor", "lanes", "issue", "shared", "l2", "active", "occupancy", "writes")
MOST_DRAM = 0.93  # of the peak: no kernel moves more
GBDT = {"trees": 120, "max_depth": 5, "learning_rate": 0.07, "min_child_weight": 3, "colsample_bynode": 0.5}
SVR = {"C": 0.5, "epsilon": 0.01}


@dataclass(frozen=True)
class LibraryKernels:
    """The shapes give a first figure where they are known, and a learner for each unit corrects it."""

    learners: Mapping[str, Learner]

    @classmethod
    def fit(cls, seen: Features, measured: Mapping[str, Floats], weights: Floats, algo: str = "gbdt") -> Self:
        matrix, first, learners = seen.matrix(), _by_shapes(seen), {}
        for unit in UNITS:
            misses = measured[unit] - first.get(unit, 0)
            known = ~np.isnan(misses) & _has(seen, unit)
            learners[unit] = fit_learner(
                algo, matrix[known], misses[known], weights=weights[known], gbdt=GBDT, svr=SVR
            )
        return cls(learners)

    def predict(self, seen: Features) -> dict[str, Floats]:
        matrix, first = seen.matrix(), _by_shapes(seen)
        return {
            unit: _has(seen, unit)
            * np.clip(first.get(unit, 0) + learner.predict(matrix), 0, MOST_DRAM if unit == "dram" else 1)
            for unit, learner in self.learners.items()
        }

    def to_dict(self) -> dict[str, Any]:
        return {unit: learner.to_dict() for unit, learner in self.learners.items()}


def learner_file() -> Path:
    return shipped("models") / "library" / "learner.json"


@cache
def shipped_learner() -> LibraryKernels:
    stored = json.loads(learner_file().read_text(encoding="utf-8"))
    return LibraryKernels({unit: learner_from_dict(each) for unit, each in stored.items()})


def _has(seen: Features, unit: str) -> Any:
    if unit == "lanes":
        return seen.multiplies > seen.uses_tensor_cores
    return seen.uses_tensor_cores > 0 if unit == "tensor" else np.ones(len(seen.kind), dtype=bool)


def _by_shapes(seen: Features) -> dict[str, Floats]:
    """Where nothing is known, the middle of the range."""
    traffic, arithmetic = (
        first_known(seen.traffic, seen.launch_traffic, 0.5),
        first_known(seen.arithmetic, 0.5),
    )
    # Traffic that fits in L2 partly stays there.
    spilled = 1 / (1 + 0.3 * np.exp(-seen.reach) / np.maximum(traffic, 0.01))
    return {
        "dram": np.minimum(traffic * spilled, MOST_DRAM),
        "tensor": np.minimum(arithmetic, 1),
        "lanes": np.minimum(arithmetic, 1),
    }
