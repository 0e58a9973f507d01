"""The layouts of the public clock sweeps. data/README.md describes each, with its quirks."""

import logging
import re
from collections import defaultdict
from pathlib import PurePath
from typing import Any

import numpy as np

from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.profiles.shapes import dim3
from dvfsmodel.readers.checks import checked_rows
from dvfsmodel.readers.dcgm import DCGM_COLUMNS, dcgm_fields
from dvfsmodel.readers.measured_on import card_with_clocks
from dvfsmodel.readers.ncu_metrics import KNOWN_METRICS, ncu_fields
from dvfsmodel.readers.nvprof_metrics import NVPROF_METRICS, nvprof_fields
from dvfsmodel.readers.rows import Row, launch_warps
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import Source

log = logging.getLogger(__name__)

_Card = tuple[str | None, str | None]  # its name, and what that was guessed from

_MICROBENCHMARK = re.compile(r"cachebench|mixbench|shmembench")
_SYNTHETIC_FILE = re.compile(r"synthetic|microbenchmark", re.IGNORECASE)
_CARD_IN_FILE_NAME = re.compile(r"((?:[gr]tx|[a-z])\d{2,4}[a-z]*|titan[a-z]*)-", re.IGNORECASE)
DSO_UNRELIABLE_MHZ = 600  # at and below it, times are often longer than the clock can explain
_RTX3080TI = {"gpu": "rtx3080ti", "compute_capability": 8.6, "sms": 80.0, "launches": 1}
_RTX3080TI_LOWEST_CORE_MHZ = 245.0  # what a request for 210 runs at
_RTX3080TI_TOP_MEM_MHZ = 9251.0  # CUDA runs here when 9501 is asked for


def read_wang_chu(source: Source) -> list[Row]:
    units = {"coref": "mhz", "memf": "mhz", "time_ms": "ms", "power_w": "w", "warps": ""}
    units |= dict.fromkeys(NVPROF_METRICS, "")
    sheet = Sheet.read(source, ["appname", "argno", "blocks", *units])
    columns = sheet.numbers(units)
    halves = [text.partition(")") for text in sheet.text("blocks")]
    grids, blocks = [dim3(half[0]) for half in halves], [dim3(half[2]) for half in halves]
    # The file's own count of warps is too low where a block is not whole warps.
    launched = [launch_warps(g, b) if g and b else np.nan for g, b in zip(grids, blocks, strict=True)]
    columns["warps"] = first_known(np.array(launched), columns["warps"])
    card = _card(source, columns["coref"], columns["memf"])
    numbers = nvprof_fields(columns, [card[0]]) | {
        name: columns[name] for name in ("time_ms", "power_w", "warps")
    }
    numbers |= {"core_mhz": columns["coref"], "mem_mhz": columns["memf"]}
    return _rows(sheet, "appname", numbers, card, grid=grids, block=blocks)


def read_dso(source: Source) -> list[Row]:
    units = {"core_frequency": "mhz", "memory_frequency": "mhz", "time": "ms", "average_power": "w"}
    units |= dict.fromkeys(DCGM_COLUMNS, "")
    sheet = Sheet.read(source, ["benchmark", "argno", *units])
    columns = sheet.numbers(units)
    core_mhz, mem_mhz = columns["core_frequency"], columns["memory_frequency"]
    numbers = dcgm_fields(columns) | {"core_mhz": core_mhz, "mem_mhz": mem_mhz}
    numbers |= {"time_ms": columns["time"], "power_w": columns["average_power"]}
    rows = _rows(sheet, "benchmark", numbers, _card(source, core_mhz, mem_mhz))
    reliable = [row for row in rows if row.get("core_mhz", np.inf) > DSO_UNRELIABLE_MHZ]
    if len(reliable) < len(rows):
        log.info(
            f"{source.name}: left out {len(rows) - len(reliable)} rows at {DSO_UNRELIABLE_MHZ} MHz and "
            "below, where this data set is slower than its clock can explain."
        )
    return reliable


