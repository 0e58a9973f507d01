"""One set of measurements as arrays, and how far trial physics misses them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.power_curve import PowerCurve
from dvfsmodel.curves.power_limit import LOWEST_CLOCK, shares_under
from dvfsmodel.datasets.families import family
from dvfsmodel.model.power.activity import DRAM, Activity, Typical
from dvfsmodel.model.power.holding import SAME_CLOCK
from dvfsmodel.model.power.limit import AT_LIMIT, NEAR_LIMIT
from dvfsmodel.model.power.physics import Physics, Scale
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.power.readings import Points, is_reading, table_of
from dvfsmodel.model.power.running import TimeCurves, leading_row, with_caps, with_leading_clocks
from dvfsmodel.model.power.views import in_view
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.profiles.utilisation import Utilisation

INDEPENDENT_ROWS = 5  # a kernel's rows share their misses, so a long sweep counts for little more than this
INDEPENDENT_WORKLOADS = 2  # likewise of one family
MOST_WORKLOADS = 60  # and of one set, so that a synthetic suite does not drown real kernels
HELD_POWER = 0.25  # the weight of power under a limit, which says little that the limit did not
UNCLOCKED = 0.03  # and of limits in a set with no clocks, whose misses are mostly those of the time curves
SWEPT = 0.15  # in log clock: any less may be one setting, or its throttling
GRID = np.geomspace(LOWEST_CLOCK, 1, 28)  # shares of the top clock, at which the time curves are tabulated
MOST_ROWS = 24  # of one kernel and kind: the rest of a dense sweep would only slow the fit


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Each workload has an anchor: the row whose reading its curve passes through."""

    scale: Scale
    workloads: list[Profile]  # the anchor first, then the other rows whose clock is known
    activity: Activity
    anchors: Points
    clocked: Points  # rows whose clock is known, as (rows, workloads)
    held: Points  # rows that a limit may have held back, where `core_mhz` is the cap
    grid_mhz: Floats
    grid_ms: Floats  # (clocks, workloads)

    @staticmethod
    def of(workloads: Sequence[Profile], gpu: Gpu, start: PowerModel, time_curves: TimeCurves) -> "Sample":
        """`start` places the rows whose clock is in doubt."""
        marked = with_leading_clocks([with_caps(each, gpu, start.limit_w) for each in workloads], gpu, start)
        clocked, held = zip(*(_split(each, start.limit_w) for each in marked), strict=True)
        anchors = Columns([replace(each, other_clocks=()) for each in clocked])
        grid_mhz, held_rows = GRID * max(gpu.core_clocks_mhz), table_of(held).take(slice(1, None))
        is_limited = bool(held_rows.time_ms.size)
        return Sample(
            scale=start.scale,
            workloads=list(clocked),
            activity=start.typical.activity(anchors, gpu),
            anchors=Points.of(anchors),
            clocked=table_of(clocked).take(slice(1, None)),
            held=held_rows._replace(
                core_mhz=first_known(held_rows.requested_core_mhz, held_rows.core_mhz),
                power_limit_w=first_known(held_rows.power_limit_w, start.limit_w),
            ),
            grid_mhz=np.maximum(grid_mhz, min(gpu.core_clocks_mhz)),
            grid_ms=time_curves(anchors).time_ms(
                np.maximum(grid_mhz, min(gpu.core_clocks_mhz))[:, None], anchors.mem_mhz
            ) if is_limited else np.empty((0, len(anchors))),
        )  # fmt: skip

    def only(self, chosen: NDArray[np.bool_]) -> "Sample":
        """Of the workloads that this marks."""
        shares, seen, completed = self.activity
        return replace(
            self,
            workloads=list(compress(self.workloads, chosen)),
            activity=Activity(Utilisation(*np.array(shares)[:, chosen]), seen[chosen], completed[chosen]),
            anchors=self.anchors.take(chosen),
            clocked=self.clocked.take((..., chosen)),
            held=self.held.take((..., chosen)),
            grid_ms=self.grid_ms[:, chosen],
        )

    def without_activity(self, typical: Typical, gpu: Gpu) -> "Sample":
        bare = in_view(self.workloads, gpu, "time")
        return replace(self, activity=typical.activity(Columns(bare), gpu))

    def measured(self) -> list[str]:
        """The aspects of the card's power that it shows."""
        core, mem = (self.distances(clock).max(initial=0) > SWEPT for clock in ("core", "mem"))
        limits = (self.held.power_w / self.anchors.power_w < NEAR_LIMIT).any()
        shown = {"level": self.has_activity.any(), "core": core or limits, "mem": mem}
        return [aspect for aspect, is_shown in shown.items() if is_shown]

    @property
    def has_activity(self) -> Floats:
        return np.asarray(~np.isnan(self.activity.seen[:, DRAM]))

    def distances(self, clock: str) -> Floats:
        """Of each clocked reading from its anchor, in the logarithm of the "core" or "mem" clock."""
        ratios = getattr(self.clocked, f"{clock}_mhz") / getattr(self.anchors, f"{clock}_mhz")
        return np.where(np.isnan(self.clocked.power_w), 0, abs(np.log(ratios)))

    def weights(self) -> list[Floats]:
        """Of each kind of miss, as (rows, workloads)."""
        read = [
            self.has_activity[None],
            *(~np.isnan(rows.power_w) for rows in (self.clocked, self.held, self.held)),
        ]
        shares = family_shares(self.workloads)
        shares *= min(1, MOST_WORKLOADS / shares.sum())
        weights = [
            each * shares * np.minimum(1, INDEPENDENT_ROWS / np.maximum(each.sum(axis=0), 1)) for each in read
        ]
        held = 1.0 if self.clocked.time_ms.size else UNCLOCKED
        return [*weights[:2], held * weights[2], held * HELD_POWER * weights[3]]

    def misses(self, trials: Physics) -> list[Floats]:
        """Of the estimate, of power at other clocks, and of time and of power under limits.

        Each is (rows, trials, workloads).
        """
        curves = trials.curves(self.scale, self.activity, self.anchors)
        estimate_w = curves.unhindered_w(*self.anchors[:3])[None]
        curves = trials.anchored(curves, self.activity, self.anchors)
        clocked, held = (rows.take((slice(None), None)) for rows in (self.clocked, self.held))
        held_ms, held_w = self._under_limits(curves, held) if held.time_ms.size else (estimate_w[:0],) * 2
        ratios = (
            self.anchors.power_w / estimate_w,
            clocked.power_w / curves.unhindered_w(*clocked[:3]),
            held.time_ms / held_ms,
            held.power_w / held_w,
        )
        return [np.nan_to_num(np.log(ratio)) for ratio in ratios]

    def _under_limits(self, curves: PowerCurve, held: Points) -> tuple[Floats, Floats]:
        """What `under_limit` would give, read off a table so that all trials and limits go at once."""
        anchors, cores = self.anchors, self.grid_mhz[:, None, None]
        limit_w = first_known(anchors.power_limit_w, held.power_limit_w.max(axis=0))
        most_ratio = np.maximum(curves.peak_ratio_at(limit_w, *anchors[:3]), 1)
        curves = curves._replace(peak_ratio=np.minimum(curves.peak_ratio, most_ratio))
        grid = cores, anchors.mem_mhz, self.grid_ms[:, None]
        peak_w, power_w = curves.peak_w(*grid), curves.unhindered_w(*grid)
        # A row that reads over its limit is known to have run at the lowest clock.
        under = shares_under(peak_w[:, None], held.power_limit_w) * ~(
            AT_LIMIT * held.power_w > held.power_limit_w
        )
        under = np.maximum(under, shares_under(cores[:, None], curves.lowest_mhz))
        under = np.minimum(under, shares_under(cores[:, None], held.core_mhz))
        log_ms = np.log(self.grid_ms)
        held_ms = np.exp(log_ms[0] + np.einsum("grtw,gw->rtw", under, np.diff(log_ms, axis=0)))
        return held_ms, power_w[0] + np.einsum("grtw,gtw->rtw", under, np.diff(power_w, axis=0))


