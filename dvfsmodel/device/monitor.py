"""A GPU's power and clocks, read in the background while something else uses it."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import fmean, median_low
from typing import NamedTuple

import numpy as np

from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.profiles.columns import Floats

INTERVAL_S = 0.05  # the power sensor steps every 100 ms
FEWEST_FOR_POWER = 6  # in a shorter span, the sensor still shows what went before


class State(NamedTuple):
    power_w: float | None
    core_mhz: float | None
    mem_mhz: float | None
    busy: float | None  # the share of the last moment in which a kernel ran
    reasons: set[str]


class Readings(dict[int, State]):
    """By their time, from `time.monotonic_ns`."""

    @property
    def top_core_mhz(self) -> float:
        return max(state.core_mhz or 0 for state in self.values())

    def core_mhz_at(self, times_ns: Floats) -> Floats:
        return np.interp(times_ns, list(self), [state.core_mhz or np.nan for state in self.values()])

    def during(self, start_ns: float, end_ns: float) -> State:
        """The mean power, and the clocks while the GPU was busy. A shorter span gets the next reading."""
        inside = [state for at_ns, state in self.items() if start_ns <= at_ns <= end_ns]
        states = inside or [self[min(self, key=lambda at_ns: (at_ns < end_ns, abs(at_ns - end_ns)))]]
        busy = [state for state in states if state.busy] or states
        powers_w = [state.power_w for state in inside if state.power_w]
        cores_mhz = [state.core_mhz for state in busy if state.core_mhz]
        mems_mhz = [state.mem_mhz for state in busy if state.mem_mhz]
        reasons = set().union(*(state.reasons for state in busy))
        # Under the power limit the clock moves all the time. Otherwise it only lags at the start.
        usual = fmean if reasons else median_low
        return State(
            fmean(powers_w) if len(powers_w) >= FEWEST_FOR_POWER else None,
            usual(cores_mhz) if cores_mhz else None,
            median_low(mems_mhz) if mems_mhz else None,
            fmean(state.busy or 0 for state in states),
            reasons,
        )


def _read_state(nvml: NvmlDevice) -> State:
    core_mhz, mem_mhz = nvml.clocks() or (None, None)
    busy, _ = nvml.busy_shares() or (None, None)
    return State(nvml.power_w() or nvml.average_power_w(), core_mhz, mem_mhz, busy, nvml.throttle_reasons())


@contextmanager
def monitoring(gpu_uuids: list[str]) -> Iterator[dict[str, Readings]]:
    """Each GPU's readings, which are whole on leaving."""
    devices = [NvmlDevice(uuid) for uuid in gpu_uuids]
    readings = {uuid: Readings() for uuid in gpu_uuids}
    done = threading.Event()

    def read_all() -> None:
        for nvml in devices:
            readings[nvml.uuid][time.monotonic_ns()] = _read_state(nvml)

    def keep_reading() -> None:
        while not done.wait(INTERVAL_S):
            read_all()
        read_all()

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(keep_reading)
        try:
            yield readings
        finally:
            done.set()
    reading.result()
