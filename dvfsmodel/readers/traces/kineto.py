"""The JSON of PyTorch's profiler, decoded a piece at a time so that memory does not grow with it."""

import re
from collections.abc import Iterator

import msgspec

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.files import File

PIECE_BYTES = 1 << 22
MOST_EVENT_BYTES = 1 << 26
MOST_BYTES = 16 * 10**9  # once unpacked
CUT_ATTEMPTS = 200

_OPEN, _CLOSE = b'{"traceEvents":[', b"]}"
_NEXT_OBJECT = re.compile(rb"\}\s*,\s*(?=\{)")
# Some releases print these where JSON wants a number, and leave control characters in names.
_NOT_JSON = re.compile(rb"(?<=: )(?:N/A|-?nan|-?inf|NaN|-?Infinity)(?=\s*[,}])")
_CONTROLS = bytes.maketrans(bytes(range(32)), b" " * 32)
_NONE = msgspec.Raw(b"null")


class Arguments(msgspec.Struct, gc=False):
    device: int | str | None = None
    correlation: int = -1
    external: int = msgspec.field(name="External id", default=-1)
    grid: tuple[int, ...] | str | None = None  # a compiled operator's is text
    block: tuple[int, ...] | str | None = None
    registers: float | None = msgspec.field(name="registers per thread", default=None)
    shared_bytes: float | None = msgspec.field(name="shared memory", default=None)
    blocks_per_sm: float | None = msgspec.field(name="blocks per SM", default=None)
    dims: msgspec.Raw = msgspec.field(name="Input Dims", default=_NONE)
    types: msgspec.Raw = msgspec.field(name="Input type", default=_NONE)
    strides: msgspec.Raw = msgspec.field(name="Input Strides", default=_NONE)
    values: msgspec.Raw = msgspec.field(name="Concrete Inputs", default=_NONE)


class Event(msgspec.Struct, gc=False):
    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0.0  # in µs
    dur: float | None = None
    args: Arguments = msgspec.field(default_factory=Arguments)


class Device(msgspec.Struct, rename="camel"):
    id: int = 0
    name: str | None = None
    compute_major: int | None = None
    compute_minor: int = 0
    num_sms: int | None = None


class Piece(msgspec.Struct, rename="camel"):
    trace_events: list[Event] = []
    device_properties: list[Device] = []


_decode = msgspec.json.Decoder(Piece, strict=False).decode


def pieces(file: File) -> Iterator[Piece]:
    file.allow_unpacked(MOST_BYTES)
    text, total = file.stream.read(PIECE_BYTES).removeprefix(b"\xef\xbb\xbf"), 0
    while more := file.stream.read(PIECE_BYTES):
        total += len(more)
        # A cut inside an event leaves brackets or quotes open, so only one between two events decodes.
        for cut in _cuts(text):
            try:
                yield _decoded(text[: cut.start() + 1] + _CLOSE)
            except msgspec.ValidationError as error:
                raise _damaged(file, error) from None
            except msgspec.DecodeError:
                continue
            text = _OPEN + text[cut.end() :]
            break
        else:
            if len(text) > MOST_EVENT_BYTES or _NEXT_OBJECT.search(text):
                raise _damaged(file, f"near byte {total:,}")
        text += more
    try:
        yield _decoded(text)
    except msgspec.DecodeError as error:
        if "truncated" not in str(error):
            raise _damaged(file, error) from None
        raise DvfsError(
            f"{file.name} is cut off: the trace ends in the middle. Let the program finish writing it, "
            "or copy it again."
        ) from None


def _cuts(text: bytes) -> Iterator[re.Match[bytes]]:
    end = len(text)
    for _ in range(CUT_ATTEMPTS):
        if (end := text.rfind(b"}", 0, end)) < 0:
            return
        if cut := _NEXT_OBJECT.match(text, end):
            yield cut


def _decoded(text: bytes) -> Piece:
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _decode(_NOT_JSON.sub(b"null", text).translate(_CONTROLS).decode(errors="replace"))


def _damaged(file: File, cause: object) -> DvfsError:
    return DvfsError(f"{file.name} is not a valid PyTorch trace ({cause}). Export it again.")
