"""Each instruction as a closure over its operands, made once and run many times."""

import numpy as np

from dvfsmodel.emulator.execution.accesses import ACCESSES
from dvfsmodel.emulator.execution.bus import Bus
from dvfsmodel.emulator.execution.copies import expect_bytes
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Frame, State, Step
from dvfsmodel.emulator.execution.tiles import move_fragment, move_matrices
from dvfsmodel.emulator.execution.waits import sleep
from dvfsmodel.emulator.operations.arithmetic import ARITHMETIC
from dvfsmodel.emulator.operations.bits import BITS
from dvfsmodel.emulator.operations.collectives import COLLECTIVES
from dvfsmodel.emulator.operations.comparisons import COMPARISONS
from dvfsmodel.emulator.operations.matrices import MATRICES
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.formats import Array, encode
from dvfsmodel.ptx.syntax import Instruction, elements

OPERATIONS = ARITHMETIC | BITS | COMPARISONS | COLLECTIVES | MATRICES
# All threads advance together, so ordering, waiting and hints change no value.
_WITHOUT_EFFECT = frozenset(
    {"membar", "fence", "nounroll", "prefetch", "prefetchu", "createpolicy", "applypriority"}
    | {"discard", "pmevent", "brkpt", "setmaxnreg", "griddepcontrol", "tensormap"}
)


def step_for(instruction: Instruction, state: State, bus: Bus) -> Step | None:
    """None where running it would change nothing that matters. An unknown opcode is noted in the state."""
    opcode, followed = instruction.opcode, instruction in state.followed
    try:
        if instruction.has("b128"):
            raise NotImplementedError
        if opcode in ("ldmatrix", "stmatrix"):
            return move_matrices(instruction, state, bus)
        if opcode == "wmma" and not instruction.has("mma"):
            return move_fragment(instruction, state, bus)
        if opcode == "nanosleep":
            return sleep(instruction, state)
        if opcode == "mbarrier" and instruction.has("expect_tx"):
            return expect_bytes(instruction, state)
        if opcode == "wgmma" and not followed:
            return None
        if opcode in ACCESSES:
            matters = followed or opcode not in ("cvta", "isspacep")
            return ACCESSES[opcode](instruction, state, bus) if matters else None
        if opcode in OPERATIONS:
            matters = followed and instruction.has_result
            return computation(instruction, state) if matters else None
        if opcode not in _WITHOUT_EFFECT:
            raise NotImplementedError
    except NotImplementedError:
        state.unknown.add(str(instruction))
        state.unknown_steers |= followed
    return None


def _as_tuple(values: Array | tuple[Array, ...]) -> tuple[Array, ...]:
    return values if isinstance(values, tuple) else (values,)


def computation(instruction: Instruction, state: State) -> Step:
    function, inputs, outputs, across = OPERATIONS[instruction.opcode](instruction)
    sources = [element for source in instruction.sources for element in elements(source)]
    readers = [state.reader(source, inputs[min(i, len(inputs) - 1)]) for i, source in enumerate(sources)]
    results = [
        (state.writer(result, instruction), outputs[min(i, len(outputs) - 1)])
        for i, result in enumerate(elements(instruction.operands[0]))
    ]
    if isinstance(function, np.ufunc) and len(readers) != function.nin:
        raise ValueError(f"it takes {function.nin} operands")  # NumPy would write into one more
    lanes, group = state.sample.lanes, WARP_THREADS if across == "warp" else state.sample.block_lanes

    def compute(frame: Frame, mask: Mask) -> None:
        values = _as_tuple(function(*[read(frame) for read in readers]))
        for (write, kind), value in zip(results, values, strict=False):
            write(frame, mask, encode(value, kind))

    def compute_together(frame: Frame, mask: Mask) -> None:
        operands = [mask.lanes, *(read(frame) for read in readers)]
        values = _as_tuple(function(*(np.broadcast_to(each, lanes).reshape(-1, group) for each in operands)))
        for (write, kind), value in zip(results, values, strict=False):
            write(frame, mask, encode(np.broadcast_to(value, (lanes // group, group)).ravel(), kind))
        state.effort += lanes / 40

    return compute_together if across else compute
