"""Tensor-core products, and how a warp's threads hold their tiles.

Thread `4g + t` holds the t-th quarter of row g of each strip of eight rows. That is the documented layout of
`mma`. The layout of `wmma` is opaque to programs, so it gets the same one.
"""

import re

import numpy as np

from dvfsmodel.emulator.operations.collectives import LANES
from dvfsmodel.emulator.operations.operation import Builder, Operation
from dvfsmodel.ptx.formats import Array, decode, encode, size
from dvfsmodel.ptx.syntax import Instruction, elements

ROW, QUARTER = np.divmod(LANES, 4)


def shape(instruction: Instruction) -> tuple[int, int, int]:
    if not (found := re.search(r"m([1-9]\d{,2})n([1-9]\d{,2})k([1-9]\d{,2})", str(instruction))):
        raise ValueError("it needs a shape")
    m, n, k = map(int, found.groups())
    return m, n, k


def product_types(instruction: Instruction) -> tuple[str, ...]:
    """Of D, A, B and C."""
    types = instruction.types
    return (types[0], "f16", "f16", types[1]) if len(types) == 2 else types[:4]


def is_quad_product(instruction: Instruction) -> bool:
    """Volta's, in which four groups of eight threads each multiply tiles of their own."""
    return instruction.has("m8n8k4") and instruction.has("f16")


def tile_positions(rows: int, columns: int, run: int) -> tuple[Array, Array]:
    """Row and column, by piece and thread, where each run of `run` neighbouring elements starts."""
    across, down = np.divmod(np.arange(rows * columns // (32 * run))[:, None], max(rows // 8, 1))
    return 8 * down + ROW, (4 * across + QUARTER) * run


def run_length(type_name: str, accumulator: bool) -> int:
    return 2 if accumulator else max(4 // size(type_name), 1)


def _positions(rows: int, columns: int, run: int) -> tuple[Array, Array]:
    """Row and column, by thread and element."""
    row, column = tile_positions(rows, columns, run)
    return np.repeat(row.T, run, axis=1), (column.T[:, :, None] + np.arange(run)).reshape(32, -1)


def _elements(fragment: tuple[Array, ...], kind: str) -> Array:
    return decode(np.stack(fragment, axis=-1).view(f"u{size(kind)}"), kind)


def _fragment(numbers: Array, kind: str) -> tuple[Array, ...]:
    words = np.ascontiguousarray(encode(numbers, kind)).view(f"u{max(size(kind), 4)}")
    return tuple(np.moveaxis(words, -1, 0))


def _tile(fragment: tuple[Array, ...], kind: str, rows: int, columns: int, run: int) -> Array:
    row, column = _positions(rows, columns, run)
    held = _elements(fragment, kind)
    tile = np.zeros((len(held), rows, columns))
    tile[:, row, column] = held[:, :, : row.shape[1]]
    return tile


def _product(instruction: Instruction) -> Operation:
    m, n, k = shape(instruction)
    types = product_types(instruction)
    if len(types) < 4 or instruction.has("sp", "sp::ordered_metadata", "s4", "u4", "b1"):
        raise NotImplementedError
    d_type, a_type, b_type, c_type = types
    a_layout, b_layout = (each for each in instruction.modifiers if each in ("row", "col"))
    if is_quad_product(instruction):
        return _quad_product(a_layout, b_layout, c_type, d_type)
    a_count, b_count = (len(elements(operand)) for operand in instruction.sources[:2])
    word = "b64" if d_type == "f64" else "b32"

    def factor(fragment: tuple[Array, ...], kind: str, rows: int, columns: int, layout: str) -> Array:
        if layout == "row":
            return _tile(fragment, kind, rows, columns, run_length(kind, False))
        return factor(fragment, kind, columns, rows, "row").transpose(0, 2, 1)

    def multiply(_active: Array, *held: Array) -> tuple[Array, ...]:
        a = factor(held[:a_count], a_type, m, k, a_layout)
        b = factor(held[a_count : a_count + b_count], b_type, k, n, b_layout)
        d = a @ b + _tile(held[a_count + b_count :], c_type, m, n, 2)
        return _fragment(d[:, *_positions(m, n, 2)], d_type)

    return Operation(multiply, [word], [word], "warp")


def _quad_product(a_layout: str, b_layout: str, c_type: str, d_type: str) -> Operation:
    lane, index = LANES[:, None], np.arange(8)
    group, upper = lane // 4 % 4, 4 * (lane // 16)
    along_k, across_k = (group, lane % 4 + upper, index[:4]), (group, index[:4] + upper, lane % 4)
    sums = {
        "f16": (group, lane % 4 + upper, index),
        "f32": (group, (lane & 1) + (index & 2) + upper, (index & 5) + (lane & 2)),
    }

    def tiles(fragment: tuple[Array, ...], kind: str, places: tuple[Array, ...]) -> Array:
        tile = np.zeros((len(fragment[0]), 4, 8, 8))
        tile[:, places[0], places[1], places[2]] = _elements(fragment, kind)
        return tile

    def multiply(_active: Array, *held: Array) -> tuple[Array, ...]:
        a = tiles(held[:2], "f16", along_k if a_layout == "row" else across_k)
        b = tiles(held[2:4], "f16", along_k if b_layout == "col" else across_k)
        d = a @ b.transpose(0, 1, 3, 2) + tiles(held[4:], c_type, sums[c_type])
        return _fragment(d[:, *sums[d_type]], d_type)

    return Operation(multiply, ["b32"], ["b32"], "warp")


def transposed(words: Array) -> Array:
    """An 8 × 8 tile of 16-bit elements, two a thread, with rows and columns swapped."""
    halves = np.ascontiguousarray(words).view(np.uint16).reshape(-1, 8, 8)
    return np.ascontiguousarray(halves.transpose(0, 2, 1)).view(np.uint32).reshape(words.shape)


MATRICES: dict[str, Builder] = {
    "mma": _product,
    "wmma": _product,
    "movmatrix": lambda _: Operation(lambda _active, words: transposed(words), ["b32"], ["b32"], "warp"),
}
