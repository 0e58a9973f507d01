"""Profiles from any exports, tables and folders of them."""

import gc
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.checks import check_against_card, check_names
from dvfsmodel.readers.defaults import fill_in_defaults
from dvfsmodel.readers.files import opened
from dvfsmodel.readers.formats import Kind
from dvfsmodel.readers.measured_on import settle_card
from dvfsmodel.readers.merge import merge_rows
from dvfsmodel.readers.recognise import Table, tables_in_file, tables_in_text
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.runs import joined_by_run
from dvfsmodel.readers.workloads import as_profiles, gather_workloads

if TYPE_CHECKING:
    from pandas import DataFrame


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """Reading makes millions of containers and no cycles. Looking for some takes a quarter of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled and not gc.get_freeze_count():
            gc.freeze()  # and thaw: that ages the new objects, which the next collection would else walk
            gc.unfreeze()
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
    for kind, rows in joined_by_run(_tables(inputs, measured_on)):
        settle_card(rows, measured_on, measured_at, expected)
        check_against_card(rows)
        if kind is Kind.TRACE:
            traced += rows
        else:
            gathered += merge_rows(rows) if kind in (Kind.LAUNCHES, Kind.TIMES) else rows
    workloads = gather_workloads(gathered) + [[row] for row in traced]
    fill_in_defaults([rows[0] for rows in workloads if len(rows) == 1], expected)
    return as_profiles(workloads)


def _tables(inputs: Sequence["Path | DataFrame"], measured_on: str | None) -> list[Table]:
    tables = []
    for name, read in _inputs(inputs, measured_on):
        if not (found := [(kind, rows) for kind, rows in read if rows]):
            raise DvfsError(f"{name} holds no measurement of a kernel. Check that the program launches one.")
        for kind, rows in found:
            for row in rows if kind is not Kind.MEASUREMENTS or "origin" not in rows[0] else ():
                row.setdefault("origin", name)
            check_names(rows)
        tables += found
    return tables


def _inputs(
    inputs: Sequence["Path | DataFrame"], measured_on: str | None
) -> Iterator[tuple[str, Iterable[Table]]]:
    seen = set()
    for number, given in enumerate(inputs, 1):
        if not isinstance(given, str | os.PathLike):
            text = given.to_csv(index=any(given.index.names))
            name = f"the DataFrame (input {number})" if len(inputs) > 1 else "the DataFrame"
            yield name, tables_in_text(name, io.StringIO(text, newline=""), measured_on)
            continue
        paths = sorted(Path(given).glob("*.csv")) if Path(given).is_dir() else [Path(given)]
        if not paths:
            raise DvfsError(f"The folder {given} holds no .csv file. Name a file, or a folder of tables.")
        for path in paths:
            if path.resolve() in seen:  # a file and its folder are no repeats
                continue
            seen.add(path.resolve())
            yield str(path), _file_tables(path, measured_on)


def _file_tables(path: Path, measured_on: str | None) -> Iterator[Table]:
    with opened(path) as file:
        yield from tables_in_file(file, measured_on)
