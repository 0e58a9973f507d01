"""How much an estimated time widens the clock response's intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.response import error_fitting, errors
from dvfsmodel.model.response.clock_response import ClockResponse
from dvfsmodel.model.response.examples import examples_of, joined
from dvfsmodel.model.response.signals import signals
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.training.cross_validation import without_timing
from dvfsmodel.training.priors.building import Trial


def estimate_coefficient(trials: Sequence[Trial], by_card: Mapping[str, Floats]) -> float:
    """From the held-out kernels that have counts, each seen with the time that those counts give."""
    found = []
    for inner, sources, settings in trials:
        for _, gpu, workloads in sources:
            if not (counted := [each for each in workloads if each.warp_instructions and each.dram_bytes]):
                continue
            estimated, log_errors = BaseTime.fit([], gpu, settings).estimate(
                list(map(without_timing, counted)), gpu
            )
            examples = examples_of(counted, gpu, most_varied=0)._replace(
                seen=signals(Columns(estimated), gpu)
            )
            shapes = replace(ClockResponse.of(inner, gpu), corrections=()).shapes(examples.seen)
            found.append((examples, by_card[gpu.name][:, examples.seen.level], shapes, log_errors))
    if not found:
        return errors.OTHERS["estimate"]
    parts, *others = zip(*found, strict=True)
    coefficients, shapes, log_errors = map(np.hstack, others)
    return error_fitting.of_estimates(coefficients, joined(parts), shapes, log_errors)
