"""How much a profile knows. A rich profile can be reduced to a poorer level, to train and score that one."""

from enum import IntEnum
from typing import Any

import numpy as np

from dvfsmodel.profiles.columns import Columns
from dvfsmodel.profiles.elementwise import isnan, where


class Level(IntEnum):
    counters = 0  # nvprof, Nsight Compute's full set, or counts from the source
    utilisations = 1  # Nsight Compute's default sections: shares of each unit's peak, and no counts
    activity = 2  # DCGM: how busy DRAM was, and how often the SMs held work
    traffic = 3  # DRAM's traffic and perhaps the operations, but nothing that was measured in the SMs
    power = 4  # a time and a power reading
    time = 5  # a bare time


# NumPy compares with a plain integer a hundred times as quickly as with an enumeration's member.
ACTIVITY, TRAFFIC = Level.activity.value, Level.traffic.value


def levels(columns: Columns) -> Any:
    uncounted = isnan(columns.warp_instructions) & isnan(columns.ipc)
    in_sms = where(isnan(columns.sm_activity), Level.traffic, Level.activity)
    in_sms = where(
        uncounted, where(isnan(columns.sm_utilisation), in_sms, Level.utilisations), Level.counters
    )
    silent_on_dram = isnan(columns.dram_bytes) & isnan(columns.dram_utilisation)
    return np.intp(where(silent_on_dram, where(columns.power_w > 0, Level.power, Level.time), in_sms))
