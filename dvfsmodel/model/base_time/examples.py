"""The timed kernels that absolute time can be learnt from."""

from collections import Counter
from collections.abc import Sequence
from math import log

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.profile import Profile

# In log. Left at its default clocks, a card slows itself by up to this for hungry kernels.
OWN_SLOWDOWN = 0.13
RUNS_THAT_COUNT = 4  # of one program on different inputs
ESSENTIAL_COUNTS = ("warp_instructions", "dram_bytes", "shared_wavefronts", "l2_read_bytes")


def counted_examples(workloads: Sequence[Profile], gpu: Gpu) -> list[Profile]:
    """Workloads with a profiler's counts, each with its time nearest to the default clocks."""
    return [
        _timed(workload, row)
        for workload in workloads
        if workload.emulation is None
        and all(getattr(workload, name) is not None for name in ESSENTIAL_COUNTS)
        if (row := default_row(workload, gpu))
    ]


def interpreted_examples(workloads: Sequence[Profile], gpu: Gpu) -> list[Profile]:
    """The interpreter's profiles, each with the time of the same launch nearest to the default clocks."""
    timed = {launch_key(workload): row for workload in workloads if (row := default_row(workload, gpu))}
    return [
        _timed(workload, row)
        for workload in workloads
        if workload.emulation and (row := default_row(workload, gpu) or timed.get(launch_key(workload)))
    ]


def default_row(workload: Profile, gpu: Gpu) -> Profile | None:
    """The timing nearest to the default clocks."""

    def distance(row: Profile) -> float:
        core_mhz, mem_mhz = row.core_mhz or gpu.default_core_mhz, row.mem_mhz or gpu.default_mem_mhz
        return max(abs(log(core_mhz / gpu.default_core_mhz)), abs(log(mem_mhz / gpu.default_mem_mhz)))

    return min((row for row in workload.rows if row.time_ms), key=distance, default=None)


def ran_by_default(row: Profile, gpu: Gpu) -> bool:
    """Whether the card was left at its default clocks, whatever it then made of them."""
    core_mhz = row.core_mhz or gpu.default_core_mhz
    return (
        row.requested_core_mhz in (None, gpu.default_core_mhz)
        and row.mem_mhz in (None, gpu.default_mem_mhz)
        and abs(log(core_mhz / gpu.default_core_mhz)) <= OWN_SLOWDOWN
    )


def tensor_clock_ratio(kernels: Sequence[Profile], gpu: Gpu) -> float | None:
    """The share of its default clock that the card keeps while its tensor cores run, if these tell."""
    clocks_mhz = [
        kernel.core_mhz or gpu.default_core_mhz
        for kernel in kernels
        if kernel.tensor_flops and ran_by_default(kernel, gpu)
    ]
    return float(np.median(clocks_mhz)) / gpu.default_core_mhz if clocks_mhz else None


def weights_of(kernels: Sequence[Profile]) -> Floats:
    """One program run on many inputs repeats itself, and counts as a few kernels."""
    programs = [kernel.kernel.partition("/")[0] for kernel in kernels]
    runs = Counter(programs)
    return np.minimum(1.0, [RUNS_THAT_COUNT / runs[program] for program in programs])


def launch_key(profile: Profile) -> tuple[object, ...]:
    return profile.kernel, profile.grid, profile.block


def _timed(counts: Profile, row: Profile) -> Profile:
    measured = ("time_ms", "cache", "core_mhz", "mem_mhz", "requested_core_mhz")
    return Profile.adopting(
        vars(counts) | {name: getattr(row, name) for name in measured} | {"other_clocks": ()}
    )


EXAMPLES = {"counters": counted_examples, "source": interpreted_examples}
