"""Fitting a model and recording where it came from."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvfsmodel.errors import DvfsError
from dvfsmodel.inputs.gather import Input
from dvfsmodel.model.model import Model
from dvfsmodel.model.rows import log_notes, sound_profiles
from dvfsmodel.model.settings import Settings
from dvfsmodel.model.storage import check_destination, read_document
from dvfsmodel.profiles.card import measured_pairs
from dvfsmodel.training.cross_validation import cross_validated_error
from dvfsmodel.training.data import UNNAMED_GPU, TrainingData, load_cards

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


def train(*data: "Input | Sequence[Input]", gpu: str | None = None, **settings: Any) -> Model:
    """Learn a model from measurements: paths, folders of shards or DataFrames.

    The settings are `algo` ("gbdt" or "svr"), `seed` and `synthetic` ("mixed", "only" or "pretrain").
    With no data, it learns from what `collect` last wrote, else from the shipped measurements. Data of
    several cards gives the model of the one with the most kernels, and `model.of_gpu(name)` the others.
    """
    chosen = Settings(**settings)
    return train_cards(load_cards(data, gpu), chosen)


def train_cards(cards: Sequence[TrainingData], settings: Settings) -> Model:
    first, *others = (_trained(card, settings) for card in cards)
    return replace(first, other_cards=tuple(others))


def check_replaces_nothing(folder: Path, cards: Sequence[TrainingData], *, was_asked_for: bool) -> None:
    """A model gives way only to one of the same cards: from its data or more, unless that was asked for."""
    check_destination(folder)
    if not any(folder.glob("*")):
        return
    stored = read_document(folder)
    names = {each["gpu"]["name"] for each in (stored, *stored.get("other_cards", ()))}
    if lost := names - {card.gpu.name for card in cards}:
        what = f"of another GPU, {', '.join(sorted(lost))}"
    elif (was_asked_for and UNNAMED_GPU not in names) or _is_from(stored["provenance"], cards[0]):
        return
    else:
        what = "that was trained on other data"
    raise DvfsError(f"{folder} holds a model {what}. Choose another folder with -o, or pass --force.")


def _is_from(provenance: dict[str, Any], card: TrainingData) -> bool:
    known = {value for file in _fingerprints(card) for value in file.values()}
    return bool(files := provenance.get("data")) and all(
        known.intersection(each.values()) for each in files or ()
    )


def _trained(card: TrainingData, settings: Settings) -> Model:
    card.check_fit_for(settings)
    workloads, notes = sound_profiles(card.workloads, card.gpu, drop_unsound=True)
    log_notes(log, notes)
    if not workloads:
        raise DvfsError(f"No timing is left to train on. {notes[0]}")
    cores, mems = zip(*measured_pairs(workloads) or [card.gpu.default_clocks], strict=True)
    provenance = {
        "dvfsmodel": version("dvfsmodel"),
        "data": _fingerprints(card),
        "kernels": len({workload.kernel for workload in workloads}),
        "rows": sum(len(workload.rows) for workload in workloads),
        "core_range_mhz": [min(cores), max(cores)],
        "mem_range_mhz": [min(mems), max(mems)],
        "settings": {name: getattr(settings, name) for name in ("algo", "seed", "synthetic")},
        "cross_validated_error": cross_validated_error(workloads, card.gpu, settings),
    }
    return replace(Model.fit(card.workloads, card.gpu, settings), provenance=provenance)


def _fingerprints(card: TrainingData) -> list[dict[str, str]]:
    """Names without their folders, so that the same data gives the same model wherever it lies."""
    return [entry for source in card.sources for entry in _fingerprints_of(source)]


def _fingerprints_of(source: "Path | DataFrame") -> list[dict[str, str]]:
    if not isinstance(source, Path):
        return [{"name": "DataFrame", "sha256": hashlib.sha256(source.to_csv().encode()).hexdigest()}]
    files = sorted(source.glob("*.csv")) if source.is_dir() else [source]
    return [{"name": file.name, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()} for file in files]
