"""Utilisation by physics alone, which the learners correct."""

import numpy as np

from dvfsmodel.model.library.features import Features
from dvfsmodel.profiles.columns import Floats, first_known

MOST_DRAM = 0.93  # of the peak: no kernel moves more
CACHED_SHARE = 0.3  # of L2's size: about this much of a kernel's traffic never reaches DRAM
RAMP_US = 5  # in which a kernel fills the card and drains again
FULL_BLOCKS_PER_SM = 0.7
# A library takes a narrow tile only for a narrow product. Under these operations a byte, it waits for DRAM.
BALANCED_TILE = 48
# Where there are no shapes: how surely a kind waits for DRAM, and the utilisation if it does or does not.
STREAMING = {"gemv": 1.0, "decoding": 1.0, "product": 0.2}
OTHER_PRODUCTS, NO_PRODUCTS = 0.1, 0.7
DRAM_RANGE, TENSOR_RANGE = (0.25, 0.85), (0.75, 0.1)


def first_guess(seen: Features) -> dict[str, Floats]:
    traffic = first_known(seen.traffic, seen.launch_traffic)
    spilled = 1 / (1 + CACHED_SHARE * np.exp(-seen.reach) / np.maximum(traffic, 0.01))
    streaming = np.where(seen.multiplies > 0, OTHER_PRODUCTS, NO_PRODUCTS)
    for kind, sureness in STREAMING.items():
        streaming[seen.is_of(kind)] = sureness
    # One tile of queries reads the keys and values once, as in decoding.
    streaming[seen.is_of("attention") & (seen.grid_width == 0)] = 1
    by_tile = 1 / (1 + (seen.tile_intensity / BALANCED_TILE) ** 6)
    streaming = np.where(seen.is_of("product"), first_known(by_tile, streaming), streaming)
    filled = np.fmin(np.exp(seen.blocks_per_sm) / FULL_BLOCKS_PER_SM, 1) * ramp(seen)
    arithmetic = np.minimum(seen.arithmetic, 1)
    return {
        "dram": first_known(
            np.minimum(traffic * spilled, MOST_DRAM), filled * np.interp(streaming, (0, 1), DRAM_RANGE)
        ),
        "tensor": first_known(arithmetic, filled * np.interp(streaming, (0, 1), TENSOR_RANGE)),
        "clock": np.ones(len(filled)),
        "lanes": first_known(arithmetic, filled * np.interp(streaming, (0, 1), TENSOR_RANGE)),
    }


def ramp(seen: Features) -> Floats:
    """The share of its time that a kernel runs at its full rate."""
    return np.asarray(1 / (1 + RAMP_US * np.exp(-seen.time_us)))
