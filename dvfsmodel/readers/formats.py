"""Every format that is read: how it is recognised, its reader, and what its rows are."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from dvfsmodel.readers import (
    dcgm_exporter,
    dmon,
    kernel_tuner,
    ncu,
    ncu_report,
    ncu_text,
    nsys_stats,
    nvprof,
    nvprof_text,
    public,
    smi,
    table,
)
from dvfsmodel.readers.files import File
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.source import Source
from dvfsmodel.readers.traces import nsight_systems, pytorch

_Sign = TypeVar("_Sign")
_Input = TypeVar("_Input")


class Kind(Enum):
    MEASUREMENTS = auto()  # each row stands alone, and may repeat another
    LAUNCHES = auto()  # of one run
    TIMES = auto()  # of one run, with no counters and no clocks
    EVENTS = auto()  # every launch and copy of one run, with its start
    LOG = auto()  # a row for each busy GPU
    TRACE = auto()  # a run's workloads, which are final, on their timelines


@dataclass(frozen=True)
class Format(Generic[_Sign, _Input]):
    recognise: Callable[[_Sign], bool]
    read: Callable[[_Input], list[Row]]
    kind: Kind = Kind.MEASUREMENTS


def _has(*columns: str) -> Callable[[list[str]], bool]:
    return frozenset(columns).issubset


# Recognised by their first bytes, and never taken for lines of text.
BY_HEAD: list[Format[File, File]] = [
    Format(ncu_report.is_ncu_report, ncu_report.read_ncu_report, Kind.LAUNCHES),
    Format(pytorch.is_pytorch_trace, pytorch.read_pytorch_trace, Kind.TRACE),
    Format(nsight_systems.is_nsight_systems, nsight_systems.read_nsight_systems, Kind.TRACE),
    Format(kernel_tuner.is_kernel_tuner_cache, kernel_tuner.read_kernel_tuner),
]
# Recognised by their first line, wherever in a text that is.
BY_LINE: list[Format[str, Source]] = [
    Format(dmon.starts_dcgm_dmon, dmon.read_dcgm_dmon, Kind.LOG),
    Format(dmon.starts_smi_dmon, dmon.read_smi_dmon, Kind.LOG),
    Format(dcgm_exporter.starts_exporter_text, dcgm_exporter.read_exporter_text, Kind.LOG),
    Format(nvprof_text.starts_summary, nvprof_text.read_summary, Kind.TIMES),
    Format(nvprof_text.starts_metrics, nvprof_text.read_metrics, Kind.LAUNCHES),
    Format(ncu_text.starts_ncu_text, ncu_text.read_ncu_text, Kind.LAUNCHES),
]
# Recognised by the names of their columns.
BY_HEADER: list[Format[list[str], Source]] = [
    Format(_has("appname", "coref", "memf", "time_ms"), public.read_wang_chu),
    Format(_has("benchmark", "core_frequency", "memory_frequency", "time"), public.read_dso),
    Format(_has("application", "sm_app_clock", "run_time"), public.read_dcgm_sweep),
    Format(_has("workload", "kernel", "kind", "core_mhz", "mem_mhz", "time_ms"), public.read_rtx3080ti_times),
    Format(_has("workload", "kernel", "gpu__time_duration.sum"), public.read_rtx3080ti_counters),
    Format(_has("time", "calls", "avg", "name"), nvprof.read_summary, Kind.TIMES),
    Format(_has("start", "duration", "grid_x", "name"), nvprof.read_trace, Kind.EVENTS),
    Format(_has("start", "duration", "grid_size", "regs", "name"), nvprof_text.read_trace, Kind.EVENTS),
    Format(nsys_stats.is_kernel_summary, nsys_stats.read_kernel_summary, Kind.TIMES),
    Format(nsys_stats.is_gpu_trace, nsys_stats.read_gpu_trace, Kind.EVENTS),
    Format(_has("kernel", "invocations", "metric_name", "avg"), nvprof.read_kernel_metrics, Kind.LAUNCHES),
    Format(_has("kernel", "invocations", "event_name", "avg"), nvprof.read_kernel_metrics, Kind.LAUNCHES),
    Format(_has("device", "context", "stream", "kernel"), nvprof.read_launch_metrics, Kind.LAUNCHES),
    Format(ncu.is_ncu_csv, ncu.read_ncu, Kind.LAUNCHES),
    Format(table.is_table, table.read_table),
    Format(smi.is_smi_log, smi.read_smi_log, Kind.LOG),
]
