"""Long loops are sampled: counters leap ahead, and the iterations that do run stand for those left out."""

from collections.abc import Callable

import numpy as np

from dvfsmodel.emulator.analysis.induction import Counter, Induction
from dvfsmodel.emulator.execution.counters import Counters
from dvfsmodel.emulator.execution.endings import Endings
from dvfsmodel.emulator.execution.phases import phases_ahead, reweighted
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Frame, State
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.flow import Loop
from dvfsmodel.ptx.formats import Array

_BURSTS = 8, 4, 2, 1  # consecutive iterations; eight floats fill a sector, so their reuse shows
# Where in its stretch each burst lies. Pairs balance, so a steady trend comes out exactly, and the odd
# fractions keep a periodic loop from being seen in one phase only.
_PLACES = 0.618, 0.382, 0.293, 0.707, 0.561, 0.439, 0.226, 0.774
_CLOSER_PLACES = tuple(np.arange(1, 513) * 0.6180339887 % 1)  # for phases that cannot be told ahead
_UNEVEN = 1.5  # the longest iteration over the shortest
_PATIENCE = 12  # a loop that data may end at any time gets this many allowances before it leaps
_LONGEST_POLL = 64
_THINNEST = 0.5  # where even this many iterations are too dear, threads may leave within a leap
_NEARLY_EQUAL = 0.9


