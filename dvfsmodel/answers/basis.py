"""What a figure rests on, in words."""

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import nearest_clocks
from dvfsmodel.curves.choice import Setting
from dvfsmodel.model.model import Model
from dvfsmodel.profiles.profile import Profile

# A clock read on the device lies this near to the one that was set.
RANGE_MARGIN = 0.01


def origin(model: Model, profile: Profile) -> str:
    """Where the time at the profile's own clocks comes from."""
    if profile.time_ms is None:
        return f"{'source' if profile.emulation else 'counters'} only ({model.base_time.verified})"
    measured = f"{len(profile.other_clocks) + 1} measurements" if profile.other_clocks else "measurement"
    other = model.other_gpu(profile)
    return f"{measured} on {other}, retargeted" if other else measured


def power_source(model: Model, profile: Profile) -> str | None:
    """Whether the power curve passes through a reading on this card."""
    if model.power is None:
        return None
    is_read = (
        profile.power_w
        or any(row.power_w for row in profile.other_clocks)
        or (profile.timeline and profile.timeline.power_w)
    )
    return "reading" if is_read and not model.other_gpu(profile) else "estimate"


def reach(model: Model, core_mhz: float, mem_mhz: float, own_mem_mhz: float) -> str:
    """How far the model's training data supports the step to these clocks."""
    response = model.response
    axes = [("core", core_mhz, response.core_range_mhz)]
    if mem_mhz != own_mem_mhz or "mem" not in response.carried_over:
        axes.append(("mem", mem_mhz, response.mem_range_mhz))
    if any(domain in response.carried_over for domain, _, _ in axes):
        words = "clock response carried over from other GPUs"
    elif all(low * (1 - RANGE_MARGIN) <= mhz <= high * (1 + RANGE_MARGIN) for _, mhz, (low, high) in axes):
        words = "clocks inside the training data"
    else:
        words = "clocks beyond the training data"
    if model.power and "core" in model.power.carried_over and "core" not in response.carried_over:
        words += "; power from other GPUs"
    return words


def is_beyond_sweep(model: Model, profile: Profile, core_mhz: float) -> bool:
    """Whether the profile was timed at several core clocks of this card, all on one side of this one."""
    if not profile.other_clocks or model.other_gpu(profile):
        return False
    timed = {row.core_mhz for row in profile.rows if row.core_mhz}
    return len(timed) > 1 and not min(timed) * (1 - RANGE_MARGIN) <= core_mhz <= max(timed) * (
        1 + RANGE_MARGIN
    )


def what_ifs(gpu: Gpu, asked: Setting) -> list[str]:
    """A note for each part of a setting that was asked for and that the card lacks."""
    clocks = ("core", asked.core_mhz), ("mem", asked.mem_mhz)
    marks = [mark for domain, mhz in clocks if mhz and (mark := _lacking_clock(gpu, domain, mhz))]
    least_w, most_w = gpu.min_power_limit_w, gpu.max_power_limit_w
    if asked.power_limit_w and least_w and most_w and not least_w <= asked.power_limit_w <= most_w:
        marks.append(f"what-if: the {gpu.name} takes power limits from {least_w:g} to {most_w:g} W")
    return marks


def _lacking_clock(gpu: Gpu, domain: str, mhz: float) -> str | None:
    supported = gpu.core_clocks_mhz if domain == "core" else gpu.listed_mem_clocks_mhz
    is_listed_unreached = domain == "core" and max(supported) < mhz <= gpu.top_core_mhz
    if mhz in supported or gpu.is_guess or is_listed_unreached:
        return None
    nearest = " and ".join(f"{clock:g}" for clock in nearest_clocks(mhz, supported))
    known = "was not swept at" if gpu.clocks_from == "measurements" else "does not support"
    clock = "core clock" if domain == "core" else "memory clock"
    return f"what-if: the {gpu.name} {known} a {clock} of {mhz:g} MHz (nearest: {nearest})"
