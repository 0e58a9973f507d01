"""Fleets for tests, from the shipped priors."""

from dataclasses import replace

import numpy as np

from dvfsmodel import Profile, load
from dvfsmodel.catalogue.lookup import get_gpu


def fleet_of(profiles, gpu, *, with_power=True):
    model = load(gpu.name)
    return (model if with_power else replace(model, power=None)).curves(profiles)


def varied_fleet(gpu_name="v100", kernels=7, *, with_power=True):
    """From a kernel that never touches DRAM to one that saturates it. Every third has no power reading."""
    gpu = get_gpu(gpu_name)
    profiles = [
        Profile(
            kernel=f"k{index}",
            launches=1 + index % 5,
            core_mhz=gpu.default_core_mhz,
            mem_mhz=gpu.default_mem_mhz,
            time_ms=0.5 + index % 4,
            dram_utilisation=share,
            power_w=None if index % 3 == 2 else gpu.power_limit_w * (0.5 + 0.15 * share),
        )
        for index, share in enumerate(np.linspace(0, 0.93, kernels).tolist())
    ]
    return fleet_of(profiles, gpu, with_power=with_power)
