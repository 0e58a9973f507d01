"""A launch's shape, its measurement and its counts, joined into one Profile."""

from dataclasses import fields, replace

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.description import launch_fields
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import NOT_REACHED, Setting, is_top_memory_clock
from dvfsmodel.profiles.profile import Profile


def describe(measured: Profile, launch: Launch, gpu: Gpu) -> Profile:
    return replace(measured, notes=launch.assumptions + measured.notes, **launch_fields(launch, gpu))


def only_counts(counts: Profile) -> Profile:
    """A profiler slows and replays, so its times and clocks never stand in for ours."""
    return replace(counts, time_ms=None, core_mhz=None, mem_mhz=None, cache=None)


def filled_in(profile: Profile, more: Profile) -> Profile:
    """What `profile` leaves unknown, taken from `more`."""
    unknown = [field.name for field in fields(Profile) if getattr(profile, field.name) is None]
    notes = tuple(dict.fromkeys(profile.notes + more.notes))
    return replace(profile, notes=notes, **{name: getattr(more, name) for name in unknown})


def throttle_reasons(
    nvml: NvmlDevice, flagged: set[str], request: Setting, core_mhz: float, mem_mhz: float | None
) -> set[str]:
    """NVML's flags, judged against the clocks that were asked for: they outlast the load that raised them."""
    missed_core = request.core_mhz not in (None, core_mhz)
    missed_memory = request.mem_mhz not in (None, mem_mhz)
    if request.mem_mhz and mem_mhz and mem_mhz < request.mem_mhz:  # state P2 is no miss
        missed_memory = not is_top_memory_clock(mem_mhz, [request.mem_mhz])
    if missed_core or missed_memory:
        return flagged or {NOT_REACHED}
    if not flagged or request.core_mhz:
        return set()
    wanted = nvml.application_clocks()
    return set() if wanted and core_mhz >= wanted.core_mhz else flagged
