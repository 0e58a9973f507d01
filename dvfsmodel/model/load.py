"""Finding the model that a name or a card stands for."""

import os
from dataclasses import replace
from pathlib import Path

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import find_gpu, get_gpu
from dvfsmodel.folders import shipped
from dvfsmodel.model.model import Model
from dvfsmodel.model.prior import prior_file
from dvfsmodel.model.settings import Settings
from dvfsmodel.model.storage import MODEL_FILE


def load(name_or_folder: str | os.PathLike[str]) -> Model:
    """The model of a catalogue GPU, or the one in a folder that `train` wrote.

    A catalogue name always means the card: write "./v100" for a folder of that name.
    """
    if isinstance(name_or_folder, str) and os.sep not in name_or_folder:
        is_folder = Path(name_or_folder).is_dir() and not find_gpu(name_or_folder)
        if not is_folder:
            return model_of(get_gpu(name_or_folder))
    return Model.open(Path(name_or_folder))


def model_of(gpu: Gpu) -> Model:
    """The shipped model, else one that is carried over from other GPUs to this card's figures."""
    folder = shipped("models") / gpu.name
    if (folder / MODEL_FILE).is_file():
        fitted = Model.fit([], gpu, Settings())
        parts = (part for part in ("base_time", "response", "power") if prior_file(part).is_file())
        return replace(Model.open(folder), gpu=gpu, **{part: getattr(fitted, part) for part in parts})
    return Model.fit([], gpu, Settings())
