"""A timeline in a measurements table: each workload's row holds its own part, as JSON in one cell."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np

from dvfsmodel.profiles.timeline import Floats, Paths, Timeline

_SHARED = ("device", "fixed_ms", "paused_ms", "host_error", "power_w")


class TimelinePart(msgspec.Struct, omit_defaults=True):
    """One workload's part of a Timeline. The first workload's also has what belongs to them all."""

    run: int  # tells the timelines of one table apart
    index: int
    workloads: int
    on_paths: list[list[float]] = []  # by part and path: the share of the workload's time that lies on it
    device: str = ""
    rest_ms: list[list[float]] = []
    fixed_ms: float = 0.0
    paused_ms: float = 0.0
    host_error: float = 0.0
    power_w: float | None = None


def place_on(timeline: Timeline, index: int, run: int) -> TimelinePart:
    place = TimelinePart(run, index, len(timeline.busy_ms))
    if timeline.paths:
        distinct = _distinct_paths(timeline)
        shares = timeline.paths.kernels_ms[:, distinct, index] / timeline.busy_ms[index]
        place.on_paths = shares.round(6).tolist()
        place.rest_ms = timeline.paths.rest_ms[:, distinct].round(7).tolist() if index == 0 else []
    if index == 0:
        for name in _SHARED:
            setattr(place, name, getattr(timeline, name))
    return place


def timeline_of(places: Sequence[TimelinePart], busy_ms: Floats) -> Timeline:
    """From the places of all its workloads, in order. Raises ValueError if they do not fit together."""
    first, paths = places[0], None
    if first.rest_ms:
        paths = Paths(np.stack([each.on_paths for each in places], -1) * busy_ms, np.array(first.rest_ms))
        if paths.kernels_ms.shape[:2] != paths.rest_ms.shape or not paths.rest_ms.size:
            raise ValueError("its paths differ in number")
    return Timeline(busy_ms=busy_ms, paths=paths, **{name: getattr(first, name) for name in _SHARED})


@lru_cache(maxsize=16)
def _distinct_paths(timeline: Timeline) -> list[int]:
    """Most replays find the same path."""
    assert timeline.paths
    kernels_ms, rest_ms = timeline.paths
    paths = np.concatenate([kernels_ms, rest_ms[..., None]], axis=-1).round(7) + 0.0
    return list({paths[:, path].tobytes(): path for path in range(rest_ms.shape[1])}.values())
