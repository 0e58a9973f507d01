"""A kernel's machine code as basic blocks and loops."""

from bisect import bisect_left
from itertools import chain, pairwise
from operator import attrgetter

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Kernel
from dvfsmodel.emulator.analysis.program import Program
from dvfsmodel.emulator.hardware.merging import Accesses, access_bytes
from dvfsmodel.emulator.sass.cubin import listing
from dvfsmodel.emulator.sass.decoding import BRANCH, CALL, EXIT, JUMP_TABLE, RETURN, Operation, decoded
from dvfsmodel.ptx.flow import BasicBlock, Flow, control_flow
from dvfsmodel.ptx.syntax import Function, Instruction, Register, Symbol

_GUARD = Register("guard", "pred")
_NO_PIECE = -1
_SPACES = "global", "shared", "local"


class Sass:
    def __init__(self, operations: list[Operation], program: Program) -> None:
        self.program = program
        real = (each for each in program.block_of if each.opcode != "nounroll")
        self._in_order = sorted(real, key=attrgetter("line"))
        self._lines = [each.line for each in self._in_order]
        self.operations: dict[BasicBlock, list[Operation]] = {}
        # ptxas's own subroutines, such as the slow path of a division, have no PTX and are left out.
        calls = (each for each in operations if each.opcode == CALL and program.callees(self.origin(each)))
        entries = sorted({0, *(each.target for each in calls if each.target)})
        self.flows = [self._flow(operations, entry) for entry in entries]

    def origin(self, operation: Operation) -> Instruction:
        return self._in_order[min(bisect_left(self._lines, operation.line), len(self._lines) - 1)]

    def home(self, operation: Operation) -> BasicBlock:
        return self.program.block_of[self.origin(operation)]

    @property
    def has_all_functions(self) -> bool:
        """One that is called through a pointer lies elsewhere."""
        homes = {self.home(own[-1]) for own in self.operations.values() if own}
        return all(not homes.isdisjoint(flow.blocks) for flow in self.program.flows.values())

    def merged_accesses(self) -> Accesses:
        """The loads and stores that ptxas widened, and those that it needed no instruction for."""
        widths: dict[int, int] = {}
        for operation in chain.from_iterable(self.operations.values()):
            if operation.pipe == "memory":
                line = self.origin(operation).line
                widths[line] = max(widths.get(line, 0), operation.access_bytes)
        merged: Accesses = {}
        for block in self.program.blocks:
            own = [
                each for each in block.instructions if each.opcode in ("ld", "st") and each.space in _SPACES
            ]
            kept = {(each.opcode, each.space) for each in own if each.line in widths}
            for each in own:
                width = widths.get(each.line, 0)
                # One instruction may serve two branches, and then the traffic of each still counts.
                is_gone = not width and (each.space != "global" or (each.opcode, each.space) in kept)
                if is_gone or width > access_bytes(each):
                    merged[each] = each.addresses[0].offset, width
        return merged

    def _flow(self, operations: list[Operation], entry: int) -> Flow:
        """Each block becomes one instruction of a PTX function, with its number for a line."""
        jumps = {index: jump for index, each in enumerate(operations) if (jump := _as_jump(each, index))}
        targets = {each.target for each in operations if each.target is not None}
        leaders = (operations[index].target or 0 for index in jumps)
        starts = sorted({0, entry, len(operations), *leaders, *(index + 1 for index in jumps)})
        function = Function("", [], [], [], [Instruction("bra", (), [Symbol(str(entry))], None, _NO_PIECE)])
        for number, (start, end) in enumerate(pairwise(starts)):
            function.labels[str(start)] = number + 1
            function.instructions.append(jumps.get(end - 1) or Instruction("nop", (), [], None, 0))
            function.instructions[-1].line = number
        function.labels["end"] = len(function.instructions)
        function.instructions.append(Instruction("ret", (), [], None, _NO_PIECE))
        # A jump table is taken to lead to all the blocks that nothing else leads to, the padding aside.
        unreached = [
            index + 1 for index, jump in jumps.items() if not jump.guard and index + 1 not in targets
        ]
        function.jump_tables["table"] = [*map(str, unreached[:-1]), "end"]
        flow = control_flow(function)
        for block in flow.blocks:
            number = block.instructions[0].line
            self.operations[block] = (
                [] if number == _NO_PIECE else operations[starts[number] : starts[number + 1]]
            )
        return flow


def read_sass(kernel: Kernel, program: Program, gpu: Gpu) -> Sass | None:
    """None where the compiler made none for this card, or it cannot all be tied to the PTX."""
    if (
        not kernel.cubin
        or gpu.compute_capability < 7
        or not (code := listing(kernel.cubin.read_bytes(), kernel.entry))
    ):
        return None
    sass = Sass(decoded(code, gpu.compute_capability), program)
    return sass if sass.has_all_functions else None


def _as_jump(operation: Operation, index: int) -> Instruction | None:
    guard = _GUARD if operation.is_conditional else None
    if operation.opcode in (EXIT, RETURN) or operation.target == index:
        return Instruction("bra", (), [Symbol("end")], guard, 0)
    if operation.opcode == JUMP_TABLE:
        return Instruction("brx", (), [Symbol("table")], guard, 0)
    if operation.target is not None and (operation.opcode == BRANCH or guard):
        return Instruction("bra", (), [Symbol(str(operation.target))], guard, 0)
    return None
