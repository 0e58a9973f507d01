"""A whole program: every kernel as often as it is launched, all at one setting."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.curves.clocks import INFINITY, ClockPairs, Values, checked_watts
from dvfsmodel.curves.fleet import Fleet
from dvfsmodel.curves.power_curve import NO_LIMIT, PowerCurve
from dvfsmodel.curves.power_limit import FURTHEST_CLOCK, HELD_PHASE, held_mhz
from dvfsmodel.curves.program_run import ProgramRun
from dvfsmodel.curves.run import no_power_model
from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats

TABLE_CLOCKS = 48  # at which the mean power is worked out, to find where it meets a limit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Program(Tunable[float]):
    """Time runs from the first launch to the last, and the power limit acts on the mean power."""

    fleet: Fleet
    gpu_name: str
    reference: ClockPair
    pairs: ClockPairs
    limit_w: float | None = None  # where it is not the input's own

    @staticmethod
    def of(fleet: Fleet) -> "Program":
        if not fleet:
            raise DvfsError("A program needs at least one kernel.")
        if len({timeline for timeline, _ in fleet.places}) > 1:
            raise DvfsError(
                "These kernels ran on several GPUs or in several runs. "
                "Make a program of the profiles of each `timeline`."
            )
        if fleet.places and len(fleet) < len(fleet.places[0][0].busy_ms):  # type: ignore[union-attr]
            fleet = replace(fleet, places=())  # a part of a run has no timeline of its own
        reference = fastest_pair(*fleet.reference)
        return Program(fleet=fleet, gpu_name=fleet.gpu_name, reference=reference, pairs=fleet.pairs)

    def __repr__(self) -> str:
        return f"<Program of {len(self.fleet)} kernels on {self.gpu_name}>"

    @property
    def has_power(self) -> bool:
        return self.fleet.has_power

    def with_power_limit(self, limit_w: ArrayLike) -> "Program":
        if not self.has_power:
            raise no_power_model()
        return replace(self, limit_w=float(checked_watts("power_limit_w", limit_w)))

    def gpu_time_ms(
        self, core_mhz: ArrayLike, mem_mhz: ArrayLike, power_limit_w: ArrayLike | None = None
    ) -> Values:
        """The sum of the kernels' times."""
        limit_w = None if power_limit_w is None else checked_watts("power_limit_w", power_limit_w)
        return self._run(*self._checked(core_mhz, mem_mhz), limit_w).gpu_time_ms

    def held_kernels(self) -> Fleet:
        """The kernels at the one clock that the program's mean power allows. Each may briefly draw more."""
        if (power := self.fleet.power) is None:
            return self.fleet

        def under(limit_w: float) -> PowerCurve:
            ceiling_mhz = np.minimum(self._held(limit_w)[0], self._phase_ceilings_mhz(limit_w))
            is_held, top_mhz = ceiling_mhz < NO_LIMIT, FURTHEST_CLOCK * self.pairs.core_range_mhz[1]
            held_w = self._unhindered._run(np.minimum(ceiling_mhz, top_mhz), self.reference.mem_mhz).power_w()
            most_w = np.where(is_held, held_w, NO_LIMIT)
            return power._replace(ceiling_mhz=ceiling_mhz, limit_w=most_w, set_limit_w=limit_w)

        held = replace(
            self.fleet, power=under(self._own_limit_w), reference=self.reference, reference_power=None
        )
        return replace(held, power=under(self.limit_w), reference_power=held.power) if self.limit_w else held

    def _run(self, core: Values, mem: Values, limit_w: Values = None) -> ProgramRun:
        if limit_w is None:
            limit_w = self.limit_w or self._own_limit_w
        ceiling_mhz, most_w = self._held(limit_w)
        running_mhz, phases_mhz = np.minimum(core, ceiling_mhz), self._phase_ceilings_mhz(limit_w)
        return ProgramRun(self._unhindered, running_mhz, mem, limit_w, most_w, phases_mhz)

    def _reference_run(self) -> ProgramRun:
        return self._run(*self.reference, self._own_limit_w)

    def _held(self, limit_w: Values) -> tuple[Values, Values]:
        """The clock that the card holds under a limit, and the most that it then draws."""
        if (power := self.fleet.reference_power or self.fleet.power) is None:
            return NO_LIMIT, NO_LIMIT
        cores, peaks_w, means_w = self._power_table
        held = held_mhz(lambda core: np.interp(core, cores, peaks_w), limit_w, *self.pairs.core_range_mhz)
        # A mean lies between its parts, and the kernels' own ceilings know what was measured.
        highest_mhz = INFINITY if self.fleet.places else np.max(power.ceiling_mhz)
        own_mhz = np.clip(
            held, np.min(np.where(self._is_held_phase, NO_LIMIT, power.ceiling_mhz)), highest_mhz
        )
        held = np.where(limit_w == self._own_limit_w, own_mhz, held)
        return held, np.maximum(limit_w, np.interp(cores[0], cores, means_w))

    @cached_property
    def _own_limit_w(self) -> float:
        power = self.fleet.reference_power or self.fleet.power
        return NO_LIMIT if power is None else float(np.max(power.set_limit_w))

    def _phase_ceilings_mhz(self, limit_w: Values) -> Values:
        """Kernels seen at a lower clock than the rest of a timeline meet the limit in their own phase."""
        if not np.any(self._is_held_phase):
            return NO_LIMIT
        ceilings_mhz = self.fleet._under(np.expand_dims(limit_w, -1)).ceiling_mhz
        return np.where(self._is_held_phase, ceilings_mhz, NO_LIMIT)

    @cached_property
    def _is_held_phase(self) -> Values:
        if not (self.fleet.places and self.fleet.power):
            return False
        return self.fleet.power.timed_mhz < HELD_PHASE * np.max(self.fleet.power.timed_mhz)

    @cached_property
    def _unhindered(self) -> Fleet:
        power = self.fleet.power and self.fleet.power._replace(ceiling_mhz=NO_LIMIT, limit_w=NO_LIMIT)
        return replace(self.fleet, power=power, reference_power=None)

    @cached_property
    def _power_table(self) -> tuple[Floats, Floats, Floats]:
        """Core clocks; at each, what the card compares with its limit, and the mean power."""
        lowest_mhz, top_mhz = self.pairs.core_range_mhz
        cores = np.linspace(lowest_mhz, FURTHEST_CLOCK * top_mhz, TABLE_CLOCKS)
        run = ProgramRun(
            self._unhindered,
            cores,
            self.reference.mem_mhz,
            NO_LIMIT,
            NO_LIMIT,
            self._phase_ceilings_mhz(self._own_limit_w),
        )
        return cores, np.maximum.accumulate(run.peak_w()), run.power_w()


def fastest_pair(core_mhz: Values, mem_mhz: Values) -> ClockPair:
    """The setting of an input whose kernels were seen at several clocks, as the power limit makes them."""
    cores, mems = np.broadcast_arrays(*np.atleast_1d(core_mhz, mem_mhz))
    fastest = np.argmax(cores * mems)
    return ClockPair(float(cores[fastest]), float(mems[fastest]))
