"""The instructions and memory accesses of the whole grid, from those of the sampled blocks."""

import math
from collections import defaultdict
from collections.abc import Collection

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.emulator.execution.bus import Site, Tally
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.hardware.expansions import added, is_swap_loop, issued, scaled
from dvfsmodel.emulator.hardware.machine_code import MachineCode
from dvfsmodel.emulator.memory.regions import Region
from dvfsmodel.ptx.syntax import Instruction

_SPILL = Instruction("spill", (), [], None, 0)
_WORD_OF_A_WARP = Tally(requests=1, bytes=128, sectors=4, lines=1, wavefronts=1, passes=0)
_REMAINDERS = 0.4  # further iterations, for each time that some of a warp's threads leave an unrolled loop
_SWAP_RETRIES = 1.6  # other warps spoil swaps too


class Work:
    def __init__(self, machine: Machine, gpu: Gpu, local_bytes: int) -> None:
        self.program, weights = machine.state.program, machine.state.sample.warp_weights
        self.warps = round(weights.sum())
        self.code = code = MachineCode(self.program, machine.state.merged, gpu)
        self.tallies = {site: self._as_issued(site, tally) for site, tally in machine.bus.tallies.items()}
        self.runs = {block: float(runs @ weights) for block, runs in machine.runs.items()}
        self.runs |= {side: self.runs[host] for side, host in code.hosts.items() if host in self.runs}
        for block in code.unrolling.keys() & machine.splits.keys():
            # Threads with different trip counts need different ones of the copies that do the remainder.
            self.runs[block] += min(float(machine.splits[block] @ weights), self.runs[block]) * _REMAINDERS
        if len(self.program.flows) == 1:  # else the rest of the stack is for calls
            layout = machine.state.layout
            self._spill((local_bytes - layout.stack_bytes) // 4, layout.space.local)
        self.mixes = {block: code.block_mix(block) for block in self.runs}
        self.instructions = {block: issued(self.mixes[block]) * runs for block, runs in self.runs.items()}
        self.by_warp: dict[str, float] = defaultdict(float)
        self.by_thread: dict[str, float] = defaultdict(float)
        for block, mix in self.mixes.items():
            threads = float(machine.threads[block] @ weights)
            for name, count in mix.items():
                self.by_warp[name] += count * self.runs[block]
                self.by_thread[name] += count * threads

    def _spill(self, words: int, local: Region) -> None:
        """Spills are not in the PTX. Each word is taken to be stored and loaded once in the busiest block."""
        if words > 0:
            block = max(self.runs, key=lambda block: self.runs[block] * len(block.instructions))
            first, count = block.instructions[0], words * self.runs[block]
            self.code.mixes[first] = added(self.code.mixes[first], {"other": 2 * words})
            tally = Tally(*(count * each for each in _WORD_OF_A_WARP))
            self.tallies |= {Site(_SPILL, local, "load"): tally, Site(_SPILL, local, "store"): tally}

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
        return sum(
            runs * self.code.mixes[each].get(pipe, 0)
            for block, runs in self.runs.items()
            for each in block.instructions
            if each not in self.code.per_thread
            for pipe in ("integer", "multiply")
        )
