"""What is wrong with how a launch fills the card."""

from collections.abc import Iterator
from math import ceil, prod

from dvfsmodel.answers import mending
from dvfsmodel.answers.mending import Fault
from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.occupancy import resident_blocks
from dvfsmodel.model.base_time.counted import SLOW_FP64_LANES
from dvfsmodel.profiles.emulation import LineWaste
from dvfsmodel.profiles.profile import WARP_THREADS, Profile

DIVERGENT = 0.7  # active threads
_LOW_OCCUPANCY = 0.5
_FEW_WAVES = 4
_UNEVEN = 2


def filled_share(profile: Profile) -> float:
    """Of a block's warps, by its threads."""
    threads = prod(profile.block or [WARP_THREADS])
    return threads / WARP_THREADS / ceil(threads / WARP_THREADS)


def launch_faults(profile: Profile, gpu: Gpu) -> Iterator[Fault]:
    if gpu.sm.fp64_lanes < SLOW_FP64_LANES and profile.fp64_flops:
        text = f"FP64 arithmetic, at 1/{gpu.sm.fp32_lanes // gpu.sm.fp64_lanes} of FP32's rate on this card."
        yield Fault(text, "Write 1.0f and sinf where floats will do.", mending.in_single_precision(profile))
    if profile.emulation and (times := profile.emulation.block_imbalance) > _UNEVEN:
        text = f"Uneven work: the longest block takes {times:,.0f} times as long as the mean one."
        yield Fault(text, "Share its work among more blocks.", mending.evened_out(profile))
    if not profile.grid or not profile.block:
        return
    blocks, resident = prod(profile.grid), _resident(profile, gpu)
    wave = resident * gpu.sms
    if blocks <= wave / 2:
        text = f"A small grid: {blocks:,} of the {wave:,} blocks that the {gpu.sms} SMs have room for."
        mended, idle = mending.spread_over(profile, wave), max(1 - blocks / gpu.sms, 0)
        yield Fault(text, "Split the work among more threads.", mended, most_gain=idle)
    elif (filled := filled_share(profile)) < DIVERGENT:
        text = f"Blocks of {prod(profile.block)} threads leave {1 - filled:.0%} of each warp idle."
        spent = profile.warp_instructions or 1
        mended = mending.without(
            profile, LineWaste(place="", kind="branch", spent=spent, needed=spent * filled)
        )
        yield Fault(text, "Use a multiple of 32 threads.", mended, True, 1 - filled)
    if wave < blocks < _FEW_WAVES * wave and 0 < (last := blocks % wave / wave) <= 1 / 2:
        text = f"A ragged last wave: {blocks:,} blocks make {blocks / wave:.2f} waves of {wave:,}."
        mended, idle = mending.spread_over(profile, blocks // wave * wave), (1 - last) / ceil(blocks / wave)
        yield Fault(text, f"Launch a multiple of {wave:,} blocks.", mended, idle > 1 / 4, idle)
    warps = resident * ceil(prod(profile.block) / WARP_THREADS)
    if (occupancy := warps / gpu.sm.max_warps) <= _LOW_OCCUPANCY and blocks > wave:
        reason, advice = _occupancy_limiter(profile, gpu)
        text = f"Low occupancy: with {reason}, an SM holds {warps} of its {gpu.sm.max_warps} warps."
        # Library kernels trade occupancy for large tiles on purpose, so only counts can tell that it hurts.
        is_flagrant = occupancy <= _LOW_OCCUPANCY / 2 and profile.emulation is not None
        yield Fault(text, advice, mending.fully_occupied(profile), is_flagrant)


def _occupancy_limiter(profile: Profile, gpu: Gpu) -> tuple[str, str]:
    resident = _resident(profile, gpu)
    if _resident(profile, gpu, registers=False) > resident:
        return f"{profile.registers:.0f} registers a thread", "Cap the registers with __launch_bounds__."
    if _resident(profile, gpu, registers=False, shared=False) > resident:
        kib = (profile.shared_bytes or 0) / 1024
        return f"{kib:.3g} KiB of shared memory a block", "Use smaller tiles, or more threads for each."
    return f"blocks of {prod(profile.block or [1])} threads", "Use blocks of 128 or 256 threads."


def _resident(profile: Profile, gpu: Gpu, registers: bool = True, shared: bool = True) -> int:
    resources = int(profile.registers or 1) * registers, int(profile.shared_bytes or 0) * shared
    return max(resident_blocks(gpu, prod(profile.block or [1]), *resources), 1)
