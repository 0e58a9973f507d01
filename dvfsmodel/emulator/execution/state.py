"""The state of a run, and how an instruction's operands are read from it and written to it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dvfsmodel.emulator.analysis.program import Program
from dvfsmodel.emulator.execution.sampling import Mask, Sample
from dvfsmodel.emulator.execution.tensor_maps import TensorMaps
from dvfsmodel.emulator.memory.layout import Layout
from dvfsmodel.ptx.flow import BasicBlock, Loop
from dvfsmodel.ptx.formats import DTYPES, Array, decode, literal, reinterpret
from dvfsmodel.ptx.syntax import Address, Instruction, Operand, Register, Symbol

_ZERO = np.zeros(1, np.uint64)
_CLOCKS = ("%clock", "%clock64", "%globaltimer", "%globaltimer_lo")
TICKS_AN_INSTRUCTION = 4  # of those clocks


@dataclass
class Frame:
    """One call. A register holds an element a lane, or one for all, and is never changed in place."""

    depth: int
    registers: dict[str, Array] = field(default_factory=dict)
    waiting: dict[BasicBlock, Mask] = field(default_factory=dict)
    compared: dict[Instruction, list[Array]] = field(
        default_factory=dict
    )  # the operands of loops' exit tests

    def send(self, block: BasicBlock, mask: Mask) -> None:
        there = self.waiting.get(block)
        self.waiting[block] = Mask(there.lanes | mask.lanes) if there else mask


class Doubt(NamedTuple):
    """Something that could not be counted."""

    instruction: Instruction
    note: str  # {place} stands for the instruction's line
    loop: Loop | None = None  # all that it affects, if not the whole kernel


Reader = Callable[[Frame], Array]
Writer = Callable[[Frame, Mask, Array], None]
Step = Callable[[Frame, Mask], None]


@dataclass
class State:
    program: Program
    sample: Sample
    layout: Layout
    followed: set[Instruction]  # those whose values are computed
    merged: dict[Instruction, tuple[int, int]]  # the offset and width of accesses that ptxas joins
    constants: dict[str, Array]  # the special registers
    weight: Array  # by warp: how many iterations of its loops the present one stands for
    looks_closer: bool = False  # at loops whose iterations differ
    clock: float = 0.0  # instructions that a warp has run so far, those leapt over included
    effort: float = 0.0  # the interpreter's own work, in rough microseconds; counted, so that runs repeat
    unknown: set[str] = field(default_factory=set)  # opcodes and special registers that it met
    unknown_steers: bool = False
    doubts: dict[Doubt, float] = field(default_factory=dict)  # each with its error in log time
    leapt: dict[Loop, bool] = field(default_factory=dict)  # and whether its phases were always told ahead
    waited: dict[str, Array] = field(
        default_factory=lambda: defaultdict(lambda: np.zeros(1))
    )  # by warp: "ns" and "cycles"
    tensor_maps: TensorMaps = field(default_factory=TensorMaps)

    def doubt(self, doubt: Doubt, log_error: float) -> None:
        self.doubts[doubt] = max(log_error, self.doubts.get(doubt, 0))

    def bits(self, operand: Operand, type_name: str) -> Reader:
        if isinstance(operand, Register):
            name, zero = operand.name, reinterpret(_ZERO, DTYPES.get(operand.type, _ZERO.dtype))
            if operand.negated:
                return lambda frame: ~frame.registers.get(name, zero)
            return lambda frame: frame.registers.get(name, zero)
        if isinstance(operand, Address):
            base, offset = self.bits(operand.base, type_name), literal(operand.offset, "u64")
            return lambda frame: base(frame) + offset
        if isinstance(operand, Symbol):
            return self._symbol(operand.name)
        if isinstance(operand, list):
            raise ValueError("a vector stands where one value belongs")
        constant = literal(operand, type_name)
        return lambda _: constant

    def located(self, address: Address) -> tuple[Reader, int]:
        return self.bits(address.base, "u64"), address.offset

    def _symbol(self, name: str) -> Reader:
        if name in _CLOCKS:
            return lambda _: np.array([TICKS_AN_INSTRUCTION * self.clock]).astype(np.uint64)
        if name in self.layout.addresses:
            address, stack = (
                self.layout.addresses[name],
                self.layout.stack_bytes * (name in self.layout.on_stack),
            )
            fixed = literal(address, "u64")
            return (lambda frame: fixed + frame.depth * stack) if stack else lambda _: fixed
        if name not in self.constants:
            self.unknown.add(name)
        value = self.constants.get(name, _ZERO)
        return lambda _: value

    def reader(self, operand: Operand, type_name: str) -> Reader:
        bits, dtype = self.bits(operand, type_name), DTYPES[type_name]
        if dtype.kind != "u" or (type_name[0] in "ub" and type_name[1:].isdigit()):
            return lambda frame: reinterpret(bits(frame), dtype)
        return lambda frame: decode(bits(frame), type_name)

    def writer(self, operand: Operand, instruction: Instruction) -> Writer:
        if operand == Symbol("_"):
            return lambda frame, mask, value: None
        if not isinstance(operand, Register):
            raise ValueError("its result is not a register")
        name, dtype = operand.name, DTYPES[operand.type]
        keeps_old, guarded = self._outlives_mask(name, instruction), instruction.guard is not None

        def write(frame: Frame, mask: Mask, value: Array) -> None:
            value = reinterpret(value, dtype)
            if keeps_old and (frame.waiting or guarded) and name in frame.registers:
                value = np.where(mask.lanes, value, frame.registers[name])
            frame.registers[name] = value

        return write

    def _outlives_mask(self, name: str, instruction: Instruction) -> bool:
        """Whether threads that skip this write may still read what the register held."""
        program, block = self.program, self.program.block_of[instruction]
        if len(program.definitions[name]) > 1:
            return True
        later_here = (
            program.block_of[use] is block and use.line > instruction.line for use in program.uses[name]
        )
        return block.loop is not None and (instruction.guard is not None or not all(later_here))
