"""What all monitoring logs share: a workload for each busy GPU, named after the file."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.readers.rows import Row, add_note
from dvfsmodel.readers.samples import busy_row


class Logged(NamedTuple):
    """One GPU's part of a log."""

    device: str  # its index, or whatever else tells it from the others
    gpu: str | None
    columns: Mapping[str, Floats]  # as `busy_row` takes them
    interval_ms: float | None


def log_rows(file: str, gpus: Iterable[Logged], command: str, untimed_note: str) -> list[Row]:
    """`command` makes a good log of this kind, and `untimed_note` is for one that shows no interval."""
    busy = [(gpu, row) for gpu in gpus if (row := busy_row(gpu.columns, gpu.interval_ms))]
    if not busy:
        raise DvfsError(
            f"{file} shows no sample in which a GPU was busy. Log while the program runs, with {command}."
        )
    for logged, row in busy:
        row |= {"device": logged.device, "clocks_unstated": True, "launches": 1}
        row |= {"gpu": logged.gpu} if logged.gpu else {}
        if logged.interval_ms is None:
            add_note(row, untimed_note)
        if row.pop("is_whole_job"):
            row["kernel"] = _program(file, row)
        else:  # its length is the log's and not the job's, so it says nothing of the job at other clocks
            row |= {"kernel": _stem(file), "variant": file}
        if len(busy) > 1:
            row["kernel"] += f"/GPU {logged.device}"
    return [row for _, row in busy]


def interval_from_energy(energy_mj: Floats, power_w: Floats) -> float | None:
    """For a log with no timestamps: energy over power is time."""
    known = np.flatnonzero(np.isfinite(energy_mj + power_w))
    if (
        not known.size
        or (used_mj := energy_mj[known[-1]] - energy_mj[known[0]]) <= 0
        or not power_w[known].any()
    ):
        return None
    return float(used_mj / power_w[known].mean() / (known[-1] - known[0]))


def _stem(file: str) -> str:
    return PurePath(file.removesuffix(".gz")).stem


def _program(file: str, row: Row) -> str:
    """The file's name without the setting, so that bfs-1410.txt and bfs-510.txt are one workload."""
    stated = "|".join(f"{row[name]:.0f}" for name in ("core_mhz", "mem_mhz", "power_limit_w") if name in row)
    shorter = re.sub(rf"(?i)[-_ ]?(?<!\d)(?:{stated or '$^'})(?:mhz|w\b)?(?!\d)", "", _stem(file))
    return shorter.strip("-_ ") or "program"
