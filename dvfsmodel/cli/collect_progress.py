"""The collector's progress."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import Progress

from dvfsmodel.cli.output import note
from dvfsmodel.collector.session import OnProgress


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """A bar on a terminal; in a batch job's log, a line for each new activity."""

    console = Console(stderr=True)
    bar = Progress(
        console=console, transient=True, speed_estimate_period=600, disable=not console.is_terminal
    )
    task = bar.add_task("")

    def show(activity: str, done_s: float, left_s: float) -> None:
        if bar.disable and activity != bar.tasks[0].description:
            note(f"{activity}; about {timedelta(seconds=round(left_s))} left.")
        bar.update(task, description=activity, completed=done_s, total=done_s + left_s)

    with bar:
        for handler in logging.root.handlers:
            if type(handler) is logging.StreamHandler:
                handler.setStream(sys.stderr)  # which now prints above the bar
        yield show
