"""The one further measurement that would help a recommendation most."""

from collections.abc import Iterator

import numpy as np

from dvfsmodel.answers.knobs import Knob, settings_of
from dvfsmodel.answers.subjects import Subject
from dvfsmodel.curves.choice import Goal, Setting
from dvfsmodel.curves.clocks import Values
from dvfsmodel.curves.tunable import Tunable
from dvfsmodel.tables.names import short_name

WORTH_A_RUN = 0.02  # of the energy
LOWEST_RUN = 0.55  # of the present clock: about where the voltage stops falling, and with it the saving
MOST_KERNELS = 3


def advice(subject: Subject, goal: Goal, knob: Knob, whole_program: bool) -> Iterator[str]:
    """A sentence for the program, or for each of the longest kernels."""
    if not subject.curves.has_power or goal.objective != "energy":
        return
    among = settings_of(knob, subject)
    if subject.timeline and not subject.timeline.power_w and _is_held(subject.program):
        yield (
            "The program meets the power limit, at a clock that can only be estimated. "
            "A log beside the trace would help most:\n"
            "  nvidia-smi --query-gpu=timestamp,name,clocks.sm,clocks.mem,power.draw --format=csv -lms 250"
        )
    elif whole_program:
        yield "The program: " + _next_run(subject.program, among, goal)
    else:
        for _, curve, own_goal in subject.longest(MOST_KERNELS, goal):
            yield f"{short_name(curve.kernel)}: {_next_run(curve, among, own_goal)}"


def _is_held(work: Tunable[float]) -> bool:
    return work.running_core_mhz(*work.reference) < work.reference.core_mhz


def _next_run(work: Tunable[float], among: Setting, goal: Goal) -> str:
    """The run is at the setting that could save most, were the work at the quick end of its interval."""
    everywhere = work.compare(among, goal).prediction()
    slowdown, quickest = (
        everywhere.slowdown,
        np.maximum(everywhere.slowdown_low, np.minimum(everywhere.slowdown, 0)),
    )
    hopes = 1 - (1 - np.asarray(everywhere.energy_saving)) * (1 + quickest) / (1 + slowdown)
    hopes = np.minimum(hopes, np.asarray(everywhere.energy_saving_high))
    chosen, keeps_limits = work.choose(among, goal)
    now = work.compare(chosen, goal).prediction()
    lowest_mhz = min(LOWEST_RUN * work.running_core_mhz(*work.reference), now.running_core_mhz or 0)
    running_mhz: Values = everywhere.running_core_mhz
    is_open = running_mhz >= lowest_mhz
    is_open &= everywhere.mem_mhz >= min(work.reference.mem_mhz, now.mem_mhz)
    if goal.max_slowdown is not None:
        is_open &= quickest <= goal.max_slowdown
    if goal.power_cap_w is not None:
        is_open &= everywhere.power_low_w <= goal.power_cap_w
    if not (keeps_limits or is_open.any()):
        return "another run is unlikely to find a setting within the limits."
    hopes = np.where(is_open, hopes, -np.inf)
    # Where no setting is sure to keep the limits, the run is at the one nearest to the closest.
    nearness = np.where(is_open, -abs(running_mhz - now.running_core_mhz), -np.inf)
    best, saving = int((hopes if keeps_limits else nearness).argmax()), now.energy_saving or 0.0
    if keeps_limits and hopes[best] - saving < WORTH_A_RUN:
        return "another run is unlikely to unlock a larger saving."
    setting = f"at {everywhere.core_mhz[best]:.0f}/{everywhere.mem_mhz[best]:.0f} MHz"
    if among.power_limit_w is not None:
        setting = f"under a limit of {among.power_limit_w[best]:.0f} W"
    if not keeps_limits:
        return f"one more run, {setting}, would help most. It could show that the limits can be kept."
    return (
        f"one more run, {setting}, would help most. It could raise the saving "
        f"from {saving:z.1%} to as much as {hopes[best]:.1%}."
    )
