"""A traced kernel's kind, launch, duration and shapes, in terms that mean the same on every card."""

import re
from collections.abc import Sequence
from functools import lru_cache
from math import nan, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.kinds import KINDS, kind_of, multiplies_matrices, number_format
from dvfsmodel.profiles.operation import Operation
from dvfsmodel.profiles.profile import Profile

FORMAT_BYTES = {"fp64": 8, "fp32": 4, "tf32": 4, "fp16": 2, "fp8": 1}
TENSOR_RATES = {"tf32": 0.5, "fp16": 1, "fp8": 2}  # over the rate for FP16
OLDER_INSTRUCTIONS_RATE = 0.62  # from Hopper on, of the tensor cores' rate, through Ampere's instructions
MOST_OVER_PEAK = 4  # shapes that ask for more are of something that the kernel only looks into, like a cache

_NEWER_INSTRUCTIONS = re.compile(r"nvjet|sm_?(9|1\d)\d|gmma|cutlass3x|triton", re.IGNORECASE)
_TILE = re.compile(r"(?:_|tilesize)([1-9]\d*)x(\d+)")
_VECTOR = re.compile(r"vectorized_elementwise_kernel<(\d+).*rray<char ?\*, (\d+)")
_BACKWARD = re.compile(r"backward|bwd|bprop|grad|_bw|cutlassB", re.IGNORECASE)
_COSTLY = re.compile(r"gelu|silu|tanh|sigmoid|exp|log|div|sqrt|sin|cos", re.IGNORECASE)
_NO_OPERATION = Operation("", "", nan)


class Features(NamedTuple):
    """One value for each kernel, and NaN where unknown. Traffic and arithmetic are shares of the peak."""

    arithmetic: Floats  # from the shapes, as are the next five
    traffic: Floats
    read: Floats
    written: Floats
    footprint: Floats  # over the size of L2, in log
    share: Floats
    launch_traffic: Floats  # an element-wise kernel's, from its threads
    time_us: Floats  # in log, as are the next four
    reach: Floats  # what DRAM could move in that time, over the size of L2
    blocks_per_sm: Floats
    block_cycles: Floats  # an SM's cycles for each of its blocks
    thread_cycles: Floats
    grid_width: Floats  # in log; attention has a block there for each tile of queries
    threads: Floats
    registers: Floats
    shared_kib: Floats
    multiplies: Floats  # the rest follow from the name
    uses_tensor_cores: Floats
    has_older_instructions: Floats
    element_bytes: Floats
    narrow_tile: Floats
    tile_intensity: Floats  # operations for each byte of its inputs, in a 16-bit format
    is_backward: Floats
    is_costly: Floats
    is_copy: Floats
    kind: Floats  # its place in KINDS

    def is_of(self, kind: str) -> NDArray[np.bool_]:
        return np.asarray(self.kind == list(KINDS).index(kind))

    def matrix(self) -> Floats:
        return np.column_stack([*self[:-1], self.kind[:, None] == np.arange(len(KINDS))])


def features(profiles: Sequence[Profile], gpu: Gpu) -> Features:
    columns, operations = Columns(list(profiles)), [each.operation or _NO_OPERATION for each in profiles]
    formats = [format_of(each) for each in profiles]
    named = np.array([_of_name(each.kernel, form, gpu) for each, form in zip(profiles, formats, strict=True)])
    flops_per_cycle, thread_bytes, *of_name = named.T
    read, written, flops, share = np.array([each[3:] for each in operations], dtype=float).T
    blocks, threads = np.array(
        [[prod(shape or [nan]) for shape in (each.grid, each.block)] for each in profiles]
    ).T
    sm_cycles, peak_bytes = peaks(columns, gpu)
    is_plausible = (read + written) * share < MOST_OVER_PEAK * peak_bytes + gpu.l2_kib * 1024
    read, written = np.where(is_plausible, [read * share, written * share], nan)
    return Features(
        flops * share / (sm_cycles * flops_per_cycle),
        (read + written) / peak_bytes,
        read / peak_bytes,
        written / peak_bytes,
        np.log((read + written + 1) / (gpu.l2_kib * 1024)),
        np.where(np.isnan(read), nan, share),
        blocks * threads * thread_bytes / peak_bytes,
        np.log(1e3 * columns.time_ms),
        np.log(peak_bytes / (gpu.l2_kib * 1024)),
        np.log(blocks / gpu.sms),
        np.log(sm_cycles / blocks),
        np.log(sm_cycles / (blocks * threads)),
        np.log([each.grid[0] if each.grid else nan for each in profiles]),
        threads,
        columns.registers,
        columns.shared_bytes / 1024,
        *of_name,
    )


def peaks(columns: Columns, gpu: Gpu) -> tuple[Floats, Floats]:
    """In each kernel's time: the cycles of all SMs, and the bytes that DRAM could move."""
    time_us = 1e3 * columns.time_ms
    return (
        time_us * first_known(columns.core_mhz, gpu.default_core_mhz) * gpu.sms,
        time_us * first_known(columns.mem_mhz, gpu.default_mem_mhz) * gpu.dram_bytes_per_cycle,
    )


def format_of(profile: Profile) -> str | None:
    element_bytes = profile.operation and profile.operation.element_bytes
    by_type = next((name for name, size in FORMAT_BYTES.items() if size == element_bytes), None)
    return number_format(profile.kernel) or by_type


@lru_cache(maxsize=4096)
def _of_name(kernel: str, form: str | None, gpu: Gpu) -> tuple[float, ...]:
    """An SM's operations a cycle, the bytes that a thread moves, and the last of Features."""
    kind, multiplies, element_bytes = (
        kind_of(kernel),
        multiplies_matrices(kernel),
        FORMAT_BYTES.get(form or "", nan),
    )
    rate = TENSOR_RATES.get(form or "fp16", 0) * gpu.sm.tensor_flops
    uses_tensor_cores = multiplies and rate > 0 and kind not in ("gemv", "depthwise")
    is_older = uses_tensor_cores and gpu.compute_capability >= 9 and not _NEWER_INSTRUCTIONS.search(kernel)
    lanes = gpu.sm.fp64_lanes if form == "fp64" else gpu.sm.fp32_lanes
    tile = [int(side) for side in found.groups()] if multiplies and (found := _TILE.search(kernel)) else [nan]
    vector = _VECTOR.search(kernel)
    return (
        rate * OLDER_INSTRUCTIONS_RATE**is_older if uses_tensor_cores else 2 * lanes,
        max(int(vector[1]), 8) * int(vector[2]) * element_bytes if vector else nan,
        multiplies,
        uses_tensor_cores,
        is_older,
        element_bytes,
        min(tile),
        prod(tile) / sum(tile),
        bool(_BACKWARD.search(kernel)),
        bool(_COSTLY.search(kernel)),
        "copy" in kernel,
        [*KINDS, kind].index(kind),
    )
