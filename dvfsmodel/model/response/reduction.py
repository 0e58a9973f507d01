"""A profile as a poorer tool would have reported it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.response.levels import Level, levels
from dvfsmodel.model.response.signals import busiest, signals
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.profiles.utilisation import profilers_l2, utilisation


def reduced(profiles: Sequence[Profile], gpu: Gpu, level: Level) -> list[Profile]:
    """Each profile's first row. It must know at least that much; without a reading, `power` gives `time`."""
    columns = Columns(profiles)
    if (levels(columns) == level).all():
        return [replace(profile, other_clocks=()) for profile in profiles]
    seen, busy = signals(columns, gpu), utilisation(columns, gpu)
    shown = {name: getattr(columns, name) for name in ("time_ms", "core_mhz", "mem_mhz")}
    if Level.utilisations < level < Level.time:
        shown["power_w"] = columns.power_w
    if level <= Level.traffic:
        shown["dram_utilisation"] = seen.dram
    if level <= Level.activity:
        shown |= {"occupancy": columns.occupancy, "sm_activity": seen.activity}
    if level == Level.utilisations:
        shown["sm_utilisation"] = busiest(seen.issue, seen.arithmetic, seen.fp64, seen.special)
        shown["l1_utilisation"] = busiest(seen.shared, seen.texture)
        shown["l2_utilisation"] = profilers_l2(seen.l2, seen.dram)
    if level == Level.activity:
        shown |= {"fp32_utilisation": busiest(busy.fp32), "fp64_utilisation": seen.fp64}
    if level in (Level.activity, Level.traffic):
        shown["tensor_utilisation"] = np.where(seen.tensor > 0, seen.tensor, np.nan)
    rows: Any = np.column_stack(list(shown.values())).tolist()
    return [
        Profile(
            kernel=profile.kernel,
            synthetic=profile.synthetic,
            **{name: value for name, value in zip(shown, row, strict=True) if value == value},
        )
        for profile, row in zip(profiles, rows, strict=True)
    ]
