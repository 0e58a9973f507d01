"""Replacing a file whole or not at all, and never one that cannot be made again."""

import hashlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dvfsmodel.errors import DvfsError
from dvfsmodel.folders import home_folder


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place and the permissions of `path` unless the writing fails."""
    target = path.resolve()
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        yield path
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        if target.exists():
            draft.touch(mode=0o600)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_replaceable(path: Path, command: str, force: bool = False) -> None:
    """A file that exists may go only if `command` wrote it, and nobody has changed it since."""
    if path.is_dir():
        raise DvfsError(f"{path} is a folder. Name a file.")
    if path.is_file() and path.stat().st_size and not force and not _receipt(path, command).exists():
        raise DvfsError(
            f"{path} exists, and `{command}` could not make it again. Choose another name, or pass --force."
        )


@contextmanager
def output_file(path: Path, command: str, force: bool = False, *, repeatable: bool = True) -> Iterator[Path]:
    """A draft of a command's result. A later run may replace a `repeatable` one unasked."""
    check_replaceable(path, command, force)
    replaced = _receipt(path, command) if path.is_file() else None
    with draft_of(path) as draft:
        yield draft
    with suppress(OSError):  # without a receipt, the next run only needs --force
        if replaced:
            replaced.unlink(missing_ok=True)
        if repeatable and path.is_file():
            receipt = _receipt(path, command)
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def _receipt(path: Path, command: str) -> Path:
    """An empty file whose name stands for the command, the place and the contents."""
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(f"{command} {path.resolve()}".encode(errors="surrogateescape"))
    return home_folder() / "written" / digest.hexdigest()
