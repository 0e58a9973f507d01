"""A kernel's machine code as basic blocks and loops."""

from bisect import bisect_left
from itertools import pairwise

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Kernel
from dvfsmodel.emulator.analysis.program import Program
from dvfsmodel.emulator.sass.cubin import listing
from dvfsmodel.emulator.sass.decoding import BRANCH, CALL, EXIT, JUMP_TABLE, RETURN, Operation, decoded
from dvfsmodel.ptx.flow import BasicBlock, Flow, control_flow
from dvfsmodel.ptx.syntax import Function, Instruction, Register, Symbol

_GUARD = Register("guard", "pred")


class Sass:
    def __init__(self, operations: list[Operation], program: Program) -> None:
        self.program = program
        self._in_order = sorted((each for each in program.block_of if each.opcode != "nounroll"), key=_line)
        self._lines = list(map(_line, self._in_order))
        calls = (each for each in operations if each.opcode == CALL and self.origin(each).opcode == "call")
        self.operations: dict[BasicBlock, list[Operation]] = {}
        # ptxas's own subroutines, such as the slow path of a division, have no PTX and are left out.
        self.flows = [self._flow(operations, entry or 0) for entry in {0: 0, **{each.target: 0 for each in calls}}]

    def origin(self, operation: Operation) -> Instruction:
        return self._in_order[min(bisect_left(self._lines, operation.line), len(self._lines) - 1)]

    def home(self, operation: Operation) -> BasicBlock:
        return self.program.block_of[self.origin(operation)]

    def _flow(self, operations: list[Operation], entry: int) -> Flow:
        jumps = {index: jump for index, each in enumerate(operations) if (jump := _as_jump(each, index))}
        targets = {operations[index].target or 0 for index in jumps}
        starts = sorted({0, entry, len(operations), *targets, *(index + 1 for index in jumps)})
        pieces = [operations[start:end] for start, end in pairwise(starts)]
        function = Function("", [], [], [], [Instruction("bra", (), [Symbol(str(entry))], None, -1)])
        for number, (start, end) in enumerate(pairwise(starts)):
            function.labels[str(start)] = number + 1
            function.instructions.append(jumps.get(end - 1) or Instruction("nop", (), [], None, 0))
            function.instructions[-1].line = number
        function.labels["end"] = len(function.instructions)
        function.instructions.append(Instruction("ret", (), [], None, -1))
        # A jump table is taken to lead to all the blocks that nothing else leads to.
        reached = targets | {each.target for each in operations}
        dead_ends = (index + 1 for index, jump in jumps.items() if not jump.guard)
        last = max((index for index, each in enumerate(operations) if each.target == index), default=0)
        function.jump_tables["table"] = [str(each) for each in dead_ends if each not in reached and each < last]
        function.jump_tables["table"] += ["end"]
        flow = control_flow(function)
        numbers = {block: block.instructions[0].line for block in flow.blocks}
        self.operations |= {block: pieces[number] if number >= 0 else [] for block, number in numbers.items()}
        return flow


def read_sass(kernel: Kernel, program: Program, gpu: Gpu) -> Sass | None:
    """None where the compiler made none for this card, or did not say which PTX it came from."""
    if not kernel.cubin or gpu.compute_capability < 7:
        return None
    code = listing(kernel.cubin.read_bytes(), kernel.entry)
    return Sass(decoded(code, gpu.compute_capability), program) if code else None


def _line(instruction: Instruction) -> int:
    return instruction.line


def _as_jump(operation: Operation, index: int) -> Instruction | None:
    guard = _GUARD if operation.is_conditional else None
    if operation.opcode in (EXIT, RETURN) or operation.target == index:
        return Instruction("bra", (), [Symbol("end")], guard, 0)
    if operation.opcode == JUMP_TABLE:
        return Instruction("brx", (), [Symbol("table")], guard, 0)
    if operation.target is not None and (operation.opcode == BRANCH or guard):
        return Instruction("bra", (), [Symbol(str(operation.target))], guard, 0)
    return None
