"""Texture and surface accesses."""

import numpy as np

from dvfsmodel.emulator.execution.bus import Bus
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Frame, State, Step
from dvfsmodel.emulator.memory.regions import ORIGIN, REGION_BITS
from dvfsmodel.ptx.formats import FLOATS, Array
from dvfsmodel.ptx.syntax import Instruction, leaves

_TEXTURE_SIDE = 1 << 14  # texels; a texture's real size is not known


def texture_access(instruction: Instruction, state: State, bus: Bus) -> Step:
    """Texels are four bytes, in tiles of 4 × 2 to a sector; fetches take the nearest one."""
    handle, *coordinates = leaves(instruction.addresses[0])
    stores, surface = instruction.opcode == "sust", instruction.opcode.startswith("su")
    dimensions = 3 if instruction.has("3d") else 2 if instruction.has("2d", "a2d") else 1
    coordinates = coordinates[instruction.has("a1d", "a2d") :][:dimensions]
    handle_of = state.bits(handle, "u64")
    readers = [state.reader(each, "s32" if surface else instruction.type) for each in coordinates]
    results = leaves(instruction.operands[0]) if not stores and instruction in state.followed else ()
    writers = [state.writer(result, instruction) for result in results]
    integer_texels = instruction.types[0] not in FLOATS

    def fetch(frame: Frame, mask: Mask) -> None:
        x, y, z, *_ = *(np.clip(read(frame).astype(np.int64), 0, 1 << 30) for read in readers), 0, 0
        texel: Array = np.asarray(x >> 2 * surface)  # surfaces count x in bytes
        if dimensions > 1:
            row = (z * _TEXTURE_SIDE + y) % (1 << 22)
            texel = (row >> 1) * 2 * _TEXTURE_SIDE + (texel >> 2) * 8 + (row & 1) * 4 + (texel & 3)
        base = (handle_of(frame).astype(np.int64) >> REGION_BITS << REGION_BITS) + ORIGIN + 4 * texel
        bus.count(instruction, "store" if stores else "texture", "global", base, 0, 4, mask)
        for write in writers:
            words = bus.read(instruction, "global", base, 0, 4, mask)
            write(frame, mask, words & 0xFF if integer_texels else words)

    return fetch
