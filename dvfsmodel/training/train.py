"""Fitting a model and recording where it came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvfsmodel.curves.clocks import ClockPairs
from dvfsmodel.evaluation.summary import cross_validated_error
from dvfsmodel.inputs.gather import Input
from dvfsmodel.model.model import Model
from dvfsmodel.model.settings import Settings
from dvfsmodel.training.card import measured_pairs
from dvfsmodel.training.data import load_training_data

if TYPE_CHECKING:
    from pandas import DataFrame


def train(*data: "Input | Sequence[Input]", gpu: str | None = None, **settings: Any) -> Model:
    """Learn a model from measurements: paths, folders of shards or DataFrames.

    The settings are `algo` ("gbdt" or "svr"), `seed` and `synthetic` ("mixed", "only" or "pretrain").
    With no data, it learns from what `collect` last wrote, else from the shipped measurements.
    """
    chosen = Settings(**settings)
    loaded = load_training_data(data, gpu)
    loaded.check_fit_for(chosen)
    workloads, pairs = loaded.workloads, measured_pairs(loaded.workloads)
    cores, mems = zip(*pairs, strict=True)
    provenance = {
        "dvfsmodel": version("dvfsmodel"),
        "data": [entry for source in loaded.sources for entry in _fingerprints(source)],
        "kernels": len({workload.kernel for workload in workloads}),
        "rows": sum(len(workload.rows) for workload in workloads),
        "core_range_mhz": [min(cores), max(cores)],
        "mem_range_mhz": [min(mems), max(mems)],
        "settings": {name: getattr(chosen, name) for name in ("algo", "seed", "synthetic")},
        "cross_validated_error": cross_validated_error(workloads, loaded.gpu, chosen),
    }
    model = Model.fit(workloads, loaded.gpu, chosen)
    return replace(
        model, provenance=provenance, pairs=ClockPairs.of(pairs) if loaded.gpu.overclocked else model.pairs
    )


def _fingerprints(source: "Path | DataFrame") -> list[dict[str, str]]:
    """Names without their folders, so that the same data gives the same model wherever it lies."""
    if not isinstance(source, Path):
        return [{"name": "DataFrame", "sha256": hashlib.sha256(source.to_csv().encode()).hexdigest()}]
    files = sorted(source.glob("*.csv")) if source.is_dir() else [source]
    return [{"name": file.name, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()} for file in files]
