"""When one GPU ran what, and how long that would take if its kernels took longer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False, kw_only=True)
class Timeline:
    """One GPU's part of a trace. Workloads are numbered by their profiles' `timeline_index`."""

    device: str  # tells the GPUs of one input apart
    busy_ms: Floats  # each workload's launches together, as traced
    fixed_ms: float  # what no clock changes: copies, and waits for the host and for other GPUs
    power_w: float | None = None  # the mean over the timeline, where it was read

    def wall_ms(self, stretch: Floats) -> Floats:
        """From the first launch to the last, if each workload (the last axis) took `stretch` times as long."""
        return stretch @ self.busy_ms + self.fixed_ms
