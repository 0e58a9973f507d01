"""Where a program's time and energy go."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from dvfsmodel.curves.program import Program
from dvfsmodel.plots.style import SERIES, axis_or_current, finish, label

MOST_KERNELS = 8
LEAST_GAP = 0.002  # of the time


def plot_shares(program: Program, ax: Axes | None = None) -> Axes:
    """The longest kernels' shares of the program's time and energy, with namesakes as one."""
    ax, kernels, clocks = axis_or_current(ax), program.held_kernels(), program.reference
    totals = {"time": (kernels.time_ms(*clocks), program.time_ms(*clocks))}
    if program.has_power:
        totals["energy"] = kernels.energy_mj(*clocks), program.energy_mj(*clocks)
    shares: dict[str, Counter[str]] = {}
    for measure, (each, whole) in totals.items():
        parts = each * kernels.launches
        shares[measure] = Counter()
        for name, share in zip(kernels.kernels, parts / max(whole, parts.sum()), strict=True):
            shares[measure][name] += share
    names = [name for name, _ in shares["time"].most_common(MOST_KERNELS)]
    table = np.array([[*map(share.__getitem__, names), 0, 1 - share.total()] for share in shares.values()])
    table[:, -2] = 1 - table.sum(axis=1)
    texts = [
        *(label(name, 34) for name in names),
        f"{len(shares['time']) - len(names)} other kernels",
        "between kernels",
    ]
    shown = np.flatnonzero(table[0] > LEAST_GAP)
    height = 0.8 / len(table)
    for place, (measure, row) in enumerate(zip(shares, table, strict=True)):
        positions = np.arange(len(shown)) - 0.4 + (place + 0.5) * height
        ax.barh(positions, row[shown], height, color=SERIES[2 * place], label=measure)
    ax.set_yticks(np.arange(len(shown)), [texts[at] for at in shown], fontsize="small")
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    finish(ax, program, "Share", "")
    ax.grid(False, axis="y")
    ax.legend(fontsize="small")
    return ax
