"""The interpreter's two entry points."""

import math

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.compiler.occupancy import round_up
from dvfsmodel.emulator.analysis.program import loaded_space
from dvfsmodel.emulator.counts import counted
from dvfsmodel.emulator.doubts import MARGIN_BYTES
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.memory.regions import Region
from dvfsmodel.emulator.survey import Survey
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import SECTOR_BYTES, Profile

_MOST_SLACK_BYTES = 1 << 28


def emulate(launch: Launch, gpu: Gpu) -> Profile:
    """The launch's dynamic counts, with no time and no clocks."""
    survey = Survey(launch, gpu)
    return counted(survey.representative_run(), survey.sass, launch, gpu)


def buffer_sizes(launch: Launch, gpu: Gpu) -> dict[str, int]:
    """Bytes by buffer name that let the whole grid run, given MARGIN_BYTES on either side.

    The sample holds the ends of the grid and of each loop, where regular addresses are highest. Those that
    wrap round, come from data or are not highest in the last block may peak anywhere, so their buffers are
    doubled.
    """
    machine = Survey(launch, gpu).representative_run()
    program, space = machine.state.program, machine.state.layout.space
    if space.stray in machine.bus.extents:
        raise DvfsError(
            f"{launch.name} follows pointers that its host code would set up. "
            "Use --static, or profile the whole program."
        )
    wrapping = (
        each
        for each in program.block_of
        if each.opcode in ("and", "xor", "rem", "div", "shr", "selp") or loaded_space(each)
    )
    irregular = program.forward(wrapping)
    uncertain = {
        site.region
        for site in machine.bus.tallies
        if not irregular.isdisjoint(program.writers(site.instruction.address_reads))
    }
    uncertain |= machine.bus.extents.keys() - _highest_in_last_block(machine)
    sizes = {}
    for region in space.regions:
        if region.kind == "buffer" and region.buffer:
            lowest, highest = machine.bus.extents.get(region, (0, 0))
            if lowest < -MARGIN_BYTES:
                raise DvfsError(
                    f"{launch.name} reaches {-lowest} bytes below the start of {region.buffer.name}. "
                    "Check the arguments (--arg), or use --static."
                )
            slack = min(highest, max(_MOST_SLACK_BYTES, highest // 8)) * (region in uncertain)
            sizes[region.buffer.name] = region.size_bytes or round_up(max(highest + slack, 1), 256)
    return sizes


def _highest_in_last_block(machine: Machine) -> set[Region]:
    """The last block may lie in a halo, or make one trip fewer than others that were not run."""
    sample, extents = machine.state.sample, machine.bus.extents
    if len(sample.places) == math.prod(sample.grid):
        return set(extents)
    last = np.flatnonzero(sample.is_busy)[-1]
    return {
        touch.site.region
        for touch in machine.bus.trace
        if len(own := touch.sectors.numbers[touch.sectors.warps // sample.block_warps == last])
        and SECTOR_BYTES * (own.max() + 1 + touch.shift) >= extents.get(touch.site.region, (0, 0))[1]
    }
