"""When the threads leave a loop that no counter alone ends, and how sure that is."""

import math

import numpy as np

from dvfsmodel.emulator.analysis.induction import Induction
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Doubt, Frame, State
from dvfsmodel.emulator.execution.trends import Reading, last_iteration
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.flow import Loop
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Instruction

_FEWEST_ITERATIONS = 64  # that a trend is read from
_CONVERGES = "ends when a value reaches its bound, and its length was extrapolated from the first iterations"
_REPEATS = "was taken to go on as it began, though later iterations may reach other memory"
_REPETITION_ERROR = 0.2
_RUNS_OUT = "may end early on values that were not computed, and was taken to run to its end"


class Endings:
    def __init__(self, loop: Loop, induction: Induction, frame: Frame, state: State) -> None:
        self._loop, self._induction, self._frame, self._state = loop, induction, frame, state
        self._readings: dict[Instruction, list[Reading]] = {test: [] for test in induction.trends}
        self._threads: list[int] = []  # still in the loop, each time that the iterations had doubled
        self._has_leapt = False
        self._errors: Array = np.zeros(1)
        self.due: Array | None = None  # by thread: the iteration at which a value's trend meets its bound

    def observe(self, iterations: int, mask: Mask) -> None:
        """Each time that the iterations have doubled."""
        if not self._has_leapt:
            self._threads.append(mask.count)
            for test in self._readings.keys() & self._frame.compared.keys():
                self._readings[test] = [
                    *self._readings[test][-2:],
                    Reading(iterations, *self._frame.compared[test]),
                ]

    def sure_iterations(self, until_change: Array, passed: Array, mask: Mask) -> Array:
        """By thread, how many more pass before any of its exit tests can change."""
        for readings in () if self._has_leapt else self._readings.values():
            if len(readings) == 3 and readings[2].iteration >= _FEWEST_ITERATIONS:
                ends, errors = last_iteration(readings)
                ends = np.where(ends > 2 * passed, np.ceil(ends), np.inf)  # a near end is waited for
                known = np.inf if self.due is None else self.due
                self.due, self._errors = np.minimum(ends, known), np.where(ends < known, errors, self._errors)
        if self.due is not None:
            until_change = np.minimum(until_change, self.due - passed)
        known = mask.lanes & (until_change < 2**53)
        return np.where(known, np.maximum(until_change - 1, 0), 0).astype(np.int64)

    def fold(self, passed: Array, sure: Array, mask: Mask) -> Array | None:
        """End a loop of many periods after as many again. By warp, what each iteration then stands for."""
        so_far, to_come = (
            np.broadcast_to(each, len(sure)).reshape(mask.rows.shape).max(axis=1) for each in (passed, sure)
        )
        if not (folds := to_come > 2 * so_far).any():
            return None
        self.due = np.repeat(np.where(folds, 2 * so_far, np.inf), WARP_THREADS)
        self._doubt(_REPEATS, _REPETITION_ERROR)
        return np.where(folds, (to_come + 1) / so_far, 1)

    def note_leap(self, passed: Array, sure: Array, mask: Mask) -> None:
        if self._has_leapt or self._induction.counted:
            return
        self._has_leapt = True
        if self.due is not None and (follows := mask.lanes & (self.due < np.inf)).sum() > mask.count / 2:
            self._doubt(_CONVERGES, float(np.median(np.broadcast_to(self._errors, len(follows))[follows])))
            return
        doublings = math.log2(1 + sure[mask.lanes].mean() / passed.max())
        # Where threads have left, the rate at which they still did tells how many more would have.
        leaving = 1 - mask.count / self._threads[max(len(self._threads) - 2, 0)]
        self._doubt(
            _RUNS_OUT,
            doublings * (min(leaving, math.log(2)) if mask.count < self._threads[0] else math.log(2)),
        )

    def _doubt(self, words: str, log_error: float) -> None:
        self._state.doubt(
            Doubt(self._loop.exits[-1], f"The loop at {{place}} {words}.", self._loop), log_error
        )
