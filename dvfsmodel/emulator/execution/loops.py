"""Long loops are sampled: counters leap ahead, and the iterations that do run stand for those left out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dvfsmodel.emulator.analysis.flow import Loop
from dvfsmodel.emulator.analysis.induction import Counter, Induction
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Frame, State
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.formats import DTYPES, Array, reinterpret

_BURSTS = 8, 4, 2, 1  # consecutive iterations; eight floats fill a sector, so their reuse shows
# Where in its stretch each burst lies. Pairs balance, so a steady trend comes out exactly, and the odd
# fractions keep a periodic loop from being seen in one phase only.
_PLACES = 0.618, 0.382, 0.293, 0.707, 0.561, 0.439, 0.226, 0.774
_CLOSER_PLACES = tuple(np.arange(1, 513) * 0.6180339887 % 1)  # for iterations that differ
_UNEVEN = 1.5  # the longest iteration over the shortest
_PATIENCE = 12  # a loop that data may end at any time gets this many allowances before it leaps
_LONGEST_POLL = 64
_THINNEST = 0.5  # where even this many iterations are too dear, threads may leave within a leap
_NEARLY_EQUAL = 0.9


class _Observation(NamedTuple):
    counters: list[Array | None]
    compared: list[list[Array] | None]


class LoopRun:
    """One pass through a loop, from entering it to the last thread's leaving."""

    def __init__(
        self, loop: Loop, induction: Induction, frame: Frame, state: State, run_body: Callable[[], None]
    ) -> None:
        self._loop, self._induction, self._frame, self._state = loop, induction, frame, state
        self._run_body = run_body
        self._seen: list[_Observation] = []
        self._iteration_clock = 0.0
        self._sure: Array = np.zeros(1, np.int64)  # iterations, by thread
        self._looks_closer = state.looks_closer and induction.has_phases
        self._lengths: set[float] = set()  # of the iterations, in instructions
        self._leapt = self.gave_up_waiting = False

    @property
    def needs_closer_look(self) -> bool:
        """Whether the iterations that were left out may differ from those that ran."""
        is_uneven = self._induction.has_phases and max(self._lengths) > _UNEVEN * min(self._lengths)
        return self._leapt and (is_uneven or self._induction.is_periodic)

    def run(self, allowance: float) -> None:
        """`allowance` is the effort that the loop may take and still be run in full."""
        state, start = self._state, self._state.effort
        iterations, next_look, last_departure, threads = 0, 3, 0, -1
        while self._iterate():
            iterations += 1
            if not (mask := self._frame.waiting.get(self._loop.header)):
                continue
            if mask.count != threads:
                threads, last_departure = mask.count, iterations
            if self._induction.polls and iterations >= _LONGEST_POLL and not self._induction.counted:
                self._leave()
            self._seen = [*self._seen[-2:], self._observe()]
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
                if self._sample(mask, allowance * iterations / spent):
                    start += state.effort - before
                    next_look = iterations + 3

    def _iterate(self) -> bool:
        if self._loop.members.isdisjoint(self._frame.waiting):
            return False
        clock = self._state.clock
        self._run_body()
        self._sure = self._sure - 1
        self._state.effort += 40
        self._iteration_clock = self._state.clock - clock
        self._lengths.add(self._iteration_clock)
        return True

    def _leave(self) -> None:
        """What it waits for is written by a block that is not run, or by a thread that waits in turn."""
        outside = (s for block in self._loop.blocks for s in block.successors if s not in self._loop.members)
        mask = self._frame.waiting.pop(self._loop.header)
        if way_out := next(outside, None):
            self._frame.send(way_out, mask)
        self.gave_up_waiting = True

    def _observe(self) -> _Observation:
        return _Observation(
            [self._frame.registers.get(counter.name) for counter in self._induction.counters],
            [self._frame.compared.get(comparison) for comparison in self._induction.comparisons],
        )

    def _sample(self, mask: Mask, affordable: float) -> bool:
        """Pass the iterations that are sure to come, with a burst amid each of a few stretches."""
        burst = next((burst for burst in _BURSTS if affordable >= burst / 2), _BURSTS[-1])
        choices = _CLOSER_PLACES if self._looks_closer else _PLACES
        places = choices[: int(min(affordable / (burst + 1), len(choices))) // 2 * 2] or (0.5,)
        self._sure = self._sure_iterations(mask)
        by_warp = self._sure.reshape(mask.rows.shape)
        left = by_warp.max(axis=1)
        if affordable >= _THINNEST:  # only as far as a warp's first thread to leave, which keeps counts exact
            left = np.where(mask.rows, by_warp, left[:, None]).min(axis=1)
        leaps = left > max(affordable, len(places) * (burst + 2))
        if not leaps.any():
            return False
        if left[leaps].min() >= _NEARLY_EQUAL * left.max() and affordable >= _THINNEST:
            left = np.full_like(left, left[leaps].min())  # warps that stay in step share more data
        state, outer, strides = self._state, self._state.weight, self._strides()
        for remaining, place in zip(range(len(places), 0, -1), places, strict=True):
            length = np.where(leaps, left // remaining, 0)
            left = left - length
            skipped = np.where(leaps, length - burst - 1 - (remaining == 1), 0)
            before = (skipped * place).astype(np.int64)
            self._leap(before, strides)
            state.weight = outer * ~leaps  # one iteration that does not count warms the caches
            self._iterate()
            state.weight = outer * np.where(leaps, length / burst, 1)
            for _ in range(burst):
                self._iterate()
            self._leap(skipped - before, strides)
        state.weight = outer * ~leaps
        self._iterate()
        state.weight = outer
        self._leapt = True
        return True

    def _sure_iterations(self, mask: Mask) -> Array:
        """By thread, how many more pass before any of its exit tests can change."""
        until_change = np.full(len(mask.lanes), np.inf)
        for index, comparison in enumerate(self._induction.comparisons):
            seen = [pair for each in self._seen if (pair := each.compared[index])]
            if len(seen) < 3:
                continue
            first, second, gap = (_difference(*pair) for pair in seen)
            slope = gap - second
            steady = np.abs(slope - (second - first)) <= 1e-3 * np.abs(slope) * (seen[0][0].dtype.kind == "f")
            steps = np.where(slope == 0, np.inf, -gap / slope)
            if comparison.has("eq", "ne"):
                steps = np.where(steps % 1 == 0, steps, np.inf)
            until_change = np.fmin(
                until_change, np.where(steady, np.where(steps < 0, np.inf, np.ceil(steps)), 0)
            )
        self._state.effort += 100 + len(mask.lanes) / 20
        known = mask.lanes & (until_change < 2**53)
        return np.where(known, np.maximum(until_change - 1, 0), 0).astype(np.int64)

    def _strides(self) -> dict[Counter, Array]:
        strides = {}
        for index, counter in enumerate(self._induction.counters):
            seen = [bits for each in self._seen if (bits := each.counters[index]) is not None]
            if len(seen) == 3:
                first, second, third = (reinterpret(bits, DTYPES[counter.type]) for bits in seen)
                stride, earlier = (self._wrapped(step, counter) for step in (third - second, second - first))
                steady = (
                    np.isclose(stride, earlier, 1e-3, 0) if stride.dtype.kind == "f" else stride == earlier
                )
                strides[counter] = np.where(steady, stride, 0)
        return strides

    def _wrapped(self, value: Array, counter: Counter) -> Array:
        if counter.modulus is None:
            return value
        modulus = self._state.reader(counter.modulus, counter.type)(self._frame).astype(np.int64)
        return np.where(modulus > 0, value % modulus, 0)

    def _leap(self, iterations: Array, strides: dict[Counter, Array]) -> None:
        if not (mask := self._frame.waiting.get(self._loop.header)):
            return
        registers = self._frame.registers
        # A thread whose loop ends within the leap stops at its last iteration.
        by_lane = np.clip(self._sure, 0, np.repeat(iterations, WARP_THREADS)) * mask.lanes
        self._sure = self._sure - by_lane
        if len(self._frame.waiting) == 1 and np.ptp(by_lane[mask.lanes]) == 0:
            by_lane = by_lane[mask.lanes][:1]
        for counter, stride in strides.items():
            held, dtype = registers[counter.name], DTYPES[counter.type]
            value = reinterpret(held, dtype)
            leapt = self._wrapped(value + stride * by_lane.astype(stride.dtype), counter)
            leapt = leapt if counter.modulus is None else np.where(stride * by_lane == 0, value, leapt)
            registers[counter.name] = reinterpret(leapt, held.dtype)
        self._state.clock += self._iteration_clock * float(iterations.max())
        self._state.effort += 20 * len(strides)


def _difference(a: Array, b: Array) -> Array:
    wide = np.float64 if a.dtype.kind == "f" else np.int64
    return np.subtract(a.astype(wide), b.astype(wide)).astype(np.float64)
