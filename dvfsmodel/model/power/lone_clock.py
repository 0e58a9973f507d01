"""The clock that a limit held a row to, where no other row of its workload has a known one."""

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_limit import held_mhz
from dvfsmodel.curves.time_error import NINETY_PERCENT
from dvfsmodel.model.power.limit import AT_LIMIT
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.power.programs import Programs
from dvfsmodel.model.power.readings import Points
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.profile import Profile

MOSTLY = 0.5  # of a timeline, outside its pauses
HOLD_WIDTH = 0.025  # the share of the limit over which a reading goes from free to held


def lone_clocks_mhz(rows: list[Profile], gpu: Gpu, power: PowerModel) -> Floats:
    """The clock at which work that took this long draws its reading, or else its limit."""
    columns, programs = Columns(rows), Programs(rows)
    cap_mhz = columns.core_mhz
    at, activity = Points.of(columns), power.typical.activity(columns, gpu)
    curves = power.physics.curves(power.scale, activity, at)
    estimate_w, error = power.estimated(columns, gpu, activity, at)
    # A count is the same work at any clock, while a share of the peak is more work at a higher one.
    faster = Columns(rows)
    faster.core_mhz = 2 * at.core_mhz  # type: ignore[attr-defined]
    doubled = power.physics.curves(power.scale, power.typical.activity(faster, gpu), Points.of(faster))
    growth = np.clip(doubled.core_mj / curves.core_mj - 1, 0, 1)
    curves = power.physics.anchored(curves, activity, at._replace(power_w=estimate_w))

    def above_idle_w(core_mhz: Values) -> Values:
        there = curves._replace(core_mj=curves.core_mj * (1 + growth * (core_mhz / at.core_mhz - 1)))
        return programs.mean(there.unhindered_w(core_mhz, *at[1:3]) - curves.idle_w(core_mhz, at.mem_mhz))

    def idle_w(core_mhz: Values) -> Values:
        return programs.typical(curves.idle_w(core_mhz, at.mem_mhz))

    limit_w, reading_w = first_known(at.power_limit_w, power.limit_w), programs.readings_w(at.power_w)
    at_cap = idle_w(cap_mhz), above_idle_w(cap_mhz)
    # Pauses magnify any error in the idle power, so a reading tells only where they are few.
    reading_w = np.where(
        programs.unpaused_share > MOSTLY,
        at_cap[0] + (reading_w - at_cap[0]) / programs.unpaused_share,
        np.nan,
    )
    peak_share = (at_cap[0] + curves.peak_ratio * (reading_w - at_cap[0])) / limit_w
    held_chance, pinned_chance = (_chance(share) for share in (peak_share, reading_w / limit_w))
    # Held work would have drawn more at its cap: as much more as the estimate and its error make likely.
    # A job whose mean stays under the limit has only its peaks cut.
    deviation = pinned_chance * programs.typical(error) / NINETY_PERCENT
    free_w = reading_w * np.exp(held_chance * _mean_if_positive(np.log(sum(at_cap) / reading_w), deviation))
    weight = first_known(np.maximum(free_w - at_cap[0], 1) / at_cap[1], curves.peak_ratio)
    running_mhz = held_mhz(
        lambda core_mhz: idle_w(core_mhz) + weight * above_idle_w(core_mhz),
        first_known(reading_w, limit_w),
        np.minimum(np.maximum(curves.lowest_mhz, min(gpu.core_clocks_mhz)), cap_mhz),
        cap_mhz,
    )
    return np.where(held_chance < 0.01, cap_mhz, np.minimum(running_mhz, cap_mhz))


def _chance(share: Floats) -> Floats:
    """That work is held, given what it draws as a share of the limit."""
    return np.asarray((1 + np.tanh((share - AT_LIMIT) / HOLD_WIDTH)) / 2)


def _mean_if_positive(mean: Floats, deviation: Floats) -> Floats:
    """Of a normal variable, to within a few percent of its deviation."""
    return np.asarray((np.sqrt(mean**2 + 8 / np.pi * deviation**2) + mean) / 2)
