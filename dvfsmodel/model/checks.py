"""Refusing profiles that cannot be true, or that a model cannot answer for."""

from collections.abc import Sequence
from itertools import compress
from typing import get_args

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import contradiction
from dvfsmodel.catalogue.possible import Quantity, impossible, possible_range
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Columns, other_rows
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile

MOST_FRACTION = 2  # profilers overshoot 100% a little; past this, the value is a percentage
FRACTIONS = ("occupancy", "sm_activity", *(name for name in NUMERIC_FIELDS if name.endswith("_utilisation")))


def check_values(profiles: Sequence[Profile], gpu: Gpu, is_own: Sequence[bool]) -> None:
    """Profiles that a program made have passed no reader. Another card's are held to any card's bounds."""
    columns = Columns(profiles)
    fractions = np.array([getattr(columns, name) for name in FRACTIONS])
    if (wrong := np.argwhere((fractions < 0) | (fractions > MOST_FRACTION))).size:
        name, profile = FRACTIONS[wrong[0, 0]], profiles[wrong[0, 1]]
        raise DvfsError(
            f"{name} of '{profile.kernel}' is {getattr(profile, name):g}. Give it as a fraction from 0 to 1."
        )
    for card, chosen in (gpu, is_own), (None, [not own for own in is_own]):
        if some := list(compress(profiles, chosen)):
            _check_rows(Columns([*some, *other_rows(some)[1].profiles]), card)


def check_clocks(profiles: Sequence[Profile], gpu: Gpu) -> None:
    """Of timed profiles that are taken to be this card's."""
    for profile in profiles:
        facts = profile.compute_capability, profile.sms, profile.mem_mhz
        if profile.gpu is None and (reason := contradiction(gpu, *facts)):
            raise DvfsError(f"'{profile.kernel}' ran with {reason}. Name its GPU with --measured-on NAME.")
        if not (profile.power_limit_w or (profile.core_mhz and profile.mem_mhz)):
            raise DvfsError(
                f"The input does not say at which clocks '{profile.kernel}' ran. "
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


def _check_rows(rows: Columns, gpu: Gpu | None) -> None:
    if (wrong := (rows.time_ms <= 0) | np.isinf(rows.time_ms)).any():
        row = rows.profiles[wrong.argmax()]
        raise DvfsError(f"'{row.kernel}' took {row.time_ms} ms. A time must be positive.")
    for quantity in get_args(Quantity):
        (low, high), values = possible_range(quantity, gpu), getattr(rows, quantity)
        # A power sensor that is not there reads zero, which is no reading.
        if (wrong := ((values < low) & ((values != 0) | (quantity != "power_w"))) | (values > high)).any():
            at = wrong.argmax()
            reason = impossible(quantity, values[at], gpu)
            raise DvfsError(f"{quantity} of '{rows.profiles[at].kernel}' cannot be true: {reason}.")
