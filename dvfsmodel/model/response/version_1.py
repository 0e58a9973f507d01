"""The clock response of a model that was stored in format version 1."""

import math
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.response.errors import COEFFICIENTS
from dvfsmodel.model.response.signals import fabric_bytes_per_sm_cycle

OLD_LEVELS = (0, 1, 2, 2, 3, 3)  # for each of today's: it knew no `traffic`, and made no use of power
OLD_ERRORS = (*list(COEFFICIENTS)[:5], "knee", "knee_by_dram", "roughness")
OLD_FEATURES = 11


def upgraded(stored: dict[str, Any], gpu: Gpu) -> dict[str, Any]:
    def by_level(old: dict[str, Any]) -> dict[str, list[float]]:
        return {name: [values[level] for level in OLD_LEVELS] for name, values in old.items()}

    corrections = [
        {
            "learners": each["learners"],
            "features": OLD_FEATURES,
            "trust": [float(level == each["level"]) for level in OLD_LEVELS],
        }
        for each in filter(None, [stored["correction"]])
    ]
    errors = dict(zip(OLD_ERRORS, zip(*stored["doubt"], strict=True), strict=True))
    # The fabric's rate was estimated otherwise, and the parameter is a factor on that estimate.
    peak_bytes = gpu.dram_bytes_per_cycle / gpu.sms * gpu.default_mem_mhz / gpu.default_core_mhz
    shift = math.log(fabric_bytes_per_sm_cycle(gpu) / max(16, peak_bytes / 1.25))
    parameters = stored["parameters"] | {"fabric": [each + shift for each in stored["parameters"]["fabric"]]}
    return stored | {
        "parameters": by_level(parameters),
        "errors": by_level(errors),
        "corrections": corrections,
    }
