"""Training the learner of library kernels on the operator suite in data/."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.drafts import draft_of
from dvfsmodel.folders import shipped
from dvfsmodel.model.library.features import features
from dvfsmodel.model.library.learner import CARD, UNITS, LibraryKernels, learner_file
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.operation import Operation
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.profiles.shapes import dim3

# What is left of a kernel's profile in each kind of input.
VIEWS: dict[str, dict[str, None]] = {
    "shapes": {},
    "launch": {"operation": None},
    "name": dict.fromkeys(("operation", "grid", "block", "registers", "shared_bytes")),
}
FULL_WEIGHT_MS = 0.05  # a program's time is in its longer kernels, so shorter ones count for less
DIGITS = 4


def measured_kernels(path: Path) -> tuple[list[Profile], dict[str, Floats]]:
    """Each kernel as a trace with shapes has it, and its units' utilisation by Nsight Compute."""
    import pandas as pd

    table = pd.read_csv(path)
    profiles = [_profile(row) for row in table.astype(object).where(table.notna(), None).to_dict("records")]
    # One pass of the counters cannot see these units, but their work follows from the shapes.
    table["lanes"] = features(profiles, get_gpu(CARD)).arithmetic.clip(max=1)
    return profiles, {unit: table[unit].to_numpy(float) for unit in UNITS}


def in_view(profiles: Sequence[Profile], view: str) -> list[Profile]:
    return [replace(profile, **VIEWS[view]) for profile in profiles]  # type: ignore[arg-type]


def fit_library_kernels(algo: str = "gbdt") -> LibraryKernels:
    profiles, measured = measured_kernels(shipped("data") / CARD / "traces" / "operator-kernels.csv.gz")
    seen = features([profile for view in VIEWS for profile in in_view(profiles, view)], get_gpu(CARD))
    weights = np.sqrt(np.minimum(np.exp(seen.time_us) / (1e3 * FULL_WEIGHT_MS), 1))
    return LibraryKernels.fit(
        seen, {unit: np.tile(measured[unit], len(VIEWS)) for unit in UNITS}, weights, algo
    )


def rebuild_library_kernels() -> Path:
    text = json.dumps(fit_library_kernels().to_dict())
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.{DIGITS}g}"))
    with draft_of(learner_file()) as draft:
        draft.write_text(json.dumps(rounded, separators=(",", ":")) + "\n", encoding="utf-8")
    return learner_file()


def _profile(row: dict[Any, Any]) -> Profile:
    operation = row["operator"] and Operation(row["operator"], *(row[name] for name in Operation._fields[1:]))
    return Profile(
        grid=dim3(row["grid"]),
        block=dim3(row["block"]),
        operation=operation,
        origin=row["case"],
        **{name: row[name] for name in ("kernel", "time_ms", "registers", "shared_bytes")},
    )
