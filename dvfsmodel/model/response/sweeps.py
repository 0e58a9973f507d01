"""The workloads that were swept over a clock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.profiles.profile import Profile

SWEPT_RATIO = 1.05  # clocks closer than this differ by their readings' noise as much as by their setting
CLOCKS = ("core", "mem")


def sweeps_of(workloads: Sequence[Profile]) -> list[Profile]:
    """Each with only the rows that have a time and both clocks."""
    timed = ([row for row in each.rows if row.time_ms and row.core_mhz and row.mem_mhz] for each in workloads)
    return [replace(rows[0], other_clocks=tuple(rows[1:])) for rows in timed if swept_clocks(rows)]


def swept_clocks(rows: Sequence[Profile]) -> set[str]:
    clocks = {name: [getattr(row, f"{name}_mhz") for row in rows] for name in CLOCKS}
    return {name for name, mhz in clocks.items() if mhz and max(mhz) >= SWEPT_RATIO * min(mhz)}


def coverage_of(
    sweeps: Sequence[Profile], gpu: Gpu, earlier: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Which clocks no sweep moved, and each clock's range, over these sweeps and an earlier such record."""
    swept = {clock for sweep in sweeps for clock in swept_clocks(sweep.rows)}
    unswept = earlier["carried_over"] if earlier else CLOCKS
    coverage: dict[str, Any] = {"carried_over": [clock for clock in unswept if clock not in swept]}
    for clock, default_mhz in zip(CLOCKS, gpu.default_clocks, strict=True):
        mhz = [getattr(row, f"{clock}_mhz") for sweep in sweeps for row in sweep.rows]
        mhz += earlier[f"{clock}_range_mhz"] if earlier else []
        coverage[f"{clock}_range_mhz"] = [min(mhz, default=default_mhz), max(mhz, default=default_mhz)]
    return coverage
