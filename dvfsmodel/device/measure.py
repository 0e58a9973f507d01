"""One loaded kernel at the present clocks: time, power, and the state of the card meanwhile."""

from concurrent.futures import ThreadPoolExecutor

from dvfsmodel.device.kernel import LoadedKernel
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import OTHER_PROCESS, Cache, Method, Setting
from dvfsmodel.device.power import Power, has_power_sensor, mean_power, watch
from dvfsmodel.device.samples import clock_label
from dvfsmodel.device.timer import Batch, Timer, nvtx_range
from dvfsmodel.profiles.profile import Profile


def measure(
    kernel: LoadedKernel, timer: Timer, nvml: NvmlDevice, method: Method, request: Setting
) -> Profile:
    shared = nvml.process_count() > 1
    power = Power(None, None)
    with nvtx_range(kernel.launch.name):
        batch = timer.batch(kernel.enqueue)
        # Power first: should the load run into the power limit, the time is then taken under it too.
        if method.energy and has_power_sensor(nvml):
            power = _measure_power(timer, batch, nvml)
        if method.cache == Cache.cold:
            timing = timer.time(kernel.enqueue, Cache.cold, request.core_mhz)
        else:
            timing = timer.time_batch(batch, requested_core_mhz=request.core_mhz)
    reported = nvml.clocks()
    core_mhz = clock_label(timing.core_mhz, request.core_mhz, reported.core_mhz if reported else None)
    mem_mhz = clock_label(reported.mem_mhz, request.mem_mhz) if reported else None
    reasons = _throttle_reasons(nvml, request, core_mhz, mem_mhz)
    if shared or nvml.process_count() > 1:
        reasons.add(OTHER_PROCESS)
    return Profile(
        kernel=kernel.launch.name,
        core_mhz=core_mhz,
        mem_mhz=mem_mhz,
        requested_core_mhz=request.core_mhz,
        requested_mem_mhz=request.mem_mhz,
        throttle_reasons=" ".join(sorted(reasons)) or None,
        cache=method.cache.value,
        time_ms=timing.time_ms,
        time_ci_ms=timing.ci_ms,
        power_w=power.watts,
        notes=(power.disagreement,) if power.disagreement else (),
    )


def _throttle_reasons(nvml: NvmlDevice, request: Setting, core_mhz: float, mem_mhz: float | None) -> set[str]:
    """Judged against the clocks that were asked for: NVML's flags outlast the load that raised them."""
    reasons = nvml.throttle_reasons()
    if request.core_mhz not in (None, core_mhz) or request.mem_mhz not in (None, mem_mhz):
        return reasons or {"clock_not_reached"}
    if not reasons or request.core_mhz:
        return set()
    wanted = nvml.application_clocks()
    return set() if wanted and core_mhz >= wanted.core_mhz else reasons


def _measure_power(timer: Timer, batch: Batch, nvml: NvmlDevice) -> Power:
    """The card's mean power while it runs the batch back to back."""
    timer.warm_up(batch)
    with nvtx_range("energy"), ThreadPoolExecutor(1) as pool:
        readings = pool.submit(watch, nvml)
        timer.keep_busy(batch, readings.done)
    return mean_power(readings.result())
