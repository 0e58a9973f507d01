"""Which clocks to measure at. Pure: it sees only the card's list of supported pairs."""

from collections.abc import Sequence

import numpy as np

from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.catalogue.lookup import nearest_clocks
from dvfsmodel.device.options import Setting
from dvfsmodel.errors import DvfsError

SWEEP_CORE_CLOCKS = 8
SWEEP_MEM_CLOCKS = 4
# Clocks below this share of the highest are idle states: nobody runs at them, and a sweep would take ages.
LOWEST_USEFUL_SHARE = 0.3


def settable_pairs(supported: Sequence[ClockPair], gpu: Gpu) -> list[ClockPair]:
    if not supported:
        raise DvfsError(
            "This GPU lists no clocks that can be set. Collect without --sweep, --core and --mem."
        )
    return [pair for pair in supported if pair.mem_mhz not in gpu.deferred_mem_clocks_mhz]


def sweep(pairs: Sequence[ClockPair], gpu: Gpu) -> list[Setting]:
    """An even grid that includes the default pair, which comes first because counters are taken there."""
    mems = _spread(_mems(pairs), SWEEP_MEM_CLOCKS, gpu.default_mem_mhz)
    return [
        Setting(core, mem if len(_mems(pairs)) > 1 else None)
        for mem in mems
        for core in _spread(_cores(pairs, mem), SWEEP_CORE_CLOCKS, gpu.default_core_mhz)
    ]


def chosen(pairs: Sequence[ClockPair], cores: Sequence[float], mems: Sequence[float]) -> list[Setting]:
    """Every combination of the user's clocks, highest first. One that is left out stays as it is."""
    for mem in mems:
        _check("--mem", mem, _mems(pairs), "")
    for mem in mems or [max(_mems(pairs))]:
        for core in cores:
            _check("--core", core, _cores(pairs, mem), f" at a memory clock of {mem:g} MHz")
    locked_mems: Sequence[float | None] = sorted(mems, reverse=True) if len(_mems(pairs)) > 1 else []
    locked_cores: Sequence[float | None] = sorted(cores, reverse=True)
    return [Setting(core, mem) for mem in locked_mems or [None] for core in locked_cores or [None]]


def core_axis(requests: Sequence[Setting]) -> list[Setting]:
    """What is left of a plan on a card that refuses to lock its memory clock."""
    first_mem = requests[0].mem_mhz
    return [Setting(request.core_mhz) for request in requests if request.mem_mhz == first_mem]


def _mems(pairs: Sequence[ClockPair]) -> tuple[float, ...]:
    return tuple({pair.mem_mhz for pair in pairs})


def _cores(pairs: Sequence[ClockPair], mem_mhz: float) -> tuple[float, ...]:
    return tuple(pair.core_mhz for pair in pairs if pair.mem_mhz == mem_mhz)


def _spread(clocks: Sequence[float], count: int, default_mhz: float) -> list[float]:
    def nearest(among: Sequence[float], mhz: float) -> float:
        return min(among, key=lambda clock: abs(clock - mhz))

    useful = [clock for clock in clocks if clock >= LOWEST_USEFUL_SHARE * max(clocks)]
    even = [nearest(useful, mhz) for mhz in np.linspace(max(useful), min(useful), count)]
    default = nearest(useful, default_mhz)
    if default not in even and (inner := even[1:-1]):
        even.remove(nearest(inner, default))
    return list(dict.fromkeys([default, *even]))


def _check(flag: str, mhz: float, supported: tuple[float, ...], where: str) -> None:
    if mhz not in supported:
        nearest = " or ".join(f"{clock:g}" for clock in nearest_clocks(mhz, supported))
        raise DvfsError(f"{flag} {mhz:g} cannot be set on this GPU{where}. The nearest that can: {nearest}.")
