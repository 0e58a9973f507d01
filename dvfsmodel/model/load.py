"""Finding the model that a name or a card stands for."""

import os
from pathlib import Path

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import find_gpu, get_gpu
from dvfsmodel.model.model import Model
from dvfsmodel.model.settings import Settings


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
    """The model of all cards, with this one's entry, its generation, and its own adjustment if it has one."""
    return Model.fit([], gpu, Settings())
