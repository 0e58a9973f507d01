"""Telling the exports of different programs apart, where they have kernels of one name."""

import logging
from collections import Counter
from math import isclose

from dvfsmodel.readers.formats import Kind
from dvfsmodel.readers.recognise import Table
from dvfsmodel.readers.rows import Row, column, file_of, place, setting

log = logging.getLogger(__name__)

SAME_RUN = 0.1  # how far apart the total times of two runs of one program may be


def label_programs(tables: list[Table]) -> None:
    """Number the programs in `program`, if there are several. Counters without times go with theirs."""
    exports = [(kind, rows) for kind, rows in tables if kind in (Kind.TIMES, Kind.LAUNCHES)]
    if len(exports) < 2:
        return
    programs: list[list[list[Row]]] = []
    for kind, is_same in (Kind.TIMES, _is_same_summary), (Kind.LAUNCHES, _is_part):
        found: list[list[list[Row]]] = []
        timed = [rows for each, rows in exports if each is kind and "time_ms" in rows[0]]
        for rows in sorted(timed, key=lambda rows: -len(_kernels(rows))):
            if runs := next((runs for runs in found if is_same(rows, runs[0])), None):
                runs.append(rows)
            else:
                found.append([rows])
        programs += found if len(found) > 1 else []
    for rows in (rows for _, rows in exports if "time_ms" not in rows[0]):
        if len(owners := [runs for runs in programs if _is_part(rows, runs[0])]) == 1:
            owners[0].append(rows)
    files = Counter(file_of(runs[0][0]) for runs in programs)
    for number, runs in enumerate(programs, 1):
        first, label = runs[0][0], Row(program=number)
        if files[file_of(first)] > 1 and first.get("run_of") == file_of(first):
            label |= {"run_of": place(first)}
        for row in (row for rows in runs for row in rows):
            row |= label
    if max(Counter(name for runs in programs for name in _kernels(runs[0])).values(), default=0) > 1:
        log.info(
            f"Kernels of one name stay apart, as there are {len(programs)} different programs or inputs."
        )


def is_same_run(summary: list[Row], other: list[Row]) -> bool:
    """A summary may cut names short, and nvprof's is from another run than its trace."""
    counts, times_ms, names = [], [], []
    for rows in summary, other:
        counts.append(sum(row.get("launches", 1) for row in rows))
        times_ms.append(sum(row.get("launches", 1) * row["time_ms"] for row in rows))
        names.append({row["kernel"].partition("<")[0][:40] for row in rows})
    return counts[0] == counts[1] and isclose(*times_ms, rel_tol=SAME_RUN) and bool(names[0] & names[1])


def _is_same_summary(one: list[Row], other: list[Row]) -> bool:
    """A summary lists every kernel, and has nothing but its times to show the size of their work."""
    return _kernels(one) == _kernels(other) and (
        setting(one[0]) != setting(other[0]) or is_same_run(one, other)
    )


def _is_part(part: list[Row], whole: list[Row]) -> bool:
    """Counters are often read for only some of a program's kernels."""
    return _kernels(part) <= _kernels(whole)


def _kernels(rows: list[Row]) -> set[str]:
    return set(column(rows, "kernel"))
