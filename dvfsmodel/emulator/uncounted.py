"""What a run could not count: how far that may move the time, and a note that says why."""

import math
from collections import defaultdict
from collections.abc import Iterator

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.emulator.analysis.program import loaded_space
from dvfsmodel.emulator.doubts import HARMLESS_CALLS
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.execution.sampling import BLOCK_INDICES
from dvfsmodel.emulator.execution.state import Doubt
from dvfsmodel.emulator.hardware.work import Work
from dvfsmodel.profiles.emulation import Emulation
from dvfsmodel.ptx.flow import BasicBlock, Loop
from dvfsmodel.ptx.places import Places

# Errors are half a 90% interval of log time.
_NEGLIGIBLE = 0.04
_SLEEP_ERROR = 0.5  # PTX promises between none and twice the time that is asked for
_REMOTE_ERROR = 0.3
_WAIT_ERROR = 0.5
_CALL_ERROR = 0.7
_HIDDEN_LOOP_ERROR = math.log(10)
_RARE = 1000
_LAUNCH_MS, _TRIP_MS, _LOCK_MS = 2e-3, 3e-4, 2e-3  # roughly; a lock passes on in a few round trips
_WIDER = " The time's interval is wider for it."

Doubts = Iterator[tuple[Doubt, float]]


def uncounted(
    machine: Machine, work: Work, seen: Emulation, places: Places, gpu: Gpu
) -> tuple[float, list[str]]:
    """The error in log time, and the notes."""
    rough_ms = _rough_ms(work, seen, gpu)
    found = [
        *machine.state.doubts.items(),
        *_waits(machine, work, seen, rough_ms),
        *_hidden_loops(machine),
        *_beyond_the_block(machine, work),
    ]
    total = sum(work.instructions.values())
    errors: dict[str, float] = defaultdict(float)
    for (instruction, note, loop), error in found:
        share = sum(work.instructions.get(block, 0) for block in loop.blocks) / total if loop else 1
        text = note.replace("{place}", places.of(instruction.line))
        errors[text] = max(errors[text], share * error)
    errors = {text: error for text, error in errors.items() if error > _NEGLIGIBLE}
    in_calls = _CALL_ERROR * bool(machine.external_calls - HARMLESS_CALLS)  # they have a note of their own
    return round(max([in_calls, *errors.values()]), 6), [text + _WIDER for text in errors][:4]


def _rough_ms(work: Work, seen: Emulation, gpu: Gpu) -> float:
    cycles = max(sum(work.instructions.values()) / gpu.sms / gpu.sm.issue_slots, seen.path_alu_cycles)
    trips = seen.path_l2_trips + seen.path_dram_trips
    return _LAUNCH_MS + cycles / gpu.default_core_mhz / 1e3 + trips * _TRIP_MS + seen.path_wait_ms


def _waits(machine: Machine, work: Work, seen: Emulation, rough_ms: float) -> Doubts:
    sleeps = (each for block in work.runs if work.runs[block] for each in block.instructions)
    if first := next((each for each in sleeps if each.opcode == "nanosleep"), None):
        note = "A GPU sleeps only roughly as long as {place} asks it to."
        yield Doubt(first, note), _SLEEP_ERROR * seen.path_sleep_ms / rough_ms
    for loop in sorted(machine.abandoned_waits, key=lambda loop: loop.exits[-1].line):
        note = "The loop at {place} waits for other threads or blocks, and was cut short."
        weights = machine.state.sample.warp_weights
        entries = (
            each for each in work.program.blocks if loop.header in each.successors and each.loop is not loop
        )
        takers = sum(float(machine.threads[each] @ weights) for each in entries if each in machine.threads)
        is_lock = any(each.has("cas", "exch") for each in loop.instructions)
        yield Doubt(loop.exits[-1], note), _WAIT_ERROR + is_lock * math.log1p(takers * _LOCK_MS / rough_ms)


def _hidden_loops(machine: Machine) -> Doubts:
    """Those that hardly ran, behind a branch that a block or an iteration which was left out may take."""
    program, runs = machine.state.program, {block: each.sum() for block, each in machine.runs.items()}
    indexed = set() if machine.saw_all_blocks else program.derived_from(*BLOCK_INDICES)
    order = {block: place for place, block in enumerate(program.blocks)}
    for flow in program.flows.values():
        for loop in dict.fromkeys(block.loop for block in flow.blocks if block.loop):
            gate: BasicBlock | None = loop.header
            entries = math.inf
            while gate and runs.get(gate, 0) <= _RARE * entries:
                entries = min(entries, runs.get(gate, 0))
                gate = min(flow.predecessors[gate], key=order.__getitem__, default=None)
            is_hidden = gate and ((gate.jump in indexed and not entries) or _may_turn(gate, machine))
            if is_hidden and loop.exits and not _is_remainder(loop):
                note = "The loop at {place} hardly ran in the sample, but may run in the rest."
                yield Doubt(loop.exits[-1], note), _HIDDEN_LOOP_ERROR


def _is_remainder(loop: Loop) -> bool:
    """The few iterations that unrolling leaves over, or the slow path of a library function."""
    return any(each.opcode == "nounroll" for each in loop.header.instructions) and len(loop.blocks) == 1


def _may_turn(gate: BasicBlock, machine: Machine) -> bool:
    """Whether its jump hangs on values that a leap passed over unseen, and that no load brings."""
    loop, program = gate.loop, machine.state.program
    if not loop or not gate.jump or loop not in machine.state.leapt:
        return False
    inside, induction = set(loop.instructions), machine.inductions[loop]
    causes = program.backward([gate.jump], inside)
    foreseen = {*induction.triggers, *(induction.phases.steps if machine.state.leapt[loop] else ())}
    moving = any(not causes.isdisjoint(program.writers([name])) for name in induction.carried)
    return (
        moving
        and not any(map(loaded_space, causes))
        and not foreseen.issuperset(program.producers(gate.jump))
    )


def _beyond_the_block(machine: Machine, work: Work) -> Doubts:
    ran = [each for block in work.runs for each in block.instructions]
    if remote := next((each for each in ran if each.opcode == "mapa"), None):
        yield (
            Doubt(remote, "Other blocks' shared memory, as at {place}, is counted as the block's own."),
            _REMOTE_ERROR,
        )
    steered = (each for each in machine.state.followed if loaded_space(each) == "shared")
    if (bulk := next((each for each in ran if each.has("bulk")), None)) and any(steered):
        note = "Bulk copies, as at {place}, carry no values here, so zeros steered the kernel in their place."
        yield Doubt(bulk, note), _CALL_ERROR
