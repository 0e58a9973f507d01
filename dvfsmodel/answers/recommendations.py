"""The setting to choose, for each kernel or for a whole program."""

import logging
from typing import Any

import numpy as np

from dvfsmodel.answers.knobs import Knob, settings_of
from dvfsmodel.answers.records import Record, kernel_records, program_record
from dvfsmodel.answers.subjects import Subject, find_subjects
from dvfsmodel.curves.choice import Goal, Objective, Prediction
from dvfsmodel.curves.tunable import Tunable

log = logging.getLogger(__name__)


def recommend(
    inputs: Any = (),
    *,
    objective: Objective = "energy",
    max_slowdown: float | str | None = None,
    power_cap_w: float | None = None,
    static_power_w: float = 0.0,
    host_time_s: float = 0.0,
    knob: Knob = "clocks",
    whole_program: bool = False,
    **options: Any,
) -> list[Record]:
    """The records of `dvfsmodel recommend`. Options are `model` and those of `profile`.

    Where no setting keeps the limits, the record is of the closest, and its `limits_met` is false.
    """
    goal = Goal.of(objective, max_slowdown, power_cap_w, static_power_w, host_time_s)
    subjects = find_subjects(inputs=inputs, **options)
    return [record for subject in subjects for record in recommendations(subject, goal, knob, whole_program)]


def recommendations(subject: Subject, goal: Goal, knob: Knob, whole_program: bool) -> list[Record]:
    if whole_program:
        predicted, met = _best(subject.program, subject, goal, knob)
        return [program_record(subject, predicted) | {"limits_met": bool(met)}]
    own_goal = goal._replace(host_time_s=subject.host_times_s(goal.host_time_s))
    predicted, met = _best(subject.kernels(), subject, own_goal, knob)
    records = kernel_records(subject, predicted, with_shares=False)
    for record, kept in zip(records, met.tolist(), strict=True):
        record["limits_met"] = kept
    return records


def pareto_fronts(subject: Subject, goal: Goal, knob: Knob, whole_program: bool) -> list[Record]:
    """The settings that no other beats on both time and energy, fastest first."""
    among = settings_of(knob, subject)
    if whole_program:
        return [program_record(subject, point) for point in subject.program.front(among, goal)]
    records = []
    for index, curve, own_goal in subject.longest(len(subject.profiles), goal):
        alone = subject.alone(index, curve)
        for point in curve.front(among, own_goal):
            records += kernel_records(alone, point, with_shares=False)
    return records


def _best(work: Tunable[Any], subject: Subject, goal: Goal, knob: Knob) -> tuple[Prediction[Any], Any]:
    best, met = work.choose(settings_of(knob, subject), goal)
    if not np.all(met):
        log.warning("%s", work.why_unmet(best, met, goal))
    return work.compare(best, goal).prediction(), met
