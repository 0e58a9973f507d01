"""Mean power under a steady load, from two of NVML's sensors."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from dvfsmodel.device.nvml import NvmlDevice

# Both sensors step about every 100 ms. The counter is right from the first step after the load has begun,
# the instant reading from the one after that.
COUNTER_SETTLES_S = 0.03
SENSOR_SETTLES_S = 0.13
# Two steps: reading the counter takes up to 4 ms, which blurs when it stepped by 2% of this at most.
SPAN_S = 0.18
LONGEST_WINDOW_S = 0.45
POLL_S = 0.0005
# After a longer gap between readings, as on a busy host, it is not known when the counter stepped.
LONGEST_GAP_S = 0.01
DISAGREEMENT = 0.1


class Reading(NamedTuple):
    at_s: float  # since the load started
    energy_j: float | None
    power_w: float | None


@dataclass(frozen=True)
class Power:
    counter_w: float | None  # from the energy counter
    sampled_w: float | None  # the mean of instant readings

    @property
    def watts(self) -> float | None:
        return self.counter_w or self.sampled_w

    @property
    def disagreement(self) -> str | None:
        if self.counter_w and self.sampled_w and abs(self.sampled_w / self.counter_w - 1) > DISAGREEMENT:
            return (
                f"The energy counter gave {self.counter_w:.0f} W but the power sensor {self.sampled_w:.0f} W."
            )
        return None


def has_power_sensor(nvml: NvmlDevice) -> bool:
    return nvml.energy_j() is not None or nvml.power_w() is not None


def watch(nvml: NvmlDevice) -> list[Reading]:
    """Poll until the counter has stepped often enough."""
    readings: list[Reading] = []
    started_s = time.perf_counter()
    while time.perf_counter() - started_s < LONGEST_WINDOW_S and _counter_w(readings) is None:
        time.sleep(POLL_S)
        energy_j = nvml.energy_j()
        readings.append(Reading(time.perf_counter() - started_s, energy_j, nvml.power_w()))
    return readings


def mean_power(readings: Sequence[Reading]) -> Power:
    sampled_w = [each.power_w for each in readings if each.power_w and each.at_s >= SENSOR_SETTLES_S]
    return Power(_counter_w(readings), fmean(sampled_w) if sampled_w else None)


def _counter_w(readings: Sequence[Reading]) -> float | None:
    """From one step to another: between steps the counter stands still, however much is drawn."""
    steps = [
        (now.at_s, now.energy_j)
        for before, now in pairwise(readings)
        if now.energy_j and now.energy_j != before.energy_j
        if now.at_s >= COUNTER_SETTLES_S and now.at_s - before.at_s <= LONGEST_GAP_S
    ]
    if not steps or steps[-1][0] - steps[0][0] < SPAN_S:
        return None
    (first_s, first_j), (last_s, last_j) = steps[0], steps[-1]
    return (last_j - first_j) / (last_s - first_s)
