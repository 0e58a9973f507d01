"""C++ text as tokens and brackets."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dvfsmodel.compiler.cuda.frontend import Source

MARKER = re.compile(r'^#(?:line)? (\d+) "(.*)".*$', re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<skipped>//[^\n]*|/\*.*?\*/|^[ \t]*\#(?:\\\n|/\*.*?\*/|[^\n])*)
    |R"(?P<fence>\w*)\(.*?\)(?P=fence)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\d[\w.']*|\w+|<<<|::|\S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    text: str
    start: int
    end: int


def without_kernel_bodies(text: str) -> str:
    """Preprocessed text that declares as much, and compiles far sooner."""
    parts, kept_from = [], 0
    for keyword in re.finditer(r"__attribute__\(\(global\)\)", text):
        depth = opened = 0
        for token in _TOKEN.finditer(text, keyword.end()) if keyword.start() >= kept_from else ():
            depth += (token[0] in ("(", "{")) - (token[0] in (")", "}"))
            if token[0] == "{" and depth == 1:
                opened = token.end()
            elif depth < 0 or (depth == 0 and token[0] in (";", "}")):
                if opened:
                    parts += [
                        text[kept_from:opened],
                        _uses(text[keyword.end() : opened], text[opened : token.start()]),
                    ]
                    kept_from = token.start()
                break
    return "".join([*parts, text[kept_from:]])


def _uses(head: str, body: str) -> str:
    """A large parameter that is never used gets no debug information."""
    parameters = head[: head.rfind(")") + 1]
    while (plainer := re.sub(r"<[^<>]*>", " Arguments ", parameters)) != parameters:
        parameters = plainer
    names = re.findall(r"[\w*&]\s+([A-Za-z_]\w*)\s*(?=[,)])", parameters)
    return "".join(f'asm volatile("" :: "l"(&{name}));' for name in names if re.search(rf"\b{name}\b", body))


def user_text(source: Source) -> str:
    """Without what the system's and CUDA's headers brought."""
    return "".join(source.text[start:end] for start, end in _user_spans(source))


def user_tokens(source: Source) -> Iterator[Token]:
    for start, end in _user_spans(source):
        for match in _TOKEN.finditer(source.text, start, end):
            if not match["skipped"]:
                yield Token(match[0], *match.span())


def _user_spans(source: Source) -> Iterator[tuple[int, int]]:
    markers = list(MARKER.finditer(source.text))
    ends = [marker.start() for marker in markers[1:]] + [len(source.text)]
    for marker, end in zip(markers, ends, strict=True):
        if marker[2] in source.user_files:
            yield marker.end(), end


def joined(tokens: list[Token]) -> str:
    """The tokens on one line, with a space wherever the source had anything between them."""
    return "".join(
        " " * (before.end < token.start) + token.text
        for before, token in zip(tokens[:1] + tokens, tokens, strict=False)
    )


def matching_brackets(tokens: list[Token]) -> list[int]:
    """For each opening bracket the index of its partner, and for any other token its own."""
    closing = list(range(len(tokens)))
    opened: list[int] = []
    for index, token in enumerate(tokens):
        if token.text in _CLOSERS:
            opened.append(index)
            closing[index] = len(tokens) - 1
        elif opened and token.text == _CLOSERS[tokens[opened[-1]].text]:
            closing[opened.pop()] = index
    return closing
