"""Grid-stride loops whose stride is a constant or a scalar, so that the grid has to match it."""

from dvfsmodel.compiler.assume.expressions import Expression, Point, Values, step_names
from dvfsmodel.compiler.assume.guards import largest
from dvfsmodel.compiler.assume.roles import Roles
from dvfsmodel.compiler.assume.usage import AXES
from dvfsmodel.compiler.occupancy import ceil_div

_LONGEST_REMAINDER = 8  # trips that unrolling leaves over


def _own_step(counter: Expression) -> frozenset[str]:
    """Nothing for a step that follows the grid by itself: a scalar in it is a pitch."""
    names = step_names(counter)
    return frozenset() if any(name.startswith("%nctaid") for name in names) else names


class Stride:
    """Along one axis, as in `for (i = blockIdx.x * 256 + threadIdx.x; i < n; i += 65536)`."""

    def __init__(self, roles: Roles, axis: int) -> None:
        self._block_index = f"%ctaid.{AXES[axis]}"
        self._last_thread = {f"%tid.{AXES[axis]}": roles.block[axis] - 1}
        self._loops = [loop for loop in roles.usage.loops if self._block_index in loop.names]
        self._counters = [
            value
            for loop in self._loops
            for value in loop.carried.values()
            if self._block_index in value.names
        ]
        self.scalars = {name for value in self._counters for name in _own_step(value)} & set(roles.scalars)

    def blocks(self, values: Values) -> int:
        """How many fill one step, or 0 if the loops do not share out a range. Unrolling adds longer steps."""
        found = (self._blocks(counter, values) for counter in self._counters)
        blocks = min((each for each in found if each is not None), default=0)
        is_triangular = any(
            abs(loop.trips(values) - loop.trips({**values, self._block_index: blocks})) > _LONGEST_REMAINDER
            for loop in self._loops
        )
        return 0 if is_triangular else blocks

    def spanning(self, blocks: int, names: set[str], values: Values) -> int:
        """The value of these scalars with which so many blocks fill one step."""
        return largest(lambda value: self.blocks({**values, **dict.fromkeys(names, value)}) <= blocks)

    def _blocks(self, counter: Expression, values: Values) -> int | None:
        by_trip, by_block, within_block = (
            Point({**values, **change})(counter) - Point(values)(counter)
            for change in ({counter.name: 1}, {self._block_index: 1}, self._last_thread)
        )
        if by_trip <= 0 or by_block <= 0:
            return None
        return ceil_div(by_trip, by_block) if within_block < by_block else 0
