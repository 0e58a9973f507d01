"""The compilers' output, turned into one message with the line at fault and what to pass."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dvfsmodel.errors import DvfsError

SHOWN_ERRORS = 3

# `file(line): error: text` from CUDA's front end, and `file:line:column: error: text` from the preprocessor.
_ERROR = re.compile(
    r"^(?P<file>\S.*?)(?:#\d+)?(?:\((?P<line>\d+)\)|:(?P<row>\d+)(?::\d+)?): "
    r"(?:\w+ )?error(?: #[\w-]+)?: (?P<text>.*)",
    re.MULTILINE,
)
_PIECE = re.compile(r"#(\d+)(?:\(\d+\)|\"?$)", re.MULTILINE)
_UNDEFINED = re.compile(r'identifier "(\w+)" is undefined$')


@dataclass(frozen=True)
class Error:
    file: str
    line: int
    text: str
    piece: int | None  # of the outline: the first one that the error or its trail of instantiations names

    def __str__(self) -> str:
        path = Path(self.file)
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return f"{shown}({self.line}): error: {self.text}"


def read_errors(output: str) -> list[Error]:
    matches = list(_ERROR.finditer(output))
    ends = [match.start() for match in matches[1:]] + [len(output)]
    errors = []
    for match, end in zip(matches, ends, strict=False):
        piece = _PIECE.search(output, match.start(), end)
        line = int(match["line"] or match["row"])
        errors.append(Error(match["file"], line, match["text"], int(piece[1]) if piece else None))
    return errors


class CompileError(DvfsError):
    """`undefined` has the names that a macro might supply, each with the line that first uses it."""

    def __init__(self, message: str, undefined: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.undefined = undefined or {}


def compile_error(errors: Sequence[Error], missing_headers: Sequence[str], output: str) -> CompileError:
    """`output` is quoted only where it holds no error that names a line."""
    lines = ["The file does not compile:"]
    for error in _one_a_line(errors)[:SHOWN_ERRORS]:
        lines += [str(error), *_source_line(error)]
    if not errors:
        lines += output.strip().splitlines()[:SHOWN_ERRORS]
    if any("separate compilation" in error.text for error in errors):
        lines.append("Kernels that launch kernels are not supported: put the child in a file of its own.")
    elif "curand_kernel.h" in missing_headers:
        lines.append("Not found: curand_kernel.h. Pass -I with its folder, or `pip install nvidia-curand`.")
    elif missing_headers:
        lines.append(
            f"Not found: {', '.join(missing_headers)}. Pass -I with the folder of any that it needs."
        )
    elif errors and _UNDEFINED.search(_one_a_line(errors)[0].text):
        found = ((_UNDEFINED.search(error.text), error) for error in reversed(errors))
        undefined = {name[1]: "".join(_source_line(error)) for name, error in found if name}
        return CompileError("\n".join(lines), dict(reversed(undefined.items())))
    return CompileError("\n".join(lines))


def _one_a_line(errors: Sequence[Error]) -> list[Error]:
    """The first on each line, but for the one that an undefined type in a kernel's parameters sets off."""
    chosen: dict[tuple[str, int], Error] = {}
    for error in errors:
        if chosen.setdefault((error.file, error.line), error).text.startswith('incomplete type "void"'):
            chosen[error.file, error.line] = error
    return list(chosen.values())


def _source_line(error: Error) -> list[str]:
    """The line as the user wrote it. The compiler quotes it with its macros expanded."""
    with suppress(OSError, IndexError):
        return [
            "    " + Path(error.file).read_text("utf-8", "replace").split("\n")[error.line - 1].strip()[:200]
        ]
    return []
