"""The clocks to choose, for each kernel or for a whole program."""

import logging
from typing import Any

from dvfsmodel.answers.records import Record, kernel_records, program_record
from dvfsmodel.answers.subjects import Subject, find_subjects
from dvfsmodel.curves.choice import Goal, Objective, UnmetLimits
from dvfsmodel.curves.tunable import Tunable

log = logging.getLogger(__name__)


def recommend(
    inputs: Any = (),
    *,
    objective: Objective = "energy",
    max_slowdown: float | None = None,
    power_cap_w: float | None = None,
    static_power_w: float = 0.0,
    host_time_s: float = 0.0,
    whole_program: bool = False,
    **options: Any,
) -> list[Record]:
    """The records of `dvfsmodel recommend`. Options are `model` and those of `profile`.

    Where no pair keeps the limits, the record is of the closest, and its `limits_met` is false.
    """
    goal = Goal.of(objective, max_slowdown, power_cap_w, static_power_w, host_time_s)
    subjects = find_subjects(inputs=inputs, **options)
    return [record for subject in subjects for record in recommendations(subject, goal, whole_program)]


def recommendations(subject: Subject, goal: Goal, whole_program: bool) -> list[Record]:
    tunable: Tunable[Any] = subject.curves.whole_program() if whole_program else subject.curves
    node = {"static_power_w": goal.static_power_w, "host_time_s": _host_times_s(subject, goal, whole_program)}
    met = [True] * (1 if whole_program else len(subject.profiles))
    try:
        choice = tunable.best_clocks(**goal._asdict() | node)
    except UnmetLimits as unmet:
        log.warning("%s", unmet)
        choice, met = unmet.closest, unmet.met.reshape(-1).tolist()
    predicted = tunable.predict(*choice, **node)
    records = [program_record(subject, predicted)] if whole_program else kernel_records(subject, predicted)
    return [record | {"limits_met": kept} for record, kept in zip(records, met, strict=True)]


def pareto_fronts(subject: Subject, goal: Goal, whole_program: bool) -> list[Record]:
    """The pairs that no other beats on both time and energy, fastest first."""
    host_times_s = _host_times_s(subject, goal, whole_program)
    if whole_program:
        program = subject.curves.whole_program()
        front = program.pareto_front(static_power_w=goal.static_power_w, host_time_s=host_times_s)
        return [program_record(subject, point) for point in front]
    records = []
    for index, curve in enumerate(subject.curves):
        alone = Subject(subject.model, [subject.profiles[index]], subject.curves[index : index + 1])
        for point in curve.pareto_front(static_power_w=goal.static_power_w, host_time_s=host_times_s[index]):
            records += kernel_records(alone, point)
    return records


def _host_times_s(subject: Subject, goal: Goal, whole_program: bool) -> Any:
    """The host's time is the program's: each kernel bears a part, by its share of the GPU time."""
    if whole_program:
        return goal.host_time_s
    curves = subject.curves
    busy_ms = curves.time_ms(*curves.reference) * curves.launches
    return goal.host_time_s * busy_ms / busy_ms.sum()
