"""The learner: what the physics misses of a kernel's power, where there is no reading."""

from dataclasses import replace
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.learners import SupportVectors
from dvfsmodel.model.power.activity import UNITS, Activity
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.elementwise import minimum
from dvfsmodel.profiles.profile import SECTOR_BYTES

LEARNER_SETTINGS: dict[str, Any] = {
    "gbdt": {
        "trees": 150, "max_depth": 4, "learning_rate": 0.06, "min_child_weight": 2, "subsample": 0.7,
        "colsample_bynode": 0.5, "objective": "reg:pseudohubererror", "huber_slope": 0.1, "base_score": 0,
    },
    "svr": {"C": 0.5, "epsilon": 0.02, "gamma": 0.01},
}  # fmt: skip
HIGHEST_LOAD = 0.8  # no reading is far over the limit, which would teach that high estimates are too high
KEPT_VECTORS = 300  # of the shipped learner: as good as its thousand, in a third of the time and bytes


def features(columns: Columns, gpu: Gpu, activity: Activity, busyness: Floats, load: Floats) -> Floats:
    """`busyness` sums the units' activity by their power, and `load` is the estimate over the rating.

    Roots spread out the small shares. New features go last, since a stored learner takes the first ones.
    """
    shares = activity.shares
    seen: Floats = np.array([
        *activity.seen.T,
        shares.integer,
        shares.special,
        shares.l2 * columns.l2_write_bytes / (columns.l2_read_bytes + columns.l2_write_bytes + 1),
        shares.dram * columns.dram_write_bytes / (columns.dram_read_bytes + columns.dram_write_bytes + 1),
        columns.l2_utilisation,
        columns.warp_efficiency,
        columns.occupancy,
        shares.issue * columns.control_instructions / (columns.warp_instructions + 1),
        shares.issue * columns.global_load_instructions / (columns.warp_instructions + 1),
        shares.issue * columns.shared_instructions / (columns.warp_instructions + 1),
        columns.fp32_flops / (columns.fp32_instructions + 1),
        np.log1p(1e3 * columns.time_ms),
        busyness,
        np.isnan(activity.seen).sum(axis=-1) / len(UNITS),
        columns.full(gpu.compute_capability),
        minimum(load, HIGHEST_LOAD),
        columns.global_atomic_sectors / (1e3 * columns.time_ms * columns.core_mhz * gpu.sms),
        minimum(columns.l2_read_bytes / (SECTOR_BYTES * columns.global_load_sectors + 1), 2),
    ])  # fmt: skip
    return np.sqrt(seen).T


def thinned(learner: SupportVectors, seen: Floats) -> SupportVectors:
    """With its most unlike support vectors alone, weighed to give on these rows what all of them gave."""
    if len(vectors := learner.vectors) <= KEPT_VECTORS:
        return learner
    from scipy.linalg.lapack import dpstrf
    from scipy.spatial.distance import cdist

    pivots = dpstrf(np.exp(-cdist(vectors, vectors, "sqeuclidean")))[1]
    kept = vectors[pivots[:KEPT_VECTORS] - 1]
    likeness = np.exp(-cdist(learner.standardised(seen), kept, "sqeuclidean"))
    coefficients = np.linalg.lstsq(likeness, learner.predict(seen) - learner.intercept, rcond=1e-5)[0]
    return replace(learner, vectors=kept, coefficients=coefficients.astype(float))
