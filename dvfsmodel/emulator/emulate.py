"""The interpreter's two entry points."""

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.compiler.occupancy import round_up
from dvfsmodel.emulator.analysis.program import loaded_space
from dvfsmodel.emulator.counts import counted
from dvfsmodel.emulator.doubts import MARGIN_BYTES
from dvfsmodel.emulator.survey import Survey
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile

_MOST_SLACK_BYTES = 1 << 28


def emulate(launch: Launch, gpu: Gpu) -> Profile:
    """The launch's dynamic counts, with no time and no clocks."""
    return counted(Survey(launch, gpu).representative_run(), launch, gpu)


def buffer_sizes(launch: Launch, gpu: Gpu) -> dict[str, int]:
    """Bytes by buffer name that let the whole grid run, given MARGIN_BYTES on either side.

    The sample holds the ends of the grid and of each loop, where regular addresses are highest. Those that
    wrap round or come from data may peak anywhere, so their buffers are doubled.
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
