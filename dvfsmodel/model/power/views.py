"""A kernel as each kind of tool sees it. The less a tool shows, the less the estimate can be trusted."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.power.activity import Activity
from dvfsmodel.profiles.columns import Columns, first_known
from dvfsmodel.profiles.elementwise import isnan
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.profiles.utilisation import profilers_l2, utilisation

# The views that are poorer than full counters, by the fields that each gives beside the time.
POORER_VIEWS = {
    "utilisations": ("dram_utilisation", "sm_activity", "sm_utilisation", "l1_utilisation", "l2_utilisation"),
    "activity": (
        "dram_utilisation", "sm_activity", "fp32_utilisation", "fp64_utilisation", "tensor_utilisation",
    ),
    "dram and tensor": ("dram_utilisation", "tensor_utilisation"),
    "time": (),
}  # fmt: skip
VIEWS = 1 + len(POORER_VIEWS)
BARE = VIEWS - 1
# For how long an instruction holds the load and store unit, as Nsight Compute's SM figure shows on an H100.
GLOBAL_CYCLES, SHARED_CYCLES = 4, 2


def view_of(activity: Activity) -> Any:
    """Each profile's place among the views, from 0 for counters."""
    uncounted = isnan(activity.shares.issue)
    unsummed = uncounted & isnan(activity.shares.busiest_in_sm)
    unwatched = unsummed & isnan(activity.shares.active)
    return 1 * uncounted + unsummed + unwatched + isnan(activity.seen).all(axis=-1)


def in_each_view(profiles: list[Profile], gpu: Gpu) -> Iterator[tuple[str, list[Profile]]]:
    """The profiles' first rows as they are, and as each poorer tool would have reported them."""
    yield "all", [replace(each, other_clocks=()) if each.other_clocks else each for each in profiles]
    yield from ((view, in_view(profiles, gpu, view)) for view in POORER_VIEWS)


def in_view(profiles: list[Profile], gpu: Gpu, view: str) -> list[Profile]:
    columns = Columns(profiles)
    shares = utilisation(columns, gpu)
    in_sm = shares.busiest_in_sm, shares.issue, shares.fp32, shares.fp64, shares.tensor, shares.special
    accesses = columns.global_load_instructions + columns.global_store_instructions
    load_store_cycles = GLOBAL_CYCLES * accesses + SHARED_CYCLES * columns.shared_instructions
    load_store = np.minimum(load_store_cycles / (1e3 * columns.time_ms * columns.core_mhz * gpu.sms), 1)
    shown = {
        "dram_utilisation": shares.dram,
        "sm_activity": shares.active,
        "sm_utilisation": np.fmax.reduce([*in_sm, load_store]),
        "l1_utilisation": np.fmax(shares.busiest_in_l1, np.minimum(shares.shared + shares.l1, 1)),
        "l2_utilisation": first_known(columns.l2_utilisation, profilers_l2(shares.l2, shares.dram)),
        "fp32_utilisation": shares.fp32,
        "fp64_utilisation": shares.fp64,
        "tensor_utilisation": shares.tensor,
    }
    kept = {name: getattr(columns, name) for name in ("core_mhz", "mem_mhz", "time_ms", "power_w")}
    kept |= {name: shown[name] for name in POORER_VIEWS[view]}
    rows: Any = np.column_stack(list(kept.values())).tolist()
    return [
        Profile(
            kernel=each.kernel, **{name: cell for name, cell in zip(kept, row, strict=True) if cell == cell}
        )
        for each, row in zip(profiles, rows, strict=True)
    ]
