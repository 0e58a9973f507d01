"""Moves, logic, shifts and bit fields."""

import numpy as np

from dvfsmodel.emulator.operations.operation import Builder, Operation, plain
from dvfsmodel.ptx.formats import Array, size
from dvfsmodel.ptx.syntax import Instruction, elements


def _move(instruction: Instruction) -> Operation:
    results, sources = (len(elements(operand)) for operand in instruction.operands)
    if results == sources:
        return plain(lambda *values: values)(instruction)
    whole_bits = 8 * size(instruction.type)
    part_bits = whole_bits // max(results, sources)
    whole, part = f"u{whole_bits}", f"u{part_bits}"
    shifts = range(0, whole_bits, part_bits)
    if results > 1:
        return Operation(lambda packed: tuple(packed >> shift for shift in shifts), [whole], [part])
    return Operation(
        lambda *parts: sum(
            each.astype(np.uint64) << shift for each, shift in zip(parts, shifts, strict=True)
        ),
        [part],
        [whole],
    )


def _shift(function: np.ufunc) -> Builder:
    def shift(value: Array, count: Array) -> Array:
        # NumPy, like PTX, shifts every bit out when the count reaches the width.
        return np.asarray(function(value, np.minimum(count, 64).astype(value.dtype)))

    return lambda instruction: Operation(shift, [instruction.type, "u32"], [instruction.type])


def _joined(low: Array, high: Array) -> Array:
    return np.asarray(high.astype(np.uint64) << 32 | low)


def _funnel(instruction: Instruction) -> Operation:
    def shift(low: Array, high: Array, count: Array) -> Array:
        count = np.minimum(count, 32) if instruction.has("clamp") else count & 31
        return np.right_shift(_joined(low, high), 32 - count if instruction.has("l") else count)

    return plain(shift)(instruction)


def _permute(instruction: Instruction) -> Operation:
    if len(instruction.modifiers) > 1:
        raise NotImplementedError

    def permute(low: Array, high: Array, selector: Array) -> Array:
        nibbles = selector >> np.arange(0, 16, 4, dtype=np.uint32)[:, None]
        picked = _joined(low, high) >> 8 * (nibbles & 7) & 0xFF
        picked = np.where(nibbles & 8, (picked >> 7) * 0xFF, picked)
        return np.asarray((picked << np.arange(0, 32, 8, dtype=np.uint32)[:, None]).sum(axis=0))

    return plain(permute)(instruction)


def _lookup(a: Array, b: Array, c: Array, table: Array) -> Array:
    result = np.zeros(1, a.dtype)
    for row in range(8):
        if int(table[0]) >> row & 1:
            result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


def _ones(count: Array) -> Array:
    return np.asarray((np.uint64(1) << count.astype(np.uint64)) - 1)


def _extract(value: Array, start: Array, length: Array) -> Array:
    bits = 8 * value.itemsize
    start, length = (np.minimum(each & 0xFF, bits).astype(value.dtype) for each in (start, length))
    return np.where(length == 0, 0, value >> start << bits - length >> bits - length)


def _insert(field: Array, base: Array, start: Array, length: Array) -> Array:
    mask = _ones(length & 0xFF) << (start & 0xFF)
    return np.asarray(base & ~mask | field.astype(np.uint64) << (start & 0xFF) & mask)


def bit_length(value: Array) -> Array:
    high, low = np.divmod(value.astype(np.uint64), 1 << 32)
    return np.where(high, 32 + np.frexp(high)[1], np.frexp(low)[1])


def _find(instruction: Instruction) -> Operation:
    def find(value: Array) -> Array:
        length = bit_length(np.where(value < 0, ~value, value))
        return np.where(
            length == 0, -1, 8 * value.itemsize - length if instruction.has("shiftamt") else length - 1
        )

    return Operation(find, [instruction.type], ["s32"])


def _reverse(value: Array) -> Array:
    bits = np.unpackbits(np.ascontiguousarray(value)[:, None].view(np.uint8), axis=1, bitorder="little")
    return np.ascontiguousarray(np.packbits(bits, axis=1)[:, ::-1]).view(value.dtype)[:, 0]


BITS: dict[str, Builder] = {
    "mov": _move,
    "and": plain(np.bitwise_and),
    "or": plain(np.bitwise_or),
    "xor": plain(np.bitwise_xor),
    "not": plain(np.invert),
    "cnot": plain(np.logical_not),
    "lop3": plain(_lookup),
    "shl": _shift(np.left_shift),
    "shr": _shift(np.right_shift),
    "shf": _funnel,
    "prmt": _permute,
    "bfe": lambda each: Operation(_extract, [each.type, "u32"], [each.type]),
    "bfi": lambda each: Operation(_insert, [each.type, each.type, "u32"], [each.type]),
    "bfind": _find,
    "bmsk": plain(lambda start, length: _ones(length) << start),
    "brev": plain(_reverse),
    "popc": lambda each: Operation(np.bitwise_count, [each.type], ["u32"]),
    "clz": lambda each: Operation(lambda value: 8 * value.itemsize - bit_length(value), [each.type], ["u32"]),
}
