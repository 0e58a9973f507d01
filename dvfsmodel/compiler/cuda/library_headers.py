"""Stand-ins for the missing headers of CUDA's libraries, so that host code which calls them compiles."""

import re
from pathlib import Path

from dvfsmodel.compiler.cuda.frontend import PROFILER_HEADERS, Source, library_of, stand_in
from dvfsmodel.compiler.cuda.tokens import user_text

_DO_NOTHING = "template <class... T> inline {type} {name}(const T&...) {{ return {value}; }}"


def library_headers(source: Source) -> dict[str, str]:
    """For each missing header of a library, one that declares whichever of its names the program uses."""
    text = user_text(source) if source.missing_headers else ""
    words, called = sorted(set(re.findall(r"\w+", text))), set(re.findall(r"\b(\w+)\s*\(", text))
    headers = {}
    for header in source.missing_headers:
        if prefix := PROFILER_HEADERS.get(Path(header).name):
            names = [word for word in sorted(called) if word.startswith(prefix)]
            declared = [
                _DO_NOTHING.format(type="cudaError_t", name=name, value="cudaSuccess") for name in names
            ]
        elif library := library_of(header):
            declared = _declarations(library, words, called)
        else:
            continue
        guard = f"DVFSMODEL_{prefix or library}"
        headers[header] = "\n".join(
            [f"#ifndef {guard}\n#define {guard}", stand_in(header), *declared, "#endif\n"]
        )
    return headers


def _declarations(library: str, words: list[str], called: set[str]) -> list[str]:
    """Types and constants become integers, and each function reports that it was skipped."""
    lines = ['#include <library_types.h>\nextern "C" int dvfsmodel_skip(const char*);']
    for number, word in enumerate(words, 1):
        if word.startswith(library.upper() + "_") or word == library + "Success":
            lines.append(f"constexpr int {word} = {0 if 'SUCCESS' in word.upper() else number};")
        elif re.fullmatch(rf"{library}[A-Z]\w*_t|cufft(Handle|Result|Type)", word):
            lines.append(f"typedef int {word};")
        elif re.fullmatch(r"cufft(Double)?Complex", word):
            lines.append(f"typedef {word.replace('cufft', 'cu')} {word};")
        elif word in called and re.fullmatch(rf"{library}[A-Z]\w*", word):
            kind, value = (
                ("const char*", '""') if word.endswith("String") else ("int", f'dvfsmodel_skip("{word}")')
            )
            lines.append(_DO_NOTHING.format(type=kind, name=word, value=value))
    return lines