def read_dcgm_sweep(source: Source) -> list[Row]:
    units = {"sm_app_clock": "mhz", "sm_clock": "mhz", "run_time": "s", "power_usage": "w"}
    units |= dict.fromkeys(DCGM_COLUMNS, "")
    sheet = Sheet.read(source, ["application", *units])
    columns = sheet.numbers(units)
    requested_mhz = columns["sm_app_clock"]
    numbers = dcgm_fields(columns) | {"time_ms": columns["run_time"], "power_w": columns["power_usage"]}
    numbers |= {
        "core_mhz": first_known(columns["sm_clock"], requested_mhz),
        "requested_core_mhz": requested_mhz,
    }
    notes = [("This is a whole application: its time includes work on the host.",)] * len(sheet.lines)
    return _rows(sheet, "application", numbers, _card(source, requested_mhz, columns.unknown), notes=notes)


def read_rtx3080ti_times(source: Source) -> list[Row]:
    units = {"core_mhz": "mhz", "mem_mhz": "mhz", "time_ms": "ms", "power_w": "w"}
    sheet = Sheet.read(source, ["workload", "kernel", "kind", *units])
    sheet = sheet.where([kind.lower() == "grid" for kind in sheet.text("kind")])
    numbers = sheet.numbers(units)
    numbers |= {
        "requested_core_mhz": numbers["core_mhz"],
        "requested_mem_mhz": numbers["mem_mhz"],
        "core_mhz": np.maximum(numbers["core_mhz"], _RTX3080TI_LOWEST_CORE_MHZ),
        "mem_mhz": np.minimum(numbers["mem_mhz"], _RTX3080TI_TOP_MEM_MHZ),
    }
    return _rtx3080ti_rows(sheet, numbers)


def read_rtx3080ti_counters(source: Source) -> list[Row]:
    sheet = Sheet.read(source, ["workload", "kernel", *KNOWN_METRICS])
    numbers = ncu_fields(sheet.numbers(KNOWN_METRICS))
    numbers["core_mhz"] = numbers["core_mhz"].round()
    at_top = np.isclose(numbers["mem_mhz"], _RTX3080TI_TOP_MEM_MHZ, rtol=0.01)
    numbers["mem_mhz"] = np.where(at_top, _RTX3080TI_TOP_MEM_MHZ, numbers["mem_mhz"])
    return _rtx3080ti_rows(sheet, numbers)


def _rtx3080ti_rows(sheet: Sheet, numbers: dict[str, Floats]) -> list[Row]:
    kernels = list(map("/".join, zip(sheet.text("workload"), sheet.text("kernel"), strict=True)))
    return [row | _RTX3080TI for row in checked_rows(sheet, numbers, kernel=kernels)]


def _card(source: Source, core_mhz: Floats, mem_mhz: Floats) -> _Card:
    """These layouts name their card only in the file's name. For a renamed file, the clocks may tell."""
    named = _CARD_IN_FILE_NAME.match(PurePath(source.name).name)
    # A flag that names a catalogue card picks among several files. Any other name says what this one is.
    if named and (source.measured_on is None or find_gpu(source.measured_on)):
        return named[1].lower(), "file name"
    if source.measured_on:
        return source.measured_on, None
    cores, mems = (set(mhz[np.isfinite(mhz)].tolist()) for mhz in (core_mhz, mem_mhz))
    return card_with_clocks(cores, mems), "figures"


def _rows(
    sheet: Sheet, name_column: str, numbers: dict[str, Floats], card: _Card, **others: list[Any]
) -> list[Row]:
    """A workload is an application with its input, which is named only where the file has several."""
    workloads = list(zip(sheet.text(name_column), sheet.text("argno"), strict=True))
    inputs = defaultdict(set)
    for name, argument in workloads:
        inputs[name].add(argument)
    synthetic_file = bool(_SYNTHETIC_FILE.search(PurePath(sheet.source.name).name))
    return checked_rows(
        sheet,
        numbers,
        kernel=[f"{name}/{argument}" if len(inputs[name]) > 1 else name for name, argument in workloads],
        variant=[f"{name_column} {argument}" for _, argument in workloads],
        synthetic=[synthetic_file or bool(_MICROBENCHMARK.match(name)) for name, _ in workloads],
        launches=[1] * len(workloads),
        gpu=[card[0]] * len(workloads),
        gpu_from=[card[1]] * len(workloads),
        **others,
    )
