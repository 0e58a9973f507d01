"""The measurements table while it is being written: every row on disk at once, and safe to resume."""

import csv
import io
import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from math import inf, isclose
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from dvfsmodel.collector.workloads import build_id
from dvfsmodel.device.options import AS_FOUND, Setting
from dvfsmodel.device.user import give_to_caller
from dvfsmodel.drafts import draft_of
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.groups import grouped
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.tables.csv_text import protected, write_cells, write_csv
from dvfsmodel.tables.records import to_record

log = logging.getLogger(__name__)

Cells = dict[str, str]
# A boosting card drops a step or two as it warms up.
SAME_FOUND_CLOCK = 0.02
REBUILT_TIME = 0.03  # of two builds of one launch


class GrowingTable:
    """Beside a Profile's columns, a row says on what and from where it was taken, which resuming needs."""

    def __init__(
        self, path: Path, device_id: str, *, anew: bool = False, any_card_of: str | None = None
    ) -> None:
        self.path, self._device_id, self._build_id = path, device_id, build_id()
        self._strangers: dict[tuple[str, ...], list[Cells]] = {}  # another build's rows, not yet recognised
        self.found = AS_FOUND  # the card's setting before this collection changed anything
        self._header = list(self._cells(Profile(kernel=""), ""))
        self._rows: dict[str, list[Cells]] = defaultdict(list)  # by launch
        self._in_order = [] if anew else self._read()
        self._is_on_disk = False  # the file stays as it is until there is a row to write
        for cells in self._in_order:
            self._rows[cells["launch_id"]].append(cells)
            if cells["device_id"] != device_id and cells["gpu"] != any_card_of:
                raise self._refusal("holds rows from another GPU")

    def __len__(self) -> int:
        return len(self._in_order)

    def resume(self, launch_ids: Collection[str], kernels: Collection[str] = ()) -> None:
        """Check that the rows belong to these launches, or to another build of some of these kernels."""
        strangers = [cells for cells in self._in_order if cells["launch_id"] not in launch_ids]
        names = {protected(name) for name in kernels}
        is_rebuilt = any(cells["kernel"] in names for cells in self._in_order)
        for cells in strangers:
            if cells["build_id"] == self._build_id or not is_rebuilt:
                raise self._refusal(
                    f"holds rows of another suite: the source, launch or --cache of {cells['kernel']} differs"
                )
        self._strangers = grouped(strangers, _launch)
        if self._in_order:
            log.info("Resuming %s, which has %d rows.", self.path, len(self))
        if strangers:
            log.info(
                "Another version of dvfsmodel or CUDA built its kernels. Each is timed once more, and goes "
                "on from its earlier rows if the times agree. Other rows are kept as separate workloads."
            )

    def recognise(self, launch_id: str, row: Profile) -> bool:
        """Take over another build's rows, if this measurement bears them out. Otherwise they stay apart."""
        alike = self._strangers.get(_launch(self._cells(row, launch_id)), [])
        compared = [cells for cells in alike if _ran_as(cells, row)]
        if self._rows[launch_id] or not compared:
            return False
        ratios = {cells["launch_id"]: float(cells["time_ms"]) / (row.time_ms or inf) for cells in compared}
        earlier = min(ratios, key=lambda each: abs(ratios[each] - 1))
        if abs(ratios[earlier] - 1) > REBUILT_TIME:
            log.warning("%s now takes another time, so its earlier rows stay separate.", row.kernel)
            return False
        alike[:] = [cells for cells in alike if cells["launch_id"] != earlier]
        for cells in self._rows.pop(earlier):
            cells |= {"launch_id": launch_id, "build_id": self._build_id}
            self._rows[launch_id].append(cells)
        self._rewrite()
        return True

    def has(self, launch_id: str, setting: Setting, *, power: bool = False) -> bool:
        row = self._find(launch_id, setting)
        return row is not None and (bool(row["power_w"]) or not power)

    def launches_with(self, column: str) -> set[str]:
        return {cells["launch_id"] for cells in self._in_order if cells[column]}

    def add(self, launch_id: str, row: Profile) -> None:
        """A row that is there at this setting takes the new measurement, and keeps its counts."""
        cells = self._cells(row, launch_id)
        setting = Setting(row.requested_core_mhz, row.requested_mem_mhz, row.power_limit_w)
        if earlier := self._find(launch_id, setting):
            earlier |= {name: cell for name, cell in cells.items() if cell or name == "throttle_reasons"}
            self._rewrite()
            return
        if not self._is_on_disk:
            self._rewrite()
        length = self.path.stat().st_size
        try:
            _write(self.path, "a", [self._line(cells)])
        except OSError:
            os.truncate(self.path, length)
            raise
        self._rows[launch_id].append(cells)
        self._in_order.append(cells)

    def fill_in(self, setting: Setting, counts: Mapping[str, Profile]) -> None:
        """Add counts to the rows at this setting. What a row already has stays."""
        for launch_id, profile in counts.items():
            if row := self._find(launch_id, setting):
                row |= {name: cell for name, cell in self._cells(profile, launch_id).items() if not row[name]}
        self._rewrite()

    def _find(self, launch_id: str, setting: Setting) -> Cells | None:
        return next((cells for cells in self._rows[launch_id] if _is_at(cells, setting, self.found)), None)

    def _line(self, cells: Cells) -> list[str]:
        return [cells.get(name, "") for name in self._header]

    def _rewrite(self) -> None:
        """In one step, so that a crash or a full disk leaves the old table whole."""
        with draft_of(self.path) as draft:
            _write(draft, "w", [self._header, *map(self._line, self._in_order)])
            give_to_caller(draft)
        self._is_on_disk = True

    def _read(self) -> list[Cells]:
        """All but a last row that was cut off. Columns that an earlier version lacked are empty."""
        data = self.path.read_bytes() if self.path.exists() else b""
        if not data:
            return []
        try:
            header, *lines = csv.reader(io.StringIO(data[: data.rfind(b"\n") + 1].decode()))
            if not {"device_id", "launch_id"} <= set(header):
                raise ValueError(header)
            self._header += [name for name in header if name not in self._header]
            return [dict.fromkeys(self._header, "") | dict(zip(header, line, strict=True)) for line in lines]
        except (ValueError, csv.Error) as error:
            raise self._refusal("is not a table that `collect` wrote") from error

    def _cells(self, profile: Profile, launch_id: str) -> Cells:
        found = {"found_core_mhz": self.found.core_mhz, "found_mem_mhz": self.found.mem_mhz}
        text = io.StringIO()
        ids = {"device_id": self._device_id, "launch_id": launch_id, "build_id": self._build_id}
        write_csv([to_record(profile) | found | ids], text)
        text.seek(0)
        return next(csv.DictReader(text))

    def _refusal(self, reason: str) -> DvfsError:
        return DvfsError(f"{self.path} {reason}. Pass another path with -o, or --force to replace it.")


