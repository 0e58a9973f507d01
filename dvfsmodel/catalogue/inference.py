"""Which card an input was measured on, where it does not say."""

from collections.abc import Collection
from typing import NamedTuple

from dvfsmodel.catalogue.entries import catalogue, user_gpus
from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import CLOCK_TOLERANCE, contradiction, find_gpu
from dvfsmodel.catalogue.shipped import USUAL_CARDS

MOST_MISREADING = 1.04  # of a clock, upwards, by a profiler
BEYOND_A_SWEEP = 0.1  # a card known only from its measurements may have memory clocks this far outside them


class Clues(NamedTuple):
    """What an input says of its card. A memory clock comes with the relative error of its reading."""

    core_mhz: frozenset[float]
    mem_readings: frozenset[tuple[float, float]]
    compute_capability: float | None = None
    sms: float | None = None

    @classmethod
    def of(
        cls,
        core_mhz: Collection[float],
        mem_mhz: Collection[float],
        compute_capability: float | None = None,
        sms: float | None = None,
    ) -> "Clues":
        readings = frozenset((mhz, CLOCK_TOLERANCE) for mhz in mem_mhz)
        return cls(frozenset(core_mhz), readings, compute_capability, sms)

    def against(self, gpu: Gpu) -> str | None:
        """What rules this card out. One memory clock that it has is enough: the others may be overclocked."""
        fact = contradiction(gpu, self.compute_capability, self.sms, None)
        if fact or not self.mem_readings or any(self.among(gpu.listed_mem_clocks_mhz)):
            return fact
        facts = [contradiction(gpu, None, None, mhz) for mhz, _ in self.mem_readings]
        return min(filter(None, facts)) if all(facts) else None

    def fit(self, gpu: Gpu) -> bool:
        """Whether the card has all these clocks. With nothing else, only a sweep up to its top counts."""
        if contradiction(gpu, self.compute_capability, self.sms, None):
            return False
        cores = gpu.core_clocks_mhz
        if not (self.mem_readings or self.sms):
            return len(self.core_mhz) > 1 and max(self.core_mhz) == max(cores) and self.core_mhz <= set(cores)
        if gpu.clocks_from == "measurements" and not (self.sms or self.core_mhz <= set(cores)):
            return False
        # Without the SM's version, an idle or a deferred memory clock is too common to tell anything.
        top = (max(gpu.listed_mem_clocks_mhz),)
        mems = gpu.listed_mem_clocks_mhz if self.compute_capability else gpu.mem_clocks_mhz + top
        return all(self.among(mems)) and max(self.core_mhz, default=0) <= gpu.top_core_mhz * MOST_MISREADING

    def among(self, clocks_mhz: tuple[float, ...]) -> list[bool]:
        return [any(abs(mhz / each - 1) <= error for each in clocks_mhz) for mhz, error in self.mem_readings]


def likely_gpus(clues: Clues) -> list[Gpu]:
    """The cards that fit, the one to take first; none where those that fit would give other answers.

    The user's own entries are the likeliest, then the usual cards, then all others.
    """
    fitting = [gpu for gpu in catalogue() if clues.fit(gpu)]
    if not fitting and clues.compute_capability and clues.sms:  # its memory may be overclocked
        fitting = [gpu for gpu in catalogue() if not clues.against(gpu)]
    own = [gpu for gpu in fitting if gpu in user_gpus()]
    first = own or [gpu for gpu in fitting if gpu.name in USUAL_CARDS] or fitting
    if clues.sms and not clues.mem_readings:  # as in a trace, whose answers hardly rest on the memory
        builds = {(gpu.compute_capability, gpu.sms, 0) for gpu in own or fitting}
    else:
        builds = {(gpu.compute_capability, gpu.sms, gpu.bus_bits) for gpu in first}
    if len(builds) != 1:
        return []
    return [first[0], *(gpu for gpu in fitting if gpu is not first[0])]


def wins_over_guess(gpu: Gpu, clues: Clues, gpu_from: str) -> bool:
    """Whether a card that the user or a model names is taken, where the input only hints at another."""
    if clues.against(gpu):
        return False
    if gpu_from == "file name":  # a catalogue card is then the target, and another name the user's own for it
        return find_gpu(gpu.name) is None and all(clues.among(gpu.listed_mem_clocks_mhz))
    if gpu.clocks_from != "measurements" or not clues.mem_readings:
        return True
    low, high = min(gpu.mem_clocks_mhz) * (1 - BEYOND_A_SWEEP), max(gpu.mem_clocks_mhz) * (1 + BEYOND_A_SWEEP)
    return any(low <= mhz <= high for mhz, _ in clues.mem_readings)
