"""What moves steadily in a loop, and what ends it."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from dvfsmodel.emulator.analysis.program import Program, loaded_space, stored_space
from dvfsmodel.emulator.analysis.slices import Slice, is_arithmetic, is_float_test, is_test, sliced
from dvfsmodel.emulator.analysis.walks import reachable
from dvfsmodel.ptx.flow import Loop
from dvfsmodel.ptx.formats import FLOATS, size
from dvfsmodel.ptx.syntax import Instruction, Operand, Register, elements, registers, symbols

# Masks and remainders count as steady: a counter that a leap takes past its modulus wraps at its next step.
_STEADY = frozenset(
    {"mov", "add", "sub", "mul", "mad", "fma", "shl", "shr", "neg", "not", "cvt", "cvta", "and", "or", "rem"}
)
_WRAPPING = frozenset({"rem", "and", "shr", "shf"})  # what a remainder is compiled to
_CLOCK_UNITS = {"%clock": "cycles", "%globaltimer": "ns"}
_PREDICATE_LOGIC = frozenset({"and", "or", "xor", "not", "mov"})


class Counter(NamedTuple):
    """A register that arithmetic alone carries from one iteration to the next."""

    name: str
    type: str
    modulus: Operand | None  # where a comparison sends it back, as in `if (i >= n) i -= n`


class Induction:
    def __init__(self, loop: Loop, program: Program) -> None:
        self._loop, self._program, self._inside = loop, program, set(loop.instructions)
        carried = _carried(loop)
        self.carried = [register.name for register in carried]
        unsteady = [each for each in loop.instructions if not _is_steady(each)] + self._compounding()
        self._erratic = program.forward(unsteady, self._inside)
        self.counters = list(filter(None, map(self._counter, carried)))

        conditions = self._writers(registers([jump.guard or 0 for jump in loop.exits]))
        deciding = reachable(conditions, lambda each: self._producers(each) if _is_logic(each) else ())
        tests = sorted((each for each in deciding if not _is_logic(each)), key=lambda each: each.line)
        # The exit tests on steady values, and whether nothing else can end the loop.
        self.comparisons = [
            t for t in tests if t.opcode == "setp" and self._erratic.isdisjoint(self._producers(t))
        ]
        self.counted = self.comparisons == tests
        # Those on floats that move unsteadily, but may follow a trend.
        self.trends = [test for test in tests if is_float_test(test) and test not in self.comparisons]
        watched = {name for each in self._causes(tests) for name in symbols(each.sources)}
        units = (
            unit for name, unit in _CLOCK_UNITS.items() if any(each.startswith(name) for each in watched)
        )
        self.watched_unit = next(units, None) if self.counted else None  # of the clock that ends it
        # Whether it waits for what another thread writes.
        polls = filter(_is_poll, self._causes(tests))
        self.polls = any(map(program.may_see_stores, polls))

        # Inner branches that the counters alone decide, as `if (step < warm_up)` or `if (step % 100 == 0)`.
        stepping = set(self._writers([counter.name for counter in self.counters]))
        jumps = (b.jump for b in loop.blocks if b.loop is loop and b.jump and b.jump not in loop.exits)
        causes = (self._causes(self._producers(jump)) for jump in jumps)
        phases = [each for each in causes if each & stepping and not any(map(loaded_space, each))]
        self.has_phases = bool(phases)
        self.is_periodic = any(
            step.opcode in _WRAPPING and step.type != "pred" for each in phases for step in each
        )

    @cached_property
    def fills_tables(self) -> bool:
        """Whether it stores what later steers the kernel."""
        return any(stored_space(each) for each in self._inside & self._program.followed)

    @cached_property
    def triggers(self) -> list[Instruction]:
        """Tests before an inner loop that move a counter when they hold: `if (++age == period) age = 0`."""
        loop, program = self._loop, self._program
        own = [block for block in loop.blocks if block.loop is loop]
        if len(own) == len(loop.blocks) or not self.counted:
            return []
        flow = next(flow for flow in program.flows.values() if loop.header in flow.predecessors)
        stepping = set(self._writers([counter.name for counter in self.counters]))
        found = []
        for block in own:
            guards = self._producers(block.jump) if block.jump and block.jump not in loop.exits else []
            for test in (each for each in guards if is_test(each)):
                causes = self._causes(self._producers(test))
                moved = {program.block_of[each] for each in causes & stepping}
                if (
                    moved
                    and self._erratic.isdisjoint(causes)
                    and not moved.isdisjoint(flow.decided_by(block))
                ):
                    found.append(test)
        return found

    @cached_property
    def phases(self) -> Slice:
        """The comparisons that the counters decide, other than those that end the loop."""
        loop, program = self._loop, self._program
        own = [each for block in loop.blocks if block.loop is loop for each in block.instructions]
        counters = {counter.name for counter in self.counters}
        others = [name for name in self.carried if name not in counters]
        stepping = set(self._writers(list(counters)))
        unknown = {each for each in loop.instructions if not is_arithmetic(each) and not _is_fixed(each)}
        unknown |= self._inside.difference(own) | set(self._writers(others))
        moving = program.forward(stepping, self._inside)
        wanted = moving.intersection(program.followed).difference(self.comparisons, self.triggers)
        return sliced(program, loop.instructions, wanted, unknown)

    def _compounding(self) -> list[Instruction]:
        """The products of a float with itself or a factor, which grow or fade as no counter does."""
        floats = self._writers(self.carried)
        return [
            each
            for each in self._causes(each for each in floats if each.type in FLOATS)
            if each.opcode in ("mul", "fma", "mad")
            and each.type in FLOATS
            and not all(map(_is_fixed, self._writers(registers(each.sources[:2]))))
        ]

    def _causes(self, instructions: Iterable[Instruction]) -> set[Instruction]:
        return self._program.backward(instructions, self._inside)

    def _within(self, instructions: Iterable[Instruction]) -> list[Instruction]:
        return [each for each in instructions if each in self._inside]

    def _writers(self, names: list[str]) -> list[Instruction]:
        return self._within(self._program.writers(names))

    def _producers(self, instruction: Instruction) -> list[Instruction]:
        return self._writers(instruction.reads)

    def _counter(self, register: Register) -> Counter | None:
        """Registers may be declared as bare bits, so the type is that of the arithmetic."""
        writers = self._writers([register.name])
        steps = (
            step for each in writers for step in (self._producers(each) if each.opcode == "mov" else [each])
        )
        kind = next((s.type for s in steps if s.type in ("f32", "f64")), f"s{8 * size(register.type)}")
        if self._erratic.isdisjoint(writers):
            return Counter(register.name, kind, None)
        modulus = self._modulus(writers) if kind[0] == "s" else None
        return None if modulus is None else Counter(register.name, kind, modulus)

    def _modulus(self, writers: list[Instruction]) -> Operand | None:
        allowed = "mov", "add", "sub", "selp", "setp"
        cycle = reachable(writers, lambda each: self._producers(each) if each.opcode in allowed else ())
        if not all(each.opcode in allowed for each in cycle):
            return None
        bounds = [
            bound + test.has("gt", "le") if isinstance(bound, int) else bound
            for test in cycle
            if test.opcode == "setp"
            for bound in test.sources
            if not self._writers(registers(bound))
        ]
        return bounds[0] if bounds and bounds.count(bounds[0]) == len(bounds) else None


def _carried(loop: Loop) -> list[Register]:
    """The numbers that the loop reads before it writes them."""
    read_first: dict[str, bool] = {}
    carried = {}
    for instruction in loop.instructions:
        for name in instruction.reads:
            read_first.setdefault(name, True)
        for result in elements(instruction.operands[0]) if instruction.has_result else ():
            if isinstance(result, Register) and read_first.setdefault(result.name, False):
                carried[result.name] = result
    return [register for register in carried.values() if register.type not in ("pred", "param")]


def _is_fixed(instruction: Instruction) -> bool:
    return instruction.opcode == "ld" and instruction.space == "param"


def _is_steady(instruction: Instruction) -> bool:
    return _is_fixed(instruction) or (instruction.opcode in _STEADY and not instruction.guard)


def _is_logic(instruction: Instruction) -> bool:
    return instruction.opcode in _PREDICATE_LOGIC and instruction.type == "pred"


def _is_poll(instruction: Instruction) -> bool:
    fresh = instruction.has("cas", "exch") or (instruction.opcode == "atom" and 0 in instruction.operands)
    fresh |= instruction.opcode == "ld" and instruction.has("volatile", "acquire", "relaxed", "cv", "cg")
    return fresh and loaded_space(instruction) is not None
