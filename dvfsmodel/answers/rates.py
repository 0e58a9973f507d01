"""The rates that a launch reaches, and the card's peaks."""

from math import floor, log2
from typing import NamedTuple

from dvfsmodel.catalogue.gpu import L2_BYTES_PER_SM_CYCLE, Gpu
from dvfsmodel.profiles.profile import WARP_THREADS, Profile

PIPES = {"fp32": "FP32", "fp64": "FP64", "fp16": "FP16", "tensor": "tensor"}


class Rate(NamedTuple):
    """Bytes, floating-point operations or thread instructions. Whatever is unknown is None."""

    name: str
    amount: float | None  # in one launch
    per_s: float | None
    share: float | None  # of the peak


class Rates(NamedTuple):
    dram: Rate
    l2: Rate
    arithmetic: Rate  # of the busiest number format
    instructions: Rate


def peaks(gpu: Gpu, core_mhz: float, mem_mhz: float) -> dict[str, float]:
    """By the name of the Rate, in a second."""
    sm, sm_cycles = gpu.sm, 1e6 * core_mhz * gpu.sms
    by_cycle = {
        "FP32": 2 * sm.fp32_lanes,
        "FP64": 2 * sm.fp64_lanes,
        "FP16": 4 * sm.fp16_lanes,
        "tensor": sm.tensor_flops,
    }
    by_cycle |= {"L2": L2_BYTES_PER_SM_CYCLE, "instructions": WARP_THREADS * sm.issue_slots}
    return {"DRAM": 1e6 * mem_mhz * gpu.dram_bytes_per_cycle} | {
        name: sm_cycles * each for name, each in by_cycle.items()
    }


def rates_of(profile: Profile, time_ms: float | None, peak: dict[str, float], gpu: Gpu | None) -> Rates:
    """A profiler's shares stand in for counts only at the time that it measured."""

    def rate(name: str, amount: float | None, seen: float | None = None, faster: float = 1) -> Rate:
        most = peak.get(name, 0) * faster
        per_s = 1e3 * amount / time_ms if amount is not None and time_ms else None
        if per_s is not None and most:
            return Rate(name, amount, per_s, per_s / most)
        if seen is None or time_ms != profile.time_ms:
            return Rate(name, amount, per_s, None)
        if name == "DRAM" and most and time_ms:
            return Rate(name, seen * most * time_ms / 1e3, seen * most, seen)
        return Rate(name, amount, per_s, seen)

    seen, tensor_speed = profile.emulation, 1.0
    dram_bytes = profile.dram_bytes
    if seen and profile.cache != "cold":  # the time is that of a launch which follows the same launch
        dram_bytes = seen.warm_dram_read_bytes + seen.warm_dram_write_bytes
    if seen and gpu and seen.tensor_cycles and profile.tensor_flops:  # its format against FP16
        tensor_speed = 2 ** floor(
            log2(profile.tensor_flops / max(gpu.sm.tensor_flops, 1) / seen.tensor_cycles) + 0.1
        )
    pipes = [
        rate(
            name,
            getattr(profile, f"{pipe}_flops"),
            None
            if getattr(profile, f"{pipe}_instructions") == 0
            else getattr(profile, f"{pipe}_utilisation"),
            tensor_speed if pipe == "tensor" else 1,
        )
        for pipe, name in PIPES.items()
    ]
    l2_bytes = (
        None if profile.l2_read_bytes is None else profile.l2_read_bytes + (profile.l2_write_bytes or 0)
    )
    return Rates(
        rate("DRAM", dram_bytes, profile.dram_utilisation),
        rate("L2", l2_bytes),
        max(pipes, key=lambda each: (each.share or 0, each.amount or 0)),
        rate("instructions", profile.warp_instructions and WARP_THREADS * profile.warp_instructions),
    )
