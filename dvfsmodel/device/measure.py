"""One loaded kernel at the present setting: time, power, and the state of the card meanwhile."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from dvfsmodel.device.kernel import LoadedKernel
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import (
    OTHER_PROCESS,
    Cache,
    Method,
    Setting,
    UnsteadyClock,
)
from dvfsmodel.device.power import (
    SETTLING_SPAN_S,
    SPAN_S,
    Power,
    has_power_sensor,
    is_near_limit,
    is_settled,
    mean_power,
    read_power,
)
from dvfsmodel.device.rows import throttle_reasons
from dvfsmodel.device.samples import Sample, Timing, clock_label
from dvfsmodel.device.timer import Batch, Timer, nvtx_range
from dvfsmodel.profiles.profile import Profile

# The limit takes a second or two to pull a heavy kernel down. This many windows are about ten seconds.
MOST_SETTLING_WINDOWS = 14


def measure(
    kernel: LoadedKernel, timer: Timer, nvml: NvmlDevice, method: Method, request: Setting
) -> Profile:
    shared = nvml.process_count() > 1
    power, timing = Power(None, None), None
    with nvtx_range(kernel.launch.name):
        batch = timer.batch(kernel.enqueue)
        # Power first: should the load run into the power limit, the time is then taken under it too.
        if (method.energy or request.power_limit_w) and has_power_sensor(nvml):
            power, timing = _measure_power(timer, batch, nvml)
        reasons = nvml.throttle_reasons() if timing else set()
        if method.cache == Cache.cold:
            timing = timer.time(kernel.enqueue, Cache.cold, request.core_mhz)
        elif timing is None:
            timing = timer.time_batch(batch, requested_core_mhz=request.core_mhz)
    reported = nvml.clocks()
    # Under the limit the clock moves from moment to moment, so only its mean is right.
    steady_mhz = reported.core_mhz if reported and not reasons else None
    core_mhz = clock_label(timing.core_mhz, request.core_mhz, steady_mhz)
    mem_mhz = clock_label(reported.mem_mhz, request.mem_mhz) if reported else None
    reasons = throttle_reasons(nvml, reasons | nvml.throttle_reasons(), request, core_mhz, mem_mhz)
    if shared or nvml.process_count() > 1:
        reasons.add(OTHER_PROCESS)
    return Profile(
        kernel=kernel.launch.name,
        core_mhz=core_mhz,
        mem_mhz=mem_mhz,
        power_limit_w=request.power_limit_w or nvml.changed_power_limit_w(),
        requested_core_mhz=request.core_mhz,
        requested_mem_mhz=request.mem_mhz,
        throttle_reasons=" ".join(sorted(reasons)) or None,
        cache=method.cache.value,
        time_ms=timing.time_ms,
        time_ci_ms=timing.ci_ms,
        power_w=power.watts,
        notes=(power.doubt,) if power.doubt else (),
    )


def found_setting(timer: Timer, nvml: NvmlDevice) -> Setting:
    """The clocks that the card runs a light load at. An idle card's say nothing."""
    try:
        observed_mhz = timer.time(timer.spin).core_mhz
    except UnsteadyClock:
        observed_mhz = None
    core_mhz, mem_mhz = nvml.clocks() or (None, None)
    return Setting(
        observed_mhz and clock_label(observed_mhz, core_mhz), mem_mhz, nvml.changed_power_limit_w()
    )


def _measure_power(timer: Timer, batch: Batch, nvml: NvmlDevice) -> tuple[Power, Timing | None]:
    """The mean power while the batch runs back to back, and near the limit the time that goes with it."""
    timer.warm_up(batch)
    limit_w = nvml.power_limit_w()
    with nvtx_range("energy"), ThreadPoolExecutor(1) as pool:

        def window(span_s: float) -> tuple[Power, Sample]:
            readings = pool.submit(read_power, nvml, span_s)
            sample = timer.keep_busy(batch, readings.done)
            return mean_power(readings.result(), span_s), sample

        power, sample = window(SPAN_S)
        if not (limit_w and is_near_limit(power, limit_w, "power_cap" in nvml.throttle_reasons())):
            return power, None
        power, sample = window(SETTLING_SPAN_S)
        for windows in range(MOST_SETTLING_WINDOWS):
            (before, earlier), (power, sample) = (power, sample), window(SETTLING_SPAN_S)
            if is_settled(before, power, limit_w, windows):
                break
        else:
            power = replace(power, unsettled=True)
    return power, Timing(sample.time_ms, abs(sample.time_ms - earlier.time_ms), sample.core_mhz, 2)