class LoopRun:
    """One pass through a loop, from entering it to the last thread's leaving."""

    def __init__(
        self, loop: Loop, induction: Induction, frame: Frame, state: State, run_body: Callable[[], None]
    ) -> None:
        self._loop, self._induction, self._frame, self._state = loop, induction, frame, state
        self._run_body = run_body
        self._counters, self._endings = (
            Counters(induction, frame, state),
            Endings(loop, induction, frame, state),
        )
        self._start, self._iteration_clock = state.effort, 0.0
        self._scale: Array | None = None  # by warp: what each further iteration stands for
        self._passed: Array = np.zeros(1, np.int64)  # iterations, by thread
        self._sure: Array = self._passed  # up to which one no exit test changes
        self._looks_closer = state.looks_closer and induction.has_phases
        self._lengths: set[float] = set()  # of the iterations, in instructions
        self._leapt_blindly = self.gave_up_waiting = False

    @property
    def needs_closer_look(self) -> bool:
        """Whether the iterations that were left out may differ from those that ran."""
        is_uneven = self._induction.has_phases and max(self._lengths) > _UNEVEN * min(self._lengths)
        return self._leapt_blindly and (is_uneven or self._induction.is_periodic)

    def run(self, allowance: float) -> None:
        """`allowance` is the effort that the loop may take and still be run in full."""
        state, start = self._state, self._state.effort
        iterations, next_look, last_departure, threads = 0, 3, 0, -1
        while self._iterate():
            iterations += 1
            if self._endings.due is not None:
                self._leave(self._passed >= self._endings.due)
            if not (mask := self._frame.waiting.get(self._loop.header)):
                continue
            if mask.count != threads:
                threads, last_departure = mask.count, iterations
            if self._induction.polls and iterations >= _LONGEST_POLL and not self._induction.counted:
                self._leave(mask.lanes)  # what it waits for is written by a block that is not run
                self.gave_up_waiting = True
            self._counters.observe()
            if iterations.bit_count() == 1:
                self._endings.observe(iterations, mask)
            if iterations < next_look or self.gave_up_waiting:
                continue
            next_look = iterations + min(iterations, 32)
            spent = state.effort - start
            if self._looks_closer and spent < allowance / 8:  # too early to know what an iteration costs
                continue
            quiet = iterations - last_departure >= min(last_departure, 64)
            settled = spent > _PATIENCE * allowance and quiet
            if self._induction.counted or settled or spent > 4 * _PATIENCE * allowance:
                before = state.effort
                if self._sample(mask, allowance, allowance * iterations / spent):
                    start += state.effort - before
                    next_look = iterations + 3

    def _iterate(self, weight: Array | None = None) -> bool:
        if self._loop.members.isdisjoint(self._frame.waiting):
            return False
        state, clock, outer = self._state, self._state.clock, self._state.weight
        state.weight = outer if weight is None else outer * weight
        state.weight = state.weight if self._scale is None else state.weight * self._scale
        self._run_body()
        state.weight = outer
        self._passed = self._passed + 1
        state.effort += 40
        self._iteration_clock = state.clock - clock
        self._lengths.add(self._iteration_clock)
        return True

    def _leave(self, lanes: Array) -> None:
        waiting, header = self._frame.waiting, self._loop.header
        if header in waiting and (leaving := waiting[header].where(lanes)):
            if staying := waiting.pop(header).where(~lanes):
                waiting[header] = staying
            outside = (s for b in self._loop.blocks for s in b.successors if s not in self._loop.members)
            if way_out := next(outside, None):
                self._frame.send(way_out, leaving)

    def _sample(self, mask: Mask, allowance: float, affordable: float) -> bool:
        """Pass the iterations that are sure to come, with a burst amid each of a few stretches."""
        induction = self._induction
        burst = next((burst for burst in _BURSTS if affordable >= burst / 2), _BURSTS[-1])
        choices = _CLOSER_PLACES if self._looks_closer else _PLACES
        fractions = choices[: int(min(affordable / (burst + 1), len(choices))) // 2 * 2] or (0.5,)
        until_exit, until_trigger = map(
            self._counters.until_change, (induction.comparisons, induction.triggers)
        )
        sure = self._endings.sure_iterations(until_exit, self._passed, mask)
        if induction.triggers:
            if self._scale is None and self._state.effort - self._start > _PATIENCE * allowance:
                self._scale = self._endings.fold(self._passed, sure, mask)
            sure = np.minimum(sure, np.maximum(until_trigger - 1, 0)).astype(np.int64)
        self._sure, by_warp = self._passed + sure, sure.reshape(mask.rows.shape)
        left, is_thin = by_warp.max(axis=1), affordable < _THINNEST
        if not is_thin:  # only as far as a warp's first thread to leave, which keeps counts exact
            left = np.where(mask.rows, by_warp, left[:, None]).min(axis=1)
        leaps = left > max(affordable, len(fractions) * (burst + 2))
        if not leaps.any():
            return False
        if left[leaps].min() >= _NEARLY_EQUAL * left.max() and not is_thin:
            left = np.full_like(left, left[leaps].min())  # warps that stay in step share more data
        left = left * leaps
        self._endings.note_leap(self._passed, sure, mask)
        places, weights = _stops(left, fractions, burst)
        strides, code, phases = self._counters.strides(), induction.phases, None
        unsteady = {counter.name for counter in induction.counters if counter not in strides}
        if code.tests and not is_thin and unsteady.isdisjoint(code.inputs):
            phases = phases_ahead(code, self._counters, self._frame, self._state, mask, left.max(), allowance)
        if phases is not None and phases.any():
            weights, further = reweighted(phases, left, places, weights)
            for place, weight in further:
                self._leap(place, strides, takes_time=False)
                self._iterate(np.where(leaps, weight, 1))
                self._leap(-(place + 1) * leaps, strides, takes_time=False)
        for gap, weight in zip(np.diff(places, axis=0, prepend=-1) - 1, weights, strict=True):
            self._leap(gap * leaps, strides)
            self._iterate(np.where(leaps, weight, 1))
        self._leapt_blindly |= (phases is None and not induction.triggers) or induction.fills_tables
        self._state.leapt[self._loop] = phases is not None and self._state.leapt.get(self._loop, True)
        return True

    def _leap(self, iterations: Array, strides: dict[Counter, Array], takes_time: bool = True) -> None:
        if not iterations.any() or not (mask := self._frame.waiting.get(self._loop.header)):
            return
        # A thread whose loop ends within the leap stops at its last iteration.
        by_lane = np.minimum(np.maximum(self._sure - self._passed, 0), np.repeat(iterations, WARP_THREADS))
        by_lane *= mask.lanes
        self._passed = self._passed + by_lane
        if len(self._frame.waiting) == 1 and np.ptp(by_lane[mask.lanes]) == 0:
            by_lane = by_lane[mask.lanes][:1]
        self._counters.move(by_lane, strides)
        self._state.clock += self._iteration_clock * float(iterations.max()) * takes_time


def _stops(left: Array, fractions: tuple[float, ...], burst: int) -> tuple[Array, Array]:
    """Which iterations run, and how many each stands for: a row for each, and a column for each warp."""
    places, weights, start = [], [], 0 * left
    for remaining, fraction in zip(range(len(fractions), 0, -1), fractions, strict=True):
        length = (left - start) // remaining
        first = start + ((length - burst - 1 - (remaining == 1)) * fraction).astype(np.int64)
        places += [first + step for step in range(burst + 1)]
        weights += [0.0 * length, *[length / burst] * burst]  # one that does not count warms the caches
        start = start + length
    return np.array([*places, left - 1]) * (left > 0), np.array([*weights, 0.0 * left])
