"""A kernel's time at any clocks, with its error, refined by whatever timings come in."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import LOWEST_USEFUL_SHARE, ClockPair
from dvfsmodel.curves.time_error import FIRST_REFIT, PriorError, TimeError, noise_of, prior_error
from dvfsmodel.curves.time_fit import fit_timings
from dvfsmodel.curves.time_formula import LOWEST_SHAPE, Number, TimeFormula, unscaled_formula
from dvfsmodel.curves.time_timings import Indices, Timings, merged
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.elementwise import hypot

FIT_BATCH_TIMINGS = 6000  # keeps the arrays of a fit in the processor's cache


class Start(NamedTuple):
    """What the profile alone said. Every refinement starts from here, so their order does not matter."""

    shape: tuple[Number, ...]
    error: PriorError
    measured_ms: Number  # at the base clocks, or 0 where that time was only estimated


class TimeCurve(NamedTuple):
    """Of floats for one kernel, or of arrays for many. Errors are 90% half-widths in log time."""

    formula: TimeFormula
    error: TimeError
    prior: Start
    timings: Any  # beyond the profile's own: a tuple with the fields of Timings for each, or an array of such

    @classmethod
    def through(
        cls,
        base: Columns,
        base_log_error: Floats,
        shapes: Floats,
        error: PriorError,
        own: Timings,
    ) -> "TimeCurve":
        """Curves of these shapes, each through its profile's `own` timing."""
        formula = unscaled_formula(shapes, base.core_mhz, base.mem_mhz)
        formula = formula._replace(scale_ms=base.time_ms / formula.time_ms(base.core_mhz, base.mem_mhz))
        timings = np.empty(shapes.shape[1:], dtype=object)
        timings.fill(())
        start = Start(tuple(shapes), error, base.time_ms * (base_log_error == 0))
        return cls(
            formula,
            prior_error(formula, hypot(base_log_error, noise_of(formula, error, own)), error),
            start,
            timings[()],
        )

    @classmethod
    def stack(cls, curves: Sequence["TimeCurve"]) -> "TimeCurve":
        """Single kernels' curves as one of arrays: the opposite of `take`."""
        timings = np.fromiter((curve.timings for curve in curves), dtype=object)
        formula, error, prior = _stacked([curve[:-1] for curve in curves])
        return cls(formula, error, prior, timings)

    def time_ms(self, core_mhz: Number, mem_mhz: Number) -> Number:
        return self.formula.time_ms(core_mhz, mem_mhz)

    def log_error(self, core_mhz: Number, mem_mhz: Number) -> Number:
        return self.error.at(core_mhz, mem_mhz)

    def slowdown_log_error(self, core_mhz: Number, mem_mhz: Number, reference: tuple[Any, Any]) -> Number:
        """The error of the ratio between the times at two pairs."""
        return self.error.of_ratio(core_mhz, mem_mhz, reference)

    def next_clocks(self, pairs: Sequence[ClockPair]) -> ClockPair:
        """The pair most worth measuring next: where one kernel's curve is least sure and not yet timed."""
        timed = {timing[:2] for timing in self.timings}
        timed |= {self.formula[1:3]} if self.prior.measured_ms else set()
        core, mem = (LOWEST_USEFUL_SHARE * max(clocks) for clocks in zip(*pairs, strict=True))
        candidates = [
            pair for pair in pairs if pair not in timed and pair[0] >= core and pair[1] >= mem
        ] or pairs
        return candidates[int(self.log_error(*np.array(candidates, dtype=float).T).argmax())]

    def refined(self, core_mhz: Number, mem_mhz: Number, time_ms: Number) -> "TimeCurve":
        """With one more timing. For many kernels it is one each, and NaN for those that have none."""
        if not isinstance(self.timings, tuple):
            new = np.array(np.broadcast_arrays(*Timings(core_mhz, mem_mhz, time_ms), self.formula.scale_ms))
            kernels = np.flatnonzero(~np.isnan(new[2]))
            return self.with_timings(kernels, new[:-1, kernels])
        return self._with_own_timings([Timings(core_mhz, mem_mhz, time_ms)])

    def _with_own_timings(self, timings: Sequence[Any]) -> "TimeCurve":
        """One kernel's curve, with more rows of `Timings`."""
        table = np.array([*self.timings, *timings], dtype=float).T
        _, table = merged(np.zeros(table.shape[1], dtype=np.intp), table)
        base = np.array(self._base_timing)[:, None]
        _, known = _with_base(np.zeros(table.shape[1], dtype=np.intp), table, np.zeros(1, np.intp), base)
        shape, error = (np.array(each)[:, None] for each in self.prior[:2])
        fitted = fit_timings(shape, PriorError(*error), base[:2], Timings(*known[..., None]))
        formula, error = _map(fitted, np.ndarray.item)
        return TimeCurve(formula, error, self.prior, tuple(zip(*table.tolist(), strict=True)))

    def with_timings(self, kernels: Indices, timings: Floats) -> "TimeCurve":
        """With more timings: a table of (5, timings), and the kernel that each is of."""
        if isinstance(self.timings, tuple):
            return self._with_own_timings(timings.T.tolist())
        refined, changed = self.map(np.copy), np.unique(kernels)
        earlier = self.timings[changed].tolist()
        if old := list(chain.from_iterable(earlier)):
            kernels = np.concatenate([changed.repeat(list(map(len, earlier))), kernels])
            timings = np.hstack([np.array(old).T, timings])
        kernels, timings = merged(kernels, timings)
        rows, ends = (
            tuple(zip(*timings.tolist(), strict=True)),
            kernels.searchsorted(changed, "right").tolist(),
        )
        own_rows = map(rows.__getitem__, map(slice, [0, *ends], ends))
        refined.timings[changed] = np.fromiter(own_rows, dtype=object, count=len(changed))

        base = np.array(np.broadcast_arrays(*self._base_timing))
        kernels, timings = _with_base(kernels, timings, changed, base[:, changed])
        firsts, counts = kernels.searchsorted(changed), np.bincount(kernels)[changed]
        shapes, errors = np.array(self.prior.shape), np.array(self.prior.error)
        for count in np.unique(counts):
            alike = np.flatnonzero(counts == count)
            for batch in np.array_split(alike, min(len(alike), len(alike) * count // FIT_BATCH_TIMINGS + 1)):
                at, known = changed[batch], timings[:, firsts[batch] + np.arange(count)[:, None]]
                shape, error, base_mhz = (each.take(at, axis=1) for each in (shapes, errors, base[:2]))
                known = np.ascontiguousarray(known)
                _assign(refined[:2], at, fit_timings(shape, PriorError(*error), base_mhz, Timings(*known)))
        return refined

    @property
    def _base_timing(self) -> Timings:
        return Timings(self.formula.base_core_mhz, self.formula.base_mem_mhz, self.prior.measured_ms)

    def map(self, function: Callable[[Any], Any]) -> "TimeCurve":
        """Of arrays, each passed through `function`: to slice them, or to add an axis for the clocks."""
        curve: TimeCurve = _map(self, function)
        return curve

    def take(self, index: int) -> "TimeCurve":
        """One kernel's curve, of floats."""
        return self.map(lambda array: array.item(index))

    def to_dict(self) -> dict[str, Any]:
        """One kernel's curve. Evaluating it needs only the formula's fields, which are at the top."""
        return self.formula._asdict() | self.error.to_dict() | {"prior": self.prior, "timings": self.timings}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "TimeCurve":
        """Curves of the first format have no `host`, and no variance in their timings."""
        shape, numbers, measured_ms = stored["prior"]
        error = PriorError(*numbers)
        if len(numbers) < len(error):
            error = error._replace(refit=FIRST_REFIT)
        return cls(
            TimeFormula(*({"host": 0.0, **stored}[name] for name in TimeFormula._fields)),
            TimeError.from_dict(stored),
            Start((*shape, *LOWEST_SHAPE[len(shape) :].tolist()), error, measured_ms),
            tuple(tuple(Timings(*timing)) for timing in stored["timings"]),
        )


def _with_base(kernels: Indices, timings: Floats, owners: Indices, base: Floats) -> tuple[Indices, Floats]:
    measured = base[2] > 0
    return merged(np.concatenate([kernels, owners[measured]]), np.hstack([timings, base[:, measured]]))


def _stacked(rows: Sequence[Any]) -> Any:
    columns = zip(*rows, strict=True)
    stacked = [_stacked(each) if isinstance(each[0], tuple) else np.array(each) for each in columns]
    return tuple.__new__(type(rows[0]), stacked)


def _map(numbers: Any, function: Callable[[Any], Any]) -> Any:
    mapped = [_map(each, function) if isinstance(each, tuple) else function(each) for each in numbers]
    return tuple.__new__(type(numbers), mapped)


def _assign(arrays: Any, indices: Indices, values: Any) -> None:
    for array, value in zip(arrays, values, strict=True):
        if isinstance(array, tuple):
            _assign(array, indices, value)
        else:
            array[indices] = value
