"""The table that `profile -o` writes."""

from collections.abc import Sequence
from pathlib import Path

from dvfsmodel.compiler.requests import is_code
from dvfsmodel.drafts import check_replaceable
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.tables.table import write_table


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
