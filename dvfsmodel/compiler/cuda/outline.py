"""The declarations and host statements of the user's code, found from its brackets alone."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Literal

from dvfsmodel.compiler.cuda.frontend import Source
from dvfsmodel.compiler.cuda.tokens import MARKER, Token, joined, matching_brackets, user_tokens

_CLASS_KEYS = {"struct", "class", "union"}
_CONDITION_KEYS = {"if", "while", "for", "switch"}
_NOT_CALLS = {"__attribute__", "__launch_bounds__", "__align__", "__cluster_dims__", "alignas", "decltype"}
_KERNEL = r"__global__|__attribute__\(\(global\)\)"
_DEVICE = (
    rf"{_KERNEL}|__(device|constant|shared|managed)__|__attribute__\(\((device|constant|shared|managed)\)\)"
)
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\n|.)*)", re.MULTILINE)


@dataclass(frozen=True, eq=False, kw_only=True)
class Piece:
    """A stretch of the text. A class holds its members, and a host function's body its statements."""

    kind: Literal["declaration", "class", "function", "parameters", "body", "statement", "condition"]
    tokens: list[Token] = field(repr=False)
    parent: "Piece | None"
    head: str = ""  # of a declaration, class or function: its text up to the body
    name: str = ""  # of a function; for a condition, the keyword before it
    namespace: str = ""
    is_device: bool = False  # it is, or holds, code or data of the GPU
    is_kernel: bool = False

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(token.text for token in self.tokens)

    @property
    def is_template(self) -> bool:
        return self.tokens[0].text == "template"

    @property
    def template(self) -> str:
        """Its template parameters, as in `<typename T, int N>`."""
        depths = accumulate({"<": 1, ">": -1}.get(token.text, 0) for token in self.tokens[1:])
        return joined(self.tokens[1 : 2 + next((at for at, depth in enumerate(depths) if not depth), 0)])


