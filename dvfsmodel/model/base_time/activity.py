"""The activity that a profiler would have seen, had a launch taken a given time."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.costs import L1, L2, LAUNCH, PLACES, SHARED, SM_UNITS
from dvfsmodel.model.base_time.physics import Demands
from dvfsmodel.model.base_time.work import Work
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.elementwise import isnan, maximum, minimum, where
from dvfsmodel.profiles.profile import Profile

_OF_A_MEASUREMENT = (
    "requested_core_mhz",
    "requested_mem_mhz",
    "throttle_reasons",
    "time_ci_ms",
    "power_w",
    "power_limit_w",
)


def activity(columns: Columns, work: Work, demands: Demands, time_ms: Floats, gpu: Gpu) -> dict[str, Floats]:
    """Profile fields, at the card's default clocks."""

    def of_peak(*names: str) -> Floats:
        return sum(work.loads_ms[PLACES[name]] for name in names) / time_ms

    busy = {unit: demand / time_ms for unit, demand in demands.items()}
    sms_used = 1 / (gpu.sms * work.placement.busiest_sm_share)
    fractions = {
        "occupancy": work.placement.resident_warps / gpu.sm.max_warps,
        "sm_activity": sms_used * maximum(1 - busy[LAUNCH], 0),
        "sm_utilisation": sms_used * reduce(maximum, (busy[unit] for unit in SM_UNITS)),
        "l1_utilisation": sms_used * maximum(busy[SHARED], busy[L1]),
        "l2_utilisation": busy[L2],
        "dram_utilisation": of_peak("dram_read", "dram_write"),
    } | {f"{pipe}_utilisation": sms_used * of_peak(pipe) for pipe in ("fp32", "fp64", "fp16", "tensor")}
    for name, count in (
        ("l1_utilisation", columns.shared_wavefronts),
        ("l2_utilisation", columns.l2_read_bytes),
    ):
        fractions[name] = where(isnan(count), np.nan, fractions[name])  # not counted is not idle
    ipc = minimum(of_peak("issue"), 1) * gpu.sm.issue_slots
    return {name: minimum(fraction, 1) for name, fraction in fractions.items()} | {"ipc": ipc}


def placed(profiles: Sequence[Profile], gpu: Gpu, fields: Mapping[str, Floats]) -> list[Profile]:
    """The profiles on this card at its default clocks, with these fields, in which NaN is unknown."""
    card: dict[str, Any] = dict.fromkeys(_OF_A_MEASUREMENT) | {
        "gpu": gpu.name,
        "compute_capability": gpu.compute_capability,
        "sms": gpu.sms,
        "core_mhz": gpu.default_core_mhz,
        "mem_mhz": gpu.default_mem_mhz,
        "core_is_cap": False,
        "gpu_from": None,
        "other_clocks": (),
    }
    table = np.array(list(fields.values())).reshape(len(fields), -1).T
    rows = np.where(np.isnan(table), np.array(None), table).tolist()
    return [
        Profile.adopting({**vars(profile), **card, **dict(zip(fields, row, strict=True))})
        for profile, row in zip(profiles, rows, strict=True)
    ]
