"""Figures saved as PNG, SVG or PDF, without a display."""

from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from dvfsmodel.drafts import output_file
from dvfsmodel.errors import DvfsError
from dvfsmodel.plots.scores import MOST_KERNELS, plot_scores

if TYPE_CHECKING:
    from pandas import DataFrame

SUFFIXES = (".png", ".svg", ".pdf")
PANEL_INCHES = (5.6, 3.9)


def check_plot_path(path: Path) -> None:
    """For a command to call before its long work."""
    if path.suffix.lower() not in SUFFIXES:
        raise DvfsError(f"A plot cannot be saved as {path}. End the name in .png, .svg or .pdf.")


def save_scores_plot(path: Path, scores: "DataFrame", force: bool = False) -> None:
    bars = min(len(scores), MOST_KERNELS * scores["method"].nunique())
    figure = Figure(figsize=(8, 2 + 0.08 * bars), layout="constrained")
    plot_scores(scores, figure.add_subplot())
    save_figure(figure, path, "evaluate", force)


def save_figure(figure: Figure, path: Path, command: str = "plot", force: bool = False) -> None:
    """A picture that is there already stays whole if drawing fails."""
    check_plot_path(path)
    with output_file(path, command, force) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)


def panel_figure(rows: int, columns: int) -> Figure:
    return Figure(figsize=(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")
