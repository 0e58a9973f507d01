"""The measurements table while it is being written: every row on disk at once, and safe to resume."""

import csv
import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from dvfsmodel.device.options import Setting
from dvfsmodel.drafts import draft_of
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.tables.csv_text import write_cells, write_csv
from dvfsmodel.tables.records import to_record

Cells = dict[str, str]


class GrowingTable:
    """Beside a Profile's columns, a row has two hashes: `device_id` and `launch_id`."""

    def __init__(self, path: Path, device_id: str) -> None:
        self.path, self._device_id = path, device_id
        self._header = list(self._cells(Profile(kernel=""), ""))
        self._rows = {(cells["launch_id"], _request(cells)): cells for cells in self._read()}
        if any(cells["device_id"] != device_id for cells in self._rows.values()):
            raise self._refusal("holds rows from another GPU")

    def __len__(self) -> int:
        return len(self._rows)

    def resume(self, launch_ids: Collection[str]) -> None:
        """Check that the rows belong to these launches, and drop a last row that was cut off."""
        for (launch_id, _), cells in self._rows.items():
            if launch_id not in launch_ids:
                raise self._refusal(
                    f"holds rows of another suite: the source, launch or --cache of {cells['kernel']} differs"
                )
        self._rewrite()

    def has(self, launch_id: str, request: Setting) -> bool:
        return (launch_id, request) in self._rows

    def counted(self) -> set[str]:
        return {launch_id for (launch_id, _), cells in self._rows.items() if cells["warp_instructions"]}

    def append(self, launch_id: str, row: Profile) -> None:
        cells = self._cells(row, launch_id)
        length = self.path.stat().st_size
        try:
            _write(self.path, "a", [[*cells.values()]])
        except OSError:
            os.truncate(self.path, length)
            raise
        self._rows[launch_id, _request(cells)] = cells

    def fill_in(self, request: Setting, counts: Mapping[str, Profile]) -> None:
        """Add counts to the rows at these clocks. What a row already has stays."""
        for launch_id, profile in counts.items():
            row = self._rows[launch_id, request]
            row |= {name: cell for name, cell in self._cells(profile, launch_id).items() if not row[name]}
        self._rewrite()

    def _rewrite(self) -> None:
        """In one step, so that a crash or a full disk leaves the old table whole."""
        with draft_of(self.path) as draft:
            _write(draft, "w", [self._header, *([*cells.values()] for cells in self._rows.values())])

    def _read(self) -> list[Cells]:
        data = self.path.read_bytes() if self.path.exists() else b""
        if not data:
            return []
        foreign = self._refusal("is not a table that this version of `collect` wrote")
        header, _, body = data.partition(b"\n")
        if header != ",".join(self._header).encode():
            raise foreign
        whole_lines = body[: body.rfind(b"\n") + 1].decode(errors="replace")
        try:
            return [dict(zip(self._header, row, strict=True)) for row in csv.reader(io.StringIO(whole_lines))]
        except (ValueError, csv.Error) as error:
            raise foreign from error

    def _cells(self, profile: Profile, launch_id: str) -> Cells:
        text = io.StringIO()
        write_csv([to_record(profile) | {"device_id": self._device_id, "launch_id": launch_id}], text)
        text.seek(0)
        return next(csv.DictReader(text))

    def _refusal(self, reason: str) -> DvfsError:
        return DvfsError(f"{self.path} {reason}. Pass another path with -o, or move that file away.")


@contextmanager
def open_table(path: Path, device_id: str) -> Iterator[GrowingTable]:
    """For this process alone: collectors on two GPUs would otherwise overwrite each other's rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        held = lock.acquire()
    except Timeout as error:
        raise DvfsError(f"Another collector is writing {path}. Pass another path with -o.") from error
    with held:
        try:
            yield GrowingTable(path, device_id)
        finally:
            Path(lock.lock_file).unlink(missing_ok=True)


def _request(cells: Cells) -> Setting:
    clocks = cells["requested_core_mhz"], cells["requested_mem_mhz"]
    return Setting(*(float(mhz) if mhz else None for mhz in clocks))


def _write(path: Path, mode: Literal["a", "w"], rows: Iterable[list[str]]) -> None:
    with path.open(mode, encoding="utf-8", newline="") as file:
        write_cells(rows, file)
        file.flush()
        os.fsync(file.fileno())
