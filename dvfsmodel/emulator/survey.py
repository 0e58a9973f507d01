"""Runs of a launch: first a few blocks, then more where those show that work is uneven."""

import math
from contextlib import suppress

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.emulator import doubts
from dvfsmodel.emulator.analysis.program import Program
from dvfsmodel.emulator.execution.machine import LOOP_ALLOWANCE, Machine, UnendingError
from dvfsmodel.emulator.execution.sampling import Sample, Shares, dim3, even_shares
from dvfsmodel.emulator.execution.state import State
from dvfsmodel.emulator.execution.tensor_maps import TensorMaps
from dvfsmodel.emulator.hardware.merging import merged_accesses
from dvfsmodel.emulator.hardware.streams import WRITES
from dvfsmodel.emulator.memory.layout import Layout
from dvfsmodel.emulator.memory.regions import ORIGIN
from dvfsmodel.emulator.sass.code import read_sass
from dvfsmodel.emulator.strata import block_strata
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Dim3
from dvfsmodel.ptx.parser import parse

_FIRST_THREADS, _MOST_THREADS = 3072, 1 << 16
_FEWEST_BLOCKS, _MOST_BLOCKS = 4, 32
_MOST_GROWTH = 16
_UNEVEN = 0.03  # the mean deviation of blocks' work that calls for a larger sample
_FURTHER_EFFORT = 600_000  # of the larger sample, and of each round of the search for idle blocks
_OUTSTANDING = 4  # times the median block's work; a triangle's first block has twice it
_PROBES = 12
_LONG_KERNEL = 20_000  # instructions: merely setting up another run takes a second


