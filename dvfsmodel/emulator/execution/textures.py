"""Texture and surface accesses."""

import numpy as np

from dvfsmodel.emulator.execution.bus import Bus
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Doubt, Frame, State, Step
from dvfsmodel.emulator.memory.regions import ORIGIN, REGION_BITS
from dvfsmodel.profiles.profile import SECTOR_BYTES
from dvfsmodel.ptx.formats import FLOATS, Array, size
from dvfsmodel.ptx.syntax import Instruction, leaves

_TEXTURE_SIDE = 1 << 14  # texels; a texture's real size is not known
_FORMAT_ERROR = 0.5  # in log time: channels that are read as floats may be stored narrower


def texture_access(instruction: Instruction, state: State, bus: Bus) -> Step:
    """Texels lie in tiles of two rows to a sector, and fetches take the nearest one."""
    handle, *coordinates = leaves(instruction.addresses[0])
    stores, surface = instruction.opcode == "sust", instruction.opcode.startswith("su")
    dimensions = 3 if instruction.has("3d") else 2 if instruction.has("2d", "a2d") else 1
    coordinates = coordinates[instruction.has("a1d", "a2d") :][:dimensions]
    handle_of = state.bits(handle, "u64")
    readers = [state.reader(each, "s32" if surface else instruction.type) for each in coordinates]
    results = leaves(instruction.operands[0]) if not stores and instruction in state.followed else ()
    writers = [state.writer(result, instruction) for result in results]
    integer_texels = instruction.types[0] not in FLOATS

    width = _texel_bytes(instruction, state)
    across = SECTOR_BYTES // 2 // width  # texels in a row of a tile

    def fetch(frame: Frame, mask: Mask) -> None:
        x, y, z, *_ = *(np.clip(read(frame).astype(np.int64), 0, 1 << 30) for read in readers), 0, 0
        texel: Array = np.asarray(x // width if surface else x)  # surfaces count x in bytes
        if dimensions > 1:
            row = (z * _TEXTURE_SIDE + y) % (1 << 22)
            texel = (
                (row >> 1) * 2 * _TEXTURE_SIDE + (2 * (texel // across) + (row & 1)) * across + texel % across
            )
        base = (handle_of(frame).astype(np.int64) >> REGION_BITS << REGION_BITS) + ORIGIN + width * texel
        bus.count(instruction, "store" if stores else "texture", "global", base, 0, width, mask)
        for write in writers:
            words = bus.read(instruction, "global", base, 0, 4, mask)
            write(frame, mask, words & 0xFF if integer_texels else words)

    return fetch


def _texel_bytes(instruction: Instruction, state: State) -> int:
    """A surface access states them. A fetch gives four channels, and the kernel uses the real ones."""
    if instruction.opcode.startswith("su"):
        return min(
            max(size(instruction.type) * (4 if instruction.has("v4") else 1 + instruction.has("v2")), 4), 16
        )
    used = [bool(state.program.uses.get(name)) for name in instruction.writes[:4]]
    channels = 1 if instruction.opcode == "tld4" else 4 if any(used[2:]) else 1 + any(used[1:])
    is_narrowed = any(
        user.has("u8", "s8", "u16", "s16") or 255 in user.operands
        for user in state.program.consumers(instruction)
    )
    if channels == 1 or (is_narrowed and instruction.types[0] not in FLOATS):
        return 4
    note = f"Host code sets the format of its textures. Their texels were taken to be {channels} words."
    state.doubt(Doubt(instruction, note), _FORMAT_ERROR)
    return 4 * channels
