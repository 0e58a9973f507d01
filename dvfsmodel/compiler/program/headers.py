"""What host code needs, and a CUDA of today or one without its libraries lacks."""

import re
from itertools import pairwise
from pathlib import Path

from dvfsmodel.compiler.cuda.frontend import PROFILER_HEADERS, Source, library_of, stand_in
from dvfsmodel.compiler.cuda.outline import Outline
from dvfsmodel.compiler.cuda.tokens import joined, user_text

_PREAMBLE = Path(__file__).with_name("preamble.cuh")
_TEXTURE_REFERENCE = re.compile(r"\btexture\s*<")
_FAILURE = re.compile(r"return[ (]*(-? ?[1-9]\d*|EXIT_FAILURE)[ )]*;")
_OLD_VOTES = ("__any", "__all", "__ballot")
_DO_NOTHING = "template <class... T> inline {type} {name}(const T&...) {{ return {value}; }}"


def host_preamble(source: Source) -> list[str]:
    """The macros stand in for edits that the kernels' own build makes. They are defined only where needed."""
    text = user_text(source)
    lines = [f'#include "{_PREAMBLE}"']
    if _TEXTURE_REFERENCE.search(text):
        lines.append("#define texture __device__ dvfsmodel_texture")
    votes = [name for name in _OLD_VOTES if re.search(rf"\b{name}\s*\(", text)]
    return lines + [f"#define {name}(vote) {name}_sync(__activemask(), vote)" for name in votes]


def going_on(path: Path) -> str | None:
    """The file's text, changed so that `main` need not return a failure. None if it never does."""
    text = f'#line 1 "{path}"\n' + path.read_text("utf-8-sig", "surrogateescape")
    outline = Outline(Source(text=text, user_files=frozenset({str(path)}), missing_headers=()))
    starts = [
        piece.tokens[0].start
        for piece in outline.pieces
        if piece.kind == "statement"
        and piece.parent
        and piece.parent.parent
        and piece.parent.parent.name == "main"
        if _FAILURE.fullmatch(joined(piece.tokens))
    ]
    parts = [text[start:end] for start, end in pairwise([0, *starts, len(text)])]
    return "if (dvfsmodel_goes_on()) {} else ".join(parts) if starts else None


def library_headers(source: Source) -> dict[str, str]:
    """For each missing header of a library, one that declares whichever of its names the program uses."""
    words = sorted(set(re.findall(r"\w+", user_text(source))))
    headers = {}
    for header in source.missing_headers:
        if prefix := PROFILER_HEADERS.get(Path(header).name):
            names = [word for word in words if word.startswith(prefix)]
            declared = [
                _DO_NOTHING.format(type="cudaError_t", name=name, value="cudaSuccess") for name in names
            ]
        elif library := library_of(header):
            declared = _declarations(library, words)
        else:
            continue
        guard = f"DVFSMODEL_{prefix or library}"
        headers[header] = "\n".join(
            [f"#ifndef {guard}\n#define {guard}", stand_in(header), *declared, "#endif\n"]
        )
    return headers


def _declarations(library: str, words: list[str]) -> list[str]:
    """Types and constants become integers, and each function reports that it was skipped."""
    lines = ['#include <library_types.h>\nextern "C" int dvfsmodel_skip(const char*);']
    for number, word in enumerate(words, 1):
        if word.startswith(library.upper() + "_") or word == library + "Success":
            lines.append(f"constexpr int {word} = {0 if 'SUCCESS' in word.upper() else number};")
        elif re.fullmatch(rf"{library}[A-Z]\w*_t|cufft(Handle|Result|Type)", word):
            lines.append(f"typedef int {word};")
        elif re.fullmatch(r"cufft(Double)?Complex", word):
            lines.append(f"typedef {word.replace('cufft', 'cu')} {word};")
        elif re.fullmatch(rf"{library}[A-Z]\w*", word):
            kind, value = (
                ("const char*", '""') if word.endswith("String") else ("int", f'dvfsmodel_skip("{word}")')
            )
            lines.append(_DO_NOTHING.format(type=kind, name=word, value=value))
    return lines
