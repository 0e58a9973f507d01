"""The ties between a kernel's sizes and its grid, such as `i < n`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from dvfsmodel.compiler.assume.expressions import (
    LOADED,
    Expression,
    Point,
    Values,
    combined,
    constant,
    named,
    varies,
)
from dvfsmodel.compiler.assume.roles import Roles
from dvfsmodel.compiler.assume.usage import AXES

_FAR_BLOCK = 1 << 20
_LARGEST_SIZE = 1 << 40
_SOME_PITCH = 1024


@dataclass(frozen=True)
class Guard:
    """A block has work to do while the index of its first thread is below the bound."""

    axis: int
    index: Callable[[Values], int]
    bound: Expression
    sizes: tuple[str, ...]  # the scalars that raise the bound

    def index_at(self, block: int, values: Values) -> int:
        """A first block that starts below zero, in a halo, is taken to start at zero."""
        name = f"%ctaid.{AXES[self.axis]}"
        return self.index({**values, name: block}) - min(self.index({**values, name: 0}), 0)

    def advances(self, values: Values) -> bool:
        """False for an index that wraps round, such as `i % width`, or that falls."""
        near, far = (self.index_at(block, values) for block in (_FAR_BLOCK, 2 * _FAR_BLOCK))
        return near > 64 and far > 1.5 * near

    def has_work(self, values: Values) -> bool:
        return self.advances(values) and _value(self.bound, values) > 0

    def blocks(self, values: Values) -> int:
        """How many it takes to reach the bound."""
        bound = Point(values)(self.bound)
        return largest(lambda block: self.index_at(block, values) < bound) + 1

    def last_with_work(self, values: Values) -> dict[str, int]:
        """The index of the last thread of a block that is still below the bound."""
        name, bound = f"%tid.{AXES[self.axis]}", _value(self.bound, values)
        return {
            name: largest(
                lambda thread: thread <= values[name] and self.index({**values, name: thread}) < bound
            )
        }

    def largest_size(self, sizes: list[str], blocks: int, values: Values) -> int:
        """The largest value, one for all these sizes, that so many blocks cover."""

        def is_covered(size: int) -> bool:
            trial = {**values, **dict.fromkeys(sizes, size)}
            return Point(trial)(self.bound) <= self.index_at(blocks, trial)

        return max(largest(is_covered), 1)


def find_guards(roles: Roles) -> list[Guard]:
    """Those that the kernel tests, then those that its addresses imply for the other axes."""
    probe = roles.probe(2)
    tested = [guard for guard in _tested(roles) if guard.advances(probe)]
    sized_axes = {guard.axis for guard in tested if guard.sizes}
    implied = [guard for guard in _implied(roles) if guard.axis not in sized_axes and guard.advances(probe)]
    unique: dict[tuple[int, tuple[str, ...]], Guard] = {}
    for guard in tested + implied:
        unique.setdefault((guard.axis, guard.sizes), guard)
    return list(unique.values())


def _tested(roles: Roles) -> Iterator[Guard]:
    probe = roles.probe(64)
    for left, right, is_order in roles.usage.typical_comparisons:
        for index, bound in (left, right), (right, left):
            if not is_order or varies(bound) or LOADED in index.names or not roles.axes_of(index):
                continue
            level = _value(bound, probe)
            read = [name for name in roles.scalars if name in bound.names]
            sizes = tuple(name for name in read if _value(bound, probe | {name: 1 << 20}) > 2 * abs(level))
            is_constant = not bound.names and index.names.isdisjoint(roles.scalars)
            guard = Guard(roles.axes_of(index)[-1], partial(_value, index), bound, sizes)
            is_sized = sizes and index.names.isdisjoint(set(sizes) - roles.usage.used_as("divisor"))
            if is_sized or (is_constant and guard.blocks(probe) > 2):  # else it tests for the first rows
                yield guard


def _implied(roles: Roles) -> Iterator[Guard]:
    """In `a[row * pitch + column]` the columns end at the pitch, and the rows at a size that is not used."""
    idle = roles.idle_sizes()
    for access, pointer in roles.accesses.items():
        pitches = roles.pitches & access.address.names
        element = combined("div", access.address, constant(roles.element_bytes[pointer]))
        axes = roles.axes_of(element)
        if LOADED in element.names or len(pitches) > 1:
            continue
        if not pitches and len(axes) == 1:
            for size in idle if len(idle) == 1 else _lengths(roles, pointer):
                yield Guard(axes[0], partial(_value, element), named(size), (size,))
        if not pitches and axes == [0, 1] and access.is_store:
            yield from _built_in_square(element, roles.probe(0))
        for pitch in pitches:
            is_square = roles.pitches == {pitch} and len(axes) == 2
            for axis in axes:
                yield Guard(axis, partial(_column, element, pitch), named(pitch), (pitch,))
                for size in idle if len(idle) == 1 else [pitch] * is_square:
                    yield Guard(axis, partial(_row, element, pitch), named(size), (size,))


def _built_in_square(element: Expression, first: Values) -> Iterator[Guard]:
    """In `a[y * 4096 + x]` the constant is the width, and for want of another the height too."""
    index = partial(_value, combined("sub", element, constant(_value(element, first))))
    width, columns = index({**first, "%tid.y": 1}), index({**first, "%ctaid.x": 1})
    if 0 < columns < width:
        yield Guard(0, index, constant(width), ())
        yield Guard(1, index, constant(width * width), ())


def _lengths(roles: Roles, pointer: str) -> list[str]:
    """The length of a buffer that every block goes through whole, as all bodies are in an N-body kernel."""
    lengths = {
        name
        for access, base in roles.accesses.items()
        if base == pointer and not roles.axes_of(access.address) and LOADED not in access.address.names
        for loop, counts in roles.counted.items()
        if loop.counter in access.address.names
        for name in counts
    }
    return list(lengths) if len(lengths) == 1 else []


def _value(expression: Expression, values: Values) -> int:
    return Point(values)(expression)


def _column(element: Expression, pitch: str, values: Values) -> int:
    return _value(element, {**values, pitch: 0})


def _row(element: Expression, pitch: str, values: Values) -> int:
    return (_value(element, {**values, pitch: _SOME_PITCH}) - _column(element, pitch, values)) // _SOME_PITCH


def largest(holds: Callable[[int], bool]) -> int:
    """The largest number for which it holds, given that it holds for all below that. Zero if for none."""
    low, high = 0, 1
    while high < _LARGEST_SIZE and holds(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
