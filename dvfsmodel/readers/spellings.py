"""The names that people and their tools give the columns of a measurements table."""

import re
from dataclasses import fields
from functools import cache
from typing import NamedTuple

from dvfsmodel.profiles.emulation import EMULATION_COLUMNS
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile
from dvfsmodel.readers.dcgm import DCGM_NAMES

STAND_INS = ("energy_mj", "busy", "memory_busy")  # for power, SM activity and DRAM utilisation
NUMBERS = (
    *NUMERIC_FIELDS,
    *EMULATION_COLUMNS,
    "launches",
    "repeats",
    "cycle_share",
    "running_core_mhz",
    *STAND_INS,
)
TEXTS = tuple(each.name for each in fields(Profile) if each.type == str | None and each.compare)
TRUTHS = tuple(each.name for each in fields(Profile) if each.type is bool)
_OURS = {
    *NUMBERS,
    *TEXTS,
    *TRUTHS,
    "grid",
    "block",
    "notes",
    "variant",
    "launch_id",
    "operator_work",
    "timeline",
}
_OURS -= {*STAND_INS}
FRACTIONS = frozenset(("warp_efficiency", "occupancy", "occupancy_limit", "sm_activity")) | frozenset(
    name for name in NUMERIC_FIELDS if name.endswith("_utilisation")
)

_MEAN = r"(?:(?:avg|average|mean|median)_?)?"
_SMI = r"clocks_(?:current_)?"
_CLOCK = r"(?:_?(?:clock|clk|freq|frequency))?(?:_?([kmg]?hz))?"
_WATTS = r"(?:_?([mk]?w)(?:atts?)?)?"
# The group is the unit.
_SPELLINGS = {
    "kernel": r"kernel(?:_?name)?()",
    "gpu": r"(?:gpu_?name|gpu_model|device_name|card)()",
    "core_mhz": rf"(?:{_SMI}(?:sm|gr|graphics)|graphics|core|(?:sm|gpu)(?=_?[cf]|_[mg]hz)){_CLOCK}",
    "mem_mhz": rf"(?:{_SMI})?mem(?:ory)?{_CLOCK}",
    "time_ms": rf"{_MEAN}(?:(?:kernel|gpu|exec|execution|elapsed|run)_?)?(?:time|duration|elapsed|latency)"
    r"(?:_?((?:[nuµμm]|nano|micro|milli)?s(?:ec(?:ond)?s?)?))?",
    "power_w": rf"{_MEAN}(?:gpu_)?(?:power(?:_?draw|_?usage)?(?:_average|_avg|_instant)?|watts){_WATTS}",
    "power_limit_w": rf"(?:enforced_)?power_?(?:limit|cap){_WATTS}",
    "energy_mj": rf"{_MEAN}energy_?([uµμmk]?j)(?:oules?)?",
    "throttle_reasons": r"throttle_reason()",
    "busy": r"utili[sz]ation_gpu(?:_(%))?",
    "memory_busy": r"utili[sz]ation_memory(?:_(%))?",
}
_USUAL_UNITS = {"core_mhz": "mhz", "mem_mhz": "mhz", "time_ms": None, "power_w": "w", "power_limit_w": "w"}
_USUAL_UNITS |= {"busy": "%", "memory_busy": "%"}
_USUAL_UNITS |= {"energy_mj": "mj", "running_core_mhz": "mhz", "requested_core_mhz": "mhz"}
_PERCENT = re.compile(r"_?(?:%|pct|percent)$")
_UTILISATION = re.compile(r"_util(?:ization)?$")
_DCGM = {spelling: name for name, spellings in DCGM_NAMES.items() for spelling in spellings}


class Spelt(NamedTuple):
    column: str  # in the file
    unit: str | None  # None where each cell must name it


def spelt_columns(header: list[str]) -> dict[str, Spelt]:
    """By our name for each. Our own spelling wins, then one that states a unit, then the first."""
    meanings = [(column, *meaning) for column in header if (meaning := _meaning(column))]
    found: dict[str, Spelt] = {}
    for column, name, unit in sorted(meanings, key=lambda each: (each[0] != each[1], not each[2])):
        found.setdefault(name, Spelt(column, unit or _USUAL_UNITS.get(name, "")))
    return found


@cache
def _meaning(column: str) -> tuple[str, str] | None:
    """Our name for a column, and the unit that it states."""
    word = column.replace(".", "_")
    for name, spelling in _SPELLINGS.items():
        if match := re.fullmatch(spelling, word):
            return name, match[1] or ""
    if word in _OURS:
        return word, ""
    bare = _UTILISATION.sub("_utilisation", _PERCENT.sub("", word))
    name = _DCGM.get(bare, bare)
    return (name, "%" if _PERCENT.search(word) else "") if name in FRACTIONS else None
