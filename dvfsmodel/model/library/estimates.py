"""Counts and utilisations for the kernels of a trace or a summary, which has no counters."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from dvfsmodel.catalogue.gpu import L2_BYTES_PER_SM_CYCLE, Gpu
from dvfsmodel.model.library.features import features, format_of, peaks
from dvfsmodel.model.library.learner import UNITS, shipped_learner
from dvfsmodel.profiles.card import card_of
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.kinds import OTHER, kind_of, waits_for_others
from dvfsmodel.profiles.profile import Profile

# A collective polls with a few blocks, and moves no more than its links carry.
WAITING = dict.fromkeys(UNITS, 0.0) | {
    "dram": 0.02,
    "issue": 0.02,
    "l2": 0.02,
    "occupancy": 0.1,
    "writes": 0.5,
    "clock": 1,
}
WAITING_SMS = 16  # where its grid is unknown
NOTE = "Counts and utilisations are estimated from the {}, not measured."


def with_estimates(profiles: Sequence[Profile]) -> list[Profile]:
    """A kernel with neither a library's name nor an operator's shapes stays as it is: nothing tells of it."""
    by_card, estimated = defaultdict(list), list(profiles)
    for index, profile in enumerate(profiles):
        if profile.timeline and profile.gpu and _lacks_counters(profile) and _is_recognised(profile):
            by_card[profile.gpu].append(index)
    for name, indices in by_card.items():
        group = [profiles[index] for index in indices]
        fields = _fields(group, card_of(name, group))
        for index, profile, values in zip(
            indices, group, np.transpose([*fields.values()]).tolist(), strict=True
        ):
            known = {field: value for field, value in zip(fields, values, strict=True) if value == value}
            basis = (
                "operator's shapes" if profile.operation else "name and launch" if profile.grid else "name"
            )
            estimated[index] = replace(
                profile, cache="warm", notes=(*profile.notes, NOTE.format(basis)), **known
            )
    return estimated


def _lacks_counters(profile: Profile) -> bool:
    return (
        profile.dram_utilisation is None and profile.dram_bytes is None and profile.warp_instructions is None
    )


def _is_recognised(profile: Profile) -> bool:
    return bool(profile.operation) or kind_of(profile.kernel) != OTHER or waits_for_others(profile.kernel)


def _fields(profiles: list[Profile], gpu: Gpu) -> dict[str, Floats]:
    seen, (sm_cycles, peak_bytes) = features(profiles, gpu), peaks(Columns(profiles), gpu)
    shares = shipped_learner().predict(seen, gpu)
    if (waits := np.array([waits_for_others(each.kernel) for each in profiles])).any():
        blocks = np.array([prod(each.grid or [WAITING_SMS]) for each in profiles])
        waiting = WAITING | {"active": np.minimum(blocks / gpu.sms, 1)}
        shares = {unit: np.where(waits, waiting[unit], shares[unit]) for unit in UNITS}
    cycle_share = np.where([each.core_is_cap for each in profiles], shares["clock"], 1)
    sm_cycles *= cycle_share
    is_fp64 = np.array([format_of(each) == "fp64" for each in profiles])
    has_lanes = seen.multiplies > seen.uses_tensor_cores
    flops = (
        np.array([each.operation and each.operation.product_flops for each in profiles], dtype=float)
        * seen.share
    )
    dram_bytes = shares["dram"] * peak_bytes  # all of which passes through L2
    l2_bytes = np.maximum(shares["l2"] * sm_cycles * L2_BYTES_PER_SM_CYCLE, dram_bytes)
    l2_write_bytes = np.minimum(l2_bytes, shares["writes"] * dram_bytes)
    return {
        "dram_utilisation": shares["dram"],
        "dram_bytes": dram_bytes,
        "dram_read_bytes": (1 - shares["writes"]) * dram_bytes,
        "dram_write_bytes": shares["writes"] * dram_bytes,
        "l2_read_bytes": l2_bytes - l2_write_bytes,
        "l2_write_bytes": l2_write_bytes,
        "warp_instructions": shares["issue"] * sm_cycles * gpu.sm.issue_slots,
        "shared_wavefronts": shares["shared"] * sm_cycles,
        "sm_activity": shares["active"],
        # Tensor kernels hide latency by copying ahead, with few warps: their occupancy would only mislead.
        "occupancy": np.where(seen.uses_tensor_cores > 0, np.nan, shares["occupancy"]),
        "cycle_share": cycle_share,
        "tensor_utilisation": shares["tensor"],
        "tensor_flops": np.where(seen.uses_tensor_cores > 0, flops, np.nan),
        "fp32_utilisation": np.where(has_lanes & ~is_fp64, shares["lanes"], np.nan),
        "fp32_flops": np.where(has_lanes & ~is_fp64, flops, np.nan),
        "fp64_utilisation": np.where(is_fp64, np.where(has_lanes, shares["lanes"], np.nan), 0),
        "fp64_flops": np.where(has_lanes & is_fp64, flops, np.nan),
    }
