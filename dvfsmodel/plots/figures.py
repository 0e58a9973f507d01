"""Whole figures for the commands' --plot, saved as PNG, SVG or PDF without a display."""

import logging
from collections.abc import Iterable, Sequence
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from dvfsmodel.curves.curve import Curve
from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.errors import DvfsError
from dvfsmodel.plots.energy import Pair, plot_energy_map, plot_pareto
from dvfsmodel.plots.scores import MOST_KERNELS, plot_scores
from dvfsmodel.plots.time import plot_time
from dvfsmodel.profiles.profile import Profile

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)

SUFFIXES = (".png", ".svg", ".pdf")
PANEL_INCHES = (5.6, 3.9)
MOST_TIME_PANELS, MOST_ENERGY_ROWS = 9, 4


def check_plot_path(path: Path) -> None:
    """For a command to call before its long work."""
    if path.suffix.lower() not in SUFFIXES:
        raise DvfsError(f"A plot cannot be saved as {path}. End the name in .png, .svg or .pdf.")


def save_prediction_plot(
    path: Path, curves: Sequence[Curve], profiles: Sequence[Profile] = (), asked: Iterable[Pair] = ()
) -> None:
    """A panel of time for each kernel, or for those with the most time. `profiles` match `curves`."""
    shown, asked = _longest(curves, MOST_TIME_PANELS), list(asked)
    columns = ceil(len(shown) ** 0.5) if len(shown) > 3 else len(shown)
    figure = _figure(ceil(len(shown) / columns), columns)
    for place, index in enumerate(shown, 1):
        ax = figure.add_subplot(ceil(len(shown) / columns), columns, place)
        plot_time(curves[index], ax, measured=profiles[index] if profiles else None, asked=asked)
    save_figure(figure, path)


def save_recommendation_plot(
    path: Path,
    curves: Sequence[Tunable[float]],
    chosen: Sequence[Pair],
    *,
    max_slowdown: float | None = None,
    static_power_w: float = 0.0,
    host_time_s: float = 0.0,
) -> None:
    """The energy map and the Pareto front of each Curve or Program; without a power model, its time."""
    shown = _longest(curves, MOST_ENERGY_ROWS)
    figure = _figure(len(shown), 2 if curves[0].has_power else 1)
    node = {"static_power_w": static_power_w, "host_time_s": host_time_s}
    for row, index in enumerate(shown):
        curve, pair = curves[index], chosen[index]
        if curve.has_power:
            left, right = (figure.add_subplot(len(shown), 2, 2 * row + place) for place in (1, 2))
            plot_energy_map(curve, left, chosen=pair, **node)
            plot_pareto(curve, right, chosen=pair, max_slowdown=max_slowdown, **node)
        else:
            plot_time(curve, figure.add_subplot(len(shown), 1, row + 1), asked=[pair])
    save_figure(figure, path)


def save_scores_plot(path: Path, scores: "DataFrame") -> None:
    bars = min(len(scores), MOST_KERNELS * scores["method"].nunique())
    figure = Figure(figsize=(8, 2 + 0.08 * bars), layout="constrained")
    plot_scores(scores, figure.add_subplot())
    save_figure(figure, path)


def save_figure(figure: Figure, path: Path) -> None:
    check_plot_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)


def _figure(rows: int, columns: int) -> Figure:
    return Figure(figsize=(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")


def _longest(curves: Sequence[Tunable[float]], most: int) -> list[int]:
    if len(curves) <= most:
        return list(range(len(curves)))
    log.info(f"The plot shows the {most} of {len(curves)} kernels that take the most time.")
    totals_ms = [curve.time_ms(*curve.reference) * getattr(curve, "launches", 1) for curve in curves]
    return [int(index) for index in np.argsort(totals_ms)[::-1][:most]]
