"""Predict a CUDA kernel's time, power and energy at GPU clocks it never ran at."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dvfsmodel.answers.explanations import explain as explain
    from dvfsmodel.answers.predictions import predict as predict
    from dvfsmodel.answers.recommendations import recommend as recommend
    from dvfsmodel.curves.budget import share_power as share_power
    from dvfsmodel.curves.choice import UnmetLimits as UnmetLimits
    from dvfsmodel.curves.curve import Curve as Curve
    from dvfsmodel.curves.fleet import Fleet as Fleet
    from dvfsmodel.errors import DvfsError as DvfsError
    from dvfsmodel.evaluation.evaluate import evaluate as evaluate
    from dvfsmodel.inputs.gather import profile as profile
    from dvfsmodel.model.load import load as load
    from dvfsmodel.model.model import Model as Model
    from dvfsmodel.profiles.profile import Profile as Profile
    from dvfsmodel.training.train import train as train

__version__ = "0.2.0"

# Each name is imported on first use, so that a scheduler never waits for the libraries that training needs.
_MODULES = {
    "Curve": "curves.curve",
    "DvfsError": "errors",
    "Fleet": "curves.fleet",
    "Model": "model.model",
    "Profile": "profiles.profile",
    "UnmetLimits": "curves.choice",
    "evaluate": "evaluation.evaluate",
    "explain": "answers.explanations",
    "load": "model.load",
    "predict": "answers.predictions",
    "profile": "inputs.gather",
    "recommend": "answers.recommendations",
    "share_power": "curves.budget",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dvfsmodel' has no attribute '{name}'")
    value = globals()[name] = getattr(import_module(f"dvfsmodel.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*_MODULES, "__version__"]
