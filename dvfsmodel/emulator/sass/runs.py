"""How often each block of machine code runs, from how often the PTX's blocks did.

ptxas copies blocks when it unrolls, merges them when it predicates, and moves single instructions between
them. So the instructions of a machine block vote, each for its copy's share of the runs of its PTX block.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple

from dvfsmodel.emulator.hardware.expansions import expansion
from dvfsmodel.emulator.sass.code import Sass
from dvfsmodel.emulator.sass.decoding import CALL, Operation
from dvfsmodel.ptx.flow import BasicBlock, Flow, Loop
from dvfsmodel.ptx.formats import FLOATS

# How surely an instruction stays in its block.
_TRUST = {"memory": 8, "barrier": 8, "shuffle": 8, "tensor": 8, "control": 8, "integer": 1, "multiply": 1}
_USUAL_TRUST = 3
_WINNING_RANK = 0.7  # more instructions rise out of a rare block than sink into one
_LONGEST_SLOW_CALL = 12  # instructions that pass a division's operands

_Group = tuple[BasicBlock, ...]  # of machine code, that a warp runs equally often
_Version = Loop | _Group  # of an unrolled loop
_Copies = dict[tuple[int, int, str], Counter[_Version]]  # of each instruction, by its line, opcode and pipe


class Runs(NamedTuple):
    times: float  # by all warps together
    home: BasicBlock  # the PTX block that it follows


_TIMES = attrgetter("times")


def machine_runs(
    sass: Sass, runs: Mapping[BasicBlock, float], splits: Mapping[BasicBlock, float]
) -> dict[BasicBlock, Runs]:
    """Blocks that never run are left out. `splits` is how often the jump of a PTX block divided a warp."""
    groups = {group: flow for flow in sass.flows for group in _run_together(flow)}
    votes = _Votes(sass, list(groups), runs, splits)
    found: dict[BasicBlock, Runs] = {}
    for group, flow in groups.items():
        before = [found[each] for each in flow.predecessors[group[0]] if each in found]
        is_reached = before or group[0] is flow.blocks[0]
        if is_reached and (chosen := votes.of(group, before)) and chosen.times:
            found |= dict.fromkeys(group, chosen)
    return found


class _Votes:
    def __init__(
        self,
        sass: Sass,
        groups: list[_Group],
        runs: Mapping[BasicBlock, float],
        splits: Mapping[BasicBlock, float],
    ) -> None:
        self._sass, self._runs, self._splits = sass, runs, splits
        flows = *sass.flows, *sass.program.flows.values()
        self._depths = dict(_depths([item for flow in flows for item in flow.body]))
        self._predecessors = {block: flow.predecessors[block] for flow in flows for block in flow.blocks}
        self._ballots: dict[_Group, Counter[BasicBlock]] = defaultdict(Counter)
        copies: dict[BasicBlock, _Copies] = defaultdict(dict)
        for group in groups:
            for each in filter(self._stands_for_one, self._operations(group)):
                home, key = sass.home(each), (each.line, each.opcode, each.pipe)
                copies[home].setdefault(key, Counter())[self._version(group, home)] += 1
                if each.pipe == "control" or not each.is_conditional:
                    self._ballots[group][home] += _TRUST.get(each.pipe, _USUAL_TRUST)
        self._shares: dict[BasicBlock, dict[_Version, float]] = {}
        for loop in dict.fromkeys(home.loop for home in copies if home.loop):
            homes = [home for home in loop.blocks if home.loop is loop and home in copies]
            is_unrolled = (
                _typical({key: own for home in homes for key, own in copies[home].items()}).total() > 1
            )
            for home in homes:
                versions = _typical(copies[home])
                self._shares[home] = self._shared_out(
                    home, loop, versions if is_unrolled else Counter(list(versions))
                )

    def of(self, group: _Group, before: list[Runs]) -> Runs | None:
        operations = self._operations(group)
        for each in (self._sass.origin(each) for each in operations if each.opcode == CALL):
            if each.has("sync") or (each.type in FLOATS and len(operations) <= _LONGEST_SLOW_CALL):
                return None  # for a warp that has come apart, or a division of unusual numbers
        votes = []
        for home, ballots in self._ballots[group].items():
            times = (
                self._shares[home].get(self._version(group, home)) if home.loop else self._runs.get(home, 0)
            )
            votes += [Runs(times, home)] * ballots if times is not None else []
        if not votes:
            homes = list(map(self._sass.home, operations)) or self._sass.program.blocks[:1]
            votes = [Runs(self._runs.get(home, 0), home) for home in homes]
        chosen, loop = sorted(votes, key=_TIMES)[int(_WINNING_RANK * len(votes))], group[0].loop
        if not before or (loop and loop.header is group[0]) or chosen.times <= sum(map(_TIMES, before)):
            return chosen
        return Runs(sum(map(_TIMES, before)), max(before, key=_TIMES).home)

    def _operations(self, group: _Group) -> list[Operation]:
        return [each for block in group for each in self._sass.operations[block]]

    def _stands_for_one(self, operation: Operation) -> bool:
        """Whether it is the only instruction of its kind that its PTX instruction becomes."""
        origin, pipe = self._sass.origin(operation), operation.pipe
        if pipe == "control":
            return operation.is_conditional and origin.opcode == "bra" and origin.guard is not None
        pipe = "integer" if pipe == "multiply" and origin.opcode in ("add", "sub", "shl") else pipe
        return origin.line == operation.line and pipe != "other" and expansion(origin).get(pipe) == 1

    def _version(self, group: _Group, home: BasicBlock) -> _Version:
        loop = group[0].loop
        return loop if loop and home.loop and self._depths[loop] >= self._depths[home.loop] else group

    def _shared_out(self, home: BasicBlock, loop: Loop, versions: Counter[_Version]) -> dict[_Version, float]:
        """The runs of each version of a loop. The largest takes all that it can, and leaves the rest."""
        outside = (each for each in self._predecessors[loop.header] if each not in loop.members)
        entries = sum(self._runs.get(each, 0) for each in outside) or 1
        trips = left = self._runs.get(loop.header, 0) / entries
        shares = {}
        for version, size in versions.most_common():
            shares[version] = min(round(left, 3) // size, left if isinstance(version, Loop) else 1)
            left -= shares[version] * size
        shares = {version: share + left / versions.total() for version, share in shares.items()}
        # Threads that leave at different times need different ones of the versions that do the rest.
        ragged = min(
            sum(self._splits.get(each, 0) for each in loop.blocks if each.jump in loop.exits) / entries, 1
        )
        if len(versions) > 1:
            for version, size in versions.items():
                shares[version] += ragged * max(min(trips / size, 1) - shares[version], 0)
        return {version: share * self._runs.get(home, 0) / (trips or 1) for version, share in shares.items()}


def _typical(copies: _Copies) -> Counter[_Version]:
    """How many copies of the code each version holds, by the median instruction."""
    not_hoisted = {key: own for key, own in copies.items() if any(isinstance(each, Loop) for each in own)}
    ranked: list[Counter[_Version]] = []
    for (*_, pipe), own in (not_hoisted or copies).items():
        ranked += [own] * (1 if pipe == "control" else 2 * _TRUST.get(pipe, _USUAL_TRUST))
    return sorted(ranked, key=Counter.total)[len(ranked) // 2]


def _depths(body: list[BasicBlock | Loop], depth: int = 1) -> Iterator[tuple[Loop, int]]:
    for item in body:
        if isinstance(item, Loop):
            yield item, depth
            yield from _depths(item.body, depth + 1)


def _run_together(flow: Flow) -> Iterator[_Group]:
    """As a branch does with the place where its sides meet."""
    placed: set[BasicBlock] = set()
    order = {block: place for place, block in enumerate(flow.blocks)}
    for first in (block for block in flow.blocks if block not in placed):
        group, block = [first], flow.meeting_points[first]
        while block and block not in placed and order[block] > order[group[-1]]:
            has_other_way_in = any(order[each] < order[first] for each in flow.predecessors[block])
            if has_other_way_in or (first.loop and block not in first.loop.members):
                break
            group += [block] * (block.loop is first.loop)
            block = flow.meeting_points[block]
        placed.update(group)
        yield tuple(group)
