"""Results kept on disk as JSON, each valid while the files that it came from are unchanged."""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dvfsmodel.drafts import draft_of
from dvfsmodel.folders import cache_folder

# The digest of each file by its path. None stands for a file that must still be absent.
Sources = Mapping[str, str | None]
PASSING = "passing"  # a digest that no file has, for a result that must be made anew each time
LARGEST_BYTES = 512 << 20
MOST_FILES = 8192

_LOCKS: dict[str, threading.Lock] = {}


class Made(NamedTuple):
    value: Any
    files: Collection[Path]  # that it was made from
    kept: Collection[Path] = ()  # by `keep_file`, as parts of it


def digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def make_key(*parts: object) -> str:
    return digest(repr(parts).encode(errors="backslashreplace"))


def file_digests(paths: Iterable[Path | str]) -> dict[str, str | None]:
    """Of a folder, the names in it count. A pipe or a device is not read."""
    digests: dict[str, str | None] = dict.fromkeys(map(str, paths))
    for name in digests:
        with suppress(OSError):
            if (path := Path(name)).is_dir():
                digests[name] = make_key(*sorted(path.iterdir()))
            elif path.is_file():
                with path.open("rb") as file:
                    digests[name] = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    return digests


def unchanged_digests(files: Collection[Path], since_ns: int) -> dict[str, str | None]:
    """A file that was saved during the work matches nothing, as the work may be of either version."""
    digests = file_digests(files)
    for file in files:
        with suppress(OSError):
            if digests[str(file)] and since_ns <= file.stat().st_mtime_ns <= time.time_ns():
                digests[str(file)] = PASSING
    return digests


@cache
def code_version(*packages: str) -> str:
    """A digest of these folders of dvfsmodel, so that no answer outlives the code that gave it."""
    root = Path(__file__).parent.parent
    files = sorted(path for name in packages for path in (root / name).rglob("*.*") if path.suffix != ".pyc")
    return make_key(*file_digests(files).values())


def remembered(key: str, make: Callable[[], Made]) -> tuple[Any, Sources]:
    """Threads that want the same thing wait for the first."""
    with _LOCKS.setdefault(key, threading.Lock()):
        if found := load(key):
            return found
        started_ns = time.time_ns()
        made = make()
        sources = unchanged_digests(made.files, started_ns) | file_digests(made.kept)
        store(key, made.value, sources)
        return made.value, sources


def load(key: str) -> tuple[Any, Sources] | None:
    """What `store` kept, unless it is missing, damaged or out of date."""
    entry = _folder() / f"{key}.json"
    try:
        checksum, _, text = entry.read_bytes().partition(b"\n")
    except OSError:
        return None
    if checksum != digest(text).encode():
        return None
    value, sources = json.loads(text)
    if file_digests(sources) != sources:
        return None
    for path in entry, *map(Path, sources):
        if path.parent == entry.parent:
            with suppress(OSError):
                os.utime(path)  # what was used last is dropped last
    return value, sources


def store(key: str, value: Any, sources: Sources) -> None:
    text = json.dumps([value, sources]).encode()
    with suppress(OSError):  # an answer is worth more than its copy
        _write(_folder() / f"{key}.json", digest(text).encode() + b"\n" + text)
        _trim()


def keep_file(content: bytes, suffix: str) -> Path:
    """A file with this content that lasts at least as long as the process."""
    name = digest(content) + suffix
    try:
        return _write(_folder() / name, content)
    except OSError:
        return _write(_temporary_folder() / name, content)


def _trim() -> None:
    """Drop the files that were used longest ago, until the rest fit."""
    files = sorted(
        ((entry.stat(), entry.path) for entry in os.scandir(_folder())), key=lambda file: -file[0].st_mtime
    )
    total_bytes = 0
    for status, path in files:
        total_bytes += max(status.st_size, LARGEST_BYTES // MOST_FILES)
        if total_bytes > LARGEST_BYTES:
            Path(path).unlink(missing_ok=True)


def _folder() -> Path:
    return cache_folder().absolute() / "source"


@cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="dvfsmodel-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _write(path: Path, content: bytes) -> Path:
    """Other threads and processes see the whole file or none of it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # private, as it holds compiled user code
    with draft_of(path) as draft:
        draft.write_bytes(content)
    return path
