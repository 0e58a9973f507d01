"""The rows of a table that `profile -o` saved from a trace or a summary, put back on their timelines."""

import logging

import numpy as np

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.groups import grouped
from dvfsmodel.readers.formats import Kind
from dvfsmodel.readers.recognise import Table
from dvfsmodel.readers.rows import Row, column, file_of, place
from dvfsmodel.tables.timelines import timeline_of

log = logging.getLogger(__name__)


def saved_runs(rows: list[Row]) -> list[Table]:
    """Each run as the kind of file that it came from. Rows that are of no run stay measurements."""
    if not any(column(rows, "place")):
        return [(Kind.MEASUREMENTS, rows)]
    runs = grouped(rows, lambda row: row["place"].run if "place" in row else None)
    others = runs.pop(None, [])
    return [*map(_restored, runs.values()), *[(Kind.MEASUREMENTS, others)] * bool(others)]


def _restored(rows: list[Row]) -> Table:
    ordered, file = sorted(rows, key=lambda row: row["place"].index), file_of(rows[0])
    places, workloads = column(ordered, "place"), rows[0]["place"].workloads
    if len(rows) != workloads or any(each.index != index for index, each in enumerate(places)):
        log.warning(
            f"{file} has {len(rows)} rows of a timeline that was saved with {workloads}, so the timeline is "
            "not used."
        )
        return Kind.MEASUREMENTS, rows
    if untimed := [row for row in rows if "time_ms" not in row]:
        raise DvfsError(f"{place(untimed[0])}: time_ms is empty, and the row is on a timeline. Fill it in.")
    try:
        timeline = timeline_of(places, np.array([row["time_ms"] * row.get("launches", 1) for row in ordered]))
    except ValueError:
        raise DvfsError(
            f"{file}: the rows of a timeline do not fit together. Save the table again, or delete its "
            "column timeline."
        ) from None
    if timeline.paths:
        return Kind.TRACE, [
            row | {"timeline": timeline, "timeline_index": index} for index, row in enumerate(ordered)
        ]
    # A summary gets its timeline once it has met the other inputs, which may refine its kernels.
    busy = timeline.busy_ms.sum() / (timeline.busy_ms.sum() + timeline.fixed_ms)
    logged = {"power_w": timeline.power_w} | ({"busy": busy} if timeline.fixed_ms else {})
    run = {"run_of": timeline.device.rpartition(":")[0], "logged": logged}
    return Kind.TIMES, [row | run | {"signature": row.get("variant")} for row in ordered]
