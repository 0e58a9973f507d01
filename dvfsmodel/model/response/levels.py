"""How much a profile knows. A rich profile can be reduced to a poorer level, to train and score that one."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.profiles.columns import Columns, first_known


class Level(IntEnum):
    counters = 0  # nvprof, Nsight Compute's full set, or counts from the source
    utilisations = 1  # Nsight Compute's default sections: shares of each unit's peak, and no counts
    activity = 2  # DCGM: how busy DRAM was, and how often the SMs held work
    traffic = 3  # DRAM's traffic and perhaps the operations, but nothing that was measured in the SMs
    power = 4  # a time and a power reading
    time = 5  # a bare time


def levels(columns: Columns) -> NDArray[np.intp]:
    has = [
        ~np.isnan(first_known(columns.warp_instructions, columns.ipc)),
        ~np.isnan(columns.sm_utilisation),
        ~np.isnan(columns.sm_activity),
        np.ones(len(columns), dtype=bool),
    ]
    silent_on_dram = np.isnan(columns.dram_bytes) & np.isnan(columns.dram_utilisation)
    return np.where(silent_on_dram, np.where(columns.power_w > 0, Level.power, Level.time), np.argmax(has, 0))
