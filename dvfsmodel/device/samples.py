"""From a series of timed batches to one time. The rules see only numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from dvfsmodel.device.options import STEADY_CLOCK
from dvfsmodel.profiles.student import student_t

# Half the width of the 95% interval at which more samples stop paying, relative to the time.
PRECISION = 0.002
# A kernel that noisy does not get better by waiting; its interval says so.
BUDGET_MS = 100.0
FEWEST_SAMPLES = 3
# Cut from each end before averaging, so that an interrupt or a page fault does not move the time.
TRIMMED_SHARE = 0.2


class Sample(NamedTuple):
    time_ms: float  # of one launch, averaged over a batch
    core_mhz: float  # cycles over nanoseconds, both read on the device


@dataclass(frozen=True)
class Timing:
    time_ms: float
    ci_ms: float  # half the width of the 95% confidence interval
    core_mhz: float
    samples: int


def summarise(samples: Sequence[Sample], requested_core_mhz: float | None = None) -> Timing | None:
    """The time at the requested clock, else at the clock that the GPU held; None if it held none."""
    for clock_mhz in filter(None, (requested_core_mhz, median(sample.core_mhz for sample in samples))):
        kept = [sample for sample in samples if agrees(sample.core_mhz, clock_mhz)]
        if len(kept) >= max(FEWEST_SAMPLES, len(samples) / 4):
            time_ms, ci_ms = _trimmed_mean([sample.time_ms for sample in kept])
            return Timing(time_ms, ci_ms, median(sample.core_mhz for sample in kept), len(kept))
    return None


def clock_label(observed_mhz: float, *settings_mhz: float | None) -> float:
    """The first of these settings that the observed clock bears out, else the observed clock itself."""
    return next((mhz for mhz in settings_mhz if mhz and agrees(observed_mhz, mhz)), round(observed_mhz))


def is_finished(timing: Timing | None, spent_ms: float) -> bool:
    return spent_ms >= BUDGET_MS or (timing is not None and timing.ci_ms <= PRECISION * timing.time_ms)


def agrees(observed_mhz: float, clock_mhz: float) -> bool:
    return abs(observed_mhz / clock_mhz - 1) <= STEADY_CLOCK


def _trimmed_mean(values: Sequence[float]) -> tuple[float, float]:
    """With the half-width of Tukey and McLaughlin's interval."""
    count, cut = len(values), int(TRIMMED_SHARE * len(values))
    middle = np.sort(values)[cut : count - cut]
    spread = np.clip(values, middle[0], middle[-1]).std(ddof=1)
    standard_error = spread * np.sqrt(count) / len(middle)
    return float(middle.mean()), float(student_t(len(middle) - 1) * standard_error)
