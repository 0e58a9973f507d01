"""Comparisons, selections and conversions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dvfsmodel.emulator.operations.operation import Builder, Operation, chosen
from dvfsmodel.ptx.formats import DTYPES, FLOATS, Array
from dvfsmodel.ptx.syntax import Instruction

_RELATIONS: dict[str, Callable[..., Any]] = {
    "eq": np.equal,
    "ne": lambda a, b: (a < b) | (a > b) if a.dtype.kind == "f" else a != b,
    **dict.fromkeys(("lt", "lo"), np.less),
    **dict.fromkeys(("le", "ls"), np.less_equal),
    **dict.fromkeys(("gt", "hi"), np.greater),
    **dict.fromkeys(("ge", "hs"), np.greater_equal),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}
_CONNECTIVES: dict[str, Callable[..., Any]] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_CLASSES: dict[str, Callable[..., Any]] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: ~np.isnan(a),
    "notanumber": np.isnan,
    "normal": lambda a: np.isfinite(a) & ((np.abs(a) >= np.finfo(a.dtype).tiny) | (a == 0)),
    "subnormal": lambda a: (np.abs(a) < np.finfo(a.dtype).tiny) & (a != 0),
}
_TO_WHOLE: dict[str, Callable[..., Any]] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


def _set_predicate(instruction: Instruction) -> Operation:
    relation = chosen(instruction, _RELATIONS)
    packed, pair = instruction.type.endswith("x2"), isinstance(instruction.operands[0], list)

    def compare(a: Array, b: Array, other: Array | None = None) -> tuple[Array, ...]:
        holds = relation(a, b)
        results = tuple(holds) if packed else (holds, ~holds) if pair else (holds,)
        return (
            results if other is None else tuple(chosen(instruction, _CONNECTIVES)(r, other) for r in results)
        )

    return Operation(compare, [instruction.type, instruction.type, "pred"], ["pred"])


def _set(instruction: Instruction) -> Operation:
    test, result = _set_predicate(instruction), instruction.types[0]
    packed = instruction.type.endswith("x2")

    def compare(*operands: Array) -> Array:
        holds = test.function(*operands)
        return np.where(np.stack(holds) if packed else holds[0], 1.0 if result in FLOATS else -1, 0)

    return Operation(compare, test.inputs, ["s16x2" if packed and result not in FLOATS else result])


def _convert(instruction: Instruction) -> Operation:
    if instruction.has("pack"):
        raise NotImplementedError
    target, source = instruction.types
    to_whole = chosen(instruction, _TO_WHOLE) if instruction.has(*_TO_WHOLE) else np.asarray
    saturates = instruction.has("sat")

    def convert(value: Array, low: Array | None = None) -> Array:
        value = to_whole(value if low is None else np.stack(np.broadcast_arrays(low, value)))
        if target not in FLOATS:
            return _saturated(value, target) if saturates or source in FLOATS else value
        if saturates or instruction.has("relu"):
            return np.minimum(np.fmax(value, 0), 1 if saturates else np.inf)
        return value

    return Operation(convert, [source], [target])


def _saturated(value: Array, target: str) -> Array:
    limits = np.iinfo(DTYPES[target])
    if value.dtype.kind != "f":
        own = np.iinfo(value.dtype)
        return np.clip(value, max(limits.min, own.min), min(limits.max, own.max))
    wide = np.nan_to_num(value.astype(np.float64))
    inside = np.clip(wide, limits.min, np.nextafter(limits.max + 1.0, 0)).astype(limits.dtype)
    return np.where(wide >= limits.max, limits.dtype.type(limits.max), inside)


COMPARISONS: dict[str, Builder] = {
    "setp": _set_predicate,
    "set": _set,
    "testp": lambda each: Operation(chosen(each, _CLASSES), [each.type], ["pred"]),
    "selp": lambda each: Operation(
        lambda a, b, c: np.where(c, a, b), [each.type, each.type, "pred"], [each.type]
    ),
    "slct": lambda each: Operation(
        lambda a, b, c: np.where(c >= 0, a, b), [each.types[0], *each.types], each.types[:1]
    ),
    "cvt": _convert,
}
