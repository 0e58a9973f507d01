"""Opening a model that was stored in format version 1."""

from collections.abc import Mapping
from typing import Any

from dvfsmodel.catalogue.entry import gpu_from_dict
from dvfsmodel.model.base_time import version_1 as base_time
from dvfsmodel.model.power import version_1 as power
from dvfsmodel.model.response import version_1 as response
from dvfsmodel.model.trees import Trees


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The same model in the current format."""
    stored, gpu = _with_nested_trees(stored), gpu_from_dict(stored["gpu"])
    return {
        **stored,
        "other_cards": [],
        "base_time": base_time.upgraded(stored["base_time"], gpu),
        "response": response.upgraded(stored["response"], gpu),
        "power": stored["power"] and power.upgraded(stored["power"], gpu),
    }


def _with_nested_trees(part: Any) -> Any:
    """Version 1 kept XGBoost's whole document for each learner."""
    if isinstance(part, list):
        return list(map(_with_nested_trees, part))
    if not isinstance(part, dict):
        return part
    if "xgboost" in part:
        return Trees.from_xgboost(part["xgboost"]).to_dict()
    return {name: _with_nested_trees(each) for name, each in part.items()}
