"""Getting the kernels out of a file whose host code may not compile here.

To the kernels, host code matters only where it instantiates a kernel template. So the bodies of all other
host functions go at once, and what is left gives way statement by statement where the compiler objects.
"""

import re
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from dvfsmodel.compiler.cuda.diagnostics import CompileError, Error, compile_error, read_errors
from dvfsmodel.compiler.cuda.frontend import WANTED_VARIABLE, Frontend, Source
from dvfsmodel.compiler.cuda.outline import Outline, Piece
from dvfsmodel.compiler.cuda.tokens import MARKER, joined, user_text, without_kernel_bodies
from dvfsmodel.compiler.processes import beside

MOST_ATTEMPTS = 16
# Not an instruction, so that a kernel which does reach such a function fails rather than skips it.
_EMPTY_BODY = '{ asm volatile("call_to_host_function;"); }'
_TEXTURE_REFERENCE = re.compile(r"(?:(?:static|extern|const) )*texture ?(<.*)")
_OLD_VOTE = re.compile(r"\b(__any|__all|__ballot) *\(")  # not a macro, as libcu++ has a class __any
_TAGGED_FILE = re.compile(r'^(\s*\.file\s.*)#\d+(?=")', re.MULTILINE)
_TENSOR_VARIABLE = re.compile(r"(?:const )?auto ?&? ?(\w+) ?= ?(?:torch::|at::|\w+\.)")
_ALGORITHM = re.compile(r"\bthrust\b|\b(cub\s*::\s*Device\w+|Device[A-Z]\w+\s*::)")
_COMPILE_TIME = re.compile(r"[^(]*\b(constexpr|consteval|auto)\b")
_DIRECTIVE = re.compile(r"^[ \t]*#(?![ \t]*(?:\d|line|pragma))(?:\\\n|.)*", re.MULTILINE)


class DeviceCode(NamedTuple):
    ptx: str
    debug_ptx: str | None  # a second build, for its debug information; None if only that one fails
    host_errors: list[Error]


def device_code(frontend: Frontend, source: Source, outline: Outline, *, with_algorithms: bool) -> DeviceCode:
    """`with_algorithms` also builds the kernels that the host code's calls to Thrust and CUB launch."""
    if with_algorithms and not source.library_files and _ALGORITHM.search(user_text(source)):
        with suppress(CompileError):  # the file's own kernels may still compile
            return _repaired(frontend, source, outline, has_library=True)
    return _repaired(frontend, source, outline, has_library=bool(source.library_files))


def _repaired(frontend: Frontend, source: Source, outline: Outline, *, has_library: bool) -> DeviceCode:
    edits = _first_edits(outline, keeps_bodies=has_library)
    seen: list[Error] = []
    for _ in range(MOST_ATTEMPTS):
        text = _edited(outline, edits)
        # Unoptimised, a library's templates take twice as long. The kernels' parameters do not need them.
        declarations = without_kernel_bodies(text) if has_library else text
        with beside(partial(frontend.to_ptx, declarations, debug=True)) as debug:
            ptx, output = frontend.to_ptx(text, debug=False)
            if ptx is not None:
                return DeviceCode(_TAGGED_FILE.sub(r"\1", ptx), debug.result()[0], seen)
        errors = read_errors(output)
        culprits = [(error, _editable(outline, error, edits)) for error in errors]
        if not errors or not all(piece for _, piece in culprits):
            # What the kernels miss may be a declaration that went in an earlier attempt.
            fatal = [error for error, piece in culprits if not piece]
            causes = [error for error in seen if _explains(outline, error, fatal)]
            raise compile_error(causes + fatal, source.missing_headers, output)
        seen += errors
        pieces = {piece for _, piece in culprits if piece}
        misread = {piece.parent for piece in pieces if piece.kind == "parameters"}  # so its body was, too
        for piece in (piece for piece in pieces if piece.kind != "body" or piece.parent not in misread):
            edits[piece] = _replacements(piece, edits)[0]
    raise compile_error(seen, source.missing_headers, output)


def kernel_templates(outline: Outline) -> list[Piece]:
    return [piece for piece in outline.pieces if piece.is_kernel and piece.is_template and piece.name != ">"]


def _first_edits(outline: Outline, keeps_bodies: bool) -> dict[Piece, str]:
    """Where a library's templates are out of sight, any function may instantiate one of its kernels."""
    edits = {}
    needed = _instantiating_bodies(outline)
    for piece in outline.pieces:
        if piece.kind == "body" and piece not in needed and not keeps_bodies:
            edits[piece] = _EMPTY_BODY
        elif texture := _TEXTURE_REFERENCE.fullmatch(piece.head):
            edits[piece] = f"__attribute__((device)) dvfsmodel_texture{texture[1]}"
        elif WANTED_VARIABLE in piece.head:  # the user may leave the namespace out
            spaces = {kernel.namespace for kernel in kernel_templates(outline) if kernel.name in piece.words}
            usings = "".join(f"using namespace {space[:-2]}; " for space in sorted(spaces) if space)
            edits[piece] = usings + piece.head
    return edits


