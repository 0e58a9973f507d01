"""Time that threads spend asleep, or watching a clock."""

from collections.abc import Callable

import numpy as np

from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import TICKS_AN_INSTRUCTION, Frame, State, Step
from dvfsmodel.ptx.flow import Loop
from dvfsmodel.ptx.syntax import Instruction

_LONGEST_SLEEP_NS = 1_000_000  # PTX's limit for one nanosleep


def sleep(instruction: Instruction, state: State) -> Step:
    length_of = state.reader(instruction.operands[0], "u32")

    def step(frame: Frame, mask: Mask) -> None:
        asked_ns = np.minimum(length_of(frame), _LONGEST_SLEEP_NS) * mask.lanes
        state.waited["ns"] = state.waited["ns"] + state.weight * asked_ns.reshape(mask.rows.shape).max(axis=1)

    return step


def timed(
    run_body: Callable[[], None], loop: Loop, unit: str, frame: Frame, state: State
) -> Callable[[], None]:
    """The body of a loop that a clock ends. It takes the time that passes, whatever it does meanwhile."""
    last_clock = state.clock

    def run() -> None:
        nonlocal last_clock
        mask = frame.waiting.get(loop.header)
        run_body()
        if mask:
            ticks = TICKS_AN_INSTRUCTION * (state.clock - last_clock)
            state.waited[unit] = state.waited[unit] + outer * mask.warps * ticks
        last_clock = state.clock

    outer, state.weight = state.weight, 0 * state.weight
    return run
