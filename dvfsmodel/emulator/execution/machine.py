"""Runs all sampled threads together, a basic block at a time.

Threads wait at the block that they will run next, and blocks are taken in program order. So divergent threads
meet again at the earliest place, and everyone reaches a barrier at once.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from dvfsmodel.emulator.analysis.induction import Induction
from dvfsmodel.emulator.execution.bus import Bus
from dvfsmodel.emulator.execution.loops import LoopRun
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Frame, Reader, State, Step
from dvfsmodel.emulator.execution.steps import step_for
from dvfsmodel.emulator.execution.waits import timed
from dvfsmodel.errors import DvfsError
from dvfsmodel.ptx.flow import BasicBlock, Loop
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Function, Instruction, Register, Symbol, registers

# Efforts, in rough microseconds of one core.
LOOP_ALLOWANCE = 60_000  # of an outermost loop
_NESTED_SHARE = 1 / 6
_COMFORTABLE_EFFORT = 1_000_000  # beyond this, loops are sampled as thinly as they can be
MOST_EFFORT = 8_000_000
_DEEPEST_CALL = 64
_MALFORMED = ValueError, TypeError, LookupError, OverflowError, ZeroDivisionError


class UnendingError(DvfsError):
    """The kernel used up the interpreter's effort."""


class Machine:
    def __init__(self, state: State, loop_allowance: float = LOOP_ALLOWANCE) -> None:
        self.state, self.bus = state, Bus(state)
        warps = len(state.weight)
        # By warp: how often it ran a block, and its threads in those runs together.
        self.runs: dict[BasicBlock, Array] = defaultdict(lambda: np.zeros(warps))
        self.threads: dict[BasicBlock, Array] = defaultdict(lambda: np.zeros(warps))
        self.splits: dict[BasicBlock, Array] = defaultdict(
            lambda: np.zeros(warps)
        )  # by the jump that ends it
        self.slow_paths: dict[Instruction, Array] = defaultdict(lambda: np.zeros(warps))
        self.frame = Frame(0)
        self.external_calls: set[str] = set()
        self.abandoned_waits: set[Loop] = set()
        self.trapped = self.has_uneven_loops = False
        self.saw_all_blocks = True  # by running them, or by working out their branches
        self._allowance = loop_allowance
        self._most_effort = MOST_EFFORT / 4 if state.looks_closer else MOST_EFFORT
        self._ended: Array | None = None
        self._steps: dict[BasicBlock, list[tuple[Instruction, Step]]] = {}
        self._conditions: dict[Register, Reader] = {}
        self.inductions: dict[Loop, Induction] = {}
        self._exit_tests: set[Instruction] = set()
        self._step_effort = 3 + state.sample.lanes / 1500

    def run(self) -> None:
        sample = self.state.sample
        with np.errstate(all="ignore"):
            self._call(
                self.state.program.module.kernel, self.frame, Mask(sample.thread < math.prod(sample.block))
            )

    def _call(self, function: Function, frame: Frame, mask: Mask) -> None:
        flow = self.state.program.flows[function]
        frame.send(flow.blocks[0], mask)
        self._run_body(flow.body, frame)

    def _run_body(self, body: list[BasicBlock | Loop], frame: Frame) -> None:
        self.state.effort += len(body) / 10
        for item in body:
            if isinstance(item, Loop):
                if not item.members.isdisjoint(frame.waiting):
                    self._run_loop(item, frame)
            elif mask := frame.waiting.pop(item, None):
                self._run_block(item, frame, mask)

    def _run_loop(self, loop: Loop, frame: Frame) -> None:
        if not loop.exits and all(each.opcode != "call" for each in loop.instructions):
            raise UnendingError(f"the loop at line {loop.instructions[0].line} of the PTX has no way out")
        state = self.state
        if loop not in self.inductions:
            self.inductions[loop] = induction = Induction(loop, state.program)
            self._exit_tests.update(induction.comparisons, induction.trends, induction.triggers)
        induction, weight, allowance = self.inductions[loop], state.weight, self._allowance
        run_body: Callable[[], None] = partial(self._run_body, loop.body, frame)
        if induction.watched_unit:
            run_body = timed(run_body, loop, induction.watched_unit, frame, state)
        run = LoopRun(loop, induction, frame, state, run_body)
        self._allowance *= _NESTED_SHARE
        run.run(allowance * min(1, (_COMFORTABLE_EFFORT / (state.effort + 1)) ** 4))
        self._allowance, state.weight = allowance, weight
        if run.gave_up_waiting:
            self.abandoned_waits.add(loop)
        self.has_uneven_loops |= run.needs_closer_look

    def _run_block(self, block: BasicBlock, frame: Frame, mask: Mask) -> None:
        state, instruction = self.state, block.instructions[0]
        self.runs[block] += state.weight * mask.warps
        self.threads[block] += state.weight * mask.threads
        try:
            if block not in self._steps:
                self._steps[block] = []
                for instruction in block.instructions[: -1 if block.jump else None]:
                    self._steps[block] += [(instruction, step) for step in self._steps_for(instruction)]
            state.clock += len(block.instructions)
            state.effort += self._step_effort * (4 + len(self._steps[block]))
            if state.effort > self._most_effort:
                raise UnendingError(f"it was still running at line {instruction.line} of the PTX")
            for instruction, step in self._steps[block]:
                if active := self._guarded(instruction, frame, mask):
                    step(frame, active)
            instruction = block.instructions[-1]
            self._go_on(block, frame, mask)
        except DvfsError:
            raise
        except _MALFORMED as error:
            raise DvfsError(
                f"`{instruction}` at line {instruction.line} of the PTX cannot be run ({error}). "
                "Check it with ptxas."
            ) from error

    def _steps_for(self, instruction: Instruction) -> list[Step]:
        if instruction.opcode == "call":
            return [partial(self._run_call, instruction)]
        steps = [step] if (step := step_for(instruction, self.state, self.bus)) else []
        if instruction in self._exit_tests:
            readers = [self.state.reader(source, instruction.type) for source in instruction.sources[:2]]

            def remember(frame: Frame, _mask: Mask) -> None:
                frame.compared[instruction] = [read(frame) for read in readers]

            steps.insert(0, remember)
        if instruction in self.state.program.slowed_by_zero:
            operand = self.state.reader(instruction.sources[0], instruction.type)
            steps.insert(0, partial(self._count_zeros, instruction, operand))
        return steps

    def _count_zeros(self, instruction: Instruction, operand: Reader, frame: Frame, mask: Mask) -> None:
        if slow := mask.where(operand(frame) == 0):
            self.slow_paths[instruction] += self.state.weight * slow.warps

    def _guarded(self, instruction: Instruction, frame: Frame, mask: Mask) -> Mask | None:
        if not (guard := instruction.guard):
            return mask
        if guard not in self._conditions:
            self._conditions[guard] = self.state.reader(guard, "pred")
        return mask.where(self._conditions[guard](frame))

    def _go_on(self, block: BasicBlock, frame: Frame, mask: Mask) -> None:
        if self._ended is not None:  # by `exit` in a function that this one called
            if not (alive := mask.where(~self._ended)):
                return
            mask = alive
        jumping = self._guarded(block.jump, frame, mask) if block.jump else None
        if block.following and jumping is not mask:
            staying = Mask(mask.lanes & ~jumping.lanes) if jumping else mask
            frame.send(block.following, staying)
            if jumping:
                self.splits[block] += self.state.weight * staying.warps * jumping.warps
        if not block.jump or not jumping:
            return
        if block.jump.opcode == "bra":
            frame.send(block.targets[0], jumping)
        elif block.jump.opcode == "brx":
            index = self.state.reader(block.jump.operands[0], "u32")(frame)
            for number, target in enumerate(block.targets):
                if chosen := jumping.where(index == number):
                    frame.send(target, chosen)
                    self.splits[block] += self.state.weight * ((chosen.threads < mask.threads) * chosen.warps)
        elif block.jump.opcode != "ret":
            self._ended = jumping.lanes if self._ended is None else self._ended | jumping.lanes
            self.trapped |= block.jump.opcode == "trap"

    def _run_call(self, call: Instruction, frame: Frame, mask: Mask) -> None:
        results, target, arguments = call.operands
        layout = self.state.layout
        if isinstance(target, Symbol) and target.name not in layout.addresses:
            self.external_calls.add(target.name)
            self.trapped |= target.name == "__assertfail"
            return
        if frame.depth >= _DEEPEST_CALL:
            raise UnendingError(f"its calls went {_DEEPEST_CALL} deep at line {call.line} of the PTX")
        addresses = np.broadcast_to(self.state.reader(target, "u64")(frame), len(mask.lanes))
        for address in np.unique(addresses[mask.lanes]).tolist():
            if address not in layout.functions or not (callers := mask.where(addresses == address)):
                self.external_calls.add("a function pointer that the host sets")
                continue
            function, inner = layout.functions[address], Frame(frame.depth + 1)
            for parameter, name in zip(function.parameters, registers(arguments), strict=False):
                if name in frame.registers:
                    inner.registers[parameter.name] = frame.registers[name]
            self._call(function, inner, callers)
            for result, name in zip(function.results, registers(results), strict=False):
                if (value := inner.registers.get(result.name)) is not None:
                    old = frame.registers.get(name, value)
                    frame.registers[name] = np.where(callers.lanes, value.T, old.T).T
        self.state.effort += 100
