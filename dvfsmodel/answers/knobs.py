"""The settings that `recommend` chooses among. The input's own come first, so that they win a tie."""

from typing import Literal, get_args

import numpy as np

from dvfsmodel.answers.subjects import Subject
from dvfsmodel.catalogue.gpu import USUAL_LOWEST_LIMIT
from dvfsmodel.curves.choice import Setting
from dvfsmodel.curves.run import no_power_model
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.profile import Profile

Knob = Literal["clocks", "power-limit"]
KNOBS = get_args(Knob)

LIMIT_STEP_W, MOST_LIMITS = 5, 60


def settings_of(knob: Knob, subject: Subject) -> Setting:
    if knob not in KNOBS:
        raise DvfsError(f"The knob '{knob}' is unknown. Choose {' or '.join(KNOBS)}.")
    return _clock_settings(subject) if knob == "clocks" else _limit_settings(subject)


def _clock_settings(subject: Subject) -> Setting:
    own = _distinct(*subject.curves.reference)
    pairs = np.array(subject.curves.pairs)
    is_offered = ~(pairs[:, None] == own).all(axis=-1).any(axis=-1)
    # Another memory clock may cost nothing or double the time: only a profile that knows of DRAM can tell.
    if np.isin(pairs[:, 1], own[:, 1]).any() and not any(map(_knows_dram, subject.profiles)):
        is_offered &= np.isin(pairs[:, 1], own[:, 1])
    core, mem = np.vstack([own, pairs[is_offered]]).T.copy()
    return Setting(core, mem if np.ptp(mem) else float(mem[0]))


def _knows_dram(profile: Profile) -> bool:
    counted = profile.dram_bytes is not None or profile.dram_utilisation is not None
    return counted or any(row.mem_mhz != profile.mem_mhz for row in profile.other_clocks)


def _limit_settings(subject: Subject) -> Setting:
    curves, gpu = subject.curves, subject.model.gpu
    if curves.power is None:
        raise no_power_model()
    own = _distinct(*curves.reference, curves.power.set_limit_w)
    core, mem, limit_w = own.max(axis=0)
    # A card with no rating is offered limits under what its work draws.
    drawn_w = min(limit_w, np.max(curves.power_w(core, mem)))
    least_w, most_w = gpu.power_limit_range_w or (USUAL_LOWEST_LIMIT * drawn_w, drawn_w)
    step_w = LIMIT_STEP_W * max(1, np.ceil((most_w - least_w) / LIMIT_STEP_W / MOST_LIMITS))
    limits_w = np.unique([least_w, *np.arange(np.ceil(least_w / step_w) * step_w, most_w, step_w), most_w])
    left_to_card = np.broadcast_arrays(max(core, gpu.default_core_mhz), mem, np.ceil(limits_w[::-1]))
    return Setting(*np.hstack([own.T, left_to_card]))


def _distinct(*columns: float) -> Floats:
    return np.unique(np.column_stack(np.broadcast_arrays(*np.atleast_1d(*columns))), axis=0)[::-1]