class Outline:
    """`pieces` lists each piece before those inside it."""

    def __init__(self, source: Source) -> None:
        self.text = source.text
        self.pieces: list[Piece] = []
        self._markers = list(MARKER.finditer(source.text))
        self._tokens = list(user_tokens(source))
        self._closing = matching_brackets(self._tokens)
        self._device, self._kernel = _with_macros(_DEVICE, self.text), _with_macros(_KERNEL, self.text)
        self._scope(0, len(self._tokens), None, "")

    def place(self, offset: int) -> tuple[str, int]:
        """The file and line that this character came from."""
        marker = self._markers[bisect_right(self._markers, offset, key=re.Match.start) - 1]
        lines = bisect_left(self._line_ends, offset) - bisect_left(self._line_ends, marker.end() + 1)
        return marker[2], int(marker[1]) + lines

    @cached_property
    def _line_ends(self) -> list[int]:
        return [found.start() for found in re.finditer("\n", self.text)]

    def _scope(self, at: int, end: int, parent: Piece | None, namespace: str) -> None:
        while at < end:
            brace, name, last = self._declaration(at, end)
            words = [token.text for token in self._tokens[at : brace or at]]
            if brace is not None and ("namespace" in words[:2] or (words[:1], len(words)) == (["extern"], 2)):
                inner = "".join(words[words.index("namespace") + 1 :]) if "namespace" in words else ""
                self._scope(brace + 1, last, parent, f"{namespace}{inner}::" if inner else namespace)
            else:
                self._add_declaration(at, brace, last, name, parent, namespace)
            at = last + 1

    def _declaration(self, at: int, end: int) -> tuple[int | None, str, int]:
        """Where its body opens, the name of the function if it is one, and its last token."""
        first, brace, name, angles, is_assigned = at, None, "", 0, False
        while at < end and (word := self._tokens[at].text) != ";":
            previous = self._tokens[at - 1].text if at > first else ""
            if word == "operator":
                name = word
            elif not (name or is_assigned):
                angles = max(angles + {"<": 1, ">": -1}.get(word, 0), 0)
                is_assigned = word == "=" and not angles
                if word == "(" and not angles and previous not in _NOT_CALLS:
                    name = previous
            if word == "{" and not (is_assigned or angles or brace):
                following = self._tokens[min(self._closing[at] + 1, end - 1)].text
                opens_scope = self._tokens[first].text in ("namespace", "inline") or previous[:1] == '"'
                if (name and following not in (",", "{")) or (opens_scope and following != ";"):
                    return at, name, min(self._closing[at], end - 1)
                brace = None if name else at  # after a name, it initialises a constructor's member
            at = self._closing[at] + 1
        return brace, "", min(at, end - 1)

    def _add_declaration(
        self, first: int, brace: int | None, last: int, name: str, parent: Piece | None, namespace: str
    ) -> None:
        tokens = self._tokens[first : last + 1]
        head = self._code(first, last if brace is None else brace - 1)
        is_class = (
            brace is not None and not name and any(t.text in _CLASS_KEYS for t in tokens[: brace - first])
        )
        piece = Piece(
            kind="function" if name else "class" if is_class else "declaration",
            tokens=tokens,
            parent=parent,
            head=head,
            name=name,
            namespace=namespace,
            is_device=bool(self._device.search(head if name else self._code(first, last))),
            is_kernel=bool(name and self._kernel.search(head)),
        )
        self.pieces.append(piece)
        if brace is not None and is_class:
            self._scope(brace + 1, self._closing[brace], piece, namespace)
        elif brace is not None and name and not piece.is_device:
            if opening := next((at + 1 for at in range(first, brace - 1) if self._is_call(at, name)), None):
                self._add("parameters", opening, min(self._closing[opening], brace - 1), piece)
            self._statements(brace + 1, last, self._add("body", brace, last, piece))

    def _is_call(self, at: int, name: str) -> bool:
        return (self._tokens[at].text, self._tokens[at + 1].text) == (name, "(") and name != "operator"

    def _statements(self, at: int, end: int, body: Piece) -> None:
        """Blocks are not pieces: only the conditions and simple statements in them are."""
        while at < end:
            word, last = self._tokens[at].text, at
            if word in _CONDITION_KEYS | {"catch"}:
                opening = min(at + 1 + (self._tokens[at + 1].text == "constexpr"), end)
                last = min(self._closing[opening], end)
                if word != "catch":
                    self._add("condition", opening, last, body, word)
            elif word not in ("{", "}", ";", "else", "do", "try"):
                terminator = ":" if word in ("case", "default") else ";"
                while last < end - 1 and self._tokens[last].text != terminator:
                    last = min(self._closing[last] + 1, end - 1)
                if terminator == ";":
                    self._launching_lambdas(at, last, self._add("statement", at, last, body))
            at = last + 1

    def _launching_lambdas(self, at: int, end: int, statement: Piece) -> None:
        """Their statements are pieces too, as PyTorch's dispatch macros put each launch in a lambda."""
        while "<<<" in statement.words and (at := at + 1) < end:
            if self._tokens[at].text == "{" and self._tokens[at - 1].text in ("]", ")"):
                last = min(self._closing[at], end)
                if any(token.text == "<<<" for token in self._tokens[at:last]):
                    self._statements(at + 1, last, statement)
                at = last

    def _add(
        self,
        kind: Literal["parameters", "body", "statement", "condition"],
        first: int,
        last: int,
        parent: Piece,
        name: str = "",
    ) -> Piece:
        self.pieces.append(Piece(kind=kind, tokens=self._tokens[first : last + 1], parent=parent, name=name))
        return self.pieces[-1]

    def _code(self, first: int, last: int) -> str:
        return joined(self._tokens[first : last + 1])


def _with_macros(pattern: str, text: str) -> re.Pattern[str]:
    """Text for NVRTC still has its macros, and one of them may stand for a keyword."""
    for name, body in _MACRO.findall(text):
        if re.search(pattern, body):
            pattern += rf"|\b{name}\b"
    return re.compile(pattern)
