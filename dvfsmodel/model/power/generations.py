"""What a card's catalogue entry and its generation say about its power, before any measurement."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.power.physics import GUESS, Physics, Scale

WATTS_PER_GB_S = 0.1  # the unit of the memory's shares
GRAPHICS_EXCESS = (
    1.6  # graphics chips reach their rating on ordinary kernels, and data-centre chips on the hottest
)
THRIFT_EXPONENT = 0.3  # a card that is rated far under its chip gets thriftier memory
USUAL_RATING_W = 250
WIDE_FP64_LANES, WIDE_TENSOR_FLOPS = 32, 1024


def generation_of(gpu: Gpu) -> str:
    """By compute capability, since an architecture's data-centre and graphics chips differ in voltage."""
    listed = [name for name in _generations() if float(name) <= gpu.compute_capability]
    return max(listed, key=float)


def nearest_generation(generation: str) -> str:
    return str(_generations()[generation].get("like", generation))


def scale_of(gpu: Gpu) -> Scale:
    """Watts follow the SMs and the memory's width. Only the board's own power follows the rating."""
    generation = _generations()[generation_of(gpu)]
    core_w = generation["watts_per_sm"] * gpu.sms
    board_w, thrift = gpu.power_limit_w or core_w, 1.0
    if generation.get("graphics"):
        core_w, thrift = GRAPHICS_EXCESS * core_w, min(board_w / core_w, 1) ** THRIFT_EXPONENT
    return Scale(
        core_mhz=generation["top_mhz"],
        core_w=core_w,
        board_w=board_w,
        mem_w_per_mhz=thrift * WATTS_PER_GB_S * gpu.dram_bytes_per_cycle / 1000,
    )


def guessed_physics(gpu: Gpu) -> Physics:
    """A narrow FP64 or tensor unit draws less when full. A board's power grows slower than its rating."""
    listed = _generations()[generation_of(gpu)]
    guess = GUESS._replace(**{name: listed[name] for name in Physics._fields if name in listed})
    return guess._replace(
        knee=listed["knee_mhz"] / listed["top_mhz"],
        board=guess.board * (USUAL_RATING_W / scale_of(gpu).board_w) ** 0.5,
        fp64=guess.fp64 * min(gpu.sm.fp64_lanes / WIDE_FP64_LANES, 1) ** 0.5,
        tensor=guess.tensor * min(max(gpu.sm.tensor_flops, 1) / WIDE_TENSOR_FLOPS, 1) ** 0.5,
    )


@cache
def _generations() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("generations.toml").read_text(encoding="utf-8"))
