"""What the 128 bits of a machine instruction say, from Volta on.

NVIDIA does not publish the encoding. These fields agree with what nvdisasm prints for sm_75 to sm_120.
"""

from typing import NamedTuple

from dvfsmodel.emulator.sass.cubin import INSTRUCTION_BYTES, Listing

BRANCH, JUMP_TABLE, CALL, EXIT, RETURN = 0x147, 0x149, 0x144, 0x14D, 0x150
LOCAL_LOAD, LOCAL_STORE, COUNTED_WAIT = 0x183, 0x187, 0x11A
SHARED_ACCESSES = frozenset({0x03B, 0x044, 0x184, 0x188, 0x18C, 0x18D})
NO_SCOREBOARD = 7

_OPCODES = {
    "fp32": [0x020, 0x021, 0x023],
    "fp64": [0x028, 0x029, 0x02A, 0x02B],
    "fp16": [0x030, 0x031, 0x032, 0x033, 0x034, 0x035, 0x040],
    "integer": [0x00C, 0x00F, *range(0x010, 0x015), 0x017, 0x019, 0x01A, 0x01B, 0x046, 0x048],
    "multiply": [0x024, 0x025, 0x026, 0x027, 0x036],
    "float_logic": [*range(0x002, 0x005), *range(0x006, 0x00C), 0x016, 0x01C, 0x03E, 0x045],
    "special": [0x102, 0x108],
    "conversion": [0x100, 0x101, *range(0x104, 0x108), 0x109, *range(0x110, 0x114)],
    "tensor": [0x037, 0x03C, 0x03D, 0x03F, 0x1F0, 0x1F1, 0x1F2, 0x1F3],
    "control": [BRANCH, JUMP_TABLE, CALL, EXIT, RETURN],
    "memory": [
        *SHARED_ACCESSES,
        *range(0x15E, 0x182),  # textures, and loads
        *(LOCAL_LOAD, LOCAL_STORE, 0x185, 0x186),
        *(0x18A, 0x18B, 0x18E, 0x1A3, 0x1A6, 0x1A8, 0x1A9),  # atomics
        *range(0x198, 0x1A1),  # surfaces
        *(0x1AE, 0x1AF),  # asynchronous copies
    ],
    "shuffle": [0x03A, 0x189, 0x1A1, 0x1C4],
    "barrier": [0x11D],
}
_PIPES = {opcode: pipe for pipe, opcodes in _OPCODES.items() for opcode in opcodes}
_ACCESS_BYTES = 1, 1, 2, 2, 4, 8, 16, 16
_ALWAYS = 7
_IF_DIVERGED = 2  # a branch to a copy of the code for warps that have come apart


class Operation(NamedTuple):
    opcode: int
    pipe: str
    line: int  # of the PTX
    is_conditional: bool
    target: int | None  # the index of the instruction that it jumps to, or calls
    access_bytes: int  # of a load or a store
    stall_cycles: int
    scoreboard: int  # which is held until its result arrives
    awaited: tuple[tuple[int, int], ...]  # scoreboards, each with how many results may still be on their way


def decoded(code: Listing, compute_capability: float) -> list[Operation]:
    operations = []
    for index, ((low, high), line) in enumerate(zip(code.words.tolist(), code.lines.tolist(), strict=True)):
        opcode, is_conditional, target = low & 0x1FF, low >> 12 & 15 != _ALWAYS, None
        if opcode in (BRANCH, CALL) and low >> 32 & 3 != _IF_DIVERGED:
            words = (low >> 34) - (low >> 63 << 30)
            words = words << 8 | low >> 16 & 0xFF if compute_capability >= 9 else words
            target = index + 1 + 4 * words // INSTRUCTION_BYTES
            target = target if 0 <= target < len(code.words) else None  # a call through a register
            is_conditional |= high >> 23 & 31 != _ALWAYS
        awaited = [(board, 0) for board in range(6) if high >> 52 + board & 1] if high >> 52 & 63 else []
        awaited += [(low >> 44 & 7, low >> 38 & 63)] * (opcode == COUNTED_WAIT)
        pipe = _PIPES.get(opcode, "other")
        schedule = high >> 41 & 15, high >> 46 & 7, tuple(awaited)
        operations.append(
            Operation(opcode, pipe, line, is_conditional, target, _ACCESS_BYTES[high >> 9 & 7], *schedule)
        )
    return operations
