"""What a Profile says of a launch before anything has been run or counted."""

import math
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.compiler.occupancy import ceil_div, resident_blocks
from dvfsmodel.profiles.profile import WARP_THREADS


def launch_fields(launch: Launch, gpu: Gpu) -> dict[str, Any]:
    block_warps = ceil_div(math.prod(launch.block), WARP_THREADS)
    return {
        "synthetic": launch.synthetic,
        "file": launch.file,
        "launch_from": launch.launch_from,
        "launches": launch.count,
        "launches_unknown": launch.count_is_unknown,
        "left_out": launch.left_out,
        "gpu": gpu.name,
        "compute_capability": gpu.compute_capability,
        "sms": gpu.sms,
        "grid": launch.grid,
        "block": launch.block,
        "warps": math.prod(launch.grid) * block_warps,
        "registers": launch.kernel.registers,
        "shared_bytes": launch.block_shared_bytes,
        "occupancy_limit": blocks_an_sm(launch, gpu) * block_warps / gpu.sm.max_warps,
    }


def blocks_an_sm(launch: Launch, gpu: Gpu) -> int:
    """At least one: a launch that does not fit has been refused by now."""
    return max(
        resident_blocks(gpu, math.prod(launch.block), launch.kernel.registers, launch.block_shared_bytes), 1
    )
