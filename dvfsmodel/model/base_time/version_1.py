"""This part of a model that was stored in format version 1, which had no errors and fewer costs."""

from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.base_time.costs import COSTS
from dvfsmodel.model.settings import Settings

_LAST_FEATURES = 4  # they follow the costs' shares, to which the newer costs' are appended


def upgraded(stored: dict[str, Any], gpu: Gpu) -> dict[str, Any]:
    """Its costs and learners as they were, with the shipped errors and retargeting."""
    shipped = BaseTime.fit([], gpu, Settings()).to_dict()
    upgraded = stored | {"retargeting": shipped["retargeting"]}
    for name, kernels in ("from_counters", "counted_kernels"), ("from_source", "interpreted_kernels"):
        added = len(COSTS) - len(stored[name]["costs"])
        upgraded[name] = stored[name] | {
            "errors": shipped[name]["errors"] | ({"new_card": 0.0} if stored[kernels] else {}),
            "learners": [_widened(learner, added) for learner in stored[name]["learners"]],
        }
    return upgraded


def _widened(learner: dict[str, Any], added: int) -> dict[str, Any]:
    """The learner, blind to the features that came later."""
    if learner["algo"] == "svr":
        shape = {"means": (-1,), "scales": (-1,), "vectors": (-1, len(learner["means"]))}
        places = [len(learner["means"]) - _LAST_FEATURES] * added
        return learner | {
            name: np.insert(np.reshape(learner[name], shape[name]), places, 0, axis=-1).tolist()
            for name in shape
        }

    def shifted(node: Any) -> Any:
        if not isinstance(node, list):
            return node
        feature = node[0] + added * (node[0] >= learner["features"] - _LAST_FEATURES)
        return [feature, *node[1:3], shifted(node[3]), shifted(node[4])]

    return learner | {"features": learner["features"] + added, "trees": list(map(shifted, learner["trees"]))}
