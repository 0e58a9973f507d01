"""The grid's blocks, grouped by how their branches turn out."""

import itertools
import math
from dataclasses import replace

import numpy as np

from dvfsmodel.emulator.analysis.slices import Slice, is_arithmetic, sliced
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.execution.sampling import BLOCK_INDICES, Shares, dim3
from dvfsmodel.emulator.execution.scout import Scout
from dvfsmodel.emulator.execution.state import Frame
from dvfsmodel.profiles.profile import Dim3
from dvfsmodel.ptx.flow import Loop
from dvfsmodel.ptx.formats import Array

_MOST_STRATA = 48
_MOST_LANES, _MOST_OPERATIONS = 1 << 23, 300_000_000
_MOST_ITERATIONS = 4096
_SHORT_KERNEL = 150  # instructions: without a loop, no block of it can do much more than another


class Strata:
    def __init__(self, machine: Machine, code: Slice) -> None:
        self._machine, self._code, self._sample = machine, code, (sample := machine.state.sample)
        corners = np.array(list(itertools.product(*({0, side - 1} for side in sample.block))))
        blocks, lanes = math.prod(sample.grid), min(_MOST_LANES, _MOST_OPERATIONS // len(code.steps))
        count = min(blocks, lanes // len(corners))
        self.is_complete = count == blocks
        scouted = (
            np.arange(blocks) if self.is_complete else np.random.default_rng(0).integers(blocks, size=count)
        )
        self._places = np.array(np.unravel_index(scouted, sample.grid, order="F"), np.uint32)
        places = np.concatenate([self._places, np.transpose(sample.places).astype(np.uint32)], axis=1)
        numbers = self._scouted(places, corners)

        # The small strata, which are mostly blocks on some border, get a second look with all their threads.
        sizes, threads = np.bincount(numbers), np.array(list(np.ndindex(sample.block)))
        by_size = np.argsort(sizes, kind="stable")[:-1]
        is_small = np.isin(numbers, by_size[np.cumsum(sizes[by_size]) * len(threads) <= lanes / 8])
        if is_small.any():
            numbers[is_small] = len(sizes) + self._scouted(places[:, is_small], threads, numbers[is_small])
        self._numbers, self._of_sample = numbers[:count], numbers[count:]
        self.sizes = np.bincount(self._numbers, minlength=numbers.max() + 1) * (blocks / count)

    def _scouted(self, places: Array, threads: Array, known: Array | None = None) -> Array:
        """Each block's stratum, by these of its threads. All of them refine the `known` strata."""
        state, code, registers = self._machine.state, self._code, self._machine.frame.registers
        cases = places.shape[1]
        indices = self._sample.index_registers(
            np.tile(places, len(threads)), np.repeat(threads.T.astype(np.uint32), cases, axis=1)
        )
        # The other special registers, such as %laneid, are the first thread's.
        state = replace(
            state, constants={name: value[:1] for name, value in state.constants.items()} | indices
        )
        frame = Frame(0, {name: registers[name][:1] for name in code.inputs & registers.keys()})
        scout = Scout(code, state, frame, len(threads), cases, has_gaps=known is None)
        iterations = min(_MOST_OPERATIONS // len(code.steps) // cases // len(threads), _MOST_ITERATIONS)
        with np.errstate(all="ignore"):
            for item in state.program.flows[state.program.module.kernel].body:
                scout.run(item.instructions)
                if isinstance(item, Loop) and _may_hide_work(item, code):
                    self.is_complete &= _iterate(item, scout, iterations) or known is not None
        return scout.strata(_MOST_STRATA, known)

    def shares(self, wanted: Array) -> Shares:
        """The sample, with at least so many blocks of each stratum, weighted to the strata's sizes."""
        shares: Shares = {}
        for number in np.flatnonzero(self.sizes).tolist():
            members = zip(self._sample.places, self._sample.weights.tolist(), self._of_sample, strict=True)
            own = {place: weight for place, weight, stratum in members if stratum == number and weight}
            if len(own) < wanted[number]:
                own = dict.fromkeys(self._spread(number, int(wanted[number])), 1.0)
            total = sum(own.values())
            shares |= {place: weight / total * self.sizes[number] for place, weight in own.items()}
        return shares

    def totals(self, amounts: dict[Dim3, float], shares: Shares) -> Array:
        """By stratum, of shares that this made."""
        bounds = np.cumsum(self.sizes)
        weights = np.array(list(shares.values()))
        numbers = np.searchsorted(bounds, np.cumsum(weights) - weights / 2)
        return np.bincount(numbers, weights * [amounts[place] for place in shares], len(bounds))

    def _spread(self, number: int, count: int) -> list[Dim3]:
        members = np.flatnonzero(self._numbers == number)
        chosen = members[((np.arange(count) + 0.5) * len(members) / count).astype(np.intp)]
        return list(map(dim3, self._places[:, chosen].T.tolist()))


def block_strata(machine: Machine) -> Strata | None:
    """None where the block's index decides no branch that matters."""
    state, registers = machine.state, machine.frame.registers
    program, flow = state.program, state.program.flows[state.program.module.kernel]
    if len(program.block_of) < _SHORT_KERNEL and not any(block.loop for block in program.blocks):
        return None
    code = [each for block in flow.blocks for each in block.instructions]
    indexed = program.derived_from(*BLOCK_INDICES)
    # What all threads have in common, such as a parameter, is taken from the run.
    common = {name for name, value in registers.items() if (value == value[0]).all()}
    unknown = (
        each for each in code if not is_arithmetic(each) and (each in indexed or not common >= {*each.writes})
    )
    loops = [item for item in flow.body if isinstance(item, Loop)]
    exits = [test for loop in loops for jump in loop.exits for test in program.producers(jump)]
    found = sliced(program, code, indexed & state.followed, unknown, also=exits)
    return Strata(machine, found) if found.tests else None


def _may_hide_work(loop: Loop, code: Slice) -> bool:
    """As a grid-stride loop does whose later rounds alone reach a region of interest."""
    exits = {name for jump in loop.exits for name in jump.reads}
    inner = {each for item in loop.body if not isinstance(item, Loop) for each in item.instructions}
    has_gate = any(test in inner and exits.isdisjoint(test.writes) for test in code.tests)
    return has_gate and len(loop.body) != sum(not isinstance(item, Loop) for item in loop.body)


def _iterate(loop: Loop, scout: Scout, most: int) -> bool:
    """Whether every thread left within so many iterations."""
    inside: Array = np.ones(1, bool)
    for _ in range(most):
        scout.end_iteration()
        for block in loop.blocks:
            if block.jump in loop.exits and (guard := block.jump.guard):
                taken = scout.frame.registers.get(guard.name, np.zeros(1, bool)) != guard.negated
                inside = inside & (taken == (block.following not in loop.members))
        if not inside.any():
            return True
        scout.run(loop.instructions)
    return False
