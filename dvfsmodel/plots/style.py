"""What all the pictures share."""

from matplotlib.axes import Axes

from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.tables.names import NAME_WIDTH, short_name

INK, FAINT, ACCENT = "#222222", "#b5b5b5", "#d55e00"
# Okabe and Ito's colours, which stay apart for colour-blind readers. ACCENT is kept for the chosen pair.
SERIES = ("#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#777777")


def axis_or_current(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.gca()


def label(name: str, width: int = NAME_WIDTH) -> str:
    """A user's name, short and on one line. Matplotlib would read text between two $ as a formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in short_name(name, width))
    return text.replace("$", r"\$")


def finish(ax: Axes, curve: Tunable[float], x_label: str, y_label: str) -> None:
    name = getattr(curve, "kernel", "The whole program")
    ax.set_title(f"{label(name)} on {label(curve.gpu_name, 24)}", fontsize="medium", loc="left")
    ax.set(xlabel=x_label, ylabel=y_label)
    tidy(ax)


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(color="#ececec")


def mark_pair(ax: Axes, x: float, y: float, text: str, *, chosen: bool, colour: str = ACCENT) -> None:
    """The chosen pair is a star, and the reference pair a ring."""
    look = {"marker": "*", "markersize": 15, "markerfacecolor": colour, "markeredgecolor": "white"}
    ring = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "markeredgecolor": INK}
    ax.plot(x, y, linestyle="", label=text, zorder=4 + chosen, clip_on=False)[0].set(
        **look if chosen else ring
    )


def pair_text(core_mhz: float, mem_mhz: float) -> str:
    return f"{core_mhz:.0f}/{mem_mhz:.0f} MHz"
