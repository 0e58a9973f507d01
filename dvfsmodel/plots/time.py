"""Time against the core clock."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes

from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.plots.style import ACCENT, INK, SERIES, axis_or_current, finish
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.units import time_unit

POINTS = 120


def plot_time(
    curve: Tunable[float],
    ax: Axes | None = None,
    *,
    measured: Profile | None = None,
    asked: Iterable[tuple[float, float]] = (),
) -> Axes:
    """A line for each memory clock with its 90% interval, the profile's timings, and the pairs in `asked`.

    `curve` is a Curve or a whole Program. Timings from another GPU than the curve's are not drawn.
    """
    ax, asked = axis_or_current(ax), list(asked)
    rows = measured.rows if measured and measured.gpu in (None, curve.gpu_name) else ()
    timings = [(r.core_mhz, r.mem_mhz, r.time_ms) for r in rows if r.core_mhz and r.mem_mhz and r.time_ms]
    shown = [*asked, *(timing[:2] for timing in timings), curve.reference]
    all_cores = [core for core, _ in (*curve.pairs, *shown)]
    # Time soars at a card's idle clocks, which would flatten the part that anyone runs at.
    lowest = min(max(min(all_cores), max(all_cores) / 3), *(core for core, _ in shown))
    cores = np.linspace(lowest, max(all_cores), POINTS)
    mems = _memory_clocks([mem for _, mem in shown], [mem for _, mem in curve.pairs])
    for mem, colour in zip(mems, SERIES, strict=False):
        line = curve.predict(cores, mem)
        low_ms = np.maximum.accumulate(line.time_low_ms[::-1])[::-1]  # nothing is quicker at a lower clock
        ax.fill_between(cores, low_ms, line.time_high_ms, color=colour, alpha=0.15, linewidth=0)
        ax.plot(cores, line.time_ms, color=colour, label=f"memory {mem:.0f} MHz")
    if timings:
        core, mem, time_ms = np.array(timings).T
        colours = [SERIES[mems.index(each)] if each in mems else "white" for each in mem]
        ax.scatter(core, time_ms, c=colours, s=22, edgecolors=INK, linewidths=0.7, zorder=3, label="measured")
    if asked:
        core, mem = np.array(asked).T
        ax.plot(
            core,
            curve.time_ms(core, mem),
            "x",
            color=ACCENT,
            markeredgewidth=1.6,
            zorder=4,
            label="asked for",
        )
    ax.set_ylim(bottom=0)
    unit_ms, unit = time_unit(curve.time_ms(*curve.reference))
    ax.yaxis.set_major_formatter(lambda time_ms, _: f"{time_ms / unit_ms:.4g}")
    finish(ax, curve, "Core clock (MHz)", f"Time ({unit}), with its 90% interval")
    ax.legend(fontsize="small", ncols=1 + (len(mems) > 3))
    return ax


def _memory_clocks(wanted: Sequence[float], supported: Sequence[float]) -> list[float]:
    """As many as there are colours, fastest first, with the wanted ones before the others."""
    ranked = dict.fromkeys([*wanted, *sorted(supported, reverse=True)])
    return sorted(list(ranked)[: len(SERIES)], reverse=True)
