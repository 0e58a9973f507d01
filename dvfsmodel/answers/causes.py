"""Why kernels are slow, and what mending each cause would gain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dvfsmodel.answers.faults import faults_of
from dvfsmodel.answers.mending import Fault
from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.breakdown import REACHABLE, breakdown_of, by_counts
from dvfsmodel.model.base_time.limits import is_estimated
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile

WORTH_MENDING = 0.03  # of the time


class Cause(NamedTuple):
    text: str
    advice: str
    gain: float | None  # the share of the time that mending it alone would save
    is_bound: bool = False  # the gain is only the most that it can be

    def __str__(self) -> str:
        return f"{self.text} {self.advice} {self.gain_text}".rstrip()

    @property
    def gain_text(self) -> str:
        if self.gain is None:
            return ""
        if self.gain < WORTH_MENDING:
            return "That alone would save little, as something else sets the time."
        share = f"{self.gain:.0%}" if self.gain < 0.99 else "99%"
        words = "up to" if self.is_bound else "about" if self.gain < 0.99 else "over"
        return f"That would save {words} {share} of the time."


def causes_of(profiles: Sequence[Profile], gpu: Gpu, core_mhz: Floats, mem_mhz: Floats) -> list[list[Cause]]:
    """For each profile, the largest gain first. A gain is the physical model's, on the mended counts."""
    faults = [(at, fault) for at, profile in enumerate(profiles) for fault in faults_of(profile, gpu)]
    causes: list[list[Cause]] = [[] for _ in profiles]
    if not faults:
        return causes
    places = [at for at, _ in faults]
    ratios = core_mhz[places] / gpu.default_core_mhz, mem_mhz[places] / gpu.default_mem_mhz
    before_ms, after_ms = (
        by_counts(some, gpu, *ratios).time_ms
        for some in ([profiles[at] for at in places], [fault.mended for _, fault in faults])
    )
    parts = breakdown_of(Columns(profiles), gpu)
    launch_ms, running_ms = parts.launch_ms, parts.running_ms
    # No mending shortens the launch itself, and a kernel that is mostly launch has nothing to gain.
    rooms = (running_ms / (launch_ms + running_ms) * (running_ms >= launch_ms)).tolist()
    for (at, fault), gain in zip(faults, np.maximum(1 - after_ms / before_ms, 0).tolist(), strict=True):
        cause = _cause(profiles[at], fault, gain, rooms[at])
        if fault.is_flagrant or (cause.gain or 0) >= WORTH_MENDING:
            causes[at].append(cause)
    return [sorted(own, key=lambda cause: -(cause.gain or 0)) for own in causes]


def _cause(profile: Profile, fault: Fault, gain: float, room: float) -> Cause:
    # What was measured bounds the gain: DRAM still has to move its bytes.
    moves_as_much = (fault.mended.dram_read_bytes, fault.mended.dram_write_bytes) == (
        profile.dram_read_bytes,
        profile.dram_write_bytes,
    )
    if moves_as_much:
        room = min(room, max(1 - (profile.dram_utilisation or 0) / REACHABLE, 0))
    if profile.warp_instructions is not None and not is_estimated(profile):
        return Cause(fault.text, fault.advice, min(gain, room))
    return Cause(fault.text, fault.advice, fault.most_gain and min(fault.most_gain, room), is_bound=True)
