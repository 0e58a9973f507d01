"""This part of a model that was stored in format version 1."""

from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.power.errors import Errors
from dvfsmodel.model.power.physics import GUESS

# The SMs' work took up all of a reading, and the other terms shrank alike only once it was used up.
GIVES = dict.fromkeys((name for name in GUESS._fields if name.endswith("_give")), 0.002)


def upgraded(stored: dict[str, Any], gpu: Gpu) -> dict[str, Any]:
    """Every share was one of the card's rating, at its top clocks."""
    card, scale = dict(stored["card"]), stored["scale"]
    card["active"] = card.pop("sm")
    return {
        "physics": GUESS._asdict() | GIVES | card,
        "scale": {
            "core_mhz": scale["core_mhz"],
            "core_w": scale["power_w"],
            "board_w": scale["power_w"],
            "mem_w_per_mhz": scale["power_w"] / scale["mem_mhz"],
        },
        "typical": {
            "means": stored["typical_activity"],
            "deviations": stored["activity_spread"],
            "implied_share": 0,
        },
        "errors": Errors(**stored["errors"])._asdict(),
        "limit_w": stored["limit_w"],
        "carried_over": stored["carried_over"],
        "learners": [],
        "sweep_readings": 1e9,  # no number of readings moved its voltage
    }
