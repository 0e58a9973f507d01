"""What ptxas makes of a function's blocks and loops: it predicates, hoists and unrolls."""

from itertools import islice

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.emulator.analysis.induction import Induction
from dvfsmodel.emulator.analysis.program import Program, loaded_space, stored_space
from dvfsmodel.emulator.hardware.expansions import Mix, added, issued, scaled
from dvfsmodel.emulator.hardware.folding import Folding
from dvfsmodel.emulator.operations.atomics import counts_threads
from dvfsmodel.ptx.flow import BasicBlock, Flow, Loop
from dvfsmodel.ptx.syntax import Instruction

_UNROLLING = 4
_LARGEST_UNROLLED = 60  # machine instructions
_LARGEST_PREDICATED = 7
_MOST_PREDICATED_BLOCKS = 4
_AGGREGATION: Mix = {"integer": 3, "other": 3}
_PROLOGUE: Mix = {"other": 2}  # the stack pointer and the descriptor of global memory


class MachineCode:
    def __init__(self, program: Program, merged: dict[Instruction, tuple[int, int]], gpu: Gpu) -> None:
        self._program = program
        atomics = (each for each in program.block_of if each.opcode == "atom")
        self.per_thread = program.derived_from("%tid", "%laneid", "%warpid", "%lanemask")
        self.per_thread |= program.forward(atomics)
        self.mixes = Folding(program, gpu).mixes
        self.mixes |= {access: {} for access, (_, width) in merged.items() if not width}
        # One thread makes a warp's integer updates of one address, after a vote or a reduction.
        self.aggregated = {each for each in program.block_of if self._aggregates(each)}
        voting = (each for each in self.aggregated if not counts_threads(each))
        self.mixes |= {each: added(self.mixes[each], _AGGREGATION) for each in voting}
        self.unrolling: dict[BasicBlock, int] = {}
        # A predicated block has no branch around it: every warp that runs its host issues it too.
        self.hosts: dict[BasicBlock, BasicBlock] = {}
        self.joins: dict[BasicBlock, BasicBlock] = {}  # the block that follows a host's predicated ones
        self._diverging: dict[BasicBlock, Instruction] = {}
        for flow in program.flows.values():
            for loop in dict.fromkeys(block.loop for block in flow.blocks if block.loop):
                self._hoist(loop, flow)
            for block in reversed(flow.blocks):
                self._branch(block, flow)
        self.mixes |= {jump: {"control": 1, "other": 2} for jump in self._diverging.values()}
        for loop in dict.fromkeys(block.loop for block in program.blocks if block.loop):
            self._unroll(loop)
        first = program.flows[program.module.kernel].blocks[0].instructions[0]
        self.mixes[first] = added(self.mixes[first], _PROLOGUE)

    def block_mix(self, block: BasicBlock) -> Mix:
        return added(*(self.mixes[instruction] for instruction in block.instructions))

    def straight_stretch(self, first: BasicBlock, flow: Flow) -> list[BasicBlock]:
        """The blocks from this one on that no branch separates in machine code."""
        stretch, last = {first: None}, first
        while join := self.joins.get(last):
            stretch |= dict.fromkeys(
                sorted(flow.decided_by(last), key=lambda side: side.instructions[0].line)
            )
            if not all(each in stretch for each in flow.predecessors[join]):
                break
            stretch[last := join] = None
        return list(stretch)

    def _aggregates(self, instruction: Instruction) -> bool:
        combines = instruction.opcode in ("atom", "red") and instruction.has("add", "min", "max", "and", "or")
        address = self._program.writers(instruction.address_reads)
        return combines and instruction.has("u32", "s32", "b32") and self.per_thread.isdisjoint(address)

    def _branch(self, block: BasicBlock, flow: Flow) -> None:
        jump, join = block.jump, flow.meeting_points[block]
        if not jump or jump.opcode != "bra":
            return
        if not jump.guard:
            self.mixes[jump] = {"control": 0.5}  # about half of them become falls
        elif not join or join.instructions[0].opcode == "ret":
            return  # a predicated exit
        elif sides := self._predicated_sides(block, join, flow):
            self.hosts |= dict.fromkeys(sides, block)
            self.joins[block] = join
            self.mixes |= {each.jump: {} for each in (block, *sides) if each.jump}
        elif jump in self.per_thread and not (block.loop and jump in block.loop.exits):
            self._diverging[join] = jump  # the first of those that meet here sets and awaits the meeting

    def _predicated_sides(self, block: BasicBlock, join: BasicBlock, flow: Flow) -> list[BasicBlock]:
        sides = list(islice(flow.decided_by(block), _MOST_PREDICATED_BLOCKS + 1))
        mix = added(
            *(self.mixes[each] for side in sides for each in side.instructions if each is not side.jump)
        )
        straight = len(sides) <= _MOST_PREDICATED_BLOCKS
        straight &= all(side.loop is block.loop and side is not block for side in (*sides, join))
        straight &= all({block, *sides}.issuperset(flow.predecessors[side]) for side in sides)
        straight &= all(not side.jump or not side.jump.guard or side in self.joins for side in sides)
        simple = not any(mix.get(pipe) for pipe in ("control", "barrier"))
        return (
            sides if straight and simple and issued(mix) <= _LARGEST_PREDICATED * min(len(sides), 2) else []
        )

    def _hoist(self, loop: Loop, flow: Flow) -> None:
        varying = self._program.forward(
            filter(self._varies_by_itself, loop.instructions), set(loop.instructions)
        )
        block: BasicBlock | None = loop.header
        for _ in loop.blocks:  # those that every iteration runs
            if block and block.loop is loop:
                self.mixes |= {each: {} for each in block.instructions if each not in varying}
            block = flow.meeting_points[block] if block else None

    def _varies_by_itself(self, instruction: Instruction) -> bool:
        if instruction.opcode == "ld" and instruction.space in ("param", "const"):
            return False
        rewritten = any(writer is not instruction for writer in self._program.writers(instruction.writes))
        in_memory = loaded_space(instruction) or stored_space(instruction)
        return bool(rewritten or in_memory or not instruction.writes or instruction.has("sync", "uni"))

    def _unroll(self, loop: Loop) -> None:
        block = loop.header
        mix = self.block_mix(block)
        if (
            len(loop.blocks) > 1
            or not block.jump
            or issued(mix) > _LARGEST_UNROLLED
            or mix.get("control", 0) > 1
        ):
            return
        steering = Induction(loop, self._program)
        counters = {counter.name for counter in steering.counters}
        steps = [
            each
            for each in block.instructions
            if each.opcode == "add" and counters & set(each.writes) and isinstance(each.operands[-1], int)
        ]
        compared = {name for comparison in steering.comparisons for name in comparison.reads}
        by_constant = any(compared & set(step.writes) for step in steps)
        if steering.counted and by_constant and all(each.opcode != "nounroll" for each in block.instructions):
            self.unrolling[block] = _UNROLLING
            for overhead in (*steps, *steering.comparisons, block.jump):
                self.mixes[overhead] = scaled(self.mixes[overhead], 1 / _UNROLLING)
