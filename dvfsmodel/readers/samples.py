"""A monitor's samples of one GPU, made into one workload for the time that it was busy."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.readers.dcgm import DCGM_NAMES
from dvfsmodel.readers.rows import NamedColumns, Row

Mask = NDArray[np.bool_]

IDLE_SHARE = 0.02  # an idle GPU shows a little activity when something queries it
IDLE_OF_USUAL = 0.1  # so does one that loads a model, beside the job that follows
IDLE_OF_LIMIT = 0.2  # of its power limit: an idle card with an open context draws up to this
POWER_LAG_MS = 1000  # the driver's reading is a mean over this long
STILL_RISING = 1.03
LEAST_SETTLED = 0.25  # of the busy samples: with fewer, the job runs in bursts, and all of them count
USUAL_INTERVAL_MS = 1000
# DRAM's share of its peak over the share of the time that it is busy, fitted on 25 programs on an A100.
DRAM_OF_MEMORY_BUSY = 0.85
_NEVER_ZERO = ("core_mhz", "mem_mhz", "requested_core_mhz", "requested_mem_mhz", "power_w", "power_limit_w")
WHOLE_GPU_NOTE = "This row covers the whole time that the GPU was busy."


def busy_row(columns: Mapping[str, Floats], interval_ms: float | None) -> Row | None:
    """The means of evenly spaced samples. None if the GPU was idle throughout.

    Columns have Profile's names, with NaN for unknown. Two more are the driver's shares of the time that a
    kernel ran (`busy`) and that DRAM was read or written (`memory_busy`).
    """
    samples = NamedColumns(columns, len(next(iter(columns.values()))))
    for name in samples.keys() & _NEVER_ZERO:
        samples[name] = np.where(samples[name] > 0, samples[name], np.nan)
    activity = np.fmax.reduce([samples[name] for name in ("busy", *DCGM_NAMES)])
    by_power = np.isnan(activity).all()
    busy = _busy_by_power(samples) if by_power else _busy_by_activity(activity)
    if not busy.any():
        return None
    settled = _settled(busy, samples["power_w"], interval_ms or USUAL_INTERVAL_MS)
    samples["sm_activity"] = first_known(samples["sm_activity"], samples["busy"])
    dram = DRAM_OF_MEMORY_BUSY * samples["memory_busy"]
    samples["dram_utilisation"] = first_known(samples["dram_utilisation"], dram)
    row: Row = {"time_ms": float(busy.sum() * (interval_ms or USUAL_INTERVAL_MS)), "notes": (WHOLE_GPU_NOTE,)}
    for name in (*DCGM_NAMES, "busy", "power_w"):
        if (known := _known(samples[name][settled if name == "power_w" else busy])).size:
            row[name] = float(known.mean())
    samples["mem_mhz"] = first_known(samples["mem_mhz"], samples["requested_mem_mhz"])
    for name in ("mem_mhz", "power_limit_w", "requested_core_mhz"):
        if (known := _known(samples[name][settled])).size:
            row[name] = float(np.quantile(known, 0.5, method="lower"))
    if (known := _known(samples["core_mhz"][settled])).size:
        usual = float(np.quantile(known, 0.5, method="lower"))
        row["core_mhz"] = usual if abs(known.mean() / usual - 1) < 0.005 else float(known.mean().round())
        row.pop("requested_core_mhz", None)  # a card boosts past its application clock
    elif "requested_core_mhz" in row:
        row |= {"core_mhz": row["requested_core_mhz"], "core_is_cap": True}
    if by_power:
        row["by_power"] = True
        row["notes"] += ("The log has no utilisation, so idle stretches were told by their power.",)
    return row | {"is_whole_job": not (busy[0] or busy[-1])}


def _busy_by_activity(activity: Floats) -> Mask:
    active = activity > IDLE_SHARE
    return (
        activity > max(IDLE_SHARE, IDLE_OF_USUAL * np.quantile(activity[active], 0.75))
        if active.any()
        else active
    )


def _busy_by_power(samples: NamedColumns) -> Mask:
    power_w = samples["power_w"]
    if not (known := _known(power_w)).size:
        return np.isfinite(power_w)
    least, most = known.min(), np.quantile(known[known >= known.mean() * 0.999], 0.9)
    if most > 2 * least:
        return np.asarray(power_w > least + 0.4 * (most - least))
    return np.isfinite(power_w) & ~(power_w < IDLE_OF_LIMIT * samples["power_limit_w"])


def _settled(busy: Mask, power_w: Floats, interval_ms: float) -> Mask:
    """The busy samples whose power no longer reflects the idle stretch before them."""
    index = np.arange(len(busy))
    last_idle = np.maximum.accumulate(np.where(busy, -1, index))
    rising = np.append(power_w[1:] > STILL_RISING * power_w[:-1], False)
    last_level = np.maximum.accumulate(np.where(busy & ~rising, index, -1))
    waited = (last_idle < 0) | ((index - last_idle) * interval_ms > POWER_LAG_MS)
    settled = busy & waited & (last_level > last_idle)
    return settled if settled.sum() >= LEAST_SETTLED * busy.sum() else busy


def _known(values: Floats) -> Floats:
    return values[np.isfinite(values)]
