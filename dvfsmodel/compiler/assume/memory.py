"""How far into its buffers and shared memory a launch reaches."""

from collections.abc import Iterable
from itertools import pairwise
from math import prod

from dvfsmodel.compiler.assume.expressions import LOADED, Point, Values
from dvfsmodel.compiler.assume.usage import AXES, Access, Usage
from dvfsmodel.compiler.seeded import INTEGER_LIMIT
from dvfsmodel.profiles.profile import Dim3
from dvfsmodel.ptx.syntax import Module

ONE: Dim3 = (1, 1, 1)
_WIDEST_ACCESS_BYTES = 16


def shape_values(grid: Dim3, block: Dim3) -> dict[str, int]:
    """The special registers of the first thread."""
    return _registers("nctaid", grid, 0) | _registers("ntid", block, 0)


def last_thread(usage: Usage, grid: Dim3, block: Dim3, scalars: Values) -> dict[str, int]:
    """The values of the last thread in its last trip of each loop."""
    values = {
        **scalars,
        **shape_values(grid, block),
        **_registers("ctaid", grid, -1),
        **_registers("tid", block, -1),
    }
    return values | usage.last_trips(values)


def reach_bytes(accesses: Iterable[Access], values: Values) -> int:
    point = Point(values)
    return max((abs(point(access.address)) + access.size_bytes for access in accesses), default=0)


class SharedMemory:
    def __init__(self, module: Module, usage: Usage) -> None:
        own = [variable for function in module.functions.values() for variable in function.variables]
        arrays = [variable for variable in (*module.variables, *own) if variable.space == "shared"]
        self._usage = usage
        self.is_dynamic = any(not array.size_bytes for array in arrays)
        self._dynamic: list[Access] = []
        self._static: list[tuple[list[Access], int]] = []  # what every thread does to an array, and its size
        for array in arrays:
            accesses = [access for access in usage.typical_accesses if array.name in access.address.names]
            if array.size_bytes:
                certain = [access for access in accesses if _is_certain(access, array.size_bytes)]
                self._static.append((certain, array.size_bytes))
            else:
                self._dynamic += accesses

    def holds_first_stores(self, block: Dim3) -> bool:
        """Whether each thread has a place of its own in the static arrays."""
        values = shape_values(ONE, block) | _registers("tid", block, -1)
        return all(
            reach_bytes([store], values) <= size_bytes and _is_one_to_one(store, block)
            for accesses, size_bytes in self._static
            for store in [access for access in accesses if access.is_store][:1]
        )

    def holds_block(self, block: Dim3) -> bool:
        """Whether, besides, the stores of an unrolled loop stay inside them."""
        values = shape_values(ONE, block) | _registers("tid", block, -1)
        return self.holds_first_stores(block) and all(
            reach_bytes((access for access in accesses if access.is_store), values) <= size_bytes
            for accesses, size_bytes in self._static
        )

    def holds_loops(self, block: Dim3, scalars: Values) -> bool:
        """Whether the static arrays are large enough for these scalars."""
        values = last_thread(self._usage, ONE, block, scalars)
        return all(reach_bytes(accesses, values) <= size_bytes for accesses, size_bytes in self._static)

    def dynamic_bytes(self, block: Dim3, scalars: Values) -> int:
        """Enough for every access, and at least one element a thread."""
        if not self.is_dynamic:
            return 0
        first = {**scalars, **shape_values(ONE, block), LOADED: INTEGER_LIMIT - 1}
        by_all = [access for access in self._dynamic if not access.is_selective]
        widest_bytes = max((access.size_bytes for access in self._dynamic), default=_WIDEST_ACCESS_BYTES)
        return max(
            reach_bytes(by_all, last_thread(self._usage, ONE, block, first)),
            reach_bytes(by_all, first | _registers("tid", block, -1)),
            reach_bytes(self._dynamic, first | self._usage.last_trips(first)),
            # Threads that were picked out may go on from the first one's place, as when they fill a halo.
            reach_bytes(self._dynamic, first) + widest_bytes * (prod(block) - 1),
        )


def _is_certain(access: Access, size_bytes: int) -> bool:
    """An address that is outside the array even for one thread alone was not followed rightly."""
    is_inside = reach_bytes([access], shape_values(ONE, ONE)) <= size_bytes
    return is_inside and not access.is_selective and LOADED not in access.address.names


def _is_one_to_one(store: Access, block: Dim3) -> bool:
    """False where the rows of `tile[ty][tx]` are shorter than the block's."""
    values = shape_values(ONE, block)
    origin = Point(values)(store.address)
    strides = [Point(values | {f"%tid.{letter}": 1})(store.address) - origin for letter in AXES]
    nested = sorted(
        (stride, side) for stride, side in zip(strides, block, strict=True) if stride > 0 and side > 1
    )
    return all(stride * side <= outer for (stride, side), (outer, _) in pairwise(nested))


def _registers(name: str, shape: Dim3, change: int) -> dict[str, int]:
    return {f"%{name}.{axis}": size + change for axis, size in zip(AXES, shape, strict=True)}
