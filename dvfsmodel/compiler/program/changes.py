"""The changes that a file needs for its `main` to build with a CUDA of today, and to run without results."""

import re
from itertools import pairwise
from pathlib import Path

from dvfsmodel.compiler.cuda.frontend import Source
from dvfsmodel.compiler.cuda.outline import Outline
from dvfsmodel.compiler.cuda.tokens import joined, user_text

_PREAMBLE = Path(__file__).with_name("preamble.cuh")
_TEXTURE_REFERENCE = re.compile(r"\btexture\s*<")
_FAILURE = re.compile(r"return[ (]*(-? ?[1-9]\d*|EXIT_FAILURE)[ )]*;")


def host_preamble(source: Source) -> list[str]:
    """The macro stands in for an edit that the kernels' own build makes. It is defined only where needed."""
    has_textures = bool(_TEXTURE_REFERENCE.search(user_text(source)))
    return [f'#include "{_PREAMBLE}"', *["#define texture __device__ dvfsmodel_texture"] * has_textures]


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
