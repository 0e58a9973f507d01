"""The figures of `predict --plot` and `recommend --plot`."""

import logging
from collections.abc import Sequence
from functools import partial
from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dvfsmodel.answers.knobs import settings_of
from dvfsmodel.answers.predictions import Asked, predict_at
from dvfsmodel.answers.subjects import Subject
from dvfsmodel.curves.choice import Goal, Setting
from dvfsmodel.curves.program import Program
from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.plots.energy import plot_energy_map, plot_pareto
from dvfsmodel.plots.figures import panel_figure
from dvfsmodel.plots.program import plot_shares
from dvfsmodel.plots.time import plot_time
from dvfsmodel.profiles.profile import Profile

log = logging.getLogger(__name__)

MOST_TIME_PANELS, MOST_ENERGY_ROWS = 9, 4
Shown = tuple[Subject, Tunable[float], Goal, Profile | None]


def prediction_figure(subjects: Sequence[Subject], asked: Asked, whole_program: bool) -> Figure:
    """A panel of time for each kernel or program, and for a program one of where its time and energy go."""
    shown = _shown(subjects, Goal(), whole_program, MOST_TIME_PANELS)
    panels = len(shown) + sum(_has_parts(work) for _, work, _, _ in shown)
    columns = ceil(panels**0.5) if panels > 3 else panels
    rows = ceil(panels / columns)
    figure = panel_figure(rows, columns)
    axes = (figure.add_subplot(rows, columns, place + 1) for place in range(panels))
    for subject, work, _, measured in shown:
        if isinstance(work, Program) and _has_parts(work):
            plot_shares(work, next(axes))
        settings = asked.settings() if any(asked) else []
        # A power limit shows as the clock that it holds the card to.
        own = [Setting(*work.reference, each.power_limit_w) for each in settings]
        points = map(partial(predict_at, subject, work), settings, own)
        pairs = [((asked.limits_w and at.running_core_mhz) or at.core_mhz, at.mem_mhz) for at in points]
        plot_time(work, next(axes), measured=measured, asked=pairs)
    return figure


def recommendation_figure(subjects: Sequence[Subject], goal: Goal, whole_program: bool) -> Figure:
    """For each kernel or program, where the energy goes, and its trade with time under both knobs."""
    shown = _shown(subjects, goal, whole_program, MOST_ENERGY_ROWS)
    figure = panel_figure(len(shown), 2)
    for (subject, work, own_goal, _), axes in zip(
        shown, figure.subplots(len(shown), 2, squeeze=False), strict=True
    ):
        _draw_choice(subject, work, own_goal, *axes)
    return figure


def _draw_choice(subject: Subject, work: Tunable[float], goal: Goal, left: Axes, right: Axes) -> None:
    clocks = work.choose(settings_of("clocks", subject), goal)[0][:2]
    if not work.has_power:
        right.remove()
        plot_time(work, left, asked=[clocks])
        return
    node = {"static_power_w": goal.static_power_w, "host_time_s": goal.host_time_s}
    if isinstance(work, Program) and _has_parts(work):
        plot_shares(work, left)
    else:
        plot_energy_map(work, left, chosen=clocks, **node)
    limits = settings_of("power-limit", subject)
    best_limit = work.choose(limits, goal)[0]
    plot_pareto(
        work,
        right,
        chosen=clocks,
        max_slowdown=goal.max_slowdown,
        limits=limits,
        best_limit=best_limit,
        **node,
    )


def _shown(subjects: Sequence[Subject], goal: Goal, whole_program: bool, most: int) -> list[Shown]:
    shown: list[Shown] = []
    for subject in subjects:
        if whole_program or subject.is_program:
            shown.append((subject, subject.program, goal, None))
            continue
        if len(subject.profiles) > most:
            log.info(f"The plot shows the {most} of {len(subject.profiles)} kernels that take the most time.")
        for index, curve, own_goal in subject.longest(most, goal):
            profile = subject.profiles[index]
            shown.append((subject, curve, own_goal, None if subject.model.other_gpu(profile) else profile))
    return shown[:most]


def _has_parts(work: Tunable[float]) -> bool:
    return isinstance(work, Program) and len(work.fleet) > 1
