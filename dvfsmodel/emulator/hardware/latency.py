"""How long one warp needs for each basic block, where there is no machine code to tell.

Inside a block ptxas starts everything as early as its operands allow. Blocks follow each other in order,
and a result that is still on its way is waited for by the block that needs it.
"""

from collections import deque
from collections.abc import Container
from typing import NamedTuple

from dvfsmodel.catalogue.gpu import Architecture
from dvfsmodel.emulator.analysis.program import is_copy, loaded_space, stored_space
from dvfsmodel.emulator.hardware.expansions import Mix, added, is_swap_loop, issued
from dvfsmodel.emulator.hardware.machine_code import MachineCode
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.flow import BasicBlock, Flow, Loop
from dvfsmodel.ptx.formats import FLOATS, size
from dvfsmodel.ptx.syntax import Instruction

# Cycles until a dependent instruction can issue, as microbenchmarks of Volta to Hopper find them.
_CYCLES = {"fp32": 4, "integer": 4, "multiply": 4, "float_logic": 4, "fp16": 8, "fp64": 8}
_CYCLES |= {"special": 18, "conversion": 18, "tensor": 28}
BRANCH_CYCLES = 10
# The cycles of real machine code over those of this ideal schedule: the median of the applied kernels.
_REAL_SCHEDULE = 1.5
_SPARE_SHARE = 0.75  # of the registers
_LOAD_WEIGHT = 4  # a loaded word holds its register as long as this many other instructions do
_SHARED_CYCLES, _GLOBAL_CYCLES = 28, 300  # only to decide which of two paths is the longer


class Path(NamedTuple):
    cycles: float = 0.0  # with nominal latencies; first, so that paths compare by it
    alu_cycles: float = 0.0
    shared_trips: float = 0.0
    global_trips: float = 0.0

    def then(self, alu_cycles: float, shared_trips: float = 0, global_trips: float = 0) -> "Path":
        return Path(
            self.cycles + alu_cycles + shared_trips * _SHARED_CYCLES + global_trips * _GLOBAL_CYCLES,
            self.alu_cycles + alu_cycles,
            self.shared_trips + shared_trips,
            self.global_trips + global_trips,
        )


class Timeline:
    def __init__(
        self, code: MachineCode, ran: Container[BasicBlock], sm: Architecture, registers: int
    ) -> None:
        self._code, self._ran, self._sm = code, ran, sm
        self._now = Path()
        self._ready: dict[str, Path] = {}  # by register; by state space, when its last store issued
        # When the latest results arrive. Registers limit how far loads, and other instructions, run ahead.
        spare = max(int(_SPARE_SHARE * registers), 8)
        self._before_load: deque[Path] = deque(maxlen=_LOAD_WEIGHT * spare)
        self._before_other: deque[Path] = deque(maxlen=spare)
        self.paths: dict[BasicBlock, Path] = {}

    def walk(self, body: list[BasicBlock | Loop], flow: Flow) -> None:
        joined: set[BasicBlock] = set()
        for item in body:
            if isinstance(item, Loop):
                innermost = len(item.body) == len(item.blocks)
                for _ in range(1 + innermost):  # the second pass sees what one iteration leaves to the next
                    self.walk(item.body, flow)
            elif item in self._ran and item not in joined:
                stretch = self._code.straight_stretch(item, flow)
                joined.update(stretch)
                self._time(stretch)

    def _time(self, stretch: list[BasicBlock]) -> None:
        copies, start = self._code.unrolling.get(stretch[0], 1), self._now
        end = self._schedule([each for block in stretch for each in block.instructions] * copies)
        alu, shared, distant = (max(a - b, 0) / copies for a, b in zip(end[1:], start[1:], strict=True))
        mix = added(*map(self._code.block_mix, stretch))
        alu = max(alu, issue_cycles(mix, self._sm)) + BRANCH_CYCLES * mix.get("control", 0)
        self.paths[stretch[0]] = Path().then(_REAL_SCHEDULE * alu, shared, distant)
        self._now = start.then(alu * copies, shared * copies, distant * copies)

    def _schedule(self, instructions: list[Instruction]) -> Path:
        """When the last of them issues."""
        ready, earliest, last = self._ready, self._now, self._now
        for each in instructions:
            source, target, mix = loaded_space(each), stored_space(each), self._code.mixes[each]
            latency = _latency(source, mix)
            waits = [ready[name] for name in each.reads if name in ready]
            if source and not each.has("nc"):  # it cannot pass a store that may be to the same place
                waits.append(ready.get(source, earliest))
            if each.opcode == "cp" and each.has("wait_all", "wait_group") and each.operands in ([], [0]):
                waits.append(ready.get("copies", earliest))
            window = self._before_load if source else self._before_other
            if mix and each.writes and len(window) == window.maxlen:
                waits.append(window[0])
            issue = max([earliest, *waits])
            last = max(last, issue)
            # Nothing moves above a barrier, a fence, or the branch to the slow path of a division.
            if (
                "barrier" in mix
                or ("control" in mix and not each.guard)
                or each.opcode in ("membar", "fence")
            ):
                earliest = last = last.then(0, global_trips=each.has("gl", "gpu", "sys") and not source)
            if target:
                ready[target] = max(issue, ready.get(target, earliest))
            done = issue.then(*latency)
            if is_swap_loop(each):
                earliest = last = max(last, done)
            ready |= dict.fromkeys(["copies"] if is_copy(each) else each.writes, done)
            words = len(each.writes) * max(size(each.type) // 4, 1) * (issued(mix) >= 1)
            # Integer results mostly are addresses, which their loads use up at once.
            holding = int(issued(mix)) * bool(words) * (each.type in FLOATS)
            self._before_load += [done] * (words * _LOAD_WEIGHT if source else holding)
            self._before_other += [] if source else [done] * words
        return last


def _latency(source: str | None, mix: Mix) -> tuple[float, float, float]:
    if source == "shared" or "shuffle" in mix or "constant" in mix:
        return 0, mix["memory"] if "control" in mix else 1, 0  # a swap loop's accesses follow each other
    if source and source != "const":
        return 0, 0, 1
    return chained(mix), 0, 0


def chained(mix: Mix) -> float:
    """The cycles of instructions that each need the one before."""
    return sum(_CYCLES.get(pipe, 0) * count for pipe, count in mix.items())


def issue_cycles(mix: Mix, sm: Architecture) -> float:
    """A warp has one scheduler, with its share of each pipe."""
    lanes = {
        "fp32": sm.fp32_lanes,
        "fp64": sm.fp64_lanes,
        "integer": sm.integer_lanes,
        "special": sm.special_lanes,
    }
    busiest = max(mix.get(pipe, 0) * WARP_THREADS * sm.issue_slots / count for pipe, count in lanes.items())
    return max(issued(mix), busiest)
