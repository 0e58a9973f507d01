"""Nsight Compute's launches as rows, whichever of its forms they were read from."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.groups import numbered
from dvfsmodel.profiles.names import listed, source_name
from dvfsmodel.profiles.profile import NUMERIC_FIELDS
from dvfsmodel.profiles.shapes import dim3
from dvfsmodel.readers.ncu_metrics import DEVICE_NAME, KNOWN_METRICS, ncu_fields
from dvfsmodel.readers.numbers import Column, read_numbers
from dvfsmodel.readers.rows import NamedColumns, Row, make_rows, place
from dvfsmodel.readers.source import MOST_ROWS, refuse_too_many
from dvfsmodel.readers.units import Unit, parse_unit

log = logging.getLogger(__name__)

# A clock is read as cycles over a slightly different span of time, so short launches misread it.
CLOCK_DOUBT, MOST_CLOCK_DOUBT, CLOCK_SLIP_MS = 0.01, 0.04, 0.0005
TRUSTED_TIME_MS = 0.05  # a launch this long can show that it ran at another clock than the rest of its run
OTHER_CLOCK = 0.035
_RATIO = re.compile(r"per_cycle|\.ratio|per scheduler|per warp")
_WHOLE_UNITS = ("ns", "nsecond", "hz", "cycle/second", "byte", "sector", "inst", "cycle", "byte/block", "")
_MEASURED = frozenset(NUMERIC_FIELDS) - {"compute_capability", "core_mhz", "mem_mhz", "sms", "warps"}
# PrintedLaunch's fields, as the CSV forms head them.
LAUNCH_COLUMNS = ("kernel_name", "grid_size", "block_size", "cc", "invocations", "process_id", "device")


class PrintedLaunch(NamedTuple):
    signature: str
    grid: str
    block: str
    compute_capability: str
    invocations: str
    process: str
    device: str
    run: int = 0  # counts the outputs of ncu that were put into one file


@dataclass
class Report:
    """Launches in order, and the cells of each metric in each unit that it is printed in."""

    file: str
    launches: list[PrintedLaunch] = field(default_factory=list)
    # From `starts[i]` up to the next start, lines are about launch number `owners[i]`.
    starts: list[int] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    readings: dict[tuple[str, str], tuple[list[str], list[int]]] = field(
        default_factory=lambda: defaultdict(lambda: ([], []))
    )

    def begin(self, launch: PrintedLaunch, line: int, number: int | None = None) -> None:
        """The lines from this one on are about a new launch, or about the earlier one of this number."""
        if len(self.launches) > MOST_ROWS:
            refuse_too_many(self.file)
        self.starts.append(line)
        self.owners.append(len(self.launches) if number is None else number)
        if self.owners[-1] == len(self.launches):
            self.launches.append(launch)

    def rows(self) -> list[Row]:
        if not self.launches:
            raise DvfsError(
                f"{self.file} holds no profiled launch. Run ncu again, and look for its warnings."
            )
        starts, owners = np.array(self.starts), np.array(self.owners)
        owner = {
            key: owners[starts.searchsorted(lines, "right") - 1] for key, (_, lines) in self.readings.items()
        }
        numbers = ncu_fields(self._counters(owner))
        if not any(np.isfinite(values).any() for values in numbers.values()):
            log.warning(f"{self.file} holds none of the metrics that dvfsmodel reads.")
        signatures, grids, blocks, capabilities, invocations, _, _, runs = zip(*self.launches, strict=True)
        rows = make_rows(
            numbers
            | self._clocks(numbers)
            | {"compute_capability": np.array(list(map(_capability, capabilities)))},
            kernel=list(map(source_name, signatures)),
            signature=signatures,
            run=runs,
            grid=list(map(dim3, grids)),
            block=list(map(dim3, blocks)),
            launches=list(map(_count, invocations)),
            gpu=self._device_names(owner),
            origin=[f"{self.file}, line {line}" for line in starts[np.unique(owners, return_index=True)[1]]],
        )
        return _without_failed(self._without_cut_off(rows, owner), "time_ms" in set().union(*rows))

    def _counters(self, owner: dict[tuple[str, str], NDArray[np.intp]]) -> NamedColumns:
        columns = {}
        for (metric, unit), (cells, lines) in self.readings.items():
            # Two sections have a "Memory Throughput": one in bytes a second, one as a percentage.
            if metric != DEVICE_NAME and (metric, unit) != ("memory throughput", "%"):
                whole = unit.lower() in _WHOLE_UNITS and not _RATIO.search(metric)
                columns[metric, unit] = Column(
                    metric, cells, lines, self._unit(metric, unit, lines[0]), whole
                )
        counters = NamedColumns({}, len(self.launches))
        for key, values in zip(columns, read_numbers(list(columns.values()), self.file), strict=True):
            known = np.isfinite(values)
            counters.setdefault(key[0], counters.unknown.copy())[owner[key][known]] = values[known]
        return counters

    def _unit(self, metric: str, printed: str, line: int) -> Unit | None:
        expected = parse_unit(KNOWN_METRICS[metric])
        if not printed:
            return expected if expected and expected.kind == "count" else None
        unit = parse_unit(printed)
        if unit and expected and unit.kind == expected.kind:
            return unit
        raise DvfsError(
            f"{self.file}, line {line}: {metric} is in '{printed}', a unit that does not fit it. "
            "Export the report again with --print-units base."
        )

    def _device_names(self, owner: dict[tuple[str, str], NDArray[np.intp]]) -> list[str]:
        names = [""] * len(self.launches)
        for key in [key for key in owner if key[0] == DEVICE_NAME]:
            for launch, name in zip(owner[key].tolist(), self.readings[key][0], strict=True):
                names[launch] = name.strip() if name.strip().lower() != "n/a" else ""
        return names

    def _clocks(self, numbers: dict[str, Floats]) -> dict[str, Floats]:
        """A run's launches share its clocks, but for a kernel that clearly ran at others."""
        run = numbered([(launch.run, launch.process, launch.device) for launch in self.launches])
        kernel = numbered(self.launches)
        time_ms = np.nan_to_num(numbers["time_ms"], nan=TRUSTED_TIME_MS)
        longest_ms = np.full(run.max() + 1, CLOCK_SLIP_MS)
        np.maximum.at(longest_ms, run, time_ms)
        clocks = {"clock_doubt": np.minimum(CLOCK_DOUBT + CLOCK_SLIP_MS / longest_ms, MOST_CLOCK_DOUBT)[run]}
        for name in ("core_mhz", "mem_mhz"):
            mhz = np.where(numbers[name] > 0, numbers[name], np.nan)
            shared = _weighted_median(mhz, time_ms**2, run)
            own = _weighted_median(np.where(time_ms >= TRUSTED_TIME_MS, mhz, np.nan), time_ms, kernel)
            clocks[name] = np.where(abs(own / shared - 1) > OTHER_CLOCK, own, shared)
        return clocks

    def _without_cut_off(self, rows: list[Row], owner: dict[tuple[str, str], NDArray[np.intp]]) -> list[Row]:
        printed = np.bincount(np.concatenate([[0], *owner.values()])[1:], minlength=len(rows))
        before = printed[:-1][[launch.run == self.launches[-1].run for launch in self.launches[:-1]]]
        if not before.size or printed[-1] >= before.min():
            return rows
        end = max(self.starts[-1], *(lines[-1] for _, lines in self.readings.values()))
        log.warning(
            f"{self.file} is cut off: its metrics end at line {end}, partway through launch {len(rows)} "
            f"({rows[-1]['kernel']}), which is left out."
        )
        return rows[:-1]


