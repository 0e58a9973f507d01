"""An input file, opened and not yet read."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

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


@contextmanager
def opened(path: Path) -> Iterator[File]:
    if not path.exists():
        raise DvfsError(f"There is no file {path}. Check the path.")
    if (size := path.stat().st_size) > MOST_FILE_BYTES:
        raise DvfsError(
            f"{path} is {size / 1e9:.1f} GB, and the limit is {MOST_FILE_BYTES / 1e9:.0f} GB. Profile fewer "
            "steps or launches, or export a summary (ncu --print-summary per-kernel, nsys stats)."
        )
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(io.BufferedReader(io.FileIO(path), HEAD_BYTES))
            if stream.peek().startswith(_GZIP):
                contents = cast(io.FileIO, gzip.GzipFile(fileobj=stream))
                stream = stack.enter_context(io.BufferedReader(contents, HEAD_BYTES))
            yield File(path, stream.peek(), stream)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DvfsError(f"{path} is cut off or damaged ({error}). Copy or export it again.") from None
