"""Energy over the clock pairs, and against time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.ticker import PercentFormatter

from dvfsmodel.curves.choice import Goal, Setting
from dvfsmodel.curves.comparison import Comparison
from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.plots.style import ACCENT, FAINT, INK, SERIES, axis_or_current, finish, mark_pair, pair_text
from dvfsmodel.profiles.columns import Floats

Pair = tuple[float, float]
MOST_LABELLED_CELLS = 48
LEAST_SHOWN = 0.1
MOST_SHOWN = 0.5  # more energy than this above the reference pair's is off the scale


def plot_energy_map(
    curve: Tunable[float],
    ax: Axes | None = None,
    *,
    chosen: Pair | None = None,
    static_power_w: float = 0.0,
    host_time_s: float = 0.0,
) -> Axes:
    """Energy at each pair against the reference pair's: a line where the card has one memory clock.

    `chosen` is marked; by default it is the pair of least energy.
    """
    ax = axis_or_current(ax)
    node = {"static_power_w": static_power_w, "host_time_s": host_time_s}
    best = curve.best_clocks(static_power_w=static_power_w, host_time_s=host_time_s)
    chosen = chosen or best
    cores, mems = (np.unique(clocks) for clocks in curve.pairs.arrays)
    grid = curve.predict(cores, mems[:, None], **node)
    change = -np.asarray(grid.energy_saving)
    if len(mems) == 1:
        low, high = (-np.asarray(bound)[0] for bound in (grid.energy_saving_high, grid.energy_saving_low))
        ax.fill_between(cores, low, high, color=SERIES[0], alpha=0.15, linewidth=0)
        ax.plot(cores, change[0], color=SERIES[0])
        ax.axhline(0, color=FAINT, linewidth=0.8)
        ax.set_ylim(top=min(ax.get_ylim()[1], MOST_SHOWN), bottom=low.min() - 0.02)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        finish(ax, curve, "Core clock (MHz)", "Change in energy, with its 90% interval")
    else:
        settable = np.array([[(core, mem) in curve.pairs for core in cores] for mem in mems])
        _draw_map(ax, cores, mems, np.where(settable, change, np.nan))
        finish(ax, curve, "Core clock (MHz)", "Memory clock (MHz)")
        ax.grid(False)
    for pair, is_chosen in (curve.reference, False), (chosen, True):
        saving = float(curve.predict(*pair, **node).energy_saving or 0)
        height = -saving if len(mems) == 1 else float(np.interp(pair[1], mems, np.arange(len(mems)))) + 0.17
        text = (
            f"chosen: {pair_text(*pair)}, {-saving:+z.1%}" if is_chosen else f"reference: {pair_text(*pair)}"
        )
        mark_pair(ax, pair[0], height, text, chosen=is_chosen)
    if len(mems) == 1:
        ax.legend(fontsize="small")
    else:
        ax.legend(fontsize="small", frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2)
    return ax


def _draw_map(ax: Axes, cores: Floats, mems: Floats, change: Floats) -> None:
    """Memory clocks are few and far apart, so each gets a row of the same height."""
    scale = TwoSlopeNorm(
        0, min(np.nanmin(change), -0.01) * 1.4, np.clip(np.nanmax(change), 0.01, MOST_SHOWN) * 1.4
    )
    mesh = ax.pcolormesh(cores, np.arange(len(mems)), change, cmap="RdBu_r", norm=scale, shading="nearest")
    ax.set_yticks(np.arange(len(mems)), [f"{mem:.0f}" for mem in mems])
    ticks = np.unique(scale.inverse(np.array([0.1, 0.3, 0.5, 0.7, 0.9])).round(2))
    ax.figure.colorbar(mesh, ax=ax, label="Change in energy", format=PercentFormatter(1, 0), ticks=ticks)
    if change.size <= MOST_LABELLED_CELLS and len(cores) <= 8:
        ax.set_xticks(cores)
        for row, column in np.argwhere(np.isfinite(change)):
            value = change[row, column]
            colour = "white" if abs(scale(value) - 0.5) > 0.3 else INK
            ax.text(
                cores[column],
                row - 0.22,
                f"{value:+z.0%}",
                ha="center",
                va="center",
                size="small",
                color=colour,
            )


def plot_pareto(
    curve: Tunable[float],
    ax: Axes | None = None,
    *,
    chosen: Pair | None = None,
    max_slowdown: float | None = None,
    static_power_w: float = 0.0,
    host_time_s: float = 0.0,
    limits: Setting | None = None,
    best_limit: Setting | None = None,
) -> Axes:
    """Energy saving against slowdown at every pair, with a line through those that no other beats on both.

    `limits` are power limits to draw beside the clocks, and `best_limit` is the one of them to mark.
    """
    ax = axis_or_current(ax)
    goal = Goal.of(static_power_w=static_power_w, host_time_s=host_time_s)
    slowdowns, savings = _front(curve, Setting(*curve.pairs.arrays), goal)
    widest = max(1.25 * slowdowns.max(), 2 * (max_slowdown or 0), LEAST_SHOWN)
    every = curve.compare(Setting(*curve.pairs.arrays), goal).prediction()
    others = np.array([every.slowdown, every.energy_saving])
    ax.plot(*others[:, (others[0] <= widest) & (others[1] >= -LEAST_SHOWN)], ".", color=FAINT)
    ax.plot(slowdowns, savings, ".-", color=SERIES[0], label="clocks")
    if limits:
        front = _front(curve, limits, goal)
        ax.plot(*front[:, front[0] <= widest], ".--", color=SERIES[1], label="power limits")
    if max_slowdown is not None:
        ax.axvline(max_slowdown, color=INK, linestyle=":", linewidth=1, label="slowdown limit")
    mark_pair(ax, 0, 0, f"reference: {pair_text(*curve.reference)}", chosen=False)
    if chosen:
        _mark_choice(ax, curve.compare(Setting(*chosen), goal), f"best clocks: {pair_text(*chosen)}", ACCENT)
    if best_limit:
        _mark_choice(
            ax, curve.compare(best_limit, goal), f"best limit: {best_limit.power_limit_w:.0f} W", SERIES[1]
        )
    if max_slowdown is not None and chosen:
        ax.plot([], [], "|-", color=ACCENT, label="90% interval, which must end within the limit")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    finish(ax, curve, "Slowdown", "Energy saving")
    ax.legend(fontsize="x-small", frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
    return ax


def _front(curve: Tunable[float], among: Setting, goal: Goal) -> Floats:
    return np.array([(point.slowdown, point.energy_saving) for point in curve.front(among, goal)]).T


def _mark_choice(ax: Axes, choice: Comparison, text: str, colour: str) -> None:
    point = choice.prediction()
    saving, least = point.energy_saving or 0, max(point.slowdown_low, min(point.slowdown, 0))
    ax.plot([least, point.slowdown_high], [saving, saving], "|-", color=colour, markersize=8, zorder=4)
    mark_pair(ax, point.slowdown, saving, f"{text}, saves {saving:z.1%}", chosen=True, colour=colour)
