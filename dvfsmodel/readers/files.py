"""An input file, opened and not yet read."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from dvfsmodel.errors import DvfsError

MOST_FILE_BYTES = 4 * 10**9
HEAD_BYTES = 1 << 16
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class File:
    """A gzipped file shows its contents in `head` and `stream`."""

    path: Path
    head: bytes  # the first 64 KiB, by which its format is recognised
    stream: BinaryIO  # all of it, from the start

    @property
    def name(self) -> str:
        return str(self.path)

    def allow_unpacked(self, most_bytes: int) -> None:
        """For a reader whose memory does not grow with the file."""
        if isinstance(raw := getattr(self.stream, "raw", None), _Unzipped):
            raw.most_bytes = most_bytes


@contextmanager
def opened(path: Path) -> Iterator[File]:
    if not path.exists():
        raise DvfsError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > MOST_FILE_BYTES:
        _refuse_too_large(path, MOST_FILE_BYTES)
    try:
        with ExitStack() as stack:
            stream: io.BufferedReader[Any]
            stream = stack.enter_context(io.BufferedReader(io.FileIO(path), HEAD_BYTES))
            if stream.peek().startswith(_GZIP):
                stream = stack.enter_context(io.BufferedReader(_Unzipped(path, stream), HEAD_BYTES))
            yield File(path, stream.peek(), stream)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DvfsError(f"{path} is cut off or damaged ({error}). Copy or export it again.") from None


class _Unzipped(io.RawIOBase):
    def __init__(self, path: Path, zipped: BinaryIO) -> None:
        self._path, self._contents = path, gzip.GzipFile(fileobj=zipped)
        self.most_bytes = MOST_FILE_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._contents.tell() > self.most_bytes:
            _refuse_too_large(self._path, self.most_bytes)
        return self._contents.readinto(buffer)


def _refuse_too_large(path: Path, most_bytes: int) -> NoReturn:
    raise DvfsError(
        f"{path} holds too much: the limit is {most_bytes / 1e9:.0f} GB. Profile fewer steps or "
        "launches, or export a summary (nsys stats, ncu --print-summary per-kernel)."
    )
