"""A look at blocks or iterations that are not run: only their comparisons are worked out, for all at once.

Those whose comparisons come out alike form a stratum. A sample that holds some of each stratum cannot miss
work that sits in a few unusual ones.
"""

from collections.abc import Iterable

import numpy as np

from dvfsmodel.emulator.analysis.slices import Slice
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Frame, State
from dvfsmodel.emulator.execution.steps import computation
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Instruction

_ANY_MASK = Mask(np.ones(WARP_THREADS, bool))  # arithmetic looks at its mask only where threads wait


class Scout:
    """Registers hold `cases` values for the first of `corners` threads, then as many for the next."""

    def __init__(
        self, code: Slice, state: State, frame: Frame, corners: int, cases: int, has_gaps: bool = True
    ) -> None:
        """`has_gaps` if there are threads between the corners."""
        self._has_gaps = has_gaps
        self._eighths: dict[Instruction, Array] = {}  # of a block's threads, for which a comparison holds
        self._state, self.frame, self._shape = state, frame, (corners, cases)
        self._steps = {each: computation(each, state) for each in code.steps}
        self._outcomes = {test: np.zeros(cases, np.uint8) for test in code.tests}
        self._together = np.zeros(cases, np.uint8)  # a hash of the outcomes of the present iteration
        self._met = np.zeros(cases, np.uint64)  # a bit for each of those of all iterations

    def run(self, instructions: Iterable[Instruction]) -> None:
        for each in filter(self._steps.__contains__, instructions):
            may_turn = self._may_turn_between(each) if each in self._outcomes and self._has_gaps else False
            self._steps[each](self.frame, _ANY_MASK)
            if each in self._outcomes:
                holds = self._by_corner(self.frame.registers[each.writes[0]])
                self._note(each, holds.any(axis=0) | may_turn, holds.all(axis=0) & np.logical_not(may_turn))
                if not self._has_gaps:
                    self._eighths[each] = np.rint(8 * holds.mean(axis=0)).astype(np.intp)

    def end_iteration(self) -> None:
        """Comparisons that hold in the same iteration tell another story than if they hold in turn."""
        self._met |= np.uint64(1) << self._together
        self._together[:] = 0

    def strata(self, most: int, known: Array | None = None) -> Array:
        """A number for each case. A comparison that would make more than `most` strata is left out."""
        numbers = np.zeros(self._shape[1], np.intp)
        met = np.unique_inverse(self._met).inverse_indices if self._met.any() else numbers
        signs: list[Array] = [numbers if known is None else known, *self._outcomes.values(), met]
        for outcomes in [*signs, *self._eighths.values()]:
            if outcomes.min() < outcomes.max():
                finer = numbers * (int(outcomes.max()) + 1) + outcomes
                if (occurs := np.bincount(finer) > 0).sum() <= most:
                    numbers = (np.cumsum(occurs) - 1)[finer]
        return numbers

    def _may_turn_between(self, test: Instruction) -> Array | bool:
        """Whether the corners lie on both sides of a value, or of the range of an unsigned test."""
        a, b = (self._state.reader(source, test.type)(self.frame) for source in test.sources[:2])
        if test.has("eq", "ne"):
            below, above = a < b, a > b
        elif a.dtype.kind == "u":
            above = ~(below := a.view(f"i{a.itemsize}") < 0)
        else:
            return False
        return np.asarray(self._by_corner(below).any(axis=0) & self._by_corner(above).any(axis=0))

    def _by_corner(self, values: Array) -> Array:
        return values.reshape(self._shape if len(values) > 1 else (1, 1))

    def _note(self, test: Instruction, for_some: Array | np.bool, for_all: Array | np.bool) -> None:
        """A bit each for having held for no corner, for some and for all."""
        outcome = for_some.view(np.uint8) + for_all.view(np.uint8)
        self._outcomes[test] |= np.uint8(1) << outcome
        self._together = (3 * self._together + outcome) % 61
