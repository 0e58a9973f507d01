"""Everything that can be reached from some instructions or registers."""

from collections.abc import Callable, Container, Iterable, Mapping
from typing import TypeVar

from dvfsmodel.ptx.syntax import Instruction

Node = TypeVar("Node", Instruction, str)
Within = Container[Instruction] | None


def reachable(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    seen = set(starts)
    stack = list(seen)
    while stack:
        fresh = set(neighbours(stack.pop())) - seen
        seen |= fresh
        stack += fresh
    return seen


def through_registers(
    starts: Iterable[Instruction],
    names_of: Callable[[Instruction], list[str]],
    by_name: Mapping[str, list[Instruction]],
    within: Within,
) -> set[Instruction]:
    """Each register is visited once, however many instructions write and read it."""
    seen, visited = set(starts), set()
    stack = list(seen)
    while stack:
        for name in names_of(stack.pop()):
            if name not in visited:
                visited.add(name)
                for each in by_name.get(name, ()):
                    if each not in seen and (within is None or each in within):
                        seen.add(each)
                        stack.append(each)
    return seen
