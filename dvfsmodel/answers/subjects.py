"""The kernels that a question is about, each with the model that answers for it."""

import os
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from dvfsmodel.answers.target import gpu_of
from dvfsmodel.catalogue.lookup import get_gpu, same_gpu
from dvfsmodel.curves.fleet import Fleet
from dvfsmodel.errors import DvfsError
from dvfsmodel.inputs.gather import profile
from dvfsmodel.model.load import load, model_of
from dvfsmodel.model.model import Model
from dvfsmodel.profiles.profile import Profile

ModelChoice = Model | str | os.PathLike[str] | None


@dataclass(frozen=True)
class Subject:
    """The kernels that are answered for on one GPU."""

    model: Model
    profiles: list[Profile]
    curves: Fleet

    @property
    def own_profiles(self) -> list[Profile]:
        """The profiles, without timings that were taken on another card."""
        return [Profile(kernel=each.kernel) if self.model.other_gpu(each) else each for each in self.profiles]


def find_subjects(*, gpu: str | None = None, model: ModelChoice = None, **inputs: Any) -> list[Subject]:
    """One for the GPU or model that is named; else one for each GPU that the inputs come from."""
    if named := _named_model(gpu, model):
        return [_subject(named, profile(gpu=named.gpu, **inputs))]
    by_gpu = defaultdict(list)
    for each in profile(**inputs):
        by_gpu[each.gpu].append(each)
    return [_subject(model_of(gpu_of(profiles)), profiles) for profiles in by_gpu.values()]


def _subject(model: Model, profiles: list[Profile]) -> Subject:
    return Subject(model, profiles, model.curves(profiles))


def _named_model(gpu: str | None, model: ModelChoice) -> Model | None:
    if model is None:
        return None if gpu is None else model_of(get_gpu(gpu))
    loaded = model if isinstance(model, Model) else load(model)
    if gpu is not None and not same_gpu(gpu, loaded.gpu.name):
        raise DvfsError(
            f"The model is of the GPU '{loaded.gpu.name}', so it cannot answer for '{gpu}'. "
            "Leave out --gpu or --model, or name the GPU when training."
        )
    return loaded
