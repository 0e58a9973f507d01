"""Asynchronous copies between global and shared memory."""

import numpy as np

from dvfsmodel.emulator.analysis.program import is_copy
from dvfsmodel.emulator.execution.bus import Bus, Kind
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Doubt, Frame, Reader, State, Step
from dvfsmodel.emulator.execution.tensor_maps import USUAL_TILE_BYTES
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Address, Instruction, Register, leaves

_LARGEST_BULK_BYTES = 1 << 18  # all of shared memory
_TILES_BY_BARRIER = (
    "Host code sets its tensor maps, so the size of a tile is taken from what its barrier expects."
)
_TILES_GUESSED = (
    "Host code sets the tensor map of the copy at {place}. Its tiles were taken to be {size} bytes."
)
_KNOWN_TILE_ERROR, _GUESSED_TILE_ERROR = 0.15, 0.7  # in log time: tiles may overlap, or be half the size


def async_copy(instruction: Instruction, state: State, bus: Bus) -> Step:
    if instruction.has("bulk") and len(instruction.addresses) > 1:
        return (_tensor_copy if instruction.has("tensor") else _bulk_copy)(instruction, state, bus)
    if not is_copy(instruction):  # commits and waits: in lock step every copy has arrived
        return lambda frame, mask: None
    (target_of, target_offset), (source_of, source_offset) = map(state.located, instruction.addresses)
    width, *rest = instruction.operands[2:]
    if width not in (4, 8, 16) or not isinstance(width, int):
        raise ValueError("it must copy 4, 8 or 16 bytes")
    limit = rest[0] if len(rest) > instruction.has("L2::cache_hint") else width
    ignores = isinstance(limit, Register) and limit.type == "pred"
    limit_of = state.reader(limit, "pred" if ignores else "u32")
    kind: Kind = "uncached load" if instruction.has("cg") else "load"

    def copy(frame: Frame, mask: Mask) -> None:
        source, target = source_of(frame), target_of(frame)
        wanted = np.where(limit_of(frame), 0, width) if ignores else limit_of(frame)
        if reading := mask.where(wanted > 0):
            bus.count(instruction, kind, "global", source, source_offset, width, reading)
        bus.count(instruction, "store", "shared", target, target_offset, width, mask)
        for at in range(0, width, 4) if instruction in state.followed else ():
            words = bus.read(instruction, "global", source, source_offset + at, 4, mask)
            bus.write("shared", target, target_offset + at, words * (wanted > at), mask)

    return copy


def expect_bytes(instruction: Instruction, state: State) -> Step:
    size_of = state.reader(instruction.operands[-1], "u32")

    def expect(frame: Frame, mask: Mask) -> None:
        state.tensor_maps.expected_bytes += _total(size_of(frame), mask, state)

    return expect


def _bulk_copy(instruction: Instruction, state: State, bus: Bus) -> Step:
    """One thread's copy of a range. It carries no values."""
    reads = instruction.space == "shared"
    base_of, offset = state.located(instruction.addresses[reads])
    size_of, receivers_of = state.reader(instruction.operands[2], "u32"), _receivers(instruction, state)

    def copy(frame: Frame, mask: Mask) -> None:
        if reads:
            state.tensor_maps.expected_bytes -= _total(size_of(frame) * receivers_of(frame), mask, state)
        _count_range(instruction, base_of(frame).astype(np.int64) + offset, size_of(frame), mask, state, bus)

    return copy


def _tensor_copy(instruction: Instruction, state: State, bus: Bus) -> Step:
    reads, maps = instruction.space == "shared", state.tensor_maps
    handle, *coordinates = leaves(instruction.addresses[reads])
    handle_of, receivers_of = state.reader(handle, "u64"), _receivers(instruction, state)
    readers = [state.reader(each, "s32") for each in coordinates]
    room_bytes = state.program.shared_array_bytes(instruction.addresses[not reads])
    tile_bytes = maps.loaded_tile_bytes or room_bytes or USUAL_TILE_BYTES
    if reads and maps.loaded_tile_bytes:
        state.doubt(Doubt(instruction, _TILES_BY_BARRIER), _KNOWN_TILE_ERROR)
    else:
        tile_bytes = min(tile_bytes, room_bytes or tile_bytes)
        state.doubt(
            Doubt(instruction, _TILES_GUESSED.replace("{size}", f"{tile_bytes:,}")), _GUESSED_TILE_ERROR
        )

    def copy(frame: Frame, mask: Mask) -> None:
        handles, *place = (np.broadcast_to(read(frame), len(mask.lanes)) for read in (handle_of, *readers))
        columns = np.array(place, np.int64)
        maps.deliveries += reads * _total(receivers_of(frame), mask, state)
        for address in np.unique(handles[mask.lanes]).tolist():
            own = Mask(mask.lanes & (handles == address))
            if tiling := maps.tilings.get(address):
                bases = state.layout.tensor(address).base + tile_bytes * tiling.number(columns)
                _count_range(instruction, bases, np.array([tile_bytes]), own, state, bus)
            else:
                maps.coordinates[address].append(columns[:, own.lanes])

    return copy


def _receivers(instruction: Instruction, state: State) -> Reader:
    """How many blocks of the cluster get what one copy reads."""
    masks = [each for each in instruction.operands[3:] if not isinstance(each, Address | list)]
    blocks = masks[-1 - instruction.has("L2::cache_hint")] if instruction.has("multicast::cluster") else 1
    bits_of = state.reader(blocks, "u16")
    return lambda frame: np.bitwise_count(bits_of(frame))


def _total(amounts: Array, mask: Mask, state: State) -> float:
    """Over the whole launch."""
    by_warp = (amounts * mask.lanes).reshape(mask.rows.shape).sum(axis=1)
    return float(by_warp @ (state.weight * state.sample.warp_weights))


def _count_range(
    instruction: Instruction, bases: Array, sizes: Array, mask: Mask, state: State, bus: Bus
) -> None:
    """Each thread's range, in the pieces that its warp would move."""
    is_remote = "global" not in instruction.modifiers  # to another block's shared memory
    kind: Kind = "uncached load" if instruction.space == "shared" and not is_remote else "store"
    space, within = "shared" if is_remote else "global", 16 * (state.sample.thread % WARP_THREADS)
    bases, sizes = np.broadcast_to(bases, len(within)), sizes * mask.lanes
    for lane in np.flatnonzero(mask.rows.any(axis=0)).tolist():
        base, size = (np.repeat(each[lane::WARP_THREADS], WARP_THREADS) for each in (bases, sizes))
        for start in range(0, min(int(size.max()), _LARGEST_BULK_BYTES), 16 * WARP_THREADS):
            bus.count(instruction, kind, space, base + within, start, 16, Mask(start + within < size))
