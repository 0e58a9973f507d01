"""A loop's counters: how far they move in an iteration, and moving them across many at once."""

from typing import NamedTuple

import numpy as np

from dvfsmodel.emulator.analysis.induction import Counter, Induction
from dvfsmodel.emulator.execution.state import Frame, State
from dvfsmodel.ptx.formats import DTYPES, Array, reinterpret
from dvfsmodel.ptx.syntax import Instruction


class _Observation(NamedTuple):
    counters: list[Array | None]
    compared: dict[Instruction, list[Array]]


class Counters:
    def __init__(self, induction: Induction, frame: Frame, state: State) -> None:
        self._induction, self._frame, self._state = induction, frame, state
        self._seen: list[_Observation] = []  # in the last three iterations

    def of(self, frame: Frame) -> "Counters":
        return Counters(self._induction, frame, self._state)

    def observe(self) -> None:
        tests = *self._induction.comparisons, *self._induction.triggers
        latest = _Observation(
            [self._frame.registers.get(counter.name) for counter in self._induction.counters],
            {test: pair for test in tests if (pair := self._frame.compared.get(test))},
        )
        self._seen = [*self._seen[-2:], latest]

    def until_change(self, tests: list[Instruction]) -> Array:
        """By thread, in how many iterations one of these tests can change."""
        until_change = np.full(self._state.sample.lanes, np.inf)
        for comparison in tests:
            seen = [pair for each in self._seen if (pair := each.compared.get(comparison))]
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
        self._state.effort += 100 + len(until_change) / 20
        return until_change

    def strides(self) -> dict[Counter, Array]:
        """Of those that move steadily."""
        strides = {}
        for index, counter in enumerate(self._induction.counters):
            seen = [bits for each in self._seen if (bits := each.counters[index]) is not None]
            if len(seen) == 3:
                first, second, third = (reinterpret(bits, DTYPES[counter.type]) for bits in seen)
                stride, earlier = (self._wrapped(step, counter) for step in (third - second, second - first))
                steady = (
                    np.isclose(stride, earlier, 1e-3, 0) if stride.dtype.kind == "f" else stride == earlier
                )
                if steady.any():
                    strides[counter] = np.where(steady, stride, 0)
        return strides

    def move(self, iterations: Array, strides: dict[Counter, Array]) -> None:
        registers = self._frame.registers
        for counter, stride in strides.items():
            held = registers[counter.name]
            value = reinterpret(held, DTYPES[counter.type])
            step = stride * iterations.astype(stride.dtype)
            leapt = self._wrapped(value + step, counter)
            leapt = leapt if counter.modulus is None else np.where(step == 0, value, leapt)
            registers[counter.name] = reinterpret(leapt, held.dtype)
        self._state.effort += 20 * len(strides)

    def _wrapped(self, value: Array, counter: Counter) -> Array:
        if counter.modulus is None:
            return value
        modulus = self._state.reader(counter.modulus, counter.type)(self._frame).astype(np.int64)
        return np.where(modulus > 0, value % modulus, 0)


def _difference(a: Array, b: Array) -> Array:
    wide = np.float64 if a.dtype.kind == "f" else np.int64
    return np.subtract(a.astype(wide), b.astype(wide)).astype(np.float64)
