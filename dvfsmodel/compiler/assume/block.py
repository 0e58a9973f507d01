"""A block shape that the kernel was written for."""

from collections.abc import Sequence
from math import prod

from dvfsmodel.compiler.assume.expressions import Expression, Point
from dvfsmodel.compiler.assume.memory import SharedMemory
from dvfsmodel.compiler.assume.usage import AXES, Usage
from dvfsmodel.compiler.launch import dim3
from dvfsmodel.compiler.limits import MOST_THREADS, BlockLimits
from dvfsmodel.profiles.profile import WARP_THREADS, Dim3

USUAL_THREADS = 256
FEWEST_THREADS = 16
_SIDES = [1 << power for power in range(MOST_THREADS.bit_length())]
_LARGE_SCALAR = 1 << 20


def assume_block(
    usage: Usage, shared: SharedMemory, limits: BlockLimits, hints: Sequence[Sequence[int]]
) -> Dim3:
    """`hints` are shapes that the file itself suggests. Among a template's, some suit other instances."""
    if limits.required:
        return limits.required
    hinted = [block for hint in hints if len(hint) <= 3 and min(hint) > 0 and (block := dim3(hint, "block"))]
    asserted = _asserted_sides(usage)

    def is_allowed(block: Dim3) -> bool:
        return not limits.objection(block) and all(block[axis] == side for axis, side in asserted.items())

    hinted = [block for block in hinted if is_allowed(block) and shared.holds_first_stores(block)]
    axes = usage.axes("tid") or [0]
    is_built_in = not any(f"%ntid.{letter}" in usage.symbols for letter in AXES)
    tile = _tile(usage, axes) if is_built_in else None
    if hinted := [block for block in hinted if not tile or all(block[axis] <= tile[axis] for axis in axes)]:
        return max(hinted, key=prod)

    if usage.axes("ctaid") and not usage.axes("tid"):  # further warps would only repeat the first one's work
        return min(WARP_THREADS, limits.launch_bound or WARP_THREADS), 1, 1
    # A kernel that never asks for the block's size was written for one: its tile, its bound or its arrays'.
    written_for = [tile, (limits.launch_bound or 0, 1, 1) if axes == [0] else None]
    for block in written_for if is_built_in else ():
        is_plausible = block and WARP_THREADS <= prod(block) == (limits.launch_bound or prod(block))
        if block and is_plausible and is_allowed(block) and shared.holds_block(block):
            return block
    allowed = list(filter(is_allowed, _shapes(axes, asserted))) or [
        block for block in _shapes(axes, {}) if not limits.objection(block)
    ]
    fitting = [
        block for block in allowed if prod(block) >= FEWEST_THREADS and shared.holds_block(block)
    ] or allowed
    is_limited = limits.launch_bound or not shared.holds_block((2 * MOST_THREADS, 1, 1))
    threads = MOST_THREADS if is_built_in and is_limited else USUAL_THREADS
    return max(fitting, key=lambda block: (prod(block) <= threads, prod(block), -_lopsidedness(block), block))


def _asserted_sides(usage: Usage) -> dict[int, int]:
    """By axis: the 32 of `assert(blockDim.x == 32)`."""
    equalities = (each for each in usage.comparisons if not each.is_order and "__assertfail" in usage.symbols)
    return {
        AXES.index(side.name[-1]): value.constant
        for left, right, _ in equalities
        for side, value in ((left, right), (right, left))
        if side.name.startswith("%ntid.") and value.constant > 0
    }


def _shapes(axes: list[int], asserted: dict[int, int]) -> list[Dim3]:
    x_sides, y_sides, z_sides = (
        [asserted[axis]] if axis in asserted else _SIDES if axis in axes else [1] for axis in range(3)
    )
    return [(x, y, z) for x in x_sides for y in y_sides for z in z_sides]


def _lopsidedness(block: Dim3) -> int:
    """Least for 16×16 and 16×4×4: the first side stays long, so that neighbours share sectors."""
    return sum(block) + 32 * (block[0] < 16)


def _tile(usage: Usage, axes: list[int]) -> Dim3 | None:
    x, y, z = (
        _stride(usage, letter) or _side(usage, letter) if axis in axes else 1
        for axis, letter in enumerate(AXES)
    )
    return (x, y, z) if x and y and z else None


def _stride(usage: Usage, letter: str) -> int:
    """The 8 in `for (i = threadIdx.y; i < n; i += 8)`. Unrolling adds loops with multiples of it."""
    thread = f"%tid.{letter}"
    last = Point({thread: MOST_THREADS - 1})
    steps = [
        last(value.following) - last(value)
        for loop in usage.loops
        for value in loop.carried.values()
        if value.following
        and value.following.names == {thread, loop.counter}
        and last(value) == MOST_THREADS - 1
    ]
    return min((step for step in steps if step > 1), default=0)


def _side(usage: Usage, letter: str) -> int:
    """The 64 in `a[blockIdx.x * 64 + threadIdx.x]`: a block's addresses end where the next one's begin."""
    scalars = dict.fromkeys(usage.slots, _LARGE_SCALAR)
    origin = Point(scalars)

    def moved(address: Expression, index: str, by: int) -> int:
        return Point(scalars | {f"%{index}.{letter}": by})(address) - origin(address)

    for address in (access.address for access in usage.typical_accesses):
        by_thread, by_block = moved(address, "tid", 1), moved(address, "ctaid", 1)
        threads = by_block // by_thread if by_thread > 0 else 0
        # One that wraps round there, as `threadIdx.x % 64` does, is a tile's side and not the block's.
        if 1 < threads <= MOST_THREADS and all(
            moved(address, "tid", thread) == thread * by_thread for thread in (threads - 1, threads)
        ):
            return threads
    return 0
