"""A function as basic blocks and nested loops, in an order that lets divergent threads meet again."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from operator import attrgetter

from dvfsmodel.errors import DvfsError
from dvfsmodel.ptx.renaming import renamed
from dvfsmodel.ptx.syntax import Function, Instruction, symbols

ENDINGS = frozenset({"ret", "exit", "trap"})
_JUMPS = frozenset({"bra", "brx"})
_DEEPEST_LOOP = 40


@dataclass(eq=False)
class BasicBlock:
    instructions: list[Instruction]
    targets: list["BasicBlock"] = field(default_factory=list, repr=False)  # of the jump that ends it
    following: "BasicBlock | None" = field(default=None, repr=False)  # where threads go that do not jump
    loop: "Loop | None" = field(default=None, repr=False)  # the innermost

    @cached_property
    def jump(self) -> Instruction | None:
        last = self.instructions[-1]
        return last if last.opcode in _JUMPS | ENDINGS else None

    @property
    def successors(self) -> list["BasicBlock"]:
        return [*self.targets, self.following] if self.following else self.targets


@dataclass(eq=False)
class Loop:
    header: BasicBlock
    blocks: list[BasicBlock]  # those of inner loops included
    body: list["BasicBlock | Loop"] = field(default_factory=list)

    @cached_property
    def members(self) -> frozenset[BasicBlock]:
        return frozenset(self.blocks)

    @cached_property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block.instructions]

    @cached_property
    def exits(self) -> list[Instruction]:
        """The jumps that decide whether a thread leaves."""
        return [
            block.jump
            for block in self.blocks
            if block.jump and (block.jump.opcode in ENDINGS or not self.members.issuperset(block.successors))
        ]


@dataclass(frozen=True)
class Flow:
    blocks: list[BasicBlock]  # the entry first; each before its successors, back edges aside
    body: list[BasicBlock | Loop]

    @cached_property
    def meeting_points(self) -> dict[BasicBlock, BasicBlock | None]:
        """The first block that every path from a block passes, if there is one before the end."""
        end = BasicBlock([])
        last = [block for block in self.blocks if not block.successors]
        order = _finishing_order(
            end, {end, *self.blocks}, lambda block: last if block is end else self.predecessors[block]
        )
        rank, meeting = {block: place for place, block in enumerate(order)}, {end: end}

        def common(first: BasicBlock, second: BasicBlock) -> BasicBlock:
            while first is not second:
                first, second = (
                    (meeting[first], second) if rank[first] < rank[second] else (first, meeting[second])
                )
            return first

        changed = True
        while changed:  # the iterative dominator algorithm, against the flow
            changed = False
            for block in reversed(order[:-1]):
                found = reduce(common, filter(meeting.__contains__, block.successors or [end]))
                changed |= meeting.get(block) is not found
                meeting[block] = found
        return {block: None if meeting.get(block, end) is end else meeting[block] for block in self.blocks}

    @cached_property
    def predecessors(self) -> dict[BasicBlock, list[BasicBlock]]:
        found = defaultdict(list)
        for block in self.blocks:
            for successor in block.successors:
                found[successor].append(block)
        return found

    def decided_by(self, block: BasicBlock) -> Iterator[BasicBlock]:
        """The blocks whose running hangs on the jump that ends this one."""
        seen, pending = {self.meeting_points[block]}, list(block.successors)
        while pending:
            if (decided := pending.pop()) not in seen:
                seen.add(decided)
                pending += decided.successors
                yield decided


@lru_cache(maxsize=16)
def control_flow(function: Function) -> Flow:
    instructions = [*function.instructions, Instruction("ret", (), [], None, 0)]
    after_jumps = (index + 1 for index, each in enumerate(instructions) if each.opcode in _JUMPS | ENDINGS)
    starts = sorted({0, *function.labels.values(), *after_jumps})
    blocks = {start: BasicBlock(renamed(instructions[start:end], start)) for start, end in pairwise(starts)}
    for start, block in blocks.items():
        if block.jump is None or block.jump.guard:
            block.following = blocks[start + len(block.instructions)]
        if block.jump and block.jump.opcode in _JUMPS:
            named = symbols(block.jump.operands[-1:])
            labels = function.jump_tables.get(named[0], named) if named else []
            if not labels or not all(label in function.labels for label in labels):
                raise DvfsError(f"Line {block.jump.line} of the PTX jumps to no label. Check it with ptxas.")
            block.targets = [blocks[function.labels[label]] for label in labels]
    body = _nest(blocks[0], set(blocks.values()), None, 0)
    return Flow(list(_blocks_of(body)), body)


def _blocks_of(body: list[BasicBlock | Loop]) -> Iterator[BasicBlock]:
    for item in body:
        yield from item.blocks if isinstance(item, Loop) else [item]


def _finishing_order(
    start: BasicBlock,
    allowed: set[BasicBlock],
    onward: Callable[[BasicBlock], list[BasicBlock]] = attrgetter("successors"),
) -> list[BasicBlock]:
    """A depth-first walk's blocks, each after all that it leads to."""
    finished, seen = [], set()
    stack = [(start, False)]
    while stack:
        block, done = stack.pop()
        if done:
            finished.append(block)
        elif block in allowed and block not in seen:
            seen.add(block)
            stack += [(block, True), *((successor, False) for successor in reversed(onward(block)))]
    return finished


def _nest(
    entry: BasicBlock, members: set[BasicBlock], loop: Loop | None, depth: int
) -> list[BasicBlock | Loop]:
    """The strongly connected parts in topological order (Kosaraju). A loop's back edges are left out."""
    if depth > _DEEPEST_LOOP:
        raise DvfsError(f"The kernel nests more than {_DEEPEST_LOOP} loops. Measure it on a GPU instead.")
    order = _finishing_order(entry, members)[::-1]
    predecessors: dict[BasicBlock, list[BasicBlock]] = {block: [] for block in order}
    for block in order:
        for successor in block.successors:
            if successor in predecessors and not (loop and successor is entry):
                predecessors[successor].append(block)
    body: list[BasicBlock | Loop] = []
    placed = set()
    for head in order:
        if head in placed:
            continue
        part = [head]
        placed.add(head)
        for block in part:
            fresh = [each for each in dict.fromkeys(predecessors[block]) if each not in placed]
            placed.update(fresh)
            part += fresh
        if len(part) > 1 or head in predecessors[head]:
            inner = Loop(head, [])
            inner.body = _nest(head, set(part), inner, depth + 1)
            inner.blocks = list(_blocks_of(inner.body))
            body.append(inner)
        else:
            head.loop = loop
            body.append(head)
    return body
