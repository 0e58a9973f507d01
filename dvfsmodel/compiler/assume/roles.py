"""What each integer scalar of a kernel is for, and a first value that suits that."""

import re
from collections.abc import Mapping
from math import log2, prod

from dvfsmodel.compiler.assume.expressions import Expression, Point, Values
from dvfsmodel.compiler.assume.loops import Loop
from dvfsmodel.compiler.assume.memory import ONE, shape_values
from dvfsmodel.compiler.assume.usage import AXES, Access, Usage
from dvfsmodel.profiles.profile import Dim3

TRIPS = 1024  # of a nest of loops together: enough for the loop to outweigh the code around it
EXTENT = 1024
PARTS = 8  # what one scalar splits another into, as heads split channels

# Where the arithmetic cannot tell, the name does.
_EXTENT_NAME = re.compile(r"(?i)(^|\.)([mnhw]|n_\w+|num\w+)$|(size|len|length|count|width|height|rows|cols)$")
_OFFSET_NAME = re.compile(r"(?i)offset$|^(start|begin|first|border)")
_BLOCK_NAME = re.compile(r"(?i)^(block_?(size|dim)|threads_?per_?block)$")


class Roles:
    """`names` has the name of each integer scalar, and `element_bytes` the stride of each pointer."""

    def __init__(self, usage: Usage, names: Mapping[str, str], element_bytes: Values, block: Dim3) -> None:
        self.usage, self.scalars, self.element_bytes, self.block = usage, list(names), element_bytes, block
        self._names = names
        self.axes = usage.axes("ctaid")
        self.accesses: dict[Access, str] = {  # those of global memory, each with its pointer
            access: pointer
            for access in usage.typical_accesses
            for pointer in access.address.names & element_bytes.keys()
        }
        counts = {loop: found for loop in usage.loops if (found := self._counts(loop))}
        # A loop that strides by the grid, or splits its range by it, shares one total among the blocks.
        spread = [loop for loop in counts if any(name.startswith("%nctaid") for name in loop.names)]
        self.totals = {name for loop in spread for name in counts[loop]}
        self.counted = {loop: found - self.totals for loop, found in counts.items() if found - self.totals}
        self.loop_counts = {name for found in self.counted.values() for name in found}
        self.pitches = (usage.used_as("factor") | self._planes()).intersection(names)
        self.pitches -= (
            usage.used_as("divisor", "splitter") | self._called(_OFFSET_NAME) | self._called(_BLOCK_NAME)
        )

    def first_values(self, threads: int) -> dict[str, int]:
        """Of the uses that a scalar has, the last in this list decides."""
        uses = [
            (set(self.scalars), 1),
            (self.usage.used_as("addend") - self.usage.used_as("factor"), 0),
            (self._called(_EXTENT_NAME), EXTENT),
            (self.usage.used_as("divisor", "limit", "split", "range"), EXTENT),
            (self.usage.used_as("matched") - self.usage.used_as("divisor"), 1),
            (self.usage.used_as("splitter"), PARTS),
            (self._called(_OFFSET_NAME), 0),
            (self._called(_BLOCK_NAME), prod(self.block)),
            (self.totals, 1 << round(log2(threads))),
        ]
        return {name: value for names, value in uses for name in self.scalars if name in names}

    def loop_count(self) -> int:
        """One value for all loop counts, such that the deepest nest makes about `TRIPS` trips."""
        nests = [self.nest(loop) for loop in self.counted]
        factors = [
            max(len(nest), len({name for loop in nest for name in self.counted[loop]})) for nest in nests
        ]
        return 1 << max(int(log2(TRIPS)) // max(factors, default=1), 2)

    def idle_sizes(self) -> list[str]:
        """Those that are named like sizes but steer no address or branch, as the rows of a tiled product."""
        steering = {name for access in self.usage.accesses for name in access.address.names}
        steering.update(*(comparison.names for comparison in self.usage.comparisons))
        steering.update(*(loop.steps for loop in self.usage.loops))
        return sorted(self._called(_EXTENT_NAME) - steering)

    def axes_of(self, expression: Expression) -> list[int]:
        return [axis for axis in self.axes if f"%ctaid.{AXES[axis]}" in expression.names]

    def nest(self, inner: Loop) -> list[Loop]:
        """This counted loop and those around it."""
        return [loop for loop in self.counted if loop.first <= inner.first and inner.last <= loop.last]

    def probe(self, value: int) -> dict[str, int]:
        """The first thread of a grid of one block, with every scalar at this value."""
        return dict.fromkeys(self.scalars, value) | shape_values(ONE, self.block)

    def _called(self, pattern: re.Pattern[str]) -> set[str]:
        return {key for key, name in self._names.items() if pattern.search(name)}

    def _counts(self, loop: Loop) -> set[str]:
        """The scalars that lengthen the loop as they grow, unlike its start and its step."""
        probe = self.probe(16)
        return {
            name
            for name in loop.names.intersection(self.scalars)
            if loop.trips(probe | {name: 1 << 20}) > loop.trips(probe | {name: 1 << 8})
        }

    def _planes(self) -> set[str]:
        """The scalars that part one buffer, as in `a[i]`, `a[i + n]` and `a[i + 2 * n]`."""
        planes, origin = set(), Point(self.probe(0))
        for name in self.usage.used_as("addend").intersection(self.scalars):
            moved = Point(self.probe(0) | {name: 1})
            steps = {
                (pointer, moved(access.address) - origin(access.address))
                for access, pointer in self.accesses.items()
            }
            if len(steps) > len(dict(steps)) and min(step for _, step in steps) >= 0:
                planes.add(name)
        return planes
