"""A warp's loads and stores of matrix tiles, as the pieces that the hardware makes of them."""

import numpy as np

from dvfsmodel.emulator.execution.bus import Bus, Kind
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Frame, State, Step
from dvfsmodel.emulator.operations.matrices import QUARTER, ROW, run_length, shape, tile_positions, transposed
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.formats import Array, reinterpret, size
from dvfsmodel.ptx.syntax import Instruction, elements


def _by_warp(values: Array, state: State) -> Array:
    return np.broadcast_to(values.astype(np.int64), state.sample.lanes).reshape(-1, WARP_THREADS)


def move_matrices(instruction: Instruction, state: State, bus: Bus) -> Step:
    """ldmatrix and stmatrix: eight threads give the rows of each 8 × 8 tile."""
    loads, address = instruction.opcode == "ldmatrix", instruction.addresses[0]
    held = elements(instruction.operands[0 if loads else 1])
    rows_of, space = state.bits(address.base, "u64"), instruction.space
    readers, writers = (
        [state.reader(r, "b32") for r in held],
        [state.writer(r, instruction) for r in held if loads],
    )

    def arranged(words: Array) -> Array:
        return transposed(np.broadcast_to(words, state.sample.lanes)) if instruction.has("trans") else words

    def move(frame: Frame, mask: Mask) -> None:
        rows = _by_warp(rows_of(frame), state)
        for tile, read in enumerate(readers):
            base = (rows[:, 8 * tile + ROW] + 4 * QUARTER).ravel()
            bus.count(instruction, "load" if loads else "store", space, base, address.offset, 4, mask)
            if instruction in state.followed and loads:
                writers[tile](
                    frame, mask, arranged(bus.read(instruction, space, base, address.offset, 4, mask))
                )
            elif instruction in state.followed:
                bus.write(space, base, address.offset, arranged(read(frame)), mask)

    return move


def fragment_pieces(instruction: Instruction) -> tuple[Array, Array, int]:
    """Of a wmma load or store: row and column in memory by piece and thread, and the bytes of a piece."""
    m, n, k = shape(instruction)
    accumulator, by_column = instruction.has("c", "d"), instruction.has("col")
    rows, columns = (m, n) if accumulator else (m, k) if instruction.has("a") else (k, n)
    if not instruction.types:  # elements of less than a byte
        raise NotImplementedError
    run = run_length(instruction.type, accumulator)
    if (
        accumulator and by_column
    ):  # held by rows all the same, so no two of a thread's elements are neighbours
        row, column = tile_positions(rows, columns, run)
        pairs = np.stack([column, column + 1], axis=1).reshape(-1, WARP_THREADS)
        return pairs, np.repeat(row, 2, axis=0), size(instruction.type)
    return *tile_positions(*((columns, rows) if by_column else (rows, columns)), run), run * size(
        instruction.type
    )


def move_fragment(instruction: Instruction, state: State, bus: Bus) -> Step:
    loads, address, space = instruction.has("load"), instruction.addresses[0], instruction.space
    kind: Kind = "load" if loads else "store"
    row, column, width = fragment_pieces(instruction)
    item, word = size(instruction.type), np.dtype("u8" if instruction.type == "f64" else "u4")
    held = elements(instruction.operands[0 if loads else 1])
    origin_of = state.bits(address.base, "u64")
    stride_of = state.reader([*instruction.operands[2:], int(column.max()) + width // item][0], "u32")
    readers, writers = (
        [state.bits(r, "b32") for r in held],
        [state.writer(r, instruction) for r in held if loads],
    )
    grain = min(width, word.itemsize)

    def move(frame: Frame, mask: Mask) -> None:
        origin, stride = _by_warp(origin_of(frame), state), _by_warp(stride_of(frame), state)
        bases = [(origin + (r * stride + c) * item).ravel() for r, c in zip(row, column, strict=True)]
        for base in bases:
            bus.count(instruction, kind, space, base, address.offset, width, mask)
        if instruction not in state.followed:
            return
        places = [(base, address.offset + at) for base in bases for at in range(0, width, grain)]
        if loads:
            grains = np.stack([bus.read(instruction, space, *place, grain, mask) for place in places], axis=1)
            for write, words in zip(writers, np.tile(grains.view(word), len(writers)).T, strict=False):
                write(frame, mask, words)
        else:
            words = np.stack(
                [np.broadcast_to(reinterpret(r(frame), word), len(bases[0])) for r in readers], axis=1
            )
            for place, grains in zip(places, words.view(f"u{grain}").T, strict=False):
                bus.write(space, *place, grains, mask)

    return move
