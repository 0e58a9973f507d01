"""The learner: what the physics misses of a kernel's power, where there is no reading."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.power.activity import UNITS, Activity
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.profiles.utilisation import profilers_l2, utilisation

LEARNER_SETTINGS: dict[str, Any] = {
    "gbdt": {
        "trees": 150, "max_depth": 4, "learning_rate": 0.06, "min_child_weight": 2, "subsample": 0.7,
        "colsample_bynode": 0.5, "objective": "reg:pseudohubererror", "huber_slope": 0.1, "base_score": 0,
    },
    "svr": {"C": 0.5, "epsilon": 0.04, "gamma": 0.015},
}  # fmt: skip
# Each tool's view of a kernel, by the fields that it gives beside the time.
VIEWS = {
    "utilisations": ("dram_utilisation", "sm_activity", "sm_utilisation", "l1_utilisation", "l2_utilisation"),
    "activity": (
        "dram_utilisation", "sm_activity", "fp32_utilisation", "fp64_utilisation", "tensor_utilisation",
    ),
    "dram and tensor": ("dram_utilisation", "tensor_utilisation"),
    "time": (),
}  # fmt: skip


def features(columns: Columns, gpu: Gpu, activity: Activity, busyness: Floats) -> Floats:
    """`busyness` sums the units' activity by their power. Roots spread out the small shares."""
    shares = activity.shares
    seen: Floats = np.array([
        *activity.seen.T,
        shares.integer,
        shares.special,
        shares.l2 * columns.l2_write_bytes / (columns.l2_read_bytes + columns.l2_write_bytes + 1),
        shares.dram * columns.dram_write_bytes / (columns.dram_read_bytes + columns.dram_write_bytes + 1),
        columns.l2_utilisation,
        columns.warp_efficiency,
        columns.occupancy,
        shares.issue * columns.control_instructions / (columns.warp_instructions + 1),
        shares.issue * columns.global_load_instructions / (columns.warp_instructions + 1),
        shares.issue * columns.shared_instructions / (columns.warp_instructions + 1),
        columns.fp32_flops / (columns.fp32_instructions + 1),
        np.log1p(1e3 * columns.time_ms),
        busyness,
        np.isnan(activity.seen).sum(axis=-1) / len(UNITS),
        columns.full(gpu.compute_capability),
    ])  # fmt: skip
    return np.sqrt(seen).T


def in_each_view(profiles: list[Profile], gpu: Gpu) -> Iterator[tuple[str, list[Profile]]]:
    """The profiles' first rows as they are, and as each poorer tool would have reported them."""
    yield "all", [replace(each, other_clocks=()) for each in profiles]
    columns = Columns(profiles)
    shares = utilisation(columns, gpu)
    in_sm = shares.busiest_in_sm, shares.issue, shares.fp32, shares.fp64, shares.tensor, shares.special
    shown = {
        "dram_utilisation": shares.dram,
        "sm_activity": shares.active,
        "sm_utilisation": np.fmax.reduce(in_sm),
        "l1_utilisation": np.fmax(shares.busiest_in_l1, np.minimum(shares.shared + shares.l1, 1)),
        "l2_utilisation": profilers_l2(shares.l2, shares.dram),
        "fp32_utilisation": shares.fp32,
        "fp64_utilisation": shares.fp64,
        "tensor_utilisation": shares.tensor,
    }
    for view, names in VIEWS.items():
        kept = {name: getattr(columns, name) for name in ("core_mhz", "mem_mhz", "time_ms", "power_w")}
        kept |= {name: shown[name] for name in names}
        rows: Any = np.column_stack(list(kept.values())).tolist()
        yield (
            view,
            [
                Profile(
                    kernel=each.kernel, **{n: cell for n, cell in zip(kept, row, strict=True) if cell == cell}
                )
                for each, row in zip(profiles, rows, strict=True)
            ],
        )
