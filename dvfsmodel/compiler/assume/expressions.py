"""Integer expressions over a kernel's indices, scalars and loop counters, and their values."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

Values = Mapping[str, int]

LOADED = "loaded"  # whatever comes from memory, or from arithmetic that is not followed
DEEPEST_EXPRESSION = 60
_WRAPPING = "wrap", "rem", "and", "xor"
_HUGE = 2**128  # values do not wrap round, and a hash function would otherwise grow them without end

OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda left, right: left // (right or 1),
    "rem": lambda left, right: left % (right or 1),
    "shl": lambda left, right: left << right % 64,
    "shr": lambda left, right: left >> right % 64,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "wrap": lambda value, highest: value % (highest + 1 or 1),  # as in `slot < highest ? slot + 1 : 0`
}


@dataclass(eq=False)
class Expression:
    operation: str  # one of OPERATIONS, or "constant", "name" or "carried"
    operands: tuple["Expression", ...] = ()
    constant: int = 0
    name: str = ""  # for a value carried round a loop, the name of the loop's counter
    names: frozenset[str] = frozenset()  # all that it depends on
    depth: int = 0
    following: "Expression | None" = field(default=None, repr=False)  # what is carried into the next trip


def constant(value: int) -> Expression:
    return Expression("constant", constant=value)


def named(name: str) -> Expression:
    return Expression("name", name=name, names=frozenset({name}))


def combined(operation: str, left: Expression, right: Expression) -> Expression:
    if (depth := max(left.depth, right.depth) + 1) > DEEPEST_EXPRESSION:
        return named(LOADED)
    return Expression(operation, (left, right), names=left.names | right.names, depth=depth)


def carried(start: Expression, counter: str) -> Expression:
    """A register that a loop changes. It is taken to move by as much in each trip as in the first."""
    return Expression("carried", (start,), name=counter, names=start.names | {counter}, depth=start.depth + 1)


def step_names(value: Expression) -> frozenset[str]:
    """What the amount that a loop adds to a carried value depends on."""
    names: frozenset[str] = frozenset()
    link = value.following
    while link and link.operation in ("add", "sub"):
        step, link = sorted(link.operands, key=lambda operand: value.name in operand.names)
        names |= step.names
    return names if link is value else frozenset()


class Point:
    """One thread in one trip of each loop. A name without a value is zero."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self._known: dict[Expression, int] = {}
        self._first_trip: Point | None = None

    def __call__(self, expression: Expression) -> int:
        if expression not in self._known:
            self._known[expression] = self._evaluate(expression)
        return self._known[expression]

    def _evaluate(self, expression: Expression) -> int:
        if expression.operation == "constant":
            return expression.constant
        if expression.operation == "name":
            return self._values.get(expression.name, 0)
        if expression.operation != "carried":
            left, right = expression.operands
            return max(-_HUGE, min(OPERATIONS[expression.operation](self(left), self(right)), _HUGE))
        [start], trip = expression.operands, self._values.get(expression.name, 0)
        if not (trip and expression.following):
            return self(start)
        if self._first_trip is None:
            self._first_trip = Point(
                {name: value for name, value in self._values.items() if not is_counter(name)}
            )
        value = self(start) + trip * (self._first_trip(expression.following) - self._first_trip(start))
        operation, operands = expression.following.operation, expression.following.operands
        if operation in _WRAPPING and not operands[1].names:  # the furthest that it has been by this trip
            return (
                min(abs(value), operands[1].constant - (operation == "rem"))
                if operands[1].constant > 0
                else value
            )
        return value


def counter_name(first_instruction: int) -> str:
    return f"loop {first_instruction}"


def is_counter(name: str) -> bool:
    return name.startswith("loop ")


def varies(expression: Expression) -> bool:
    """Whether it differs between threads or trips."""
    return any(name == LOADED or name.startswith(("%tid", "%ctaid", "loop ")) for name in expression.names)
