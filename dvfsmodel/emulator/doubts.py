"""What a run had to guess or leave out, in words for the user."""

from collections.abc import Iterator

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.emulator.analysis.program import loaded_space
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.memory.regions import Region
from dvfsmodel.profiles.profile import SECTOR_BYTES
from dvfsmodel.ptx.flow import BasicBlock
from dvfsmodel.ptx.syntax import Instruction

MARGIN_BYTES = 1 << 20  # a run on a GPU needs this much before and after each buffer
_LEAST_DEPENDENCE = 0.05  # a branch that the guesses never took may be taken by real data
_SHARED_PADDING_BYTES = 128  # ptxas may pack the arrays more tightly than the interpreter does
HARMLESS_CALLS = {"__assertfail"}


def steering_guesses(machine: Machine) -> dict[Instruction, set[Region]]:
    """The loads whose made-up values decided a branch or an address."""
    steering = machine.state.program.steering(through_global=False)
    return {load: regions for load, regions in machine.bus.guesses.items() if load in steering}


def remedy(machine: Machine) -> str:
    """Names the buffers whose guessed contents steered the run. Empty if there are none."""
    regions = {
        region for each in steering_guesses(machine).values() for region in each if region.kind == "buffer"
    }
    names = sorted(region.buffer.name for region in regions if region.buffer)
    flags = " ".join(f"--arg {name}=@{name}.npy" for name in names)
    words = f"The contents of {', '.join(names)} steer branches, loops or addresses, and were guessed."
    return f"{words} Give them with {flags}." if names else ""


def data_dependence(machine: Machine, work: dict[BasicBlock, float]) -> float:
    """The share of the instructions under guessed branches, or of the sectors at guessed addresses."""
    if machine.state.unknown_steers:
        return 1.0
    if not (guesses := steering_guesses(machine)):
        return 0.0
    program = machine.state.program
    tainted = program.downstream(guesses)
    decided: set[BasicBlock] = set()
    for flow in program.flows.values():
        for block in flow.blocks:
            if block in work and block not in decided and block.jump in tainted:
                decided.update(flow.decided_by(block))
    traffic = {site: max(tally.sectors, tally.wavefronts) for site, tally in machine.bus.tallies.items()}
    guessed_traffic = sum(
        amount
        for site, amount in traffic.items()
        if not tainted.isdisjoint(program.writers(site.instruction.address_reads))
    )
    guessed_work = sum(amount for block, amount in work.items() if block in decided)
    return max(
        guessed_work / sum(work.values()), guessed_traffic / (sum(traffic.values()) or 1), _LEAST_DEPENDENCE
    )


def has_runaway_addresses(machine: Machine) -> bool:
    """Whether arithmetic alone took an access out of its buffer's region, which no real buffer fills."""
    program, sites = machine.state.program, machine.bus.tallies
    strays = {site.instruction for site in sites if site.region.kind == "stray"}
    leaving = strays.intersection(site.instruction for site in sites if site.region.kind == "buffer")
    return any(
        not any(map(loaded_space, program.backward(program.writers(access.address_reads))))
        for access in leaving
    )


def notes(machine: Machine, gpu: Gpu, shared_bytes: int) -> Iterator[str]:
    state = machine.state
    if words := remedy(machine):
        yield words
    if state.unknown:
        effect = (
            "zeros steered the kernel instead" if state.unknown_steers else "each counts as one instruction"
        )
        yield f"The interpreter does not know {', '.join(sorted(state.unknown))}: {effect}."
    if calls := sorted(machine.external_calls - HARMLESS_CALLS):
        yield f"The work inside these calls is not counted: {', '.join(calls).replace('vprintf', 'printf')}."
    if machine.trapped:
        yield "An assertion failed or a trap ended threads early. Check the arguments (--arg)."
    if state.layout.space.stray in machine.bus.extents:
        yield "The kernel follows pointers that its host code would set up. Their targets were guessed."
    if machine.bus.shared_reach_bytes > shared_bytes + _SHARED_PADDING_BYTES and not steering_guesses(
        machine
    ):
        yield (
            f"The kernel reaches outside its {shared_bytes} bytes of shared memory. "
            "Check --block, --shared and the arguments."
        )
    yield from _overreach(machine, gpu)


def _overreach(machine: Machine, gpu: Gpu) -> Iterator[str]:
    total_gib = 0.0
    for region, (lowest, highest) in machine.bus.extents.items():
        if region.kind != "buffer" or not region.buffer:
            continue
        name, given = region.buffer.name, region.size_bytes
        total_gib += (highest - min(lowest, 0)) / 2**30
        if given and highest >= given + SECTOR_BYTES:
            yield (
                f"The kernel reaches {highest} bytes into {name}, which has {given}. "
                "Check its size, the arguments and the launch."
            )
        if lowest < -MARGIN_BYTES:
            yield (
                f"The kernel reaches {-lowest} bytes below the start of {name}, "
                "as when an int index overflows. Check the arguments and the launch."
            )
    if gpu.memory_gib and total_gib > gpu.memory_gib:
        yield (
            f"Its buffers take {total_gib:,.1f} GiB, and the {gpu.name} has {gpu.memory_gib:g}, so the card "
            "could not hold them. Check --grid and the sizes (--arg)."
        )
