"""Sampling whatever the local GPUs are running. It starts nothing on them and changes nothing."""

import logging
import time
from contextlib import ExitStack, suppress

import numpy as np

from dvfsmodel.device.activity import activity_reader
from dvfsmodel.device.local import LocalGpu, local_gpu, local_gpus
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.rows import to_profiles
from dvfsmodel.readers.samples import busy_row

log = logging.getLogger(__name__)

INTERVAL_S = 0.25  # GPM needs more than 0.1 s between two samples
LONGEST_S = 24 * 3600

Sample = dict[str, float | None]


def watch_gpu(seconds: float) -> list[Profile]:
    """One workload for each visible GPU that was busy meanwhile. Ctrl-C ends the watch early."""
    if not INTERVAL_S <= seconds <= LONGEST_S:
        raise DvfsError(f"--watch takes seconds, from {INTERVAL_S:g} to {LONGEST_S}, not {seconds:g}.")
    local_gpu()
    if not (gpus := [each for each in local_gpus() if not each.is_mig]):
        raise DvfsError("A MIG instance has no readings of its own. Trace the program instead: -- PROGRAM.")
    log.info("Watching for %g s.", seconds)
    started_s = time.monotonic()
    samples = _sample(gpus, seconds)
    interval_ms = 1e3 * (time.monotonic() - started_s) / max(1, len(samples[0]))
    profiles = [
        profile
        for local, own in zip(gpus, samples, strict=True)
        for profile in _workload(local, own, interval_ms)
    ]
    if not profiles:
        raise DvfsError(
            f"No visible GPU was busy in these {seconds:g} s. Watch while the job has work, and check "
            "CUDA_VISIBLE_DEVICES."
        )
    return profiles


def _sample(gpus: list[LocalGpu], seconds: float) -> list[list[Sample]]:
    devices = [NvmlDevice(local.uuid) for local in gpus]
    samples: list[list[Sample]] = [[] for _ in gpus]
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        readers = [stack.enter_context(activity_reader(nvml)) for nvml in devices]
        end_s = time.monotonic() + seconds
        while time.monotonic() + INTERVAL_S / 2 < end_s:
            time.sleep(INTERVAL_S)
            for nvml, read_activity, own in zip(devices, readers, samples, strict=True):
                core_mhz, mem_mhz = nvml.clocks() or (None, None)
                # Under the limit, instant power swings by a tenth: too much for a few samples.
                power = {"power_w": nvml.average_power_w(), "power_limit_w": nvml.power_limit_w()}
                own.append({"core_mhz": core_mhz, "mem_mhz": mem_mhz} | power | read_activity())
    return samples


def _workload(local: LocalGpu, samples: list[Sample], interval_ms: float) -> list[Profile]:
    names = {name for sample in samples for name in sample}
    columns = {name: np.array([sample.get(name) for sample in samples], float) for name in names}
    if not (row := columns and busy_row(columns, interval_ms)):
        return []
    gpu = local.gpu
    card = {"gpu": gpu.name, "compute_capability": gpu.compute_capability, "sms": gpu.sms}
    return to_profiles([row | card | {"kernel": f"GPU {local.index}"}])
