"""A loop's iterations, grouped by how their inner branches turn out, so that each group gets its weight."""

from dataclasses import replace

import numpy as np

from dvfsmodel.emulator.analysis.induction import Counter
from dvfsmodel.emulator.analysis.slices import Slice
from dvfsmodel.emulator.execution.counters import Counters
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.scout import Scout
from dvfsmodel.emulator.execution.state import Frame, State
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.formats import Array

_MOST_PHASES = 24
_MOST_CELLS = 1 << 23
_OPERATIONS_AN_EFFORT = 4000


def phases_ahead(
    code: Slice, counters: Counters, frame: Frame, state: State, mask: Mask, left: int, allowance: float
) -> Array | None:
    """The phase of each of the next iterations: a row for each warp, or one for all. None if too dear."""
    strides = {
        counter: stride for counter, stride in counters.strides().items() if counter.name in code.inputs
    }
    inputs = {name: frame.registers[name] for name in code.inputs & frame.registers.keys()}
    made_here = {name for each in code.steps for name in each.writes} - {each.name for each in strides}
    inputs = {name: value for name, value in inputs.items() if name not in made_here or len(value) == 1}
    special = [state.constants[name] for name in code.symbols & state.constants.keys()]
    varies = any(_varies(value, mask) for value in (*inputs.values(), *strides.values(), *special))
    if varies:  # each warp's first and last thread
        ends = mask.rows.argmax(axis=1), WARP_THREADS - 1 - mask.rows[:, ::-1].argmax(axis=1)
        lanes = np.array(ends) + WARP_THREADS * np.arange(len(mask.rows))
    else:
        lanes = np.array([[mask.first]])
    operations = lanes.size * left * len(code.steps)
    if lanes.size * left > _MOST_CELLS or operations > _OPERATIONS_AN_EFFORT * allowance:
        return None
    state.effort += 100 + operations / _OPERATIONS_AN_EFFORT

    def ahead(value: Array) -> Array:
        return (
            np.repeat(value[lanes.ravel()], left)
            if varies and len(value) > 1
            else value[[mask.first % len(value)]]
        )

    future = Frame(frame.depth, {name: ahead(value) for name, value in inputs.items()})
    moving: dict[Counter, Array] = {counter: ahead(stride) for counter, stride in strides.items()}
    counters.of(future).move(np.tile(np.arange(left), lanes.size), moving)
    constants = {name: ahead(value) for name, value in state.constants.items() if name in code.symbols}
    scout = Scout(code, replace(state, constants=constants), future, len(lanes), lanes.shape[1] * left)
    scout.run(code.steps)
    return scout.strata(_MOST_PHASES).reshape(-1, left)


def reweighted(
    phases: Array, left: Array, places: Array, weights: Array
) -> tuple[Array, list[tuple[Array, Array]]]:
    """New weights for the iterations that will run, and a further place and weight for each phase they miss.

    `places` and `weights` have a row for each iteration and a column for each warp, which has `left` to pass.
    """
    rows = np.arange(len(left)) % len(phases)
    sampled, weights, further = phases[rows, places], weights.copy(), []
    for phase in range(phases.max() + 1):
        cells = np.flatnonzero(phases == phase)
        first, end = (np.searchsorted(cells, rows * phases.shape[1] + each) for each in (0, left))
        covered = (weights * (sampled == phase)).sum(axis=0)
        weights = np.where((sampled == phase) & (covered > 0), weights * (end - first) / covered, weights)
        if (missed := (end > first) & (covered == 0)).any():
            middle = cells.take((first + end) // 2, mode="clip") % phases.shape[1]
            further.append((middle * missed, (end - first) * missed))
    return weights, further


def _varies(value: Array, mask: Mask) -> bool:
    return len(value) > 1 and bool((value[mask.lanes] != value[mask.first]).any())
