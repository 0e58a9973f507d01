"""The public clock sweeps: fetched from their pinned commits, checked against their hashes, and kept."""

import logging
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dvfsmodel.drafts import draft_of
from dvfsmodel.errors import DvfsError
from dvfsmodel.folders import cache_folder, shipped

GITHUB = "https://raw.githubusercontent.com"
TIMEOUT_S = 30
TIDY = "tidy"
_TRANSCRIBED = "rtx3080ti"


@dataclass(frozen=True)
class DataSet:
    """An entry of data/public.toml."""

    name: str
    credit: str
    licence: str
    repository: str
    commit: str
    files: Mapping[str, Mapping[str, str]]  # by name: `path` in the repository, and `sha256`


@cache
def data_sets() -> dict[str, DataSet]:
    manifest = tomllib.loads((shipped("data") / "public.toml").read_text(encoding="utf-8"))
    return {name: DataSet(name, **entry) for name, entry in manifest.items()}


@cache
def tidy_sources() -> dict[str, DataSet]:
    """By the name of the table that each is rewritten as. A file is kept under its path in the repository."""
    manifest = tomllib.loads((shipped("data") / "tidy.toml").read_text(encoding="utf-8"))
    for entry in manifest.values():
        entry["files"] = {path: {"path": path, "sha256": digest} for path, digest in entry["files"].items()}
    return {name: DataSet(name, **entry) for name, entry in manifest.items()}


def data_set(name: str) -> DataSet:
    if name == _TRANSCRIBED:
        raise DvfsError(
            f"{name} is a transcription of its authors' results, so it cannot be fetched by hash. "
            f"data/README.md names its source. You can fetch {', '.join(data_sets())} and {TIDY}."
        )
    if name not in data_sets():
        raise DvfsError(
            f"There is no public data set '{name}'. Name one of {', '.join(data_sets())}, {TIDY}."
        )
    return data_sets()[name]


def data_folder() -> Path:
    """It holds a folder for each set."""
    return Path(os.environ.get("DVFSMODEL_DATA") or cache_folder() / "public")


def public_files(name: str) -> list[Path]:
    """A set's data files, which must be on this machine already."""
    folder = data_folder() / name
    if name == _TRANSCRIBED and folder.is_dir():
        return sorted(folder.glob("*.csv"))
    files = [f"{table}.csv" for table in tidy_sources()] if name == TIDY else data_set(name).files
    paths = [folder / file for file in files if file != "LICENSE"]
    if not all(path.is_file() for path in paths):
        raise DvfsError(
            f"The public data set {name} is not in {folder}. Run `dvfsmodel data fetch {name}`, "
            "or set DVFSMODEL_DATA to a folder that holds it."
        )
    return sorted(folder.glob("*.csv")) if name == TIDY else paths  # with any check that was put beside them


def fetch_tidy(source: DataSet, folder: Path, host: str = GITHUB) -> list[Path]:
    """Download a source and rewrite it as a measurements table, unless `folder` has that table already."""
    from dvfsmodel.datasets.tidy import tidied

    table = folder / f"{source.name}.csv"
    if not table.is_file():
        text = tidied(source.name, fetch(source, folder / "sources" / source.name, host))
        with draft_of(table) as draft:
            draft.write_text(text, encoding="utf-8")
    return [table]


def fetch(wanted: DataSet, folder: Path, host: str = GITHUB) -> list[Path]:
    """Download into `folder` those files that are missing or damaged. A wrong download is never kept."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    download = pooch.HTTPDownloader(timeout=TIMEOUT_S)
    for name, file in wanted.files.items():
        url = f"{host.rstrip('/')}/{wanted.repository}/{wanted.commit}/{file['path']}"
        path = folder / name
        try:
            pooch.retrieve(url, f"sha256:{file['sha256']}", path.name, path.parent, downloader=download)
        except OSError as error:  # the errors of `requests` are among these
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
            raise DvfsError(
                f"Could not fetch {url} into {folder} ({cause}). Check the network and the folder, and run "
                "this again; or fetch on another machine, copy the files, and set DVFSMODEL_DATA."
            ) from error
        except ValueError as error:
            raise DvfsError(
                f"{url} does not have the hash that this release expects, so it was not kept. "
                "Check for a proxy or a mirror that changes files."
            ) from error
    return [folder / name for name in wanted.files]
