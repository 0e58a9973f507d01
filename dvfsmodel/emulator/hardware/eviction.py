"""In a program, other launches push out of L2 what a repeated launch would find there."""

from dataclasses import replace

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.emulator.hardware.caches import COPIES, L2_SHARES, SPLIT_L2
from dvfsmodel.profiles.profile import Profile


def after_other_launches(analysed: list[tuple[Launch, Profile]], gpu: Gpu) -> list[Profile]:
    """The warm traffic moves toward the cold, by the mean share lost over the launches of the same shape."""
    shares = [_evicted_share(launch, profile, gpu) for launch, profile in analysed]
    shapes = [(launch.name, launch.grid, launch.block) for launch, _ in analysed]
    return [
        _cooled(
            profile,
            np.average(
                shares, weights=[(a == shape) * b.count for a, (b, _) in zip(shapes, analysed, strict=True)]
            ),
        )
        for shape, (_, profile) in zip(shapes, analysed, strict=True)
    ]


def _evicted_share(launch: Launch, profile: Profile, gpu: Gpu) -> float:
    buffers = {
        each.name: each for argument in launch.arguments for each in argument.buffers.values()
    }.values()
    if not profile.emulation or not any(buffer.displacing_bytes for buffer in buffers):
        return 0.0
    room_bytes = gpu.l2_kib * 1024 * L2_SHARES / (COPIES[0] if gpu.compute_capability in SPLIT_L2 else 1)
    own_bytes = profile.emulation.footprint_bytes
    lost = [
        np.mean(own_bytes + each.displacing_bytes > room_bytes) * (each.displacing_bytes > 0)
        for each in buffers
    ]
    return float(np.average(lost, weights=[each.size_bytes or 1 for each in buffers]))


def _cooled(profile: Profile, share: float) -> Profile:
    if not share or not (seen := profile.emulation):
        return profile

    def toward(warm: float, cold: float | None) -> float:
        return float(warm + share * max((cold or 0) - warm, 0))

    dram_trips = toward(seen.path_dram_trips, seen.path_cold_dram_trips)
    emulation = replace(
        seen,
        warm_dram_read_bytes=toward(seen.warm_dram_read_bytes, profile.dram_read_bytes),
        # What it writes is pushed out too, sooner or later, and at the cost of some launch.
        warm_dram_write_bytes=toward(seen.warm_dram_write_bytes, seen.written_bytes),
        path_dram_trips=dram_trips,
        path_l2_trips=max(seen.path_l2_trips - (dram_trips - seen.path_dram_trips), 0),
    )
    return replace(profile, emulation=emulation)
