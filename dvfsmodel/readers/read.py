"""Profiles from any exports, tables and folders of them."""

import gc
import io
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.card import settle_card
from dvfsmodel.readers.files import opened
from dvfsmodel.readers.formats import Kind
from dvfsmodel.readers.merge import merge_rows
from dvfsmodel.readers.recognise import Table, tables_in_file, tables_in_text
from dvfsmodel.readers.rows import Row, place, to_profile
from dvfsmodel.readers.workloads import gather_workloads

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """Reading makes millions of containers and no cycles. Looking for some takes a quarter of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_no_cycle_collection()
def read_profiles(
    inputs: Sequence["Path | DataFrame"],
    *,
    measured_on: str | None = None,
    measured_at: ClockPair | None = None,
    expected: Gpu | None = None,
) -> list[Profile]:
    """One Profile a workload, joined across the inputs, with its other clock pairs in `other_clocks`.

    The keywords fill in what a file does not say. `expected` is taken only where nothing contradicts it.
    """
    gathered: list[Row] = []
    traced: list[Row] = []
    for name, tables in _inputs(inputs, measured_on):
        before = len(gathered) + len(traced)
        for kind, rows in tables:
            if rows:
                _check(name, rows)
                settle_card(rows, measured_on, measured_at, expected)
                (traced if kind is Kind.TRACE else gathered).extend(
                    merge_rows(rows) if kind is Kind.LAUNCHES else rows
                )
        if len(gathered) + len(traced) == before:
            raise DvfsError(f"{name} holds no measurement of a kernel. Check that the program launches one.")
    return gather_workloads(gathered) + [to_profile(row) for row in traced]


def _inputs(
    inputs: Sequence["Path | DataFrame"], measured_on: str | None
) -> Iterator[tuple[str, Iterable[Table]]]:
    for given in inputs:
        if not isinstance(given, str | os.PathLike):
            text = given.to_csv(index=any(given.index.names))
            yield "the DataFrame", tables_in_text("the DataFrame", io.StringIO(text, newline=""), measured_on)
            continue
        paths = sorted(Path(given).glob("*.csv")) if Path(given).is_dir() else [Path(given)]
        if not paths:
            raise DvfsError(f"The folder {given} holds no .csv file. Name a file, or a folder of tables.")
        for path in paths:
            yield str(path), _file_tables(path, measured_on)


def _file_tables(path: Path, measured_on: str | None) -> Iterator[Table]:
    with opened(path) as file:
        yield from tables_in_file(file, measured_on)


def _check(name: str, rows: list[Row]) -> None:
    for row in rows:
        row["file"] = name
        if "\ufffd" in row["kernel"]:
            raise DvfsError(f"{place(row)}: the name {row['kernel']} is not UTF-8. Save the file as UTF-8.")
        if row.get("time_ms", 1) <= 0:
            raise DvfsError(
                f"{place(row)}: {row['kernel']} has a time of {row['time_ms']:g} ms. Profile it again."
            )
