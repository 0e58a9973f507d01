"""A Profile as one flat record: a row of the measurements table."""

import math
from dataclasses import fields
from typing import Any

from dvfsmodel.profiles.emulation import EMULATION_COLUMNS
from dvfsmodel.profiles.profile import Profile

NOTE_SEPARATOR = " | "
_LEADING = ("kernel", "gpu", "core_mhz", "mem_mhz", "time_ms", "power_w")
_NOT_FLAT = ("emulation", "operation", "timeline", "timeline_index", "origin", "notes", "other_clocks")
_PROFILE_COLUMNS = _LEADING + tuple(
    field.name for field in fields(Profile) if field.name not in (*_LEADING, *_NOT_FLAT)
)
_DEFAULTS: dict[str, Any] = {name: getattr(Profile, name, None) for name in _PROFILE_COLUMNS}
_DEFAULTS |= dict.fromkeys(("running_core_mhz", *EMULATION_COLUMNS))


def to_record(profile: Profile) -> dict[str, Any]:
    """Always the same columns in the same order, with None for unknown. `other_clocks` is left out."""
    record = _DEFAULTS.copy()
    for name, value in vars(profile).items():
        if value is not None and name in record:
            record[name] = _flat(value)
    for name in EMULATION_COLUMNS if profile.emulation else ():
        record[name] = _flat(getattr(profile.emulation, name))
    if profile.power_limit_w and not profile.core_is_cap:
        # Under a limit, a table's `core_mhz` is the most that the card may run at.
        record["running_core_mhz"] = record["core_mhz"]
        record["core_mhz"] = record["requested_core_mhz"] or record["core_mhz"]
    record["notes"] = NOTE_SEPARATOR.join(profile.notes) or None
    return record


def _flat(value: Any) -> Any:
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else float(value)
