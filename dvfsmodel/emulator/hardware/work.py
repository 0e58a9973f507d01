"""The instructions and memory accesses of the whole grid, from those of the sampled blocks."""

import math
from collections import defaultdict
from collections.abc import Collection

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Kernel
from dvfsmodel.emulator.execution.bus import Kind, Site, Tally
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.hardware.expansions import PIPES, SLOW_PATHS, Mix, added, is_swap_loop, issued, scaled
from dvfsmodel.emulator.hardware.latency import BRANCH_CYCLES, Path, Timeline, chained
from dvfsmodel.emulator.hardware.machine_code import MachineCode
from dvfsmodel.emulator.hardware.requests import stores_that_leave
from dvfsmodel.emulator.memory.regions import Region
from dvfsmodel.emulator.sass.code import Sass
from dvfsmodel.emulator.sass.costs import Costs, machine_costs
from dvfsmodel.ptx.flow import BasicBlock
from dvfsmodel.ptx.syntax import Instruction

_SPILL = Instruction("spill", (), [], None, 0)
_WORD_OF_A_WARP = Tally(requests=1, bytes=128, sectors=4, lines=1, wavefronts=1, passes=0)
_REMAINDERS = 0.4  # further iterations, for each time that some of a warp's threads leave an unrolled loop
_SWAP_RETRIES = 1.6  # other warps spoil swaps too


class Work:
    def __init__(self, machine: Machine, sass: Sass | None, kernel: Kernel, gpu: Gpu) -> None:
        self.program, weights = machine.state.program, machine.state.sample.warp_weights
        self.warps = round(weights.sum())
        self._local = machine.state.layout.space.local
        self.code = MachineCode(self.program, machine.state.merged, gpu)
        self.tallies = {site: self._as_issued(site, tally) for site, tally in machine.bus.tallies.items()}
        self.leaving = stores_that_leave(machine)
        self.runs = {block: float(runs @ weights) for block, runs in machine.runs.items()}
        splits = {block: float(times @ weights) for block, times in machine.splits.items()}
        # For one run of each block.
        self.mixes: dict[BasicBlock, Mix] = {}
        self.paths: dict[BasicBlock, Path] = {}
        self._has_sass = sass is not None
        if sass:
            self._read(machine_costs(sass, self.runs, splits, self.code.mixes, gpu.sm))
        else:
            self._model(splits, kernel.local_bytes - machine.state.layout.stack_bytes, kernel.registers, gpu)
        for instruction, times in machine.slow_paths.items():
            self._add_slow_path(instruction, float(times @ weights))
        self.instructions = {block: issued(self.mixes[block]) * runs for block, runs in self.runs.items()}
        self.by_warp: dict[str, float] = defaultdict(float)
        self.by_thread: dict[str, float] = defaultdict(float)
        for block, mix in self.mixes.items():
            threads = float(machine.threads[block] @ weights)
            for name, count in mix.items():
                self.by_warp[name] += count * self.runs[block]
                self.by_thread[name] += count * threads

    def _read(self, costs: Costs) -> None:
        for block in self.runs:  # only the PTX tells which threads do the arithmetic
            flops = {name: count for name, count in self.code.block_mix(block).items() if name not in PIPES}
            self.mixes[block] = added(flops, costs.pipes.get(block, {}))
        self.paths = costs.paths
        for site, tally in self.tallies.items():  # one wide access may serve several iterations of a loop
            if site.region.kind == "shared" and site.instruction.opcode in ("ld", "st") and tally.requests:
                share = min(costs.accesses.get(site.instruction, math.inf) / tally.requests, 1)
                self.tallies[site] = Tally(*(share * each for each in tally))
        self._spill(costs.spill_loads, costs.spill_stores)

    def _model(self, splits: dict[BasicBlock, float], spilt_bytes: int, registers: int, gpu: Gpu) -> None:
        code = self.code
        self.runs |= {side: self.runs[host] for side, host in code.hosts.items() if host in self.runs}
        for block in code.unrolling.keys() & splits.keys():
            # Threads with different trip counts need different ones of the copies that do the remainder.
            self.runs[block] += min(splits[block], self.runs[block]) * _REMAINDERS
        if (words := spilt_bytes // 4) > 0 and len(self.program.flows) == 1:  # else the stack is for calls
            # Each word is taken to be stored and loaded once in the busiest block.
            block = max(self.runs, key=lambda block: self.runs[block] * len(block.instructions))
            code.mixes[block.instructions[0]] = added(code.mixes[block.instructions[0]], {"other": 2 * words})
            self._spill(words * self.runs[block], words * self.runs[block])
        self.mixes = {block: code.block_mix(block) for block in self.runs}
        timeline = Timeline(code, self.runs, gpu.sm, registers)
        for flow in self.program.flows.values():
            timeline.walk(flow.body, flow)
        self.paths = timeline.paths

    def _add_slow_path(self, instruction: Instruction, times: float) -> None:
        block, mix = self.program.block_of[instruction], SLOW_PATHS[instruction.opcode, instruction.type]
        mix = scaled(mix, times / (self.runs[block] or 1))
        self.mixes[block] = added(self.mixes[block], mix)
        self.paths[block] = self.paths.get(block, Path()).then(chained(mix) + BRANCH_CYCLES * mix["control"])

    def _spill(self, loads: float, stores: float) -> None:
        """Spills are not in the PTX."""
        counts: dict[Kind, float] = {"load": loads, "store": stores}
        for kind, count in counts.items():
            if count:
                self.tallies[Site(_SPILL, self._local, kind)] = Tally(
                    *(count * each for each in _WORD_OF_A_WARP)
                )

    def _as_issued(self, site: Site, tally: Tally) -> Tally:
        if site.instruction in self.code.aggregated:
            return tally._replace(passes=tally.requests, wavefronts=tally.requests)
        if is_swap_loop(site.instruction) and tally.requests:
            rounds = _SWAP_RETRIES * tally.wavefronts / tally.requests  # one thread a bank succeeds in each
            self.code.mixes[site.instruction] = scaled(self.code.mixes[site.instruction], rounds)
            return tally._replace(wavefronts=3 * rounds * tally.requests)  # one to load, two to swap
        return tally

    def total(self, field: str, regions: Collection[str | Region], kinds: Collection[str]) -> float:
        """A field of Tally, over the accesses of these kinds to these regions or kinds of region."""
        return math.fsum(
            getattr(tally, field)
            for site, tally in self.tallies.items()
            if site.kind in kinds and (site.region.kind in regions or site.region in regions)
        )

    def shared_instructions(self) -> float:
        """A tile is tallied in pieces, though one instruction may move several."""
        requests = {
            site.instruction: t.requests for site, t in self.tallies.items() if site.region.kind == "shared"
        }
        return sum(
            min(count, self.runs[self.program.block_of[each]] * self.code.mixes[each].get("memory", 0))
            for each, count in requests.items()
        )

    def uniform_instructions(self) -> float:
        """In machine code they have opcodes of their own, and are not among the integer instructions."""
        if self._has_sass:
            return 0.0
        return sum(
            runs * self.code.mixes[each].get(pipe, 0)
            for block, runs in self.runs.items()
            for each in block.instructions
            if each not in self.code.per_thread
            for pipe in ("integer", "multiply")
        )
