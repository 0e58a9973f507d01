"""Measured times, with the repeats at one clock pair kept as one, so that many of them cost no more."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.curves.time_formula import Number

Indices = NDArray[np.intp]
_OVER_ANY_MHZ = 65536


class Timings(NamedTuple):
    """Of floats for one clock pair, or of arrays for many."""

    core_mhz: Number
    mem_mhz: Number
    time_ms: Number  # the geometric mean
    repeats: Number = 1.0
    variance: Number = 0.0  # among the repeats, in log time

    @property
    def variance_of_mean(self) -> Number:
        return self.variance / np.maximum(self.repeats - 1, 1)


def merged(kernels: Indices, timings: Any) -> tuple[Indices, Any]:
    """A table of (5, timings) and each one's kernel, sorted, with one entry for each kernel and pair."""
    # Complex numbers sort by real part first, and one key is several times quicker than three.
    order = np.argsort(kernels * _OVER_ANY_MHZ + timings[0] + 1j * timings[1], kind="stable")
    kernels, timings = kernels[order], timings[:, order]
    is_new = np.ones(len(kernels), dtype=bool)
    is_new[1:] = (kernels[1:] != kernels[:-1]) | (timings[:2, 1:] != timings[:2, :-1]).any(axis=0)
    if is_new.all():
        return kernels, timings
    groups, (core_mhz, mem_mhz, first_ms, _, _) = is_new.cumsum() - 1, timings[:, is_new]
    _, _, time_ms, repeats, variance = timings
    offsets, total = np.log(time_ms / first_ms[groups]), np.bincount(groups, repeats)
    mean = np.bincount(groups, repeats * offsets) / total
    pooled = np.bincount(groups, repeats * (variance + (offsets - mean[groups]) ** 2)) / total
    return kernels[is_new], np.array([core_mhz, mem_mhz, first_ms * np.exp(mean), total, pooled])
