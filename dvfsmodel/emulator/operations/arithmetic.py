"""Integer and floating-point arithmetic. Approximate opcodes are exact here, and all round to nearest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dvfsmodel.emulator.operations.operation import Builder, Operation, plain
from dvfsmodel.ptx.formats import DTYPES, FLOATS, Array, size
from dvfsmodel.ptx.syntax import Instruction


def high_product(a: Array, b: Array) -> Array:
    bits = 8 * a.itemsize
    if bits < 64:
        wide = f"{a.dtype.kind}{2 * a.itemsize}"
        return np.asarray(a.astype(wide) * b.astype(wide) >> bits).astype(a.dtype)
    (a1, a0), (b1, b0) = (np.divmod(each.view(np.uint64), 1 << 32) for each in (a, b))
    middle = a1 * b0 + (a0 * b0 >> 32)
    high: Array = (a1 * b1 + (middle >> 32) + (a0 * b1 + (middle & 0xFFFFFFFF) >> 32)).view(a.dtype)
    return np.asarray(high - np.where(a < 0, b, 0) - np.where(b < 0, a, 0))


def _floating(instruction: Instruction, function: Callable[..., Array]) -> Operation:
    lowest, highest = (0, 1) if instruction.has("sat") else (0, np.inf)

    def clamped(*operands: Array) -> Array:
        return np.minimum(np.fmax(function(*operands), lowest), highest)

    return plain(clamped if instruction.has("sat", "relu") else function)(instruction)


def _fused(a: Array, b: Array, c: Array) -> Array:
    return np.add(np.multiply(a, b, dtype=np.float64), c)


def _sum(instruction: Instruction) -> Operation:
    function = np.subtract if instruction.opcode.startswith("sub") else np.add
    if instruction.type in FLOATS:
        return _floating(instruction, function)
    if instruction.has("sat"):
        return plain(lambda a, b: np.clip(function(a, b, dtype=np.int64), -(2**31), 2**31 - 1))(instruction)
    if not instruction.has("cc") and not instruction.opcode.endswith("c"):
        return plain(function)(instruction)
    unsigned = "u" + instruction.type[1:]
    return Operation(
        lambda *terms: _with_carry(function, *terms), [unsigned, unsigned, "pred"], [unsigned, "pred"]
    )


def _with_carry(function: np.ufunc, a: Array, b: Array, carry: Any = False) -> tuple[Array, Array]:
    partial = function(a, b)
    total = function(partial, carry)
    return total, (partial < a) | (total < partial) if function is np.add else (partial > a) | (
        total > partial
    )


def _product(instruction: Instruction) -> Operation:
    kind, adds = instruction.type, not instruction.opcode.startswith("mul")
    if kind in FLOATS:
        return _floating(instruction, _fused if adds else np.multiply)
    result = f"{kind[0]}{16 * size(kind)}" if instruction.has("wide") else kind
    dtype = DTYPES[result]

    def multiply(a: Array, b: Array) -> Array:
        if instruction.opcode.endswith("24"):
            exact = (a << 8 >> 8).astype(np.int64) * (b << 8 >> 8)
            return np.asarray(exact >> 16 if high else exact).astype(dtype)
        return high_product(a, b) if high else np.multiply(a, b, dtype=dtype)

    def with_carry(a: Array, b: Array, c: Array, carry: Any = False) -> tuple[Array, Array]:
        return _with_carry(np.add, multiply(a, b).view(c.dtype), c, carry)

    high = instruction.has("hi")
    if instruction.has("cc") or instruction.opcode == "madc":
        return Operation(with_carry, [kind, kind, "u" + kind[1:], "pred"], ["u" + kind[1:], "pred"])
    return Operation(
        (lambda a, b, c: multiply(a, b) + c) if adds else multiply, [kind, kind, result], [result]
    )


def _quotient(instruction: Instruction) -> Operation:
    whole = instruction.type not in FLOATS
    return plain((lambda a, b: (a - np.fmod(a, b)) // b) if whole else np.divide)(instruction)


def _extreme(ignoring_nan: np.ufunc, keeping_nan: np.ufunc) -> Builder:
    def build(instruction: Instruction) -> Operation:
        function = keeping_nan if instruction.has("NaN") else ignoring_nan
        return _floating(instruction, lambda a, b, c=None: function(a, b if c is None else function(b, c)))

    return build


def _dot(instruction: Instruction) -> Operation:
    count = int(instruction.opcode[2])
    skipped = 2 if instruction.has("hi") else 0

    def parts(packed: Array, part_bytes: int) -> Array:
        return np.ascontiguousarray(packed)[:, None].view(f"{packed.dtype.kind}{part_bytes}").astype(np.int64)

    def dot(a: Array, b: Array, c: Array) -> Array:
        return np.asarray((parts(a, 4 // count) * parts(b, 1)[:, skipped : skipped + count]).sum(axis=1) + c)

    return Operation(dot, [*instruction.types, "s32"], ["s32"])


ARITHMETIC: dict[str, Builder] = {
    **dict.fromkeys(("add", "sub", "addc", "subc"), _sum),
    **dict.fromkeys(("mul", "mad", "fma", "madc", "mul24", "mad24"), _product),
    **dict.fromkeys(("dp4a", "dp2a"), _dot),
    "div": _quotient,
    "rem": plain(np.fmod),
    "abs": plain(np.abs),
    "neg": plain(np.negative),
    "min": _extreme(np.fmin, np.minimum),
    "max": _extreme(np.fmax, np.maximum),
    "sad": plain(lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c),
    "copysign": plain(lambda sign, magnitude: np.copysign(magnitude, sign)),
    "rcp": plain(np.reciprocal),
    "sqrt": plain(np.sqrt),
    "rsqrt": plain(lambda a: 1 / np.sqrt(a)),
    "sin": plain(np.sin),
    "cos": plain(np.cos),
    "lg2": plain(np.log2),
    "ex2": plain(np.exp2),
    "tanh": plain(np.tanh),
}
