"""How long one warp needs for each block of machine code, by the stalls and scoreboards that ptxas set."""

from collections import defaultdict
from collections.abc import Mapping

from dvfsmodel.emulator.hardware.latency import Path
from dvfsmodel.emulator.sass.code import Sass
from dvfsmodel.emulator.sass.decoding import NO_SCOREBOARD, SHARED_ACCESSES, Operation
from dvfsmodel.emulator.sass.runs import Runs
from dvfsmodel.ptx.flow import BasicBlock, Flow, Loop

_RESULT_CYCLES = 20  # of a special function, a conversion, a constant or a special register
_BRANCH_CYCLES = 8  # beyond its stall


def machine_paths(sass: Sass, runs: Mapping[BasicBlock, Runs]) -> dict[BasicBlock, Path]:
    warp = _Warp(sass, runs)
    for flow in sass.flows:
        warp.walk(flow.body, flow)
    return warp.paths


class _Warp:
    def __init__(self, sass: Sass, runs: Mapping[BasicBlock, Runs]) -> None:
        self._operations, self._runs = sass.operations, runs
        self._now = Path()
        self._arrivals: dict[int, tuple[Path, ...]] = defaultdict(tuple)  # by scoreboard
        self.paths: dict[BasicBlock, Path] = {}

    def walk(self, body: list[BasicBlock | Loop], flow: Flow) -> None:
        for item in body:
            if isinstance(item, Loop):
                innermost = len(item.body) == len(item.blocks)
                for _ in range(1 + innermost):  # the second pass sees what one iteration leaves to the next
                    self.walk(item.body, flow)
            elif item in self._runs:
                start, arrivals = self._now, self._arrivals.copy()
                for operation in self._operations[item]:
                    self._issue(operation)
                spent = (
                    max(after - before, 0) for after, before in zip(self._now[1:], start[1:], strict=True)
                )
                self.paths[item] = Path().then(*spent)
                join = flow.meeting_points[item]
                if join and join in self._runs and self._runs[item].times < self._runs[join].times / 2:
                    self._now, self._arrivals = start, arrivals  # most warps go round it, and wait later

    def _issue(self, operation: Operation) -> None:
        for board, allowed in operation.awaited:
            arrivals = self._arrivals[board]
            due = max(len(arrivals) - allowed, 0)
            self._now, self._arrivals[board] = max((self._now, *arrivals[:due])), arrivals[due:]
        if operation.scoreboard != NO_SCOREBOARD:
            self._arrivals[operation.scoreboard] += (self._now.then(*_latency(operation)),)
        self._now = self._now.then(
            max(operation.stall_cycles, 1) + _BRANCH_CYCLES * (operation.pipe == "control")
        )


def _latency(operation: Operation) -> tuple[float, float, float]:
    if operation.opcode in SHARED_ACCESSES or operation.pipe == "shuffle":
        return 0, 1, 0
    return (0, 0, 1) if operation.pipe == "memory" else (_RESULT_CYCLES, 0, 0)
