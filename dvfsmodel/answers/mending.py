"""The counts that a launch would have, were one of its faults mended."""

from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

from dvfsmodel.profiles.emulation import LineWaste
from dvfsmodel.profiles.profile import LINE_SECTORS, NUMERIC_FIELDS, SECTOR_BYTES, WARP_THREADS, Profile

_INSTRUCTIONS = [name for name in NUMERIC_FIELDS if name.endswith("instructions")]
_PATH = (
    "path_alu_cycles",
    "path_shared_trips",
    "path_l1_trips",
    "path_l2_trips",
    "path_dram_trips",
    "path_barriers",
)


class Fault(NamedTuple):
    text: str
    advice: str
    mended: Profile
    is_flagrant: bool = False  # worth naming even where something else hides its cost
    most_gain: float | None = None  # where there are no counts to work the gain out from


def without(profile: Profile, waste: LineWaste) -> Profile:
    excess = waste.spent - waste.needed
    match waste.kind:
        case "shared":
            return _less(profile, shared_wavefronts=excess)
        case "shared atomic":
            return _less(profile, shared_atomic_wavefronts=excess)
        case "branch":
            share = 1 - excess / (profile.warp_instructions or excess)
            return _times(profile, share, *_INSTRUCTIONS, "shared_wavefronts", *_PATH[:2])
        case "atomic":  # each block sums its own first
            passes = (
                "global_atomic_sectors",
                "global_atomic_passes",
                "float_atomic_passes",
                "same_address_atomics",
            )
            return _times(profile, 1 / prod(profile.block or [WARP_THREADS]), *passes)
        case "local":
            fewer = _coalesced(profile, replace(waste, requests=0, l2_share=waste.l2_share / 2), "read")
            return _less(fewer, l2_write_bytes=SECTOR_BYTES * waste.spent * waste.l2_share / 2)
    return _coalesced(profile, waste, "read" if waste.kind == "load" else "write")


def spread_over(profile: Profile, blocks: int) -> Profile:
    """The same work in so many blocks."""
    share = prod(profile.grid or [blocks]) / blocks
    return replace(
        _times(profile, share, *_PATH, "path_cold_dram_trips"), grid=(blocks, 1, 1), occupancy=None
    )


def evened_out(profile: Profile) -> Profile:
    return _with(profile, {"block_imbalance": 1.0})


def fully_occupied(profile: Profile) -> Profile:
    return replace(profile, occupancy=None, occupancy_limit=1.0)


def in_single_precision(profile: Profile) -> Profile:
    single = (profile.fp32_instructions or 0) + (profile.fp64_instructions or 0)
    return replace(profile, fp32_instructions=single or None, fp64_instructions=0, fp64_flops=0)


def _coalesced(profile: Profile, waste: LineWaste, way: str) -> Profile:
    lines = max(waste.requests, waste.needed / LINE_SECTORS)
    l2_sectors = max(waste.spent * waste.l2_share - waste.needed, 0)
    l2_lines = max(waste.lines * waste.l2_share - lines, 0)
    mended = _less(
        profile,
        l1_tag_lookups=waste.lines - lines,
        l1_wavefronts=waste.wavefronts - lines,
        l2_requests=l2_lines,
        l2_write_requests=l2_lines * (way == "write"),
        partial_write_requests=waste.lines * (way == "write"),
        **{
            f"global_{'load' if way == 'read' else 'store'}_sectors": waste.spent - waste.needed,
            f"l2_{way}_bytes": SECTOR_BYTES * l2_sectors,
        },
    )
    # DRAM is asked for no more than L2 is.
    most, dram = getattr(mended, f"l2_{way}_bytes"), getattr(mended, f"dram_{way}_bytes")
    share = min(most / dram, 1) if dram and most is not None else 1
    mended = _times(mended, share, f"dram_{way}_bytes", f"warm_dram_{way}_bytes")
    return _times(mended, waste.needed / waste.spent, f"random_dram_{way}_bytes")


def _less(profile: Profile, **amounts: float) -> Profile:
    known = _known(profile, *amounts)
    return _with(profile, {name: max(value - max(amounts[name], 0), 0) for name, value in known.items()})


def _times(profile: Profile, factor: float, *names: str) -> Profile:
    return _with(profile, {name: value * factor for name, value in _known(profile, *names).items()})


def _known(profile: Profile, *names: str) -> dict[str, float]:
    """Fields of the profile or of its emulation."""
    values = {name: getattr(profile, name, getattr(profile.emulation, name, None)) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _with(profile: Profile, values: dict[str, Any]) -> Profile:
    seen: dict[str, Any] = {name: values.pop(name) for name in values.keys() - NUMERIC_FIELDS}
    return replace(profile, emulation=profile.emulation and replace(profile.emulation, **seen), **values)
