"""How busy each unit of the card was, from whatever a profile knows."""

from typing import NamedTuple, cast

import numpy as np

from dvfsmodel.catalogue.gpu import L2_BYTES_PER_SM_CYCLE, Gpu
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import fmax
from dvfsmodel.profiles.profile import WARP_THREADS

L1_SECTORS_PER_SM_CYCLE = 4
# Nsight Compute's L2 figure is of L2's busiest part, its DRAM side included. On the H100's synthetic kernels,
# the traffic from the SMs is about this much of it, less this much of DRAM's utilisation.
L2_TRAFFIC_SHARE, DRAM_IN_L2 = 0.6, 0.2


class Utilisation(NamedTuple):
    """Shares of each unit's peak over the whole launch, one for each profile. NaN is unknown."""

    active: Floats  # the share of the time that an SM holds a warp
    busiest_in_sm: Floats  # a profiler's summary, which may be of a unit that has no field here
    issue: Floats
    fp32: Floats
    fp64: Floats
    fp16: Floats
    tensor: Floats
    integer: Floats
    special: Floats
    shared: Floats
    l1: Floats  # global loads and stores
    texture: Floats
    busiest_in_l1: Floats  # a profiler's summary of the last three, which share one unit
    l2: Floats  # traffic from the SMs
    dram: Floats


def utilisation(columns: Columns, gpu: Gpu) -> Utilisation:
    """At each profile's own clocks and time. The columns keep it, since time and power both ask."""
    if columns.kept_utilisation[0] is not gpu:
        columns.kept_utilisation = gpu, _worked_out(columns, gpu)
    return cast(Utilisation, columns.kept_utilisation[1])


def _worked_out(columns: Columns, gpu: Gpu) -> Utilisation:
    """A count comes before a profiler's share, unless noted."""
    sm = gpu.sm
    cycles = 1e3 * columns.time_ms * columns.core_mhz * gpu.sms
    active = first_known(columns.sm_activity, 1.0)

    def pipe(name: str, lanes: float) -> Floats:
        threads = WARP_THREADS * getattr(columns, f"{name}_instructions")
        # Operations alone are taken to be fused multiply-adds, two to an instruction.
        fused = getattr(columns, f"{name}_flops") / 2
        peak = cycles * max(1, lanes)
        return first_known(threads / peak, getattr(columns, f"{name}_utilisation"), fused / peak)

    # The share comes first: from source, the bytes are a cold launch's and the time a warm one's.
    peak_dram_bytes = 1e3 * columns.time_ms * columns.mem_mhz * gpu.dram_bytes_per_cycle
    dram = first_known(columns.dram_utilisation, columns.dram_bytes / peak_dram_bytes)
    l2_bytes = columns.l2_read_bytes + columns.l2_write_bytes
    # Twice the peak: a texture unit counts as busy while it waits for its misses.
    texture_rate = sm.issue_slots if gpu.compute_capability < 7 else 2
    shares = Utilisation(
        active=columns.sm_activity,
        busiest_in_sm=columns.sm_utilisation,
        issue=first_known(columns.warp_instructions / cycles, columns.ipc * active) / sm.issue_slots,
        fp32=pipe("fp32", sm.fp32_lanes),
        fp64=pipe("fp64", sm.fp64_lanes),
        fp16=pipe("fp16", sm.fp16_lanes),
        # The share comes first: the peak rate depends on a number format that the count does not give.
        tensor=first_known(
            columns.tensor_utilisation * columns.cycle_share,
            columns.tensor_flops / (cycles * max(1, sm.tensor_flops)),
        ),
        integer=WARP_THREADS * columns.integer_instructions / (cycles * sm.integer_lanes),
        special=WARP_THREADS * columns.special_instructions / (cycles * sm.special_lanes),
        shared=columns.shared_wavefronts / cycles,
        l1=(columns.global_load_sectors + columns.global_store_sectors) / (cycles * L1_SECTORS_PER_SM_CYCLE),
        texture=columns.texture_transactions / (cycles * texture_rate),
        busiest_in_l1=columns.l1_utilisation * active,
        l2=first_known(
            l2_bytes / (cycles * L2_BYTES_PER_SM_CYCLE),
            L2_TRAFFIC_SHARE * columns.l2_utilisation - DRAM_IN_L2 * fmax(dram, 0),
        ),
        dram=dram,
    )
    return Utilisation._make(np.minimum(np.maximum(shares, 0.0), 1.0))


def profilers_l2(l2: Floats, dram: Floats) -> Floats:
    """What Nsight Compute would report for this traffic."""
    return np.minimum((l2 + DRAM_IN_L2 * dram) / L2_TRAFFIC_SHARE, 1)
