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
# A window may last this much longer than its span, waiting for steps.
PATIENCE_S = 0.27
# The card lets a load exceed its limit at first. One that comes this near is measured on, in longer windows,
# until two in a row agree and keep to the limit.
NEAR_LIMIT = 0.98
SETTLING_SPAN_S = 0.48
SETTLED = 0.02
# A card that is still a hair above its limit after this many windows is holding it there.
WINDOWS_TO_COME_DOWN = 8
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
    unsettled: bool = False

    @property
    def watts(self) -> float | None:
        return None if self.unsettled else self.counter_w or self.sampled_w

    @property
    def doubt(self) -> str | None:
        if self.unsettled:
            return "The power did not settle at or below the card's limit, so it is left out."
        if self.counter_w and self.sampled_w and abs(self.sampled_w / self.counter_w - 1) > DISAGREEMENT:
            return (
                f"The energy counter gave {self.counter_w:.0f} W but the power sensor {self.sampled_w:.0f} W."
            )
        return None


def has_power_sensor(nvml: NvmlDevice) -> bool:
    return nvml.energy_j() is not None or nvml.power_w() is not None


def is_near_limit(power: Power, limit_w: float, capped: bool) -> bool:
    """NVML's flag alone will not do: it comes late, and outlasts the load that raised it."""
    return (power.watts or 0) > (0.9 if capped else NEAR_LIMIT) * limit_w


def is_settled(before: Power, now: Power, limit_w: float, windows: int) -> bool:
    if not (before.watts and now.watts):
        return False
    most_w = limit_w if windows < WINDOWS_TO_COME_DOWN else limit_w * (1 + SETTLED)
    return now.watts <= most_w and abs(now.watts / before.watts - 1) <= SETTLED


def read_power(nvml: NvmlDevice, span_s: float = SPAN_S) -> list[Reading]:
    """Poll until the counter has stepped often enough."""
    readings: list[Reading] = []
    started_s = time.perf_counter()
    while time.perf_counter() - started_s < span_s + PATIENCE_S and _counter_w(readings, span_s) is None:
        time.sleep(POLL_S)
        energy_j = nvml.energy_j()
        readings.append(Reading(time.perf_counter() - started_s, energy_j, nvml.power_w()))
    return readings


def mean_power(readings: Sequence[Reading], span_s: float = SPAN_S) -> Power:
    sampled_w = [each.power_w for each in readings if each.power_w and each.at_s >= SENSOR_SETTLES_S]
    return Power(_counter_w(readings, span_s), fmean(sampled_w) if sampled_w else None)


def _counter_w(readings: Sequence[Reading], span_s: float) -> float | None:
    """From one step to another: between steps the counter stands still, however much is drawn."""
    steps = [
        (now.at_s, now.energy_j)
        for before, now in pairwise(readings)
        if now.energy_j and now.energy_j != before.energy_j
        if now.at_s >= COUNTER_SETTLES_S and now.at_s - before.at_s <= LONGEST_GAP_S
    ]
    if not steps or steps[-1][0] - steps[0][0] < span_s:
        return None
    (first_s, first_j), (last_s, last_j) = steps[0], steps[-1]
    return (last_j - first_j) / (last_s - first_s)
