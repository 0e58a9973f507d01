"""What a card's catalogue entry and its generation say about its power, before any measurement."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.power.physics import GUESS, Physics, Scale

WATTS_PER_GB_S = 0.1  # the unit of the memory's shares


def generation_of(gpu: Gpu) -> str:
    """By compute capability, since an architecture's data-centre and graphics chips differ in voltage."""
    listed = [name for name in _generations() if float(name) <= gpu.compute_capability]
    return max(listed, key=float)


def nearest_generation(generation: str) -> str:
    return str(_generations()[generation].get("like", generation))


def scale_of(gpu: Gpu) -> Scale:
    """The same chip draws the same under any rating, so only the board's own power follows that."""
    generation = _generations()[generation_of(gpu)]
    core_w = generation["watts_per_sm"] * gpu.sms
    return Scale(
        core_mhz=generation["top_mhz"],
        core_w=core_w,
        board_w=gpu.power_limit_w or core_w,
        mem_w_per_mhz=WATTS_PER_GB_S * gpu.dram_bytes_per_cycle / 1000,
    )


def guessed_physics(generation: str) -> Physics:
    listed = _generations()[generation]
    own = {name: listed[name] for name in Physics._fields if name in listed}
    return GUESS._replace(knee=listed["knee_mhz"] / listed["top_mhz"], **own)


@cache
def _generations() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("generations.toml").read_text(encoding="utf-8"))
