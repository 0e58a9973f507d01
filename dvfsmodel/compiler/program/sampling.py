"""A few launches that stand for thousands."""

from collections.abc import Callable
from dataclasses import replace
from math import isclose
from typing import TYPE_CHECKING

import numpy as np

from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile

if TYPE_CHECKING:
    from dvfsmodel.compiler.program.calls import Call, Shape

MOST_SHAPES = 32  # up to this many for a kernel, each grid and block is kept
SAMPLES_OF_ARGUMENTS = 8
SAMPLES_OF_SHAPES = 16
ALIKE = 0.02
_COUNTS = [
    name
    for name in NUMERIC_FIELDS
    if name.endswith(("instructions", "flops", "wavefronts", "sectors", "bytes"))
]


def sampled(calls: "list[Call]", integers: "Callable[[Call], dict[str, int]]") -> "list[Call]":
    """Of one kernel's launches. Each sample counts for those most like it, so the total is exact."""
    by_shape: dict[Shape, list[Call]] = {}
    for call in calls:
        by_shape.setdefault(call.shape, []).append(call)
    if len(by_shape) > MOST_SHAPES:
        groups, samples = [calls], SAMPLES_OF_SHAPES
    else:
        groups, samples = list(by_shape.values()), max(SAMPLES_OF_ARGUMENTS // len(by_shape), 1)
    chosen = []
    for group in groups:
        ordered = sorted(group, key=lambda call: (call.shape.threads, *integers(call).values()))
        chosen += group if len(group) <= samples else _strata(ordered, samples)
    return chosen


def _strata(calls: "list[Call]", samples: int) -> "list[Call]":
    """Each has a like share of the launches and of the threads, and its mean size stands for it."""
    times = np.array([call.times for call in calls], float)
    threads = np.array([call.shape.threads for call in calls], float)
    shares = (times / times.sum() + times * threads / (times @ threads)) / 2
    strata = ((np.cumsum(shares) - shares / 2) * samples).astype(int)
    chosen = []
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        distances = abs(threads[members] - np.average(threads[members], weights=times[members]))
        nearest = members[threads[members] == threads[members[distances.argmin()]]]
        running = np.cumsum(times[nearest])
        middle = nearest[np.searchsorted(running, running[-1] / 2)]
        chosen.append(calls[middle]._replace(times=int(times[members].sum())))
    return chosen


def merged(profiles: list[Profile]) -> list[Profile]:
    """One row for the launches whose arguments turned out to make no difference."""
    rows: list[Profile] = []
    for profile in profiles:
        for place, row in enumerate(rows):
            if _are_alike(row, profile):
                commoner = max(row, profile, key=lambda each: each.launches)
                rows[place] = replace(commoner, launches=row.launches + profile.launches)
                break
        else:
            rows.append(profile)
    return rows


def _are_alike(one: Profile, other: Profile) -> bool:
    return all(
        getattr(one, name) == getattr(other, name) for name in ("kernel", "file", "grid", "block")
    ) and all(
        isclose(getattr(one, name) or 0, getattr(other, name) or 0, rel_tol=ALIKE)
        for name in ("time_ms", *_COUNTS)
    )
