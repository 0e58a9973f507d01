"""What several files say of one run: its trace, its summary, its counters and the log beside it."""

import logging
from dataclasses import replace

from dvfsmodel.catalogue.lookup import same_gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.groups import grouped
from dvfsmodel.profiles.timeline import Timeline
from dvfsmodel.readers.event_lists import launches, on_timelines
from dvfsmodel.readers.formats import Kind
from dvfsmodel.readers.programs import is_same_run, label_programs
from dvfsmodel.readers.recognise import Table
from dvfsmodel.readers.rows import Row, file_of, place
from dvfsmodel.readers.saved_runs import saved_runs

log = logging.getLogger(__name__)

_FROM_A_LOG = ("gpu", "core_mhz", "mem_mhz", "core_is_cap", "power_limit_w")


def joined_by_run(tables: list[Table]) -> list[Table]:
    """With no list of events left, nor a summary or a log that belongs to another table."""
    # Counters with no times, as nvprof's are, wait for a trace's launches to give them those.
    needs_times = any(kind is Kind.LAUNCHES and "time_ms" not in rows[0] for kind, rows in tables)
    runs: list[Table] = []
    for kind, rows in tables:
        if kind is Kind.MEASUREMENTS:
            runs += saved_runs(rows)
        else:
            runs.append(_from_events(rows, needs_times) if kind is Kind.EVENTS else (kind, rows))
    traces = [rows for kind, rows in runs if kind is Kind.TRACE]
    joined = _with_logs(
        [
            (kind, rows)
            for kind, rows in runs
            if kind is not Kind.TIMES or not any(is_same_run(rows, trace) for trace in traces)
        ]
    )
    label_programs(joined)
    return joined


def _from_events(events: list[Row], as_launches: bool) -> Table:
    if not (launched := launches(events)):
        raise DvfsError(
            f"{file_of(events[0])} holds copies and no kernel. Check that the program launches one."
        )
    return (Kind.TIMES, launched) if as_launches else (Kind.TRACE, on_timelines(events))


def _with_logs(tables: list[Table]) -> list[Table]:
    """Beside a trace or a summary, a log is no workload of its own. As many logs as runs go in pairs."""
    runs = [rows for kind, rows in tables if kind in (Kind.TRACE, Kind.TIMES)]
    logs = [rows for kind, rows in tables if kind is Kind.LOG]
    for row in (row for rows in runs for row in rows):
        row |= {"clocks_unstated": True, "run_of": row.get("run_of") or file_of(row)}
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
                f"{file_of(rows[0])} takes its clocks and power from GPU {logged['device']} "
                f"of {place(logged)}."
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
            f"{file_of(traced)} is from a {traced['gpu']}, and {place(logged[0])} from a {logged[0]['gpu']}. "
            "Pass a log of the same GPU, or one file at a time."
        )
    index = timeline and timeline.device.rpartition(":")[2]
    return max(alike, key=lambda row: (row["device"] == index, row["time_ms"] * row.get("busy", 1)))