def _instantiating_bodies(outline: Outline) -> set[Piece]:
    """Host functions that may lead to an instance of a kernel template, or be evaluated while compiling."""
    functions = {piece: piece.parent for piece in outline.pieces if piece.kind == "body" and piece.parent}
    # These are compiled only when called: their callers count too, and may hand them a launch.
    lazy = {
        body: function.name for body, function in functions.items() if function.is_template or function.parent
    }
    names = {kernel.name for kernel in kernel_templates(outline)}
    needed: set[Piece] = set()
    while callers := {body for body in functions if names & body.words} - needed:
        needed |= callers
        names |= {lazy[body] for body in callers if body in lazy}
    called = {word for body in needed for word in body.words}
    needed |= {body for body, name in lazy.items() if name in called and functions[body].is_template}
    return needed | {body for body, function in functions.items() if _COMPILE_TIME.match(function.head)}


def _editable(outline: Outline, error: Error, edits: dict[Piece, str]) -> Piece | None:
    """The smallest piece around the error that can still give way."""
    piece = None if error.piece is None else outline.pieces[error.piece]
    if piece and piece.kind == "function" and error.piece is not None:
        # An unknown type among its parameters shows as an error in the function's own declaration.
        piece = next(
            (each for each in outline.pieces[error.piece : error.piece + 2] if each.kind == "parameters"),
            piece,
        )
    while piece and not _replacements(piece, edits):
        piece = piece.parent
    return piece


def _replacements(piece: Piece, edits: dict[Piece, str]) -> list[str]:
    """What has not yet been tried in its place, the mildest first."""
    options = _stand_ins(piece)
    return options[options.index(edits[piece]) + 1 :] if edits.get(piece) in options else options


def _stand_ins(piece: Piece) -> list[str]:
    words = [token.text for token in piece.tokens]
    if piece.kind == "parameters":  # the function's launches may still name their instances
        return ["(...)"] if "<<<" in (piece.parent or piece).words else []
    if piece.kind == "condition":
        return ["(;;)" if piece.name == "for" else "(0)"]
    if piece.kind == "statement":
        if "<<<" in words:
            return [f"(void)&{joined(piece.tokens[: words.index('<<<')])};", ";"]
        if found := _TENSOR_VARIABLE.match(joined(piece.tokens)):
            return [f"at::Tensor {found[1]};", ";"]
        # A kernel template may need this variable's type, but not the value of any that is not constant.
        is_variable = "=" in words and not {"const", "constexpr"} & set(words[: words.index("=")])
        return [f"{joined(piece.tokens[: words.index('=')])} = {{}};", ";"] if is_variable else [";"]
    if piece.kind == "body":
        return [_EMPTY_BODY]
    # Without one of its members or specialisations, a type would silently become another.
    is_member = piece.parent is not None and piece.kind != "function" and not _declares_function(piece)
    is_specialised = piece.is_template and piece.kind == "class" and piece.head.endswith(">")
    return [] if piece.is_device or is_member or is_specialised else [";"]


def _declares_function(piece: Piece) -> bool:
    return re.search(r"\w ?\((?!\*).*\)( const)? ?;$", piece.head) is not None and "=" not in piece.words


def _explains(outline: Outline, earlier: Error, fatal: list[Error]) -> bool:
    quoted = {word for error in fatal for word in re.findall(r'"(\w+)"', error.text)}
    piece = None if earlier.piece is None else outline.pieces[earlier.piece]
    while piece and piece.parent:
        piece = piece.parent
    return piece is not None and piece.kind != "function" and bool(quoted & piece.words)


def _edited(outline: Outline, edits: dict[Piece, str]) -> str:
    """The text with its edits, and each piece's number in the file name that its errors will carry."""
    inside: dict[Piece | None, list[tuple[int, Piece]]] = {}
    for number, piece in enumerate(outline.pieces):
        inside.setdefault(piece.parent, []).append((number, piece))

    def marker(offset: int, tag: str) -> str:
        file, line = outline.place(offset)
        return f'\n#line {line} "{file}{tag}"\n'

    def between(start: int, end: int, tag: str) -> str:
        text = outline.text[start:end]
        if not tag:
            return text
        text = _OLD_VOTE.sub(r"\1_sync(__activemask(), ", text)
        return MARKER.sub(lambda found: f'#line {found[1]} "{found[2]}{tag}"', text)

    def render(start: int, end: int, piece: Piece | None, tag: str) -> str:
        if piece in edits:  # NVRTC has yet to see the directives
            return "\n".join([edits[piece], *_DIRECTIVE.findall(outline.text, start, end)])
        parts = []
        for number, child in inside.get(piece, ()):
            first, last = child.tokens[0].start, child.tokens[-1].end
            parts += [between(start, first, tag), marker(first, f"#{number}")]
            parts += [render(first, last, child, f"#{number}"), marker(last, tag)]
            start = last
        return "".join([*parts, between(start, end, tag)])

    return render(0, len(outline.text), None, "")
