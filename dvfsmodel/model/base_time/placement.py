"""How a launch's blocks and warps spread over the card."""

from math import prod
from typing import NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import clip, fmax, isnan, minimum
from dvfsmodel.profiles.profile import WARP_THREADS

# A profile that does not give its launch is taken to fill the card many times over.
USUAL_BLOCK_WARPS = 8
USUAL_BLOCKS_PER_SM = 64


class Placement(NamedTuple):
    blocks: Floats
    block_warps: Floats
    warps: Floats
    busiest_sm_share: Floats  # of the launch's work
    resident_warps: Floats  # on the busiest SM
    waves: Floats  # how often that SM is filled, at least once
    lockstep: Floats  # 0 to 1: how much of a scheduler's warps is one block's
    vacancy: Floats  # 0 to 1: how much of the last wave is empty


def placement_of(columns: Columns, gpu: Gpu) -> Placement:
    profiles, sm = columns.profiles, gpu.sm
    blocks = columns.column(prod(each.grid) if each.grid else np.nan for each in profiles)
    threads = columns.column(prod(each.block) if each.block else np.nan for each in profiles)
    block_warps = first_known(np.ceil(threads / WARP_THREADS), columns.warps / blocks, USUAL_BLOCK_WARPS)
    blocks = fmax(first_known(blocks, columns.warps / block_warps, USUAL_BLOCKS_PER_SM * gpu.sms), 1)
    sm_warps = np.ceil(blocks / gpu.sms) * block_warps
    room = minimum(sm.max_blocks * block_warps / sm.max_warps, 1)
    occupancy = first_known(columns.occupancy, columns.occupancy_limit, room)
    resident = clip(occupancy * sm.max_warps, 1, sm_warps)
    waves = sm_warps / resident

    # An SM's first blocks are a chance draw. From then on, whichever SM is free takes the next one.
    imbalance = columns.column(each.emulation.block_imbalance if each.emulation else 1 for each in profiles)
    block_share = minimum(block_warps / resident, 1)
    unlucky = 1 + (imbalance - 1) * np.sqrt(block_share) / waves
    warps = blocks * block_warps
    lockstep = block_share * (block_warps > sm.issue_slots)
    # An achieved occupancy is a mean over the launch, and has the last wave in it already.
    vacancy = (np.ceil(waves - 1e-6) - waves) * isnan(columns.occupancy)
    busiest_share = unlucky * sm_warps / warps
    return Placement(blocks, block_warps, warps, busiest_share, resident, waves, lockstep, vacancy)
