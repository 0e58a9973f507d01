"""The block shapes that the file's own host code launches with, where they are constants."""

import ast
import operator
import re
from collections.abc import Callable

from dvfsmodel.compiler.cuda.outline import Outline, Piece
from dvfsmodel.compiler.cuda.tokens import joined

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: lambda value, count: value << count % 32,
}
_LAUNCH = re.compile(r"(\w+) ?(?:<.*>)? ?<<<(.*)>>>")
_DEEPEST_DEFINITION = 8
_LONGEST_STATEMENT = 200  # tokens


def launched_blocks(outline: Outline) -> dict[str, list[list[int]]]:
    blocks: dict[str, list[list[int]]] = {}
    scopes: dict[Piece | None, list[str]] = {None: []}  # the statements so far in each function, and outside
    for piece in outline.pieces:
        if piece.kind not in ("statement", "declaration") or len(piece.tokens) > _LONGEST_STATEMENT:
            continue
        code = joined(piece.tokens)
        if "<<<" in code and (launch := _LAUNCH.search(code)):
            earlier = " ".join([*scopes[None], *scopes.get(piece.parent, ())])
            try:
                blocks.setdefault(launch[1], []).append(_shape(_arguments(launch[2])[1], earlier))
            except (ValueError, LookupError, SyntaxError, ZeroDivisionError):
                blocks.setdefault(launch[1], [])  # known only when the program runs
        scopes.setdefault(piece.parent, []).append(code)
    return blocks


def _arguments(text: str) -> list[str]:
    arguments, depth = [""], 0
    for character in text:
        depth += (character in "({") - (character in ")}")
        if depth < 0 or character == ";":
            break
        if character == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += character
    return [argument.strip() for argument in arguments]


def _shape(text: str, earlier: str, depth: int = 0) -> list[int]:
    """The value of a dim3 or an integer."""
    if depth > _DEEPEST_DEFINITION:
        raise ValueError(text)
    if constructed := re.match(r"dim3 ?[({]|\{", text):
        return [_shape(part, earlier, depth + 1)[0] for part in _arguments(text[constructed.end() :])]
    if not text.isidentifier():
        plain = re.sub(r"(?<=\d)[uUlL]+\b|\((?:unsigned|int|size_t| )+\)", "", text)
        return [_number(ast.parse(plain.strip(), mode="eval").body, earlier, depth)]
    shape: list[int] | None = None
    for found in re.finditer(rf"(?<![\w.>]){text}(?:\.([xyz]))? ?(=(?!=)|[({{])", earlier):
        rest = earlier[found.end() :]
        if found[1]:
            shape = [*(shape or ()), 1, 1, 1][:3]
            shape["xyz".index(found[1])] = _shape(_arguments(rest)[0], earlier[: found.start()], depth + 1)[0]
        else:
            value = _arguments(rest)[0] if found[2] == "=" else "{" + rest
            shape = _shape(value, earlier[: found.start()], depth + 1)
    if shape is None:
        raise ValueError(text)
    return shape


def _number(node: ast.expr, earlier: str, depth: int) -> int:
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.Name(name):
            return _shape(name, earlier, depth + 1)[0]
        case ast.BinOp(left, operation, right):
            return _OPERATORS[type(operation)](_number(left, earlier, depth), _number(right, earlier, depth))
    raise ValueError(ast.dump(node))
