"""What in a program's launches depends on kernels' results: it differs between two runs that got others."""

from collections import Counter

from dvfsmodel.compiler.assume.reading import Reading
from dvfsmodel.compiler.program.calls import Call, Layout, Shape
from dvfsmodel.compiler.program.overrides import GRID
from dvfsmodel.compiler.program.recording import Recording


def is_complete(second: Recording, first: Recording) -> bool:
    """Whether the launches that the second run lacks say anything, as it may have failed a check."""
    return second.status == 0 or 0 < second.status == first.status


def unknown_count(calls: list[Call], others: list[Call], is_complete: bool) -> bool:
    mine, theirs = _total(calls), _total(others)
    if mine == theirs:
        return calls[0].shape == others[0].shape and _shapes(calls) != _shapes(others)
    return theirs > mine or is_complete


def fewest(calls: list[Call], others: list[Call]) -> list[Call]:
    """The first launches, as many as both runs made."""
    left, kept = _total(others) or _total(calls), []
    for call in calls:
        if left > 0:
            kept.append(call._replace(times=min(call.times, left)))
        left -= call.times
    return kept


def unknown_values(reading: Reading, calls: list[Call], others: list[Call]) -> set[str]:
    """The slots that steer the first launch and differ between the runs, and `GRID` if that does."""
    if not others:
        return set()
    layout, usage = Layout(reading), reading.usage
    mine, theirs = layout.integers(calls[0]), layout.integers(others[0])
    steering = [*(test.names for test in usage.comparisons), *(each.address.names for each in usage.accesses)]
    slots = {key for key in mine if mine[key] != theirs[key] and any(key in names for names in steering)}
    return slots | {GRID} if calls[0].shape.grid != others[0].shape.grid else slots


def _total(calls: list[Call]) -> int:
    return sum(call.times for call in calls)


def _shapes(calls: list[Call]) -> Counter[Shape]:
    shapes: Counter[Shape] = Counter()
    for call in calls:
        shapes[call.shape] += call.times
    return shapes
