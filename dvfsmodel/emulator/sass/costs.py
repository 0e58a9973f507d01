"""What the machine code costs, charged to the blocks of the PTX."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Architecture
from dvfsmodel.emulator.hardware.expansions import PIPES, Mix, added, is_swap_loop, scaled
from dvfsmodel.emulator.hardware.latency import Path, chained, issue_cycles
from dvfsmodel.emulator.sass.code import Sass
from dvfsmodel.emulator.sass.decoding import CALL, LOCAL_LOAD, LOCAL_STORE
from dvfsmodel.emulator.sass.runs import machine_runs
from dvfsmodel.emulator.sass.timing import machine_paths
from dvfsmodel.ptx.flow import BasicBlock
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Instruction


class Costs(NamedTuple):
    # Of one run of each block.
    pipes: dict[BasicBlock, Mix]
    paths: dict[BasicBlock, Path]
    # Of the whole launch.
    accesses: dict[Instruction, float]  # the machine's loads and stores, by the PTX's
    spill_loads: float
    spill_stores: float


def machine_costs(
    sass: Sass,
    runs: Mapping[BasicBlock, float],
    splits: Mapping[BasicBlock, float],
    modelled: Mapping[Instruction, Mix],
    sm: Architecture,
) -> Costs:
    """`modelled` stands in for the two things that repeat unseen: long divisions, and swaps that fail."""
    counted = machine_runs(sass, runs, splits)
    pipes: dict[BasicBlock, Mix] = defaultdict(dict)
    paths: dict[BasicBlock, Array] = defaultdict(lambda: np.zeros(len(Path._fields)))
    spills: dict[int, float] = defaultdict(float)
    accesses: dict[Instruction, float] = defaultdict(float)
    for block, path in machine_paths(sass, counted).items():
        (times, home), operations = counted[block], sass.operations[block]
        mix: Mix = Counter(each.pipe for each in operations)
        path = path.then(max(issue_cycles(mix, sm) - path.alu_cycles, 0))
        for each in (each for each in operations if each.opcode == CALL or each.pipe == "memory"):
            origin = sass.origin(each)
            if each.opcode == CALL and origin.opcode in ("div", "rem"):
                mix, path = added(mix, modelled[origin]), path.then(chained(modelled[origin]) / 2)
            elif each.opcode in (LOCAL_LOAD, LOCAL_STORE) and origin.space != "local":
                spills[each.opcode] += times
            else:
                accesses[origin] += times
        if block.loop and operations and is_swap_loop(origin := sass.origin(operations[-1])):
            times *= modelled[origin]["control"]
        if runs.get(home):
            own = {pipe: count for pipe, count in mix.items() if pipe in PIPES}
            pipes[home] = added(pipes[home], scaled(own, times / runs[home]))
            paths[home] += np.multiply(path, times / runs[home])
    by_block = {block: Path(*path.tolist()) for block, path in paths.items()}
    return Costs(pipes, by_block, accesses, spills[LOCAL_LOAD], spills[LOCAL_STORE])
