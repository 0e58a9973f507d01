"""Asynchronous copies between global and shared memory."""

import numpy as np

from dvfsmodel.emulator.analysis.program import is_copy
from dvfsmodel.emulator.execution.bus import Bus, Kind
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Frame, State, Step
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.syntax import Instruction, Register

_LARGEST_BULK_BYTES = 1 << 18  # all of shared memory


def async_copy(instruction: Instruction, state: State, bus: Bus) -> Step:
    if instruction.has("bulk") and len(instruction.addresses) > 1:
        return _bulk_copy(instruction, state, bus)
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


def _bulk_copy(instruction: Instruction, state: State, bus: Bus) -> Step:
    """One thread's copy of a range, counted in the pieces that its warp would move. It carries no values."""
    if instruction.has("tensor", "reduce") or "global" not in instruction.modifiers:
        raise NotImplementedError
    reads = instruction.space == "shared"
    kind: Kind = "uncached load" if reads else "store"
    base_of, offset = state.located(instruction.addresses[reads])
    size_of = state.reader(instruction.operands[2], "u32")
    within = 16 * (state.sample.thread % WARP_THREADS)

    def copy(frame: Frame, mask: Mask) -> None:
        bases, sizes = (np.broadcast_to(read(frame), len(within)) for read in (base_of, size_of))
        for lane in np.flatnonzero(mask.rows.any(axis=0)).tolist():
            base, size = (
                np.repeat(each[lane::WARP_THREADS], WARP_THREADS) for each in (bases, sizes * mask.lanes)
            )
            for start in range(0, min(int(size.max()), _LARGEST_BULK_BYTES), 16 * WARP_THREADS):
                piece = Mask(start + within < size)
                bus.count(
                    instruction, kind, "global", base.astype(np.int64) + within, offset + start, 16, piece
                )

    return copy