class Survey:
    def __init__(self, launch: Launch, gpu: Gpu) -> None:
        self._launch = launch
        self._program = Program(parse(launch.kernel.ptx, launch.kernel.entry))
        required = self._program.module.kernel.block_bounds.get("reqnctapercluster", ())
        self._cluster = launch.cluster or dim3((*required, 1, 1, 1)[:3])
        self._tensor_maps = TensorMaps()
        self._is_long = len(self._program.block_of) > _LONG_KERNEL
        self.sass = read_sass(launch.kernel, self._program, gpu)
        self._merged = (
            self.sass.merged_accesses()
            if self.sass
            else merged_accesses(self._program, Layout(self._program.module, launch).addresses)
        )
        sizes = {
            "%nsmid": gpu.sms,
            "%nwarpid": gpu.sm.max_warps,
            "%dynamic_smem_size": launch.shared_bytes,
            "%total_smem_size": launch.block_shared_bytes,
        }
        self._constants = {name: np.array([size], np.uint32) for name, size in sizes.items()}

    def representative_run(self) -> Machine:
        machine = self._stratified(self._run_across_grid())
        if machine.has_uneven_loops and machine.state.effort < _FURTHER_EFFORT / 2:
            with suppress(UnendingError):  # too dear, though the first run shows that it ends
                return self._run(machine.state.sample, _FURTHER_EFFORT)
        return machine

    def _run_across_grid(self) -> Machine:
        grid, block = self._launch.grid, self._launch.block
        count = min(max(_FIRST_THREADS // math.prod(block), _FEWEST_BLOCKS), _MOST_BLOCKS)
        machine = self._run(self._even_sample(count, grid))
        if (
            len(machine.state.sample.places) == math.prod(grid)
            or self._is_long
            or machine.state.effort > _FURTHER_EFFORT
        ):
            return machine
        if (busy := self._busy_extent(machine)) != grid:
            machine = self._run(self._even_sample(count, busy))
        sample = machine.state.sample
        work, weights = np.array(list(_work(machine).values())), sample.weights * sample.is_busy
        mean = np.average(work, weights=weights)
        uneven = np.average(np.abs(work - mean), weights=weights) > _UNEVEN * mean or work[0] > 2 * mean
        growth = min(_FURTHER_EFFORT / machine.state.effort, _MOST_THREADS / sample.lanes, _MOST_GROWTH)
        if not uneven or growth < 2:
            return machine
        # A first block that stands out may be one of every so many, which an even spread can step over.
        jitters = bool(work[0] > _OUTSTANDING * np.median(work))
        return self._run(self._even_sample(int(len(sample.places) * growth), busy, jitters))

    def _stratified(self, machine: Machine) -> Machine:
        """Another run, if blocks whose branches turn out otherwise are missing or have the wrong weight."""
        sample = machine.state.sample
        is_alike = self._is_long and not any(block.loop for block in self._program.blocks)
        if (
            is_alike
            or np.count_nonzero(sample.weights) == math.prod(sample.grid)
            or not (strata := block_strata(machine))
        ):
            return machine
        shares, work = strata.shares(np.ones_like(strata.sizes)), _work(machine)
        known = np.array(list(work.values()))
        if unseen := shares.keys() - work.keys():
            work |= _work(self._run(self._sample(dict.fromkeys(unseen, 0.0))))
        totals = strata.totals(work, shares)
        if abs(totals.sum() / (known @ sample.weights) - 1) > _UNEVEN or max(work.values()) > 2 * known.max():
            wanted = np.ceil(_MOST_BLOCKS / 2 * totals / totals.sum())
            ends = dict.fromkeys([sample.places[0], sample.places[-1]], 0.0)
            machine = self._run(self._sample(ends | strata.shares(np.maximum(wanted, 1)), sample.busy))
        machine.saw_all_blocks = strata.is_complete
        return machine

    def _even_sample(self, count: int, busy: Dim3, jitters: bool = False) -> Sample:
        return self._sample(even_shares(self._launch.grid, busy, count, jitters), busy)

    def _sample(self, shares: Shares, busy: Dim3 | None = None) -> Sample:
        grid = self._launch.grid
        return Sample(grid, self._launch.block, self._cluster, shares, busy or grid)

    def exact_run(self) -> Machine:
        """Every block, iteration and value: what sampling is checked against."""
        grid = self._launch.grid
        return self._run(self._even_sample(math.prod(grid), grid), math.inf)

    def _busy_extent(self, machine: Machine) -> Dim3:
        """The corner of the grid that has work, where the rest only finds itself out of bounds."""
        grid, work = self._launch.grid, _work(machine)
        idle = work[dim3(size - 1 for size in grid)]
        if work[0, 0, 0] <= idle or _last_block_moves_data(machine):
            return grid
        busy = dim3(self._last_busy(axis, idle) + 1 for axis in range(3))
        outside = (amount for place, amount in work.items() if np.greater_equal(place, busy).any())
        return busy if all(amount == idle for amount in outside) else grid

    def _last_busy(self, axis: int, idle: float) -> int:
        grid = self._launch.grid
        low, high = 0, grid[axis]
        while high - low > 1:
            steps = sorted({high - 2, *np.linspace(low, high - 1, _PROBES).astype(int).tolist()})
            probes = {step: dim3(step * (axis == other) for other in range(3)) for step in steps}
            work = _work(self._run(self._sample(dict.fromkeys(probes.values(), 0.0))))
            low = max((step for step in steps if work[probes[step]] != idle), default=low)
            high = min((step for step in steps if step > low), default=high)
        return low

    def _run(self, sample: Sample, loop_allowance: float = LOOP_ALLOWANCE) -> Machine:
        launch, program = self._launch, self._program
        layout = Layout(program.module, launch)
        state = State(
            program=program,
            sample=sample,
            layout=layout,
            followed=set(program.block_of) if loop_allowance == math.inf else program.followed,
            merged=self._merged,
            looks_closer=LOOP_ALLOWANCE < loop_allowance < math.inf,
            constants=sample.special_registers | self._constants | layout.driver_registers,
            weight=np.ones(len(sample.warp_weights)),
            tensor_maps=self._tensor_maps,
        )
        machine = Machine(state, loop_allowance)
        try:
            machine.run()
        except UnendingError as error:
            advice = doubts.remedy(machine) or "Check the arguments that bound its loops (--arg)."
            raise UnendingError(f"{launch.name} does not seem to end: {error}. {advice}") from None
        if state.tensor_maps.coordinates and not state.tensor_maps.is_learnt:
            self._tensor_maps = state.tensor_maps.learnt()
            return self._run(sample, loop_allowance)
        if doubts.has_runaway_addresses(machine):
            raise DvfsError(
                f"{launch.name} reaches over {ORIGIN >> 40} TiB from the start of a buffer, "
                "which no card can hold. Check --grid and the sizes (--arg)."
            )
        return machine


def _last_block_moves_data(machine: Machine) -> bool:
    """More than the one word, such as a length, that tells its warps that they have nothing to do."""
    sample = machine.state.sample
    counts = (
        (each.site.kind, each.sectors.counts[-sample.block_warps :].max()) for each in machine.bus.trace
    )
    return any(sectors > (kind not in WRITES) for kind, sectors in counts)


def _work(machine: Machine) -> dict[Dim3, float]:
    """The PTX instructions of each sampled block's threads."""
    places = machine.state.sample.places
    by_warp = sum(len(block.instructions) * threads for block, threads in machine.threads.items())
    return dict(zip(places, np.reshape(by_warp, (len(places), -1)).sum(axis=1).tolist(), strict=True))