def _without_failed(rows: list[Row], are_timed: bool) -> list[Row]:
    """A launch that crashed has no shape, and zero or nan for every metric."""
    good: list[Row] = []
    failed: list[Row] = []
    for row in rows:
        is_measured = len(_MEASURED & row.keys()) > 0 or ("grid" in row and not are_timed)
        (good if is_measured and row.get("time_ms", 1) > 0 else failed).append(row)
    if failed:
        where = listed([f"{row['kernel']} ({place(row)})" for row in failed])
        if not good:
            raise DvfsError(f"No launch was measured: {where} failed. Mend that, and profile again.")
        log.warning(f"Left out, as ncu measured nothing for {'it' if len(failed) == 1 else 'them'}: {where}.")
    return good


def _weighted_median(values: Floats, weights: Floats, group: NDArray[np.intp]) -> Floats:
    """For each element, that of the known values in its group."""
    medians = np.full(group.max() + 1, np.nan)
    known = np.flatnonzero(np.isfinite(values) & (weights > 0))
    order = known[np.lexsort((values[known], group[known]))]
    shares = weights[order] / np.bincount(group[order], weights[order])[group[order]]
    present = np.unique(group[order])
    medians[present] = values[order][shares.cumsum().searchsorted(np.arange(len(present)) + 0.5)]
    return medians[group]


@lru_cache
def _count(text: str) -> int:
    return int("".join(filter(str.isdecimal, re.sub(r"[.,]0{1,2}$", "", text)))[:18] or 1)


@lru_cache
def _capability(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan
