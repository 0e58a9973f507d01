"""How many trips a loop makes."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dvfsmodel.compiler.assume.expressions import Expression, Point, Values, counter_name, step_names


class Comparison(NamedTuple):
    left: Expression
    right: Expression
    is_order: bool  # not a test for equality

    @property
    def names(self) -> frozenset[str]:
        return self.left.names | self.right.names


@dataclass(eq=False)
class Loop:
    """What is known of the counters of one loop of `ptx.flow`."""

    first: int  # its instructions, counted in the order of the flow
    last: int
    carried: dict[str, Expression] = field(default_factory=dict)  # by register
    exit: Comparison | None = None

    @property
    def counter(self) -> str:
        return counter_name(self.first)

    @property
    def names(self) -> frozenset[str]:
        """All that its number of trips depends on."""
        tested = self.exit.names if self.exit else frozenset()
        return tested.union(*(step_names(value) for value in self.carried.values() if value.names <= tested))

    @property
    def steps(self) -> set[str]:
        return {name for value in self.carried.values() for name in step_names(value)}

    def trips(self, values: Values) -> int:
        if not self.exit:
            return 1
        points = (Point({**values, self.counter: trip}) for trip in (0, 1))
        gap, next_gap = (point(self.exit.left) - point(self.exit.right) for point in points)
        return max(-(gap // (next_gap - gap)), 0) + 1 if gap != next_gap else 1
