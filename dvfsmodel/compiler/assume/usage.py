"""What a kernel does with its indices and scalars, from one pass over its blocks."""

from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from dvfsmodel.compiler.assume.expressions import (
    LOADED,
    OPERATIONS,
    Expression,
    Point,
    Values,
    carried,
    combined,
    constant,
    is_counter,
    named,
    step_names,
    varies,
)
from dvfsmodel.compiler.assume.loops import Comparison, Loop
from dvfsmodel.compiler.assume.typical import typical
from dvfsmodel.ptx import flow
from dvfsmodel.ptx.formats import FLOATS, size
from dvfsmodel.ptx.syntax import (
    Address,
    Function,
    Instruction,
    Module,
    Operand,
    Register,
    Symbol,
    elements,
    symbols,
)

AXES = "xyz"


class Access(NamedTuple):
    address: Expression
    type: str
    size_bytes: int
    is_store: bool
    is_selective: bool  # only some threads of a block make it


def slot(symbol: str, offset: int) -> str:
    """The name of the scalar at this place in a parameter or variable."""
    return f"{symbol}+{offset}"


class Usage:
    def __init__(self, module: Module) -> None:
        self.comparisons: list[Comparison] = []
        self.accesses: list[Access] = []
        self.slots: dict[str, str] = {}  # the type that each is loaded as
        self._parts: dict[str, set[str]] = {}
        self.loops: list[Loop] = []
        callees = [function for function in module.functions.values() if function is not module.kernel]
        self.callee_symbols = {name for function in callees for name in _symbols(function)}
        self.symbols = self.callee_symbols | _symbols(module.kernel)
        self._scalar_homes = {variable.name for variable in (*module.kernel.parameters, *module.variables)}
        self._scalar_homes -= {variable.name for variable in module.variables if variable.initial}
        self._scalar_homes -= {variable.name for variable in module.variables if variable.space == "shared"}
        self._inclusive: set[Comparison] = set()  # those that part a <= b from a > b
        self._values: dict[str, Expression] = {}
        self._tests: dict[str, list[Comparison]] = {}
        kernel = flow.control_flow(module.kernel)
        lengths = (len(block.instructions) for block in kernel.blocks)
        self._starts = dict(zip(kernel.blocks, accumulate(lengths, initial=0), strict=False))
        self._selective_until = 0
        self._walk(kernel.body, {})

    @cached_property
    def typical_accesses(self) -> list[Access]:
        return typical(self.accesses, lambda each: (each.address.names, *each[1:]))

    @cached_property
    def typical_comparisons(self) -> list[Comparison]:
        return typical(self.comparisons, lambda each: (each.left.names, each.right.names, each.is_order))

    def used_as(self, *parts: str) -> set[str]:
        """The names that play any of these parts, where `i` varies and `a` and `b` do not.

        factor: i * a    addend: i + a    limit: i < a    matched: loaded == a    divisor: i / a
        split, splitter: a / b    range: where a search starts    tiled, rank: times a block's or grid's size
        number: in any arithmetic but a sum    texture: a handle    cvt, cvta: an operand of that opcode
        """
        return {name for part in parts for name in self._parts.get(part, ())}

    def axes(self, index: str) -> list[int]:
        """Along which it reads `tid` or `ctaid`. Cooperative groups read all three, but only for a rank."""
        read = [axis for axis, letter in enumerate(AXES) if f"%{index}.{letter}" in self.symbols]
        if f"%{index}.z" not in self.used_as("rank"):
            return read
        return [axis for axis in read if not axis or f"%ctaid.{AXES[axis]}" in self.used_as("tiled")]

    def last_trips(self, values: Values) -> dict[str, int]:
        return {loop.counter: loop.trips(values) - 1 for loop in self.loops}

    def _walk(self, body: list[flow.BasicBlock | flow.Loop], inside: dict[flow.Loop, Loop]) -> None:
        for item in body:
            if isinstance(item, flow.Loop):
                loop = self._enter(item)
                self._walk(item.body, inside | {item: loop})
                self._leave(loop)
                continue
            for instruction in item.instructions:
                tests = self._tests.get(instruction.guard.name, []) if instruction.guard else []
                is_selective = any(map(_selects_threads, tests))
                if instruction is not item.jump:
                    self._follow(instruction, is_selective or self._starts[item] < self._selective_until)
            if is_selective and item.targets:
                targets = (self._starts[each] for each in item.successors)
                self._selective_until = max(self._selective_until, *targets)
            for around, loop in inside.items():
                if not around.members.issuperset(item.successors):
                    loop.exit = next((test for test in tests if loop.counter in test.names), loop.exit)

    def _enter(self, found: flow.Loop) -> Loop:
        first = self._starts[found.header]
        loop = Loop(first, first + len(found.instructions) - 1)
        written = {name for inner in found.instructions for name in inner.writes}
        loop.carried = {
            name: carried(self._values[name], loop.counter) for name in sorted(written & self._values.keys())
        }
        self._values |= loop.carried
        self.loops.append(loop)
        return loop

    def _leave(self, loop: Loop) -> None:
        for name, value in loop.carried.items():
            value.following = self._values.get(name)
            self._note("factor", step_names(value))  # in effect, times the trips
            self._values[name] = value.operands[0]

    def _follow(self, instruction: Instruction, is_selective: bool) -> None:
        results = [named(LOADED)] * len(instruction.writes)
        if instruction.addresses:
            results = self._access(instruction, is_selective) or results
        elif instruction.opcode == "setp" or instruction.type == "pred":
            tests = [test for name in instruction.reads for test in self._tests.get(name, ())][:8]
            if instruction.opcode == "setp" and instruction.type not in FLOATS:
                left, right = map(self._value, instruction.sources[:2])
                tests.insert(0, self._compare(left, right, is_order=not instruction.has("eq", "ne")))
                self._inclusive.update(tests[: instruction.has("le", "gt", "ls", "hi")])
            self._tests |= dict.fromkeys(instruction.writes, tests)
        elif len(results) == 1 and not FLOATS.intersection(instruction.types):
            results = [self._arithmetic(instruction)]
        self._values |= zip(instruction.writes, results, strict=False)

    def _access(self, instruction: Instruction, is_selective: bool) -> list[Expression]:
        """Note it, and return the scalars that it loads, if those are what it loads."""
        item_bytes = size(instruction.type)
        count = next((int(word[1:]) for word in instruction.modifiers if word in ("v2", "v4", "v8")), 1)
        for place in instruction.addresses:
            if instruction.opcode in ("tex", "tld4", "suld", "sust"):
                self._note("texture", self._value(elements(place.base)[0]).names)
                continue
            address = self._value(place)
            if instruction.opcode == "ld" and len(address.names) == 1 and address.names <= self._scalar_homes:
                [home], offset = address.names, Point({})(address)
                slots = [slot(home, offset + item * item_bytes) for item in range(count)]
                self.slots |= dict.fromkeys(slots, instruction.type)
                return list(map(named, slots))
            is_store = instruction.opcode != "ld" and place is instruction.addresses[0]
            self.accesses.append(
                Access(address, instruction.type, item_bytes * count, is_store, is_selective)
            )
        return []

    def _arithmetic(self, instruction: Instruction) -> Expression:
        opcode = instruction.opcode.removesuffix("24")
        match opcode, list(map(self._value, instruction.sources)):
            case "selp", [first, second, _] if ring := self._ring(instruction, first, second):
                return ring
            case (("mov" | "cvt" | "cvta" | "abs" | "selp" | "shfl"), [value, *_]):
                self._note(opcode, value.names)
                return value
            case "neg", [value]:
                return combined("sub", constant(0), value)
            case "not", [value]:
                return combined("sub", constant(-1), value)
            case "mad", [left, right, addend]:
                return self._combine("add", self._combine("mul", left, right), addend)
            case "bfi", [inserted, base, position, _]:
                return combined("or", combined("shl", inserted, position), base)
            case "bfe", [value, position, length]:
                field_size = combined("shl", constant(1), length)
                return combined("rem", combined("shr", value, position), field_size)
            case "mul", [left, right] if instruction.has("hi"):  # how division by a constant is done
                return combined(
                    "div", combined("mul", left, right), constant(1 << 8 * size(instruction.type))
                )
            case _, [left, right] if opcode in OPERATIONS:
                return self._combine(opcode, left, right)
        return named(LOADED)

    def _ring(self, choice: Instruction, *values: Expression) -> Expression | None:
        """A counter that goes back to zero at a constant."""
        zero, value = sorted(values, key=lambda each: len(each.names))
        match self._tests.get(choice.reads[-1]):
            case [Comparison(left, right, _) as test] if (
                left.names == value.names and not right.names | zero.names
            ):
                is_ring = any(map(is_counter, value.names)) and Point({})(zero) == 0
                highest = (
                    Point({})(right) - (test not in self._inclusive) + Point({})(value) - Point({})(left)
                )
                return combined("wrap", value, constant(highest)) if is_ring and highest > 0 else None
        return None

    def _combine(self, operation: str, left: Expression, right: Expression) -> Expression:
        if operation in ("div", "rem"):
            self._note("divisor" if varies(left) else "splitter", right.names)
            self._note("split", frozenset() if varies(left) else left.names)
        elif operation == "min":
            self._compare(left, right, is_order=True)
        for fixed, other in (left, right), (right, left):
            if operation == "mul" and other.names and not varies(fixed):
                self._note("factor", fixed.names)
            elif (
                operation in ("add", "sub")
                and varies(other)
                and not varies(fixed)
                and other.names != {LOADED}
            ):
                self._note("addend", fixed.names)
            if (
                operation == "mul"
                and fixed.names
                and all(name.startswith(("%ntid", "%nctaid")) for name in fixed.names)
            ):
                is_tiled = other.name == fixed.name.replace("ntid", "ctaid") != ""
                self._note("tiled" if is_tiled else "rank", other.names)
        if operation not in ("add", "sub"):
            self._note("number", left.names | right.names)
        return combined(operation, left, right)

    def _compare(self, left: Expression, right: Expression, *, is_order: bool) -> Comparison:
        self.comparisons.append(Comparison(left, right, is_order))
        for fixed, other in (left, right), (right, left):
            if is_order and varies(other) and not varies(fixed):
                self._note("limit", fixed.names)
            elif LOADED in other.names and not varies(fixed):
                self._note("matched", fixed.names)
        if all(any(map(is_counter, side.names)) for side in (left, right)):  # as in a binary search
            self._note("range", (left.names | right.names) - self.used_as("factor"))
        return self.comparisons[-1]

    def _note(self, part: str, names: frozenset[str]) -> None:
        self._parts.setdefault(part, set()).update(names)

    def _value(self, operand: Operand) -> Expression:
        match operand:
            case Register(name):
                return self._values.get(name) or named(LOADED)
            case Symbol("WARP_SZ"):
                return constant(32)
            case Symbol("%laneid"):
                return combined("rem", named("%tid.x"), constant(32))
            case Symbol(name):
                return named(name)
            case Address(base, offset):
                return combined("add", self._value(base), constant(offset))
            case int(value):
                return constant(value)
        return named(LOADED)


def _symbols(function: Function) -> set[str]:
    return {name for instruction in function.instructions for name in symbols(instruction.operands)}


def _selects_threads(test: Comparison) -> bool:
    reads = {name.partition(".")[0] for name in test.names}
    return "%tid" in reads and "%ctaid" not in reads
