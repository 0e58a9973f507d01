"""ptxas joins neighbouring shared-memory accesses into a vector, where it can prove the alignment."""

from collections import defaultdict

from dvfsmodel.emulator.analysis.program import Program, loaded_space, stored_space
from dvfsmodel.ptx.formats import size
from dvfsmodel.ptx.syntax import Instruction, Operand, Register, Symbol, elements

_WIDEST_BYTES = 16

# The offset and width of each joined access, given to one of its parts. The other parts get no width.
Accesses = dict[Instruction, tuple[int, int]]


def merged_accesses(program: Program, addresses: dict[str, int]) -> Accesses:
    """Where there is no machine code to tell."""
    alignments = _Alignments(program, addresses)
    merged: Accesses = {}
    for block in program.blocks:
        runs: dict[tuple[object, ...], dict[int, Instruction]] = defaultdict(dict)
        epochs = {"ld": 0, "st": 0}  # no access moves past a barrier, or past one of the other kind
        for each in block.instructions:
            if each.opcode in ("bar", "barrier", "membar", "call") or loaded_space(each) in (
                "shared",
                "generic",
            ):
                epochs["st"] += 1
            if each.opcode in ("bar", "barrier", "membar", "call") or stored_space(each) in (
                "shared",
                "generic",
            ):
                epochs["ld"] += 1
            if each.opcode in epochs and each.space == "shared" and each.addresses and not each.guard:
                base, offset = each.addresses[0]
                if (
                    not each.has("volatile")
                    and isinstance(base, Register | Symbol)
                    and len(each.operands) == 2
                ):
                    runs[each.opcode, epochs[each.opcode], base, access_bytes(each)].setdefault(offset, each)
        for run in runs.values():
            if len(run) > 1:
                merged |= _joined(run, alignments.of(next(iter(run.values())).addresses[0].base))
    return merged


def access_bytes(access: Instruction) -> int:
    return size(access.type) * len(elements(access.operands[access.opcode == "st"]))


def _joined(run: dict[int, Instruction], alignment: int) -> Accesses:
    item = access_bytes(next(iter(run.values())))
    merged: Accesses = {}
    for width in (16, 8, 4, 2):
        for start in sorted({offset // width * width for offset in run}) if item < width <= alignment else ():
            offsets = [offset for offset in range(start, start + width, item) if offset in run]
            # A load may fetch a word that nobody needs.
            if offsets and len(offsets) * item >= width * (0.75 if run[offsets[0]].opcode == "ld" else 1):
                parts = [run.pop(offset) for offset in offsets]
                merged |= dict.fromkeys(parts, (start, 0)) | {parts[0]: (start, width)}
    return merged


class _Alignments:
    """The power of two, up to the widest access, that is sure to divide each register."""

    def __init__(self, program: Program, addresses: dict[str, int]) -> None:
        self._addresses = addresses
        self._known: dict[str, int] = {}
        settled = False
        while not settled:  # alignments only fall, so a few passes do
            settled = True
            for instruction in program.block_of:
                alignment = self._result(instruction)
                for name in instruction.writes:
                    if alignment < self._known.get(name, _WIDEST_BYTES):
                        self._known[name], settled = alignment, False

    def of(self, operand: Operand) -> int:
        if isinstance(operand, Register):
            return self._known.get(operand.name, _WIDEST_BYTES)
        value = self._addresses.get(operand.name, 1) if isinstance(operand, Symbol) else operand
        return min(value & -value or _WIDEST_BYTES, _WIDEST_BYTES) if isinstance(value, int) else 1

    def _result(self, instruction: Instruction) -> int:
        if instruction.has("hi"):
            return 1
        match instruction.opcode, instruction.sources:
            case "mov" | "cvt" | "neg", [value]:
                return self.of(value)
            case "add" | "sub" | "or" | "xor" | "selp" | "min" | "max", [a, b, *_]:
                return min(self.of(a), self.of(b))
            case "and", [a, b]:
                return max(self.of(a), self.of(b))
            case "shl", [value, count]:
                return min(self.of(value) << (count & 31 if isinstance(count, int) else 0), _WIDEST_BYTES)
            case "mul" | "mad", [a, b, *addend]:
                return min(self.of(a) * self.of(b), _WIDEST_BYTES, *map(self.of, addend))
        return 1
