"""Which power limit a card enforces, where its rows do not say."""

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.power_curve import NO_LIMIT
from dvfsmodel.model.power.readings import Points, is_reading
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.elementwise import anywhere, where
from dvfsmodel.profiles.profile import Profile

AT_LIMIT = 0.95  # a card that is holding back steady work reads within this share of its limit
NEAR_LIMIT = 0.8  # and a job with quiet phases within this share
BURST_MS = 1000  # a card acts on its mean power over about this long
PLATEAU_KERNELS, PLATEAU_SHARE = 4, 0.1  # so many kernels do not peak at the same power by chance
# Nor does one workload draw so nearly the same at so many clocks, this far apart.
FLAT_ROWS, FLAT_POWER, FLAT_CLOCKS = 3, 0.99, 1.1


def rated_limit_w(gpu: Gpu) -> float:
    """An overclocked card has had its limit raised."""
    return gpu.power_limit_w if gpu.power_limit_w and gpu.clocks_from != "measurements" else NO_LIMIT


def raised_w(default_w: Values, reading_w: Floats) -> Floats:
    """A reading well over the default limit shows that the limit was raised at least that far."""
    return where(AT_LIMIT * reading_w > default_w, np.ceil(reading_w), default_w)


def was_burst(columns: Columns, gpu: Gpu, default_w: float) -> Values:
    """Our collector and profilers read power over a moment, in which a card may pass its highest limit."""
    is_over = AT_LIMIT * columns.power_w > default_w
    if not anywhere(is_over) or gpu.max_power_limit_w != default_w:
        return is_over & np.False_
    is_brief = (columns.time_ms < BURST_MS) & ((columns.time_ci_ms >= 0) | (columns.warp_instructions >= 0))
    return is_over & is_brief & columns.column((not each.other_clocks for each in columns.profiles), np.bool_)


def enforced_limit_w(gpu: Gpu, rows: Points) -> float:
    """From (rows, kernels) that state no limit: where unlike kernels peak alike, else a rating few passed."""
    power_w: Floats = np.where(np.isnan(rows.power_limit_w), rows.power_w, np.nan)
    power_w = power_w[:, ~np.isnan(power_w).all(axis=0)]
    if not power_w.size or len(power_w) == 1:
        return rated_limit_w(gpu)
    peaks_w = np.nanmax(power_w, axis=0)
    on_plateau = peaks_w > AT_LIMIT * peaks_w.max()
    usual_w = np.nanmedian(power_w[:, on_plateau], axis=0)
    are_unlike = usual_w.min() < AT_LIMIT**2 * usual_w.max()
    if are_unlike and on_plateau.sum() >= max(PLATEAU_KERNELS, PLATEAU_SHARE * len(peaks_w)):
        plateau_w = float(np.median(peaks_w[on_plateau]))
        return rated_limit_w(gpu) if AT_LIMIT < plateau_w / rated_limit_w(gpu) < 1 / AT_LIMIT else plateau_w
    passed_rating = AT_LIMIT * peaks_w > rated_limit_w(gpu)
    return NO_LIMIT if passed_rating.mean() > PLATEAU_SHARE else rated_limit_w(gpu)


def shown_limit_w(workload: Profile, default_w: float) -> float | None:
    """A limit other than the default that a sweep states nowhere, and shows by flat power at its top."""
    powers_w = sorted([row.power_w or 0.0 for row in workload.rows])
    if len(powers_w) <= FLAT_ROWS or powers_w[-FLAT_ROWS] <= FLAT_POWER * powers_w[-1]:
        return None
    rows = [row for row in workload.rows if is_reading(row) and row.power_limit_w is None]
    if not rows:
        return None
    power_w, core_mhz = np.array([(row.power_w, row.core_mhz) for row in rows]).T
    is_flat = power_w > FLAT_POWER * power_w.max()
    flat_mhz = core_mhz[is_flat]
    shows = (
        len(set(flat_mhz.tolist())) >= FLAT_ROWS
        and flat_mhz.max() == core_mhz.max() > FLAT_CLOCKS * flat_mhz.min()
        and power_w.min() < NEAR_LIMIT * power_w.max() < NEAR_LIMIT * AT_LIMIT * default_w
    )
    return float(np.ceil(power_w.max())) if shows else None
