"""The comparisons that plain arithmetic decides, and that arithmetic."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from dvfsmodel.emulator.analysis.program import Program
from dvfsmodel.ptx.formats import FLOATS
from dvfsmodel.ptx.syntax import Instruction, symbols

_ARITHMETIC = frozenset(
    {"mov", "add", "sub", "mul", "mad", "fma", "div", "rem", "neg", "abs", "min", "max", "mul24", "mad24"}
    | {"shl", "shr", "shf", "and", "or", "xor", "not", "bfe", "bfi", "prmt", "popc", "clz", "cvt", "sqrt"}
    | {"setp", "selp"}
)
_MOST_TESTS = 32


class Slice(NamedTuple):
    tests: list[Instruction]
    steps: list[Instruction]  # the tests and all that they need, in the order of the flow
    inputs: set[str]  # registers that the steps read
    symbols: set[str]


def is_arithmetic(instruction: Instruction) -> bool:
    return instruction.opcode in _ARITHMETIC and not instruction.guard


def is_test(instruction: Instruction) -> bool:
    return instruction.opcode == "setp" and not instruction.type.endswith("x2")


def is_float_test(instruction: Instruction) -> bool:
    return is_test(instruction) and instruction.type in FLOATS


def sliced(
    program: Program,
    code: list[Instruction],
    wanted: Collection[Instruction],
    unknown: Iterable[Instruction],
    also: Iterable[Instruction] = (),
) -> Slice:
    """The `wanted` comparisons in `code` that hang on nothing `unknown`, and the steps to `also`."""
    inside = set(code)
    tainted = program.forward(unknown, inside)
    tests = [each for each in code if each in wanted and is_test(each) and each not in tainted][:_MOST_TESTS]
    known = set(filter(is_arithmetic, inside - tainted))
    starts = known.intersection([*tests, *also]) if tests else ()
    needed = program.backward(starts, known)
    steps = [each for each in code if each in needed]
    inputs = {name for each in steps for name in each.reads}
    return Slice(tests, steps, inputs, {name for each in steps for name in symbols(each.sources)})
