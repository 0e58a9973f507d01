"""The figures of a whole program at given clocks, from those of its kernels."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from dvfsmodel.curves.clocks import Values, plain
from dvfsmodel.curves.fleet import Fleet
from dvfsmodel.curves.power_curve import NO_LIMIT
from dvfsmodel.curves.power_limit import busy_share
from dvfsmodel.curves.run import KernelRun
from dvfsmodel.profiles.timeline import RUN_ERROR


class Batch(NamedTuple):
    part: slice
    kernels: Fleet


KernelFigure = Callable[[KernelRun, Batch], Values]


class ProgramRun:
    """One model made all the curves, so their errors are taken to add up rather than to cancel.

    On a timeline the kernels are replayed, and the GPU idles in the gaps between them.
    """

    def __init__(
        self,
        unhindered: Fleet,
        running_mhz: Values,
        mem_mhz: Values,
        limit_w: Values,
        most_w: Values,
        ceilings_mhz: Values = NO_LIMIT,
    ) -> None:
        """`ceilings_mhz` holds some kernels, along its last axis, below the running clock."""
        self._ceilings_mhz, self._timeline = (
            ceilings_mhz,
            unhindered.places[0][0] if unhindered.places else None,
        )
        self._fleet, self.limit_w, self._most_w = unhindered, limit_w, most_w
        self._clocks = np.expand_dims(running_mhz, -1), np.expand_dims(mem_mhz, -1)
        self.running_mhz = plain(running_mhz)
        self.time_ms = self._wall_ms(lambda run, batch: 0.0)

    @property
    def has_power(self) -> bool:
        return self._fleet.has_power

    @cached_property
    def gpu_time_ms(self) -> Values:
        return self._over_time(lambda run, batch: 1.0) if self._timeline else self.time_ms

    def time_error(self) -> Values:
        of_host = np.log(self._with_faster_host_ms / self.time_ms)
        of_run = RUN_ERROR if self._timeline and self._timeline.paths else 0
        return np.hypot(self._wall_error(lambda run, batch: run.time_error()), np.hypot(of_host, of_run))

    def slowdown_error(self, reference: "ProgramRun") -> Values:
        ratio = self._with_faster_host_ms / reference._with_faster_host_ms
        of_host = np.log(ratio * reference.time_ms / self.time_ms)
        of_kernels = self._wall_error(lambda run, batch: run.slowdown_error(reference._run(batch)))
        return np.hypot(of_kernels, of_host)

    def hold_error_scale(self) -> Values:
        return self._over_time(lambda run, batch: run.hold_error_scale()) / self.gpu_time_ms

    def power_w(self) -> Values:
        return plain(np.minimum(self._unhindered_w, self._most_w))

    def peak_w(self) -> Values:
        """What the card compares with its limit: the mean, which long pauses do not lower."""
        return self._mean_w(lambda run, batch: run.peak_w(), without_pauses=True)

    def power_error(self) -> Values:
        return self._power_error(lambda run, batch: run.power_error())

    def power_ratio_error(self, reference: "ProgramRun") -> Values:
        return self._power_error(lambda run, batch: run.power_ratio_error(reference._run(batch)))

    def power_high_w(self) -> Values:
        return np.minimum(self.power_w() * np.exp(self.power_error()), self._most_w)

    def capped_w(self) -> Values:
        """A table's rows may last long, so a cap holds for the hungriest. A trace's kernels are brief."""
        if self._timeline:
            return self.power_high_w()
        hungriest_w = reduce(np.maximum, (run.power_high_w().max(axis=-1) for run, _ in self._runs()))
        return np.minimum(hungriest_w, self._most_w)

    def idle_w(self) -> Values:
        return self._over_time(lambda run, batch: run.idle_w()) / self.gpu_time_ms

    def least_w(self) -> Values:
        return self._over_time(lambda run, batch: run.least_w()) / self.gpu_time_ms

    @cached_property
    def _unhindered_w(self) -> Values:
        return self._mean_w(lambda run, batch: run.power_w())

    @cached_property
    def _with_faster_host_ms(self) -> Values:
        """How much of the host's time was the profiler's is itself an estimate."""
        if self._timeline is None or not self._timeline.host_error:
            return self.time_ms
        return self._wall_ms(lambda run, batch: 0.0, np.exp(-self._timeline.host_error))

    def _mean_w(self, power_w: KernelFigure, without_pauses: bool = False) -> Values:
        kernels_w = self._over_time(power_w) / self.gpu_time_ms
        if self._timeline is None:
            return kernels_w
        idle_w, paused_ms = self.idle_w(), without_pauses * self._timeline.paused_ms
        return idle_w + (kernels_w - idle_w) * busy_share(self.gpu_time_ms, self.time_ms, paused_ms)

    def _power_error(self, error: KernelFigure) -> Values:
        weighted = self._over_time(lambda run, batch: error(run, batch) * run.power_w())
        return weighted / self._over_time(lambda run, batch: run.power_w())

    def _wall_error(self, error: KernelFigure) -> Values:
        return np.log(self._wall_ms(error) / self.time_ms)

    def _wall_ms(self, log_stretch: KernelFigure, host_stretch: float = 1.0) -> Values:
        """From the first launch to the last, with each kernel's time stretched."""
        if (timeline := self._timeline) is None:
            return self._over_time(lambda run, batch: np.exp(log_stretch(run, batch)))
        indices = [index for _, index in self._fleet.places]
        busy_ms = [
            run.time_ms * batch.kernels.launches * np.exp(log_stretch(run, batch))
            for run, batch in self._runs()
        ]
        stretch = np.ones((*busy_ms[0].shape[:-1], len(timeline.busy_ms)))
        stretch[..., indices] = np.concatenate(busy_ms, axis=-1) / timeline.busy_ms[indices]
        return plain(timeline.wall_ms(stretch, host_stretch))

    def _over_time(self, figure: KernelFigure) -> Values:
        """The sum over all launches of the figure times the launch's time."""
        parts = (figure(run, batch) * run.time_ms * batch.kernels.launches for run, batch in self._runs())
        return plain(sum(part.sum(axis=-1) for part in parts))

    def _runs(self) -> Iterator[tuple[KernelRun, Batch]]:
        for batch in map(Batch._make, self._fleet.batches(np.broadcast(*self._clocks).size)):
            yield self._run(batch), batch

    def _run(self, batch: Batch) -> KernelRun:
        core_mhz, mem_mhz = self._clocks
        if np.ndim(self._ceilings_mhz):
            core_mhz = np.minimum(core_mhz, self._ceilings_mhz[..., batch.part])
        return batch.kernels._run(core_mhz, mem_mhz)
