"""Units as files spell them, against Profile's own: ms, MHz, W, mJ, bytes, counts and fractions."""

from functools import cache
from typing import NamedTuple


class Unit(NamedTuple):
    kind: str
    power_of_ten: int


_PREFIXES = {"": 0, "K": 3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15}
_SECONDS = {"n": -6, "u": -3, "µ": -3, "μ": -3, "m": 0, "": 3, "nano": -6, "micro": -3, "milli": 0}
_NAMED = {
    **{
        prefix + word: Unit("time", power)
        for prefix, power in _SECONDS.items()
        for word in ("s", "sec", "secs", "second", "seconds")
    },
    **{prefix.lower() + "hz": Unit("clock", power - 6) for prefix, power in _PREFIXES.items()},
    **{
        prefix.lower() + word: Unit("bytes", power)
        for prefix, power in _PREFIXES.items()
        for word in ("byte", "bytes")
    },
    "w": Unit("power", 0),
    "mw": Unit("power", -3),
    "kw": Unit("power", 3),
    **{prefix + "j": Unit("energy", power) for prefix, power in (_SECONDS | {"k": 6}).items()},
    "%": Unit("count", -2),
}
_COUNTED = ("", "inst", "sector", "cycle", "warp", "thread", "block", "register", "sm", "request")


@cache
def parse_unit(text: str) -> Unit | None:
    """`us`, `Mbyte`, `Ghz`, `cycle/nsecond`, `Gbyte/s`, `inst/cycle` and the like; None for anything else."""
    top, _, bottom = text.strip().lower().partition("/")
    unit = _NAMED.get(top) or _counted(top)
    per = _NAMED.get(bottom)
    if unit is None or per is None or per.kind != "time":
        return unit
    if top.endswith("cycle"):
        return Unit("clock", unit.power_of_ten - per.power_of_ten - 3)
    return Unit(f"{unit.kind} a millisecond", unit.power_of_ten - per.power_of_ten)


def _counted(word: str) -> Unit | None:
    if word in _COUNTED:
        return Unit("count", 0)
    prefix = word[0].upper()
    return Unit("count", _PREFIXES[prefix]) if prefix in _PREFIXES and word[1:] in _COUNTED[1:] else None
