"""How busy a GPU's units are, as NVML tells any user: through GPM from Hopper on, and roughly before."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pynvml

from dvfsmodel.device.nvml import NvmlDevice

_GPM_METRICS = {
    "busy": pynvml.NVML_GPM_METRIC_GRAPHICS_UTIL,
    "sm_activity": pynvml.NVML_GPM_METRIC_SM_UTIL,
    "occupancy": pynvml.NVML_GPM_METRIC_SM_OCCUPANCY,
    "dram_utilisation": pynvml.NVML_GPM_METRIC_DRAM_BW_UTIL,
    "tensor_utilisation": pynvml.NVML_GPM_METRIC_ANY_TENSOR_UTIL,
    "fp64_utilisation": pynvml.NVML_GPM_METRIC_FP64_UTIL,
    "fp32_utilisation": pynvml.NVML_GPM_METRIC_FP32_UTIL,
    "fp16_utilisation": pynvml.NVML_GPM_METRIC_FP16_UTIL,
}


@contextmanager
def activity_reader(nvml: NvmlDevice) -> Iterator[Callable[[], dict[str, float]]]:
    """A function that gives shares from 0 to 1, over the time since it was last called."""
    snapshots: list[Any] = []  # the earlier one, and room for the next

    def read() -> dict[str, float]:
        shares = dict(zip(("busy", "memory_busy"), nvml.busy_shares() or (), strict=False))
        if snapshots:
            with suppress(pynvml.NVMLError):  # as while a profiler holds the counters
                pynvml.nvmlGpmSampleGet(nvml.handle, snapshots[1])
                snapshots.reverse()
                shares |= _between(snapshots[1], snapshots[0])
        return shares

    with suppress(pynvml.NVMLError):
        if pynvml.nvmlGpmQueryDeviceSupport(nvml.handle).isSupportedDevice:
            first = pynvml.nvmlGpmSampleGet(nvml.handle, pynvml.nvmlGpmSampleAlloc())
            snapshots += first, pynvml.nvmlGpmSampleAlloc()
    try:
        yield read
    finally:
        for snapshot in snapshots:
            pynvml.nvmlGpmSampleFree(snapshot)


def _between(earlier: Any, later: Any) -> dict[str, float]:
    query = pynvml.c_nvmlGpmMetricsGet_t(
        pynvml.NVML_GPM_METRICS_GET_VERSION, len(_GPM_METRICS), earlier, later
    )
    for metric, number in zip(query.metrics, _GPM_METRICS.values(), strict=False):
        metric.metricId = number
    pynvml.nvmlGpmMetricsGet(query)
    return {
        name: min(metric.value / 100, 1)
        for name, metric in zip(_GPM_METRICS, query.metrics, strict=False)
        if metric.nvmlReturn == pynvml.NVML_SUCCESS
    }
