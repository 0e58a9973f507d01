"""This part of a model that was stored in format version 1, which had no errors."""

from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.base_time.errors import KNOWN_CARD
from dvfsmodel.model.settings import Settings


def upgraded(stored: dict[str, Any], gpu: Gpu) -> dict[str, Any]:
    """Its costs and learners as they were, with the shipped errors and retargeting."""
    shipped = BaseTime.fit([], gpu, Settings()).to_dict()
    upgraded = stored | {"retargeting": shipped["retargeting"]}
    for name, kernels in ("from_counters", "counted_kernels"), ("from_source", "interpreted_kernels"):
        upgraded[name] = stored[name] | {
            "errors": shipped[name]["errors"] | (KNOWN_CARD if stored[kernels] else {}),
        }
    return upgraded
