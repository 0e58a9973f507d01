"""Every format that is read: how it is recognised, its reader, and what its rows are."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from dvfsmodel.readers import dmon, kernel_tuner, ncu, ncu_report, ncu_text, nvprof, public, table
from dvfsmodel.readers.files import File
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.sheet import Source

_Sign = TypeVar("_Sign")
_Input = TypeVar("_Input")


class Kind(Enum):
    MEASUREMENTS = auto()  # each row stands alone, and may repeat another
    LAUNCHES = auto()  # of one run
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
    Format(kernel_tuner.is_kernel_tuner_cache, kernel_tuner.read_kernel_tuner),
]
# Recognised by their first line, wherever in a text that is.
BY_LINE: list[Format[str, Source]] = [
    Format(dmon.starts_dmon, dmon.read_dmon),
    Format(ncu_text.starts_ncu_text, ncu_text.read_ncu_text, Kind.LAUNCHES),
]
# Recognised by the names of their columns.
BY_HEADER: list[Format[list[str], Source]] = [
    Format(_has("appname", "coref", "memf", "time_ms"), public.read_wang_chu),
    Format(_has("benchmark", "core_frequency", "memory_frequency", "time"), public.read_dso),
    Format(_has("application", "sm_app_clock", "run_time"), public.read_dcgm_sweep),
    Format(_has("workload", "kernel", "kind", "core_mhz", "mem_mhz", "time_ms"), public.read_rtx3080ti_times),
    Format(_has("workload", "kernel", "gpu__time_duration.sum"), public.read_rtx3080ti_counters),
    Format(_has("time", "calls", "avg", "name"), nvprof.read_summary, Kind.LAUNCHES),
    Format(_has("duration", "grid_x", "name"), nvprof.read_trace, Kind.LAUNCHES),
    Format(_has("kernel", "invocations", "metric_name", "avg"), nvprof.read_kernel_metrics, Kind.LAUNCHES),
    Format(_has("kernel", "invocations", "event_name", "avg"), nvprof.read_kernel_metrics, Kind.LAUNCHES),
    Format(_has("device", "context", "stream", "kernel"), nvprof.read_launch_metrics, Kind.LAUNCHES),
    Format(ncu.is_ncu_csv, ncu.read_ncu, Kind.LAUNCHES),
    Format(table.is_table, table.read_table),
]
