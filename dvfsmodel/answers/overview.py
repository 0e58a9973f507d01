"""The few kernels of an input that matter, explained."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from dvfsmodel.answers.explanations import Clocks, Explanation, explanations, timings
from dvfsmodel.answers.target import known_gpu
from dvfsmodel.profiles.profile import Profile

MOST_KERNELS = 12  # up to so many are all shown, in their own order
LONGEST_KERNELS = 8


class Overview(NamedTuple):
    kernels: list[list[Explanation]]  # each at every clock pair that was asked for
    shares: list[float]  # of the time of all launches, at the input's own clocks
    other_kernels: int
    other_launches: int


def overview(profiles: Sequence[Profile], pairs: Sequence[Clocks], twins: Sequence[Profile] = ()) -> Overview:
    busy_ms = [(each.time_ms or 0) * each.launches for each in profiles]
    untimed = defaultdict(list)
    for at, each in enumerate(profiles):
        if each.gpu and not each.time_ms:
            untimed[each.gpu].append(at)
    for name, places in untimed.items():
        for at, timing in zip(places, timings([profiles[at] for at in places], known_gpu(name)), strict=True):
            busy_ms[at] = (timing.time_ms or 0) * profiles[at].launches
    chosen = list(range(len(profiles)))
    if len(chosen) > MOST_KERNELS:
        chosen = sorted(chosen, key=busy_ms.__getitem__, reverse=True)[:LONGEST_KERNELS]
    shown, total_ms = [profiles[at] for at in chosen], sum(busy_ms) or 1
    return Overview(
        explanations(shown, pairs, twins),
        [busy_ms[at] / total_ms for at in chosen],
        len(profiles) - len(shown),
        sum(each.launches for each in profiles) - sum(each.launches for each in shown),
    )
