"""How fast each kernel runs, what limits it, and why."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dvfsmodel.answers.causes import Cause, causes_of
from dvfsmodel.answers.rates import Rates, peaks, rates_of
from dvfsmodel.answers.target import UNNAMED, known_gpu, target_gpu
from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.inputs.gather import profile as read
from dvfsmodel.model.base_time.limits import Limit, limits_of
from dvfsmodel.model.load import model_of
from dvfsmodel.profiles.card import card_of
from dvfsmodel.profiles.columns import first_known
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.tables.records import to_record

Clocks = tuple[float | None, float | None]  # None: the input's own, else the card's default
OWN_CLOCKS: Clocks = None, None


class Timing(NamedTuple):
    core_mhz: float | None  # that it runs at
    mem_mhz: float | None
    time_ms: float | None
    interval_ms: tuple[float, float] | None = None  # of a time that is predicted


@dataclass(frozen=True)
class Explanation:
    profile: Profile
    gpu: Gpu | None  # None where its peaks are not known
    timing: Timing
    limit: Limit
    causes: Sequence[Cause] = ()

    @property
    def clocks(self) -> ClockPair:
        """The card's default stands in for one that is unknown."""
        default = self.gpu.default_clocks if self.gpu else ClockPair(0, 0)
        return ClockPair(self.timing.core_mhz or default.core_mhz, self.timing.mem_mhz or default.mem_mhz)

    @cached_property
    def peaks(self) -> dict[str, float]:
        return peaks(self.gpu, *self.clocks) if self.gpu else {}

    @cached_property
    def rates(self) -> Rates:
        return rates_of(self.profile, self.timing.time_ms, self.peaks, self.gpu)

    def record(self) -> dict[str, Any]:
        """A row of the measurements table, and then what was worked out."""
        (dram, _, arithmetic, _), timing = self.rates, self.timing
        predicted = timing[:3] if timing.interval_ms else (None,) * 3
        return {
            **to_record(self.profile),
            **vars(self.limit),
            **dict(
                zip(("predicted_core_mhz", "predicted_mem_mhz", "predicted_time_ms"), predicted, strict=True)
            ),
            "dram_bytes_per_s": dram.per_s,
            "dram_share_of_peak": dram.share,
            "flops_per_s": arithmetic.per_s,
            "flops_share_of_peak": arithmetic.share,
            "causes": " | ".join(map(str, self.causes)) or None,
        }


def explain(
    inputs: Any = (), *, core_mhz: ArrayLike = (), mem_mhz: ArrayLike = (), **options: Any
) -> list[dict[str, Any]]:
    """The records of `dvfsmodel profile`. Options are those of `profile`."""
    cores, mems = (np.atleast_1d(values).tolist() for values in (core_mhz, mem_mhz))
    profiles = read(inputs, mem_mhz=mems, **options)
    return list(
        profile_records(
            profiles, clock_pairs(cores, mems), analysed_twins(profiles, inputs=inputs, **options)
        )
    )


def clock_pairs(cores_mhz: Sequence[float], mems_mhz: Sequence[float]) -> list[Clocks]:
    cores, mems = (values or (None,) for values in (cores_mhz, mems_mhz))
    return [(core, mem) for mem, core in product(mems, cores)]


def analysed_twins(profiles: Sequence[Profile], **options: Any) -> list[Profile]:
    """The source files that ran on a GPU, analysed as well: no counter knows a line of the source."""
    live = [each for each in profiles if each.file and not each.emulation and not each.origin]
    if not live:
        return []
    files = list(dict.fromkeys(each.file for each in live))
    options |= {"inputs": files, "gpu": live[0].gpu, "static": True}
    options |= {"program": (), "watch_s": None, "counters": False}
    return read(**options)


def profile_records(
    profiles: Sequence[Profile], pairs: Sequence[Clocks] = (OWN_CLOCKS,), twins: Sequence[Profile] = ()
) -> Iterator[dict[str, Any]]:
    """One for each launch at each clock pair that was asked for, else at each that it was measured at."""
    rows = [row for profile in profiles for row in profile.rows] if OWN_CLOCKS in pairs else profiles
    return (each.record() for own in explanations(rows, pairs, twins) for each in own)


def explanations(
    profiles: Sequence[Profile], pairs: Sequence[Clocks] = (OWN_CLOCKS,), twins: Sequence[Profile] = ()
) -> list[list[Explanation]]:
    """For each profile, on its own card, one at each pair."""
    places = defaultdict(list)
    for at, profile in enumerate(profiles):
        places[profile.gpu].append(at)
    found: list[list[Explanation]] = [[] for _ in profiles]
    for (name, own), clocks in product(places.items(), pairs):
        some = [profiles[at] for at in own]
        for at, each in zip(
            own, _on_one_card(some, known_gpu(name) if name else None, clocks, twins), strict=True
        ):
            found[at].append(each)
    return found


def timings(profiles: Sequence[Profile], gpu: Gpu | None, clocks: Clocks = OWN_CLOCKS) -> list[Timing]:
    """As measured where that answers, else as `predict` gives them."""
    found = [Timing(each.core_mhz, each.mem_mhz, each.time_ms) for each in profiles]
    asked = [
        at
        for at, each in enumerate(profiles)
        if any(clocks) or (gpu and not each.time_ms and each.warp_instructions)
    ]
    if asked:
        some = [profiles[at] for at in asked]
        curves = model_of(gpu or target_gpu(None, some)).curves(some)
        pair = curves.pairs.checked(
            *(each or own for each, own in zip(clocks, curves.reference, strict=True))
        )
        at_pair = curves.predict(*pair)
        figures = (
            pair[0] if at_pair.running_core_mhz is None else at_pair.running_core_mhz,
            at_pair.mem_mhz,
            at_pair.time_ms,
            at_pair.time_low_ms,
            at_pair.time_high_ms,
        )
        for at, (core, mem, time_ms, low, high) in zip(
            asked, np.transpose(np.broadcast_arrays(*figures)).tolist(), strict=True
        ):
            found[at] = Timing(core, mem, time_ms, (low, high))
    return found


def _on_one_card(
    profiles: Sequence[Profile], gpu: Gpu | None, clocks: Clocks, twins: Sequence[Profile]
) -> list[Explanation]:
    timed = timings(profiles, gpu, clocks)
    # A card outside the catalogue is known well enough for limits and causes, if its SMs are.
    first = profiles[0]
    card = gpu or (
        card_of(first.gpu or UNNAMED, profiles) if first.sms and first.compute_capability else None
    )
    if not card:
        return [
            Explanation(profile, None, timing, Limit(None))
            for profile, timing in zip(profiles, timed, strict=True)
        ]
    core_mhz, mem_mhz = np.array([timing[:2] for timing in timed], np.float64).T
    pair = first_known(core_mhz, card.default_core_mhz), first_known(mem_mhz, card.default_mem_mhz)
    analysed = {(each.kernel, each.grid, each.block): each for each in twins}
    counted = (
        [analysed.get((each.kernel, each.grid, each.block), each) for each in profiles] if twins else profiles
    )
    parts = zip(
        profiles, timed, limits_of(profiles, card, pair), causes_of(counted, card, *pair), strict=True
    )
    return [Explanation(profile, gpu, timing, limit, causes) for profile, timing, limit, causes in parts]
