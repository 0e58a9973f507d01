"""What is taken for granted where a trace, a summary or a log leaves it out."""

import logging

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.guess import guess_gpu
from dvfsmodel.catalogue.lookup import find_gpu, same_gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.groups import grouped
from dvfsmodel.profiles.timeline import Timeline
from dvfsmodel.readers.rows import Row, file_of, place
from dvfsmodel.readers.samples import IDLE_OF_LIMIT

log = logging.getLogger(__name__)

_COUNTED = {"warp_instructions", "dram_bytes", "dram_read_bytes", "dram_utilisation", "sm_activity"}


def fill_in_defaults(rows: list[Row], expected: Gpu | None) -> None:
    """Give default clocks to the rows that could state none, and a timeline to a summary's kernels."""
    named = (row for row in rows if "clocks_unstated" in row and row.get("gpu"))
    for (_, name), alike in grouped(named, lambda row: (file_of(row), row["gpu"])).items():
        gpu = expected if expected and same_gpu(name, expected.name) else find_gpu(name)
        for row in alike:
            _refuse_if_idle(row, gpu)
        if unclocked := [row for row in alike if "core_mhz" not in row]:
            facts = {fact: alike[0].get(fact) for fact in ("compute_capability", "sms")}
            _take_default_clocks(unclocked, gpu or guess_gpu(name, **facts))
    summarised = (row for row in rows if "run_of" in row and "timeline" not in row)
    runs = grouped(summarised, lambda row: (row["run_of"], row.get("gpu")))
    for (file, _), kernels in runs.items():
        if "logged" in kernels[0] or all(map(_COUNTED.isdisjoint, kernels)):
            _put_in_line(file, kernels)


def _refuse_if_idle(row: Row, gpu: Gpu | None) -> None:
    """A log of steady power alone has no idle stretch to compare with."""
    if gpu and "by_power" in row and row["power_w"] < IDLE_OF_LIMIT * (gpu.power_limit_w or 0):
        raise DvfsError(
            f"{place(row)} shows {row['power_w']:.0f} W, at which a {gpu.name} is idle. Log while the "
            "program runs, and query utilization.gpu too."
        )


def _take_default_clocks(rows: list[Row], gpu: Gpu) -> None:
    core_mhz, mem_mhz = map(float, gpu.default_clocks)
    whose = "a similar card" if gpu.is_guess else f"the {gpu.name}"
    log.info(
        f"{file_of(rows[0])} states no clocks. Taking {whose}'s default, {core_mhz:g}/{mem_mhz:g} MHz: "
        "pass --measured-at CORE/MEM if they were set otherwise."
    )
    for row in rows:
        row |= {"core_mhz": core_mhz, "core_is_cap": True}
        row.setdefault("mem_mhz", mem_mhz)


def _put_in_line(file: str, kernels: list[Row]) -> None:
    """A log's power is a mean over the gaps between kernels too, and its utilisation shows their length."""
    busy_ms = np.array([row["time_ms"] * row.get("launches", 1) for row in kernels])
    logged = kernels[0].get("logged", {})
    if "busy" not in logged and sum(row.get("launches", 1) for row in kernels) > 1:
        log.info(f"{file} is a summary, so the time between its kernels is not included.")
    gaps_ms = busy_ms.sum() * max(0, 1 / (logged.get("busy") or 1) - 1)
    timeline = Timeline(device=f"{file}:0", busy_ms=busy_ms, fixed_ms=gaps_ms, power_w=logged.get("power_w"))
    for index, row in enumerate(kernels):
        row |= {"timeline": timeline, "timeline_index": index}
