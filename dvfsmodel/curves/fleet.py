"""Many kernels' curves as arrays, so that one call answers for all."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.curves.choice import Goal, Setting
from dvfsmodel.curves.clocks import ClockPairs, Values, checked, checked_watts
from dvfsmodel.curves.curve import Curve
from dvfsmodel.curves.kernels import Kernels, at
from dvfsmodel.curves.power_curve import PowerCurve
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.timeline import Timeline

if TYPE_CHECKING:
    from dvfsmodel.curves.program import Program

POINTS_AT_ONCE = 50_000  # kernels × pairs whose intermediate arrays stay in the processor's cache
_ARRAYS_AT_ONCE = 20

Place = tuple[Timeline | None, int]  # a profile's `timeline` and `timeline_index`


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Fleet(Kernels[Floats], Sequence[Curve]):
    """The calls of a Curve, with one answer for each kernel.

    Kernels lie along the last axis: clocks of shape (n,) give each of n kernels its own, and clocks of shape
    (p, 1) give a (p, n) table. Limits may likewise be one number, or one for each kernel.
    """

    kernels: tuple[str, ...]
    places: tuple[Place, ...] = ()  # empty where no kernel is on a timeline

    def __init__(
        self,
        kernels: Sequence[str],
        gpu_name: str,
        launches: ArrayLike,
        time: TimeCurve,
        power: PowerCurve | None,
        reference: tuple[ArrayLike, ArrayLike],
        pairs: Iterable[tuple[float, float]],
        places: Iterable[Place] = (),
        reference_power: PowerCurve | None = None,
    ) -> None:
        """Each number of `time`, `power` and `reference` is an array over the kernels, or one for all."""
        places = tuple(places)
        values = {
            "kernels": tuple(kernels),
            "gpu_name": gpu_name,
            "launches": _frozen(launches),
            "time": time.map(_frozen),
            "power": power and power.map(_frozen),
            "reference": ClockPair._make(map(_frozen, reference)),
            "pairs": ClockPairs.of(pairs),
            "places": places if any(timeline for timeline, _ in places) else (),
            "reference_power": reference_power and reference_power.map(_frozen),
        }
        for name, value in values.items():
            object.__setattr__(self, name, value)

    __eq__, __hash__ = object.__eq__, object.__hash__  # arrays have no one truth value

    @staticmethod
    def of(curves: Iterable[Curve]) -> "Fleet":
        """Curves of one GPU, gathered."""
        curves = list(curves)
        kinds = {(curve.gpu_name, curve.pairs, curve.has_power) for curve in curves}
        if len(kinds) != 1:
            names = ", ".join(sorted({curve.gpu_name for curve in curves})) or "none"
            raise DvfsError(f"A fleet takes one or more curves from one model; these are from: {names}.")
        [(gpu_name, pairs, has_power)] = kinds

        def stacked(numbers: Iterable[Any]) -> Any:
            return np.array(list(numbers), dtype=np.float64).T

        return Fleet(
            [curve.kernel for curve in curves],
            gpu_name,
            stacked(curve.launches for curve in curves),
            TimeCurve.stack([curve.time for curve in curves]),
            PowerCurve._make(stacked(curve.power for curve in curves)) if has_power else None,
            ClockPair._make(stacked(curve.reference for curve in curves)),
            pairs,
            reference_power=PowerCurve._make(
                stacked(curve.reference_power or curve.power for curve in curves)
            )
            if any(curve.reference_power for curve in curves)
            else None,
        )

    def __repr__(self) -> str:
        return f"<Fleet of {len(self)} kernels on {self.gpu_name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Through __init__, which makes the arrays read-only again.
        return partial(Fleet, **{field.name: getattr(self, field.name) for field in fields(self)}), ()

    def __len__(self) -> int:
        return len(self.kernels)

    @overload
    def __getitem__(self, index: int) -> Curve: ...
    @overload
    def __getitem__(self, index: slice) -> "Fleet": ...
    def __getitem__(self, index: int | slice) -> "Curve | Fleet":
        parts = self.fields_at(index)
        if isinstance(index, slice):
            return Fleet(self.kernels[index], places=self.places[index], **parts)
        return Curve(kernel=self.kernels[index], **parts)

    @overload
    def time_ms(self, core_mhz: float, mem_mhz: float) -> Floats: ...
    @overload
    def time_ms(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Floats: ...
    def time_ms(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> Values:
        clocks = self._checked(core_mhz, mem_mhz)
        rows = np.broadcast(*clocks).shape[:-1]
        if len(self) == 1 or math.prod(rows) * len(self) <= POINTS_AT_ONCE:
            return self._run(*clocks).time_ms
        time_ms = np.empty((*rows, len(self)))
        for part, batch in self.batches(math.prod(rows)):
            own = (each[..., part] if np.shape(each)[-1:] == (len(self),) else each for each in clocks)
            time_ms[..., part] = batch._run(*own).time_ms
        return time_ms

    def with_power_limit(self, limit_w: ArrayLike) -> "Fleet":
        """One limit for all, or one for each kernel. Each kernel is under it on its own."""
        check_lengths(len(self), limit_w)
        return super().with_power_limit(limit_w)

    def refined(
        self,
        core_mhz: ArrayLike,
        mem_mhz: ArrayLike,
        time_ms: ArrayLike,
        power_w: ArrayLike | None = None,
        *,
        indices: ArrayLike | None = None,
    ) -> "Fleet":
        """A new fleet that has learnt from one measurement of each kernel, or of each kernel in `indices`."""
        chosen = np.arange(len(self))[slice(None) if indices is None else np.atleast_1d(indices)]
        if len(np.unique(chosen)) < len(chosen):
            raise DvfsError("A kernel is in `indices` twice. Give its second measurement in a second call.")
        check_lengths(len(chosen), core_mhz, mem_mhz, time_ms, power_w)
        reading_w = np.nan if power_w is None else checked_watts("power_w", power_w)
        given = *self.pairs.checked(core_mhz, mem_mhz), checked("time_ms", time_ms), reading_w
        measured = np.array([np.broadcast_to(each, len(self)) for each in (*self.reference, np.nan, np.nan)])
        for row, values in zip(measured, given, strict=True):
            row[chosen] = values
        return replace(self, **self._refined(*measured))

    def whole_program(self) -> "Program":
        """All the kernels, each as often as it is launched, at one setting and on their timeline if any."""
        from dvfsmodel.curves.program import Program

        return Program.of(self)

    def batches(self, points_a_kernel: int) -> Iterator[tuple[slice, "Fleet"]]:
        """The fleet in parts, so that memory stays small however many kernels there are."""
        size = max(1, POINTS_AT_ONCE // max(1, points_a_kernel))
        # Once it has freed a block this large, glibc keeps that much for reuse. Until then it hands every
        # batch's arrays back to the system, and touching new pages takes twice as long as the arithmetic.
        np.empty(_ARRAYS_AT_ONCE * POINTS_AT_ONCE)
        for start in range(0, len(self), size):
            part = slice(start, start + size)
            yield part, self if len(self) <= size else self[part]

    def choose(self, among: Setting, goal: Goal) -> tuple[Setting, Values]:
        check_lengths(len(self), *goal[1:])
        columns = Setting(*(each[:, None] if np.ndim(each) else each for each in among))
        count = max(map(np.size, among))
        best, met = np.zeros(len(self), dtype=np.intp), np.ones(len(self), dtype=bool)
        for part, batch in self.batches(count):
            own_goal = Goal._make(at(each, part) for each in goal)
            best[part], met[part] = batch.compare(columns, own_goal).best()
        return Setting(*(None if each is None else np.broadcast_to(each, count)[best] for each in among)), met

    def _checked(self, core_mhz: ArrayLike, mem_mhz: ArrayLike) -> tuple[Values, Values]:
        clocks = self.pairs.checked(core_mhz, mem_mhz)
        check_lengths(len(self), *clocks)
        return clocks

    def _name(self, index: int) -> str:
        return self.kernels[index]


def _frozen(values: Values) -> Values:
    """A float, or an array that neither its first owner nor a later one can write to."""
    if isinstance(values, float | int):
        return float(values)
    if isinstance(values, np.ndarray) and values.ndim and not values.flags.writeable:
        return values
    array = np.array(values, dtype=object if getattr(values, "dtype", None) == "O" else np.float64)
    array.flags.writeable = False
    return array if array.ndim else float(array)


def check_lengths(kernels: int, *arguments: Any) -> None:
    for shape in map(np.shape, arguments):
        if shape[-1:] not in ((), (1,), (kernels,)):
            raise DvfsError(
                f"An array of shape {shape} does not fit {kernels} kernels. Give one value for each kernel, "
                "or clocks as a column (clocks[:, None]) for a table of clocks by kernels."
            )
