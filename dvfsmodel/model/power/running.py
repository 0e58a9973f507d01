"""The core clock that a row ran at, where a power limit may have held it below the one it states."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.profiles.profile import Profile

TimeCurves = Callable[[Columns], TimeCurve]


def at_running_clocks(
    profiles: Sequence[Profile], gpu: Gpu, power: PowerModel, time_curves: TimeCurves
) -> list[Profile]:
    """Every row with the clock that it ran at."""

    def left_to_card(row: Profile) -> Profile:
        if row.power_limit_w is None or (row.core_mhz and row.mem_mhz):
            return row
        core_mhz, mem_mhz = row.core_mhz or max(gpu.core_clocks_mhz), row.mem_mhz or gpu.default_mem_mhz
        return replace(row, core_mhz=core_mhz, mem_mhz=mem_mhz, core_is_cap=True)

    return [
        replace(left_to_card(each), other_clocks=tuple(map(left_to_card, each.other_clocks)))
        if each.power_limit_w
        else each
        for each in profiles
    ]
