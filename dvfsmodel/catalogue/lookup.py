"""Finding a card by its name, or by what a file says about it."""

import re
from functools import cache

from dvfsmodel.catalogue.entries import catalogue, user_gpus
from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.errors import DvfsError

# Profilers print clocks to three digits, and count cycles over a slightly shorter time than the kernel's.
CLOCK_TOLERANCE = 0.006
MOST_MEMORY_OFFSET = 0.2
_NOT_TELLING = re.compile(r"nvidia|tesla|geforce|generation|[\W_]")


def find_gpu(name: str) -> Gpu | None:
    """The entry with exactly this name, brand, case and punctuation aside. Never a sibling variant."""
    return _by_name(user_gpus()).get(name_key(name))


def get_gpu(name: str) -> Gpu:
    if gpu := find_gpu(name):
        return gpu
    from difflib import get_close_matches

    known = _by_name(user_gpus())
    near = dict.fromkeys(known[each].name for each in get_close_matches(name_key(name), known, n=4))
    hint = f" (nearest: {', '.join(near)})" if near else ""
    raise DvfsError(
        f"The GPU '{name}' is not in the catalogue{hint}. "
        "`dvfsmodel gpus` lists the cards, and `dvfsmodel gpus --add` adds yours."
    )


def canonical_name(name: str) -> str:
    """The catalogue's name for this card, or the name as given where the catalogue lacks it."""
    return gpu.name if (gpu := find_gpu(name)) else name


def same_gpu(name: str, other: str) -> bool:
    return name == other or name_key(canonical_name(name)) == name_key(canonical_name(other))


def contradiction(
    gpu: Gpu, compute_capability: float | None, sms: float | None, mem_mhz: float | None
) -> str | None:
    """Which of these facts rules the card out, in words."""
    if compute_capability not in (None, gpu.compute_capability) and "compute_capability" not in gpu.guessed:
        return f"compute capability {compute_capability}, where the {gpu.name} has {gpu.compute_capability}"
    if sms not in (None, gpu.sms) and "sms" not in gpu.guessed:
        return f"{sms:g} SMs, where the {gpu.name} has {gpu.sms}"
    if mem_mhz and not _can_run_memory_at(gpu, mem_mhz):
        return f"a memory clock of {mem_mhz:g} MHz, which the {gpu.name} lacks"
    return None


def has_mem_clock(gpu: Gpu, mem_mhz: float) -> bool:
    return snap_clock(mem_mhz, gpu.listed_mem_clocks_mhz) in gpu.listed_mem_clocks_mhz


def _can_run_memory_at(gpu: Gpu, mem_mhz: float) -> bool:
    if gpu.clocks_from == "measurements" or "mem_clocks_mhz" in gpu.guessed:
        return True
    # The cards whose boost varies between boards are also those whose memory clock takes an offset.
    is_tuned = gpu.listed_max_core_mhz and abs(mem_mhz / gpu.default_mem_mhz - 1) <= MOST_MEMORY_OFFSET
    return bool(is_tuned) or has_mem_clock(gpu, mem_mhz)


def snap_clock(observed_mhz: float, supported_mhz: tuple[float, ...]) -> float:
    """The supported clock that a profiler's reading stands for, or the reading where none is near."""
    nearest = min(supported_mhz, key=lambda clock: abs(clock - observed_mhz))
    return nearest if abs(observed_mhz / nearest - 1) <= CLOCK_TOLERANCE else observed_mhz


def nearest_clocks(mhz: float, supported_mhz: tuple[float, ...]) -> list[float]:
    """The supported clocks just below and just above."""
    below = sorted(clock for clock in supported_mhz if clock <= mhz)
    above = sorted(clock for clock in supported_mhz if clock > mhz)
    return below[-1:] + above[:1]


@cache
def name_key(name: str) -> str:
    """What tells one card's name from another's: "NVIDIA GeForce RTX 4090" and "rtx-4090" are alike."""
    return _NOT_TELLING.sub("", name.lower())


@cache
def _by_name(own: tuple[Gpu, ...]) -> dict[str, Gpu]:
    """The user's own entries come last, and so win a name that a shipped one also has."""
    gpus = (*catalogue(), *own)
    return {name_key(name): gpu for gpu in gpus for name in (*gpu.aliases, gpu.title, gpu.name)}
