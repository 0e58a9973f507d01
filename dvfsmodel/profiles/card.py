"""What measurements say about the card that they were taken on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import ClockPair, Gpu, architecture
from dvfsmodel.catalogue.guess import capability_in_name, guess_gpu
from dvfsmodel.catalogue.inference import Clues, wins_over_guess
from dvfsmodel.catalogue.lookup import MOST_MEMORY_OFFSET, find_gpu, same_gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import WARP_THREADS, Profile

# The fastest kernel of a varied set reaches about this share of peak bandwidth on the catalogue's cards.
BEST_DRAM_UTILISATION = 0.85
VARIED_KERNELS = 10  # fewer say too little about the card's peaks
CAPABILITIES = (7.0, 6.1, 6.0, 7.5, 8.6)  # one for each distinct set of rates; the first wins a tie
MOST_OVER_PEAK = 1.05  # counts and times come from different runs


def card_of(name: str, profiles: Sequence[Profile]) -> Gpu:
    """The catalogue's entry for the card that these were measured on, or else a guess from what they say."""
    if listed := find_gpu(name):
        return with_own_memory_clock(listed, profiles)
    rows = Columns([row for each in profiles for row in each.rows])
    known = _hardware(name, rows) | {
        "default_core_mhz": _quantile(rows.core_mhz, 1),
        "default_mem_mhz": _quantile(rows.mem_mhz, 1),
    }
    gpu = guess_gpu(name, **known)
    if known["compute_capability"] and not _quantile(rows.compute_capability):
        gpu = replace(gpu, guessed=("compute_capability", *gpu.guessed))
    # A limit that the card was seen to pass, or that was set on it, is no guess at its default.
    seen_w = max(_quantile(rows.power_w, 1) or 0, _quantile(rows.power_limit_w, 1) or 0)
    lowest_w = _quantile(rows.power_limit_w, 0) or np.inf
    gpu = replace(gpu, power_limit_w=max(gpu.power_limit_w or 0, round(seen_w)))
    if (limits_w := gpu.power_limit_range_w) and lowest_w < limits_w[0]:
        gpu = replace(gpu, min_power_limit_w=lowest_w)
    return gpu


def with_own_memory_clock(gpu: Gpu, profiles: Sequence[Profile]) -> Gpu:
    """The card with the input's memory clock as its top one, where that is a little off the usual top.

    It is tuned, or is the listed one that was asked for. Either way it stays when the core clock is set.
    """
    if not gpu.listed_max_core_mhz:
        return gpu
    own_mhz = max((row.mem_mhz or 0 for each in profiles for row in each.rows), default=0)
    *lower, top_mhz = sorted(gpu.mem_clocks_mhz)
    if own_mhz in gpu.mem_clocks_mhz or abs(own_mhz / top_mhz - 1) > MOST_MEMORY_OFFSET:
        return gpu
    others = tuple(sorted({*gpu.other_mem_clocks_mhz, top_mhz} - {own_mhz}))
    return replace(
        gpu, default_mem_mhz=own_mhz, mem_clocks_mhz=(*lower, own_mhz), other_mem_clocks_mhz=others
    )


def card_to_train(name: str, workloads: Sequence[Profile]) -> Gpu:
    """The card, with the data's own clocks where the catalogue has no list of them."""
    card = card_of(name, workloads)
    if not card.is_guess and card.clocks_from != "measurements":
        return card
    pairs = measured_pairs(workloads)
    if not pairs:
        raise DvfsError(
            f"The input does not give both clocks of the {name}. Pass --measured-at CORE/MEM in MHz."
        )
    bases = Counter(filter(None, map(_pair_set, workloads))).most_common(1)
    is_default_known = not card.is_guess and card.default_clocks in pairs
    default = card.default_clocks if is_default_known or not bases else bases[0][0]
    return replace(
        card,
        default_core_mhz=default.core_mhz,
        default_mem_mhz=default.mem_mhz,
        core_clocks_mhz=tuple(sorted({pair.core_mhz for pair in pairs})),
        mem_clocks_mhz=tuple(sorted({pair.mem_mhz for pair in pairs})),
        clocks_from="measurements",
    )


def other_card(profile: Profile, gpu: Gpu) -> str | None:
    """The card that the profile was measured on, where that is not this one. A guess gives way to it."""
    if profile.gpu is None or same_gpu(profile.gpu, gpu.name):
        return None
    if gpu_from := profile.gpu_from:
        mems = [row.mem_mhz for row in profile.rows if row.mem_mhz]
        if wins_over_guess(gpu, Clues.of((), mems, profile.compute_capability, profile.sms), gpu_from):
            return None
    return profile.gpu


def measured_pairs(workloads: Sequence[Profile]) -> tuple[ClockPair, ...]:
    """The pairs that were set, which a throttled row may have fallen short of."""
    pairs = (_pair_set(row) for workload in workloads for row in workload.rows)
    return tuple(sorted({pair for pair in pairs if pair}))


def _pair_set(row: Profile) -> ClockPair | None:
    core_mhz, mem_mhz = row.requested_core_mhz or row.core_mhz, row.requested_mem_mhz or row.mem_mhz
    return ClockPair(core_mhz, mem_mhz) if core_mhz and mem_mhz else None


def _hardware(name: str, rows: Columns) -> dict[str, Any]:
    """Those of the card's figures that the rows state, or that their counters give away."""
    with np.errstate(all="ignore"):
        active_cycles = rows.time_ms * rows.core_mhz * 1e3 * rows.sm_activity
        sms = _quantile(rows.sms) or _quantile(rows.warp_instructions / (rows.ipc * active_cycles))
        bits_used = rows.dram_bytes / (rows.time_ms * rows.mem_mhz * 1e3) * 8 / 2
        bus_bits = _quantile(bits_used / rows.dram_utilisation)
    capability = _quantile(rows.compute_capability)
    if len({row.kernel for row in rows.profiles}) >= VARIED_KERNELS:
        # Not the very top: counters have outliers.
        bus_bits = bus_bits or _quantile(bits_used / BEST_DRAM_UTILISATION, 0.95)
        if sms and not (capability or capability_in_name(name)):
            capability = _tightest_capability(rows, sms)
    return {
        "compute_capability": capability,
        "sms": sms and max(1, round(sms)),
        "bus_bits": bus_bits and 32 * max(1, round(bus_bits / 32)),
    }


def _tightest_capability(rows: Columns, sms: float) -> float:
    """Of the architectures whose peaks the kernels stay under, the one whose peaks they come closest to."""
    cycles = rows.time_ms * rows.core_mhz * 1e3 * sms
    counts = rows.warp_instructions, rows.fp32_instructions, rows.fp64_instructions, rows.integer_instructions
    lanes_busy = np.nan_to_num(np.array(counts) / cycles) * WARP_THREADS

    def tightness(capability: float) -> float:
        sm = architecture(capability)
        lanes = np.array([sm.issue_slots * WARP_THREADS, sm.fp32_lanes, sm.fp64_lanes, sm.integer_lanes])
        busiest = (lanes_busy / lanes[:, None]).max(axis=0)
        return float(busiest.mean()) if busiest.max() <= MOST_OVER_PEAK else -1.0

    return max(CAPABILITIES, key=tightness)


def _quantile(values: Floats, share: float = 0.5) -> float | None:
    known = values[np.isfinite(values) & (values > 0)]
    return float(np.quantile(known, share)) if known.size else None