def family_shares(workloads: Sequence[Profile]) -> Floats:
    """What each workload counts for, given how many of its family there are."""
    names = [family(each.kernel) for each in workloads]
    _, of_family, sizes = np.unique(names, return_inverse=True, return_counts=True)
    return np.minimum(1, INDEPENDENT_WORKLOADS / sizes[of_family])


def _split(workload: Profile, default_w: float) -> tuple[Profile, Profile]:
    """The anchor with the rows whose clock is known, and the anchor with those that a limit may have held."""
    rows = list(filter(is_reading, workload.rows))
    known = [row for row in rows if not row.core_is_cap]
    anchor = leading_row(replace(rows[0], other_clocks=tuple(rows[1:]))) if known else rows[0]
    others = [row for row in rows[1:] if row is not anchor]
    cap_mhz = anchor.requested_core_mhz or anchor.core_mhz
    clocked, held = [], []
    for row in others:
        share = (row.power_w or 0) / (row.power_limit_w or default_w)
        fell_short = (row.requested_core_mhz or 0) > SAME_CLOCK * (row.core_mhz or 0)
        # A bursty job is slowed well under its limit, so at its anchor's cap any lower limit holds it.
        is_lower = (row.power_limit_w or np.inf) < (anchor.power_limit_w or 0) and row.core_mhz == cap_mhz
        if not row.core_is_cap and (row.core_mhz, row.mem_mhz) != (cap_mhz, anchor.mem_mhz):
            clocked.append(row)
        if row.power_limit_w and share > AT_LIMIT and not (row.core_is_cap or row.requested_core_mhz):
            held.append(
                replace(row, requested_core_mhz=cap_mhz)
            )  # its clock is the limit's doing, and no cap
        elif row.core_is_cap or is_lower or (share > NEAR_LIMIT and (fell_short or row.power_limit_w)):
            held.append(row)
    return _with_rows(anchor, clocked), _with_rows(anchor, held)


def _with_rows(anchor: Profile, rows: list[Profile]) -> Profile:
    if len(rows) > MOST_ROWS:
        rows = [rows[round(place)] for place in np.linspace(0, len(rows) - 1, MOST_ROWS)]
    return replace(anchor, other_clocks=tuple(rows))
