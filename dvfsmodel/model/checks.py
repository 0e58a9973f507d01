"""Refusing profiles that cannot be true, or that a model cannot answer for."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import contradiction
from dvfsmodel.catalogue.possible import Quantity, impossible, possible_range
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.profiles.elementwise import anywhere, isnan
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile

_QUANTITIES = get_args(Quantity)
MOST_FRACTION = 2  # profilers overshoot 100% a little; past this, the value is a percentage
FRACTIONS = ("occupancy", "sm_activity", *(name for name in NUMERIC_FIELDS if name.endswith("_utilisation")))


def check_values(columns: Columns, gpu: Gpu, is_own: Sequence[bool]) -> None:
    """Profiles that a program made have passed no reader. Another card's are held to any card's bounds."""
    for name in FRACTIONS:
        fractions = getattr(columns, name)
        if anywhere(is_wrong := (fractions < 0) | (fractions > MOST_FRACTION)):
            profile = columns.profiles[int(is_wrong.argmax())]
            raise DvfsError(
                f"{name} of '{profile.kernel}' is {getattr(profile, name):g}. "
                "Give it as a fraction from 0 to 1."
            )
    counts, rows = columns.every_row
    if anywhere(is_wrong := (rows.time_ms <= 0) | (rows.time_ms == np.inf)):
        row = rows.profiles[int(is_wrong.argmax())]
        raise DvfsError(f"'{row.kernel}' took {row.time_ms} ms. A time must be positive.")
    of_this_card = rows.column(is_own, np.bool_) if rows is columns else np.repeat(is_own, counts)
    for own in set(is_own):
        _check_ranges(rows, of_this_card if own else ~of_this_card, gpu if own else None)


def check_clocks(columns: Columns, gpu: Gpu) -> None:
    """Of timed profiles that are taken to be this card's."""
    for profile in columns.one_of_each_card:
        if not profile.gpu and (
            reason := contradiction(gpu, profile.compute_capability, profile.sms, profile.mem_mhz)
        ):
            raise DvfsError(f"'{profile.kernel}' ran with {reason}. Name its GPU with --measured-on NAME.")
    if anywhere(is_unsaid := isnan(columns.power_limit_w) & isnan(columns.core_mhz * columns.mem_mhz)):
        raise DvfsError(
            f"The input does not say at which clocks '{columns.profiles[is_unsaid.argmax()].kernel}' ran. "
            f"Pass them in MHz, as in --measured-at {gpu.default_core_mhz:g}/{gpu.default_mem_mhz:g}."
        )


def check_hardware_is_known(gpu: Gpu, profile: Profile) -> None:
    """A time that was not measured on the card is worked out from its SMs and its memory."""
    if "sms" in gpu.guessed:
        raise DvfsError(
            f"'{profile.kernel}' was not timed on the GPU '{gpu.name}', whose SM count is not "
            "known, so its time there cannot be worked out. Time it on that GPU, or train again with a "
            "catalogue name for --gpu (`dvfsmodel gpus` lists them, `gpus --add` adds one) or with counters."
        )


def _check_ranges(rows: Columns, chosen: Any, gpu: Gpu | None) -> None:
    for quantity in _QUANTITIES:
        (low, high), values = possible_range(quantity, gpu), getattr(rows, quantity)
        is_wrong = ((values < low) | (values > high)) & chosen
        if quantity == "power_w":  # a sensor that is not there reads zero, which is no reading
            is_wrong &= values != 0
        if anywhere(is_wrong):
            row = rows.profiles[is_wrong.argmax()]
            reason = impossible(quantity, getattr(row, quantity), gpu)
            raise DvfsError(f"{quantity} of '{row.kernel}' cannot be true: {reason}.")
