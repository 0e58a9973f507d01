"""The text after an opcode, or after the `=` of a variable."""

import re
import struct
from collections.abc import Callable
from functools import lru_cache

from dvfsmodel.ptx.syntax import Address, Operand, Register, Symbol

_TOKEN = re.compile(r"\d+\.\d*(?:[eE][-+]?\d+)?|[\w$%.]+|\S")
_PLAIN = re.compile(r"\s*[\w$%]+\s*(?:,\s*[\w$%]+\s*)*")
_CLOSERS = {"{": "}", "(": ")", "[": "]"}
_DEEPEST_NESTING = 16


def parse_operands(text: str, resolve: Callable[[str], Register | Symbol]) -> list[Operand]:
    """Raises ValueError for anything that is not a list of operands."""
    if _PLAIN.fullmatch(text):  # as most are
        words = (word.strip() for word in text.split(","))
        return [_number(word) if word[0].isdigit() else resolve(word) for word in words]
    tokens = ["", *reversed(_TOKEN.findall(text))]

    def take(expected: str) -> bool:
        found = bool(tokens) and tokens[-1] == expected
        if found:
            tokens.pop()
        return found

    def sequence(closer: str, depth: int) -> list[Operand]:
        if depth > _DEEPEST_NESTING:
            raise ValueError("brackets are nested too deeply")
        items: list[Operand] = []
        while not take(closer):
            if items and not take(","):
                raise ValueError("a comma or a closing bracket is missing")
            item = term(depth)
            if take("|"):
                item = [item, term(depth)]
            elif take("+") or tokens[-1] == "-":
                offset = term(depth)
                if not isinstance(offset, int):
                    raise ValueError("an offset must be a whole number")
                item = item + offset if isinstance(item, int) else Address(item, offset)
            items.append(item)
        return items

    def term(depth: int) -> Operand:
        negated, negative = take("!"), take("-")
        token = tokens.pop()
        if token in _CLOSERS:
            items = sequence(_CLOSERS[token], depth + 1)
            if token != "[":
                return items
            base = items[0] if len(items) == 1 else items
            return base if isinstance(base, Address) else Address(base, 0)
        if token == "generic" and take("("):
            [inner] = sequence(")", depth + 1)
            return inner
        if token[:1].isdigit():
            number = _number(token)
            if take("("):  # 0xFF00(name): one byte of an address, in a packed struct
                sequence(")", depth + 1)
                return 0
            return -number if negative else number
        if negative or not re.match(r"[\w$%]", token):
            raise ValueError("an operand is missing")
        named = resolve(token)
        return named._replace(negated=True) if negated and isinstance(named, Register) else named

    return sequence("", 0)


@lru_cache(maxsize=4096)
def _number(token: str) -> int | float:
    if re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", token):
        return float(struct.unpack(">" + token[1].lower(), bytes.fromhex(token[2:]))[0])
    if "." in token:
        return float(token)
    digits = token.removesuffix("U")
    return int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