@contextmanager
def open_table(
    path: Path, device_id: str, *, anew: bool = False, any_card_of: str | None = None
) -> Iterator[GrowingTable]:
    """For this process alone: collectors on two GPUs would otherwise overwrite each other's rows."""
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            give_to_caller(folder)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        held = lock.acquire()
    except Timeout as error:
        raise DvfsError(f"Another collector is writing {path}. Pass another path with -o.") from error
    with held:
        try:
            yield GrowingTable(path, device_id, anew=anew, any_card_of=any_card_of)
        finally:
            Path(lock.lock_file).unlink(missing_ok=True)


def _launch(cells: Cells) -> tuple[str, ...]:
    """As much as a row says of its launch."""
    return tuple(cells[name] for name in ("kernel", "grid", "block", "shared_bytes", "cache"))


def _ran_as(cells: Cells, row: Profile) -> bool:
    """Whether it was timed at the same clocks and under the same limit."""
    names = ("time_ms", "core_mhz", "mem_mhz", "power_limit_w")
    time_ms, *setting = (float(cells[name] or 0) for name in names)
    now = (getattr(row, name) or 0 for name in names[1:])
    return bool(time_ms) and all(map(partial(isclose, rel_tol=SAME_FOUND_CLOCK), setting, now))


def _is_at(cells: Cells, setting: Setting, found: Setting) -> bool:
    """Whether the same was asked for, and whatever was left alone was found the same."""

    def number(*names: str) -> float | None:
        return next((float(cells[name]) for name in names if cells[name]), None)

    for clock, asked_mhz, found_mhz in zip(("core_mhz", "mem_mhz"), setting, found, strict=False):
        then_mhz = number(f"found_{clock}", clock)
        if number(f"requested_{clock}") != asked_mhz:
            return False
        if not asked_mhz and found_mhz and then_mhz and abs(then_mhz / found_mhz - 1) > SAME_FOUND_CLOCK:
            return False
    return number("power_limit_w") == (setting.power_limit_w or found.power_limit_w)


def _write(path: Path, mode: Literal["a", "w"], rows: Iterable[list[str]]) -> None:
    with path.open(mode, encoding="utf-8", newline="") as file:
        write_cells(rows, file)
        file.flush()
        os.fsync(file.fileno())
