"""Each kernel's rate against its work for a byte, under the card's peaks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dvfsmodel.answers.explanations import Explanation
from dvfsmodel.answers.rates import Rate
from dvfsmodel.errors import DvfsError
from dvfsmodel.plots.figures import PANEL_INCHES
from dvfsmodel.plots.style import FAINT, INK, SERIES, label, pair_text, tidy

_MARKERS = "os^"  # for when the colours run out
_LEAST_TRAFFIC = 0.01  # of DRAM's peak: below it the point says nothing, and would stretch the axis
_LEGEND_INCHES = 0.22  # a row


def roofline_figure(kernels: Sequence[Sequence[Explanation]]) -> Figure:
    """A row for each clock pair. Kernels without floating-point work get a roofline of instructions."""
    kernels = [own for own in kernels if all(map(_points, own))]
    kernels = [own for own in kernels if own[0].gpu == kernels[0][0].gpu]
    if not kernels:
        raise DvfsError(
            "A roofline needs counts of operations and bytes, and a card of the catalogue. Give the source, "
            "or an export of `ncu --set full`, and if need be --measured-on NAME."
        )
    kinds = sorted({_counts_instructions(each) for each, *_ in kernels})
    rows, columns = len(kernels[0]), len(kinds)
    legend_inches = _LEGEND_INCHES * np.ceil((len(kernels) + 2) / (2 * columns))
    figure = Figure(
        figsize=(1.15 * PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows + legend_inches),
        layout="constrained",
    )
    looks: list[dict[str, Any]] = [
        {"color": SERIES[at % len(SERIES)], "marker": _MARKERS[at // len(SERIES) % len(_MARKERS)]}
        for at in range(len(kernels))
    ]
    axes = figure.subplots(rows, columns, squeeze=False, sharey="col")
    for (row, column), ax in np.ndenumerate(axes):
        shown = [
            (own[row], look)
            for own, look in zip(kernels, looks, strict=True)
            if _counts_instructions(own[0]) == kinds[column]
        ]
        _draw(ax, shown)
    handles = [
        Line2D([], [], linestyle="", label=label(each.profile.kernel, 32), **look)
        for (each, *_), look in zip(kernels, looks, strict=True)
    ]
    for name, fill in ("against DRAM's bytes", INK), ("against L2's bytes", "white"):
        handles.append(Line2D([], [], linestyle="", marker="o", color=INK, markerfacecolor=fill, label=name))
    figure.legend(
        handles=handles, loc="outside lower left", ncols=2 * columns, fontsize="small", frameon=False
    )
    return figure


def _draw(ax: Axes, shown: Sequence[tuple[Explanation, dict[str, Any]]]) -> None:
    first = shown[0][0]
    peaks = first.peaks
    tops: dict[str, float] = {}
    intensities: list[float] = []
    for each, look in shown:
        work, points = _work(each), _points(each)
        height = (work.per_s or 0) / 1e12
        tops[work.name] = max(height / (work.share or 1), tops.get(work.name, 0))
        intensities += points.values()
        ax.plot(list(points.values()), [height] * len(points), color=look["color"], linewidth=0.6)
        for name, intensity in points.items():
            fill = look["color"] if name == "DRAM" else "white"
            ax.plot(intensity, height, markerfacecolor=fill, zorder=3 + (name == "DRAM"), **look)
    highest = max(tops.values())
    x = np.geomspace(
        min(*intensities, highest * 1e12 / peaks["L2"] / 8) / 2,
        3 * max(*intensities, highest * 1e12 / peaks["DRAM"]),
        300,
    )
    for name, colour in ("L2", FAINT), ("DRAM", INK):
        slope = peaks[name] / 1e12
        ax.plot(x, np.minimum(slope * x, highest), color=colour, linewidth=1.3)
        at = highest / slope / 6
        height = slope * at * (1.08 if name == "L2" else 0.9)
        ax.text(
            at,
            height,
            f"{name} {slope:.3g} TB/s",
            rotation=np.degrees(np.arctan2(height, at)),
            transform_rotates_text=True,
            rotation_mode="anchor",
            va="bottom" if name == "L2" else "top",
            fontsize="x-small",
            color=INK,
        )
    counts_instructions = _counts_instructions(first)
    for name, top in tops.items():
        ax.hlines(top, top * 1e12 / peaks["L2"], x[-1], color=INK, linewidth=1.3 if top == highest else 0.7)
        text = f"issue {top:.3g} T/s" if counts_instructions else f"{name} {top:.3g} TFLOP/s"
        ax.text(x[-1], top * 1.06, text, ha="right", va="bottom", fontsize="x-small")
    what, rate = ("Thread instructions", "10¹² a second") if counts_instructions else ("FLOPs", "TFLOP/s")
    ax.set(
        xscale="log",
        yscale="log",
        xlabel=f"{what} for each byte",
        ylabel=f"{what} ({rate})" if counts_instructions else rate,
    )
    ax.set_xlim(x[0], x[-1])
    ax.set_ylim(top=2.5 * highest)
    ax.set_title(
        f"{label(first.profile.gpu or '', 24)} at {pair_text(*first.clocks)}", fontsize="medium", loc="left"
    )
    tidy(ax)


def _counts_instructions(explanation: Explanation) -> bool:
    return not explanation.rates.arithmetic.per_s


def _work(explanation: Explanation) -> Rate:
    return (
        explanation.rates.instructions if _counts_instructions(explanation) else explanation.rates.arithmetic
    )


def _points(explanation: Explanation) -> dict[str, float]:
    """Its work for each byte, by the level of memory."""
    work, (dram, l2, *_) = _work(explanation), explanation.rates
    levels = [l2] if l2.per_s and (dram.share or 0) < _LEAST_TRAFFIC else [dram, l2]
    return {each.name: work.per_s / each.per_s for each in levels if work.per_s and work.share and each.per_s}
