"""Profiles as records, each with what limits it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.compiler.requests import is_code
from dvfsmodel.drafts import check_replaceable
from dvfsmodel.errors import DvfsError
from dvfsmodel.model.base_time.limits import Limit, explain
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.tables.records import to_record
from dvfsmodel.tables.table import write_table


def limits_of(profiles: Sequence[Profile]) -> list[Limit]:
    """What limits each kernel on its own card. Without the card's rates, that is not known."""
    found = {
        name: iter(explain([profile for profile in profiles if profile.gpu == name], gpu))
        for name in {profile.gpu for profile in profiles}
        if name and (gpu := find_gpu(name))
    }
    return [next(found[profile.gpu]) if profile.gpu in found else Limit(None) for profile in profiles]


def profile_records(profiles: Sequence[Profile]) -> Iterator[dict[str, Any]]:
    """One for each launch at each clock pair that it was measured at."""
    rows = [row for profile in profiles for row in profile.rows]
    return (to_record(row) | vars(limit) for row, limit in zip(rows, limits_of(rows), strict=True))


def check_table_path(path: Path, inputs: Sequence[Path], force: bool) -> None:
    """Before the work. No flag lets a table take the place of what it is made from, or of code."""
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise DvfsError(f"{path} is one of the inputs. Choose another file with -o.")
    if path.exists() and is_code(path) and not path.is_dir():
        raise DvfsError(f"{path} is a source file, and -o names the table to write. Choose another name.")
    check_replaceable(path, "profile", force)


def save_profiles(profiles: Sequence[Profile], path: Path, force: bool = False) -> None:
    """Only counts from source can be made again: a measurement's file may be gone by the next run."""
    repeatable = all(profile.emulation and profile.time_ms is None for profile in profiles)
    write_table(profiles, path, force, repeatable=repeatable)
