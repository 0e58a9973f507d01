"""When one GPU ran what, and how long that would take if its kernels took longer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# A trace is brief, and its kernels take a little more or less in a long run. Like the host's error, this is
# printed by benchmarks/trace_accuracy.py.
RUN_ERROR = 0.028


class Paths(NamedTuple):
    """The ways through a trace that can be the longest. Its parts follow one another, so their times add."""

    kernels_ms: Floats  # by part, path and workload: the time of the launches that lie on the path
    rest_ms: Floats  # by part and path: the host's time, copies and waits


@dataclass(frozen=True, eq=False, kw_only=True)
class Timeline:
    """One GPU's part of a trace. Workloads are numbered by their profiles' `timeline_index`."""

    device: str  # tells the GPUs of one input apart
    busy_ms: Floats  # each workload's launches together, as traced
    paths: Paths | None = None  # a summary has none: its kernels are taken to run one after another
    fixed_ms: float = 0.0  # beside either, what no clock changes
    paused_ms: float = 0.0  # of the wall time: idle stretches too long for a power limit to average over
    host_error: float = 0.0  # of the paths' `rest_ms`, once the profiler's share is taken out of it
    power_w: float | None = None  # the mean over the timeline, where it was read

    def wall_ms(self, stretch: Floats, host_stretch: float = 1.0) -> Floats:
        """From the first launch to the last, with each workload (the last axis) `stretch` times as long."""
        if self.paths is None:
            return stretch @ self.busy_ms + self.fixed_ms
        lengths_ms = (
            np.tensordot(stretch, self.paths.kernels_ms, (-1, -1)) + host_stretch * self.paths.rest_ms
        )
        return np.asarray(lengths_ms.max(axis=-1).sum(axis=-1) + self.fixed_ms)
