"""What a run's trace or summary leaves out, from a log beside it or else from the card's defaults."""

import logging
from dataclasses import replace
from functools import cache

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import find_gpu, same_gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.timeline import Timeline
from dvfsmodel.readers.formats import Kind
from dvfsmodel.readers.recognise import Table
from dvfsmodel.readers.rows import Row, grouped, place
from dvfsmodel.readers.samples import IDLE_OF_LIMIT

log = logging.getLogger(__name__)

_FROM_A_LOG = ("gpu", "core_mhz", "mem_mhz", "core_is_cap", "power_limit_w")
_COUNTED = frozenset(
    ("warp_instructions", "dram_bytes", "dram_read_bytes", "dram_utilisation", "sm_activity")
)


def with_logs_joined(tables: list[Table]) -> list[Table]:
    """Beside a trace or a summary, a log is no workload of its own. As many logs as runs go in pairs."""
    runs = [rows for kind, rows in tables if kind in (Kind.TRACE, Kind.TIMES)]
    logs = [rows for kind, rows in tables if kind is Kind.LOG]
    for row in (row for rows in runs for row in rows):
        row |= {"clocks_unstated": True, "run_of": _file(row)}
    if not (runs and logs):
        return tables
    all_logged = [row for rows in logs for row in rows]
    for number, run in enumerate(runs):
        for timeline, rows in grouped(run, lambda row: row.get("timeline")).items():
            logged = _same_device(logs[number] if len(logs) == len(runs) else all_logged, rows[0], timeline)
            stated = {name: logged[name] for name in _FROM_A_LOG if name in logged}
            powered = timeline and replace(timeline, power_w=logged.get("power_w"))
            for row in rows:
                row |= stated | ({"timeline": powered} if powered else {"logged": logged})
            log.info(
                f"{_file(rows[0])} takes its clocks and power from GPU {logged['device']} of {place(logged)}."
            )
    return [(kind, rows) for kind, rows in tables if kind is not Kind.LOG]


def _same_device(logged: list[Row], traced: Row, timeline: Timeline | None) -> Row:
    """The GPU of the trace's index if that was busy, and otherwise the busiest of the trace's model."""
    alike = [
        row
        for row in logged
        if "gpu" not in row or "gpu" not in traced or same_gpu(row["gpu"], traced["gpu"])
    ]
    if not alike:
        raise DvfsError(
            f"{_file(traced)} is from a {traced['gpu']}, and {place(logged[0])} from a {logged[0]['gpu']}. "
            "Pass a log of the same GPU, or one file at a time."
        )
    index = timeline and timeline.device.rpartition(":")[2]
    return max(alike, key=lambda row: (row["device"] == index, row["time_ms"] * row.get("busy", 1)))


def _file(row: Row) -> str:
    return place(row).partition(", line ")[0]


def _refuse_if_idle(logged: Row, gpu: Gpu) -> None:
    """A log of steady power alone shows no idle stretch to compare with."""
    if logged.get("power_w", np.inf) < IDLE_OF_LIMIT * (gpu.power_limit_w or 0) and "busy" not in logged:
        raise DvfsError(
            f"{place(logged)} shows {logged['power_w']:.0f} W, at which a {gpu.name} is idle. Log while the "
            "program runs, and query utilization.gpu too."
        )


def complete_runs(rows: list[Row], expected: Gpu | None) -> None:
    """Give default clocks to the rows that could state none, and a timeline to a summary's kernels."""
    card = cache(lambda name: expected if expected and same_gpu(name, expected.name) else find_gpu(name))
    for row in rows:
        if "device" in row and "sm_activity" not in row and (gpu := card(row.get("gpu", ""))):
            _refuse_if_idle(row, gpu)
    unclocked = (row for row in rows if "clocks_unstated" in row and "core_mhz" not in row and "gpu" in row)
    for (file, name), alike in grouped(unclocked, lambda row: (_file(row), row["gpu"])).items():
        if gpu := card(name):
            core_mhz, mem_mhz = map(float, gpu.default_clocks)
            log.info(
                f"{file} states no clocks. Taking the {gpu.name}'s default, {core_mhz:g}/{mem_mhz:g} MHz: "
                "pass --measured-at CORE/MEM if they were set otherwise."
            )
            for row in alike:
                row |= {"core_mhz": core_mhz, "core_is_cap": True}
                row.setdefault("mem_mhz", mem_mhz)
    summarised = (
        row for row in rows if "run_of" in row and "timeline" not in row and _COUNTED.isdisjoint(row)
    )
    for (file, _), kernels in grouped(summarised, lambda row: (row["run_of"], row.get("gpu"))).items():
        busy_ms = np.array([row["time_ms"] * row.get("launches", 1) for row in kernels])
        logged = kernels[0].get("logged", {})
        # The log's power is a mean over the gaps between kernels too, and it shows how long they are.
        gaps_ms = busy_ms.sum() * max(0, 1 / logged.get("busy", 1) - 1)
        timeline = Timeline(
            device=f"{file}:0", busy_ms=busy_ms, fixed_ms=gaps_ms, power_w=logged.get("power_w")
        )
        for index, row in enumerate(kernels):
            row |= {"timeline": timeline, "timeline_index": index}
