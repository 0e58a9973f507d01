"""The limits that constant pitches put on sizes, as `a[row * 1000 + col]` does on `col < n`."""

from collections.abc import Iterator

from dvfsmodel.compiler.assume.expressions import LOADED, Expression, Point, Values
from dvfsmodel.compiler.assume.guards import Guard
from dvfsmodel.compiler.assume.loops import Loop
from dvfsmodel.compiler.assume.roles import Roles
from dvfsmodel.compiler.assume.usage import AXES, Access

_NARROWEST_ROW = 32  # elements; a smaller step may be a window's, and windows overlap
_MOST_UNROLLED = 16  # a loop that takes longer steps shares out a range, and counts no rows
_LARGE = 1 << 20


class Pitches:
    """`values` are those of the first thread of a planned launch."""

    def __init__(self, roles: Roles, guards: list[Guard], values: Values) -> None:
        self._roles, self._guards, self._values = roles, guards, dict(values)
        self._sizes = {name for guard in guards for name in guard.sizes} | roles.loop_counts | roles.totals
        self._accesses = [access for access in roles.accesses if LOADED not in access.address.names]

    def largest_sizes(self) -> dict[str, int]:
        """By scalar: beyond this, one row would run into the next."""
        largest: dict[str, int] = {}
        for access in self._accesses:
            for name, inner, step_bytes in self._steps_by_size(access):
                wide = (
                    pitch for pitch in self._pitches(access, inner) if pitch >= _NARROWEST_ROW * step_bytes
                )
                if step_bytes > 0 and (pitch := min(wide, default=0)):
                    largest[name] = min(round(pitch / step_bytes), largest.get(name, _LARGE << 20))
        return largest

    def most_blocks(self, axis: int) -> int | None:
        """Beyond this, a block would store where another does."""
        name, inner = f"%ctaid.{AXES[axis]}", {f"%ctaid.{AXES[axis]}"}
        counts = (
            pitch // step
            for access in self._accesses
            if access.is_store and (step := self._step(access.address, name, self._values)) > 0
            for pitch in self._pitches(access, inner)
            if pitch > step and pitch % step == 0
        )
        return min(counts, default=None)

    def _steps_by_size(self, access: Access) -> Iterator[tuple[str, set[str], float]]:
        """A size, the indices that run up to it, and how many bytes further each unit takes the access."""
        address, values = access.address, self._values
        for guard in self._guards:
            indices = {f"%{index}.{AXES[guard.axis]}" for index in ("tid", "ctaid")}
            moves = {name: guard.index(values | {name: 1}) - guard.index(values) for name in indices}
            steps = {self._step(address, name, values) / by for name, by in moves.items() if by > 0}
            for size in guard.sizes if len(steps) == 1 else ():
                near, far = (Point(values | {size: each})(guard.bound) for each in (_LARGE, 2 * _LARGE))
                yield size, indices, min(steps) * (far - near) / _LARGE
        for loop, sizes in self._roles.counted.items():
            for size in sorted(sizes) if loop.counter in address.names else ():
                yield (
                    size,
                    {loop.counter},
                    self._step(address, loop.counter, values) * self._trips(loop, size),
                )

    def _trips(self, loop: Loop, size: str) -> float:
        """For each unit of the size: a quarter, if it is unrolled four times."""
        near, far = (loop.trips(self._values | {size: each}) for each in (_LARGE, 2 * _LARGE))
        return (far - near) / _LARGE

    def _pitches(self, access: Access, inner: set[str]) -> list[int]:
        """The steps of the other indices that no scalar changes. A load's loop over taps sets no pitch."""
        roles, values = self._roles, self._values
        changed = values | {
            name: 3 * values[name] + 1 for name in values if name in roles.scalars or "ctaid" in name
        }

        def step(index: str) -> int:
            first = self._step(access.address, index, values)
            return first if first == self._step(access.address, index, changed) else 0

        threads = {f"%tid.{AXES[axis]}": side for axis, side in enumerate(roles.block) if side > 1}
        fixed = (loop for loop in roles.usage.loops if access.is_store and loop not in roles.counted)
        loops = {loop.counter for loop in fixed if loop.trips(values) > 1}
        pitches = [step(name) for name in (threads.keys() | loops) & access.address.names - inner]
        for loop, sizes in roles.counted.items():
            trips = min(self._trips(loop, each) for each in sizes)
            if loop.counter in access.address.names - inner and trips >= 1 / _MOST_UNROLLED:
                pitches.append(round(step(loop.counter) * trips))
        pitches += map(
            step, access.address.names.intersection(roles.scalars) - self._sizes
        )  # a plane's number
        # A block that goes on where its threads end starts no new row.
        tiles = {side * step(name) for name, side in threads.items()}
        blocks = {f"%ctaid.{AXES[axis]}" for axis in roles.axes} - inner
        return pitches + [each for each in map(step, blocks) if each not in tiles]

    @staticmethod
    def _step(address: Expression, index: str, values: Values) -> int:
        """Zero for one that is not steady, such as that of `i % 8`."""
        first, second, far = (Point({**values, index: each})(address) for each in (0, 1, 37))
        return second - first if far - first == 37 * (second - first) else 0
