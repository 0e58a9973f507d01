"""What happens to stores and atomics on their way from L1 to L2."""

from itertools import pairwise

import numpy as np

from dvfsmodel.emulator.execution.bus import Site
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.memory.regions import Region
from dvfsmodel.profiles.profile import LINE_SECTORS

# As an H100's counters show: stores join only if they follow each other closely, and cover few lines.
_MOST_LINES_APART, _MOST_JOINED_LINES = 5, 8
_JOINED = 0.8


def stores_that_leave(machine: Machine) -> dict[Site, float]:
    """The share of each store that does not join the one before, as the members of a struct do."""
    shares: dict[Site, float] = {}
    for before, touch in pairwise(machine.bus.trace):
        site, lines = touch.site, touch.sectors.lines
        if site.kind == "store" and before.site[1:] == site[1:] and site not in shares:
            apart = site.instruction.line - before.site.instruction.line
            is_close = touch.clock == before.clock and 0 < apart <= _MOST_LINES_APART
            if is_close and lines.max() <= _MOST_JOINED_LINES:
                shares[site] = (
                    1
                    - _JOINED
                    * np.isin(
                        touch.sectors.numbers + touch.shift, before.sectors.numbers + before.shift
                    ).mean()
                )
    return shares


def hottest_share(machine: Machine, region: Region) -> float:
    """Of a buffer's atomics, those on a sector of the line that blocks all over the grid update most."""
    touches = [each for each in machine.bus.trace if each.site[1:] == (region, "atomic")]
    if not touches:
        return 0.0
    sectors = np.concatenate([each.sectors.numbers + each.shift for each in touches])
    slots = np.concatenate([each.sectors.warps for each in touches]) // machine.state.sample.block_warps
    _, numbers = np.unique(sectors // LINE_SECTORS, return_inverse=True)
    is_late = slots > np.median(slots)
    early, late = (np.bincount(numbers[half], minlength=numbers.max() + 1) for half in (~is_late, is_late))
    hits = np.minimum(early, late).max()
    beyond_chance = max(hits - 2 * np.sqrt(hits), 0)
    return float(2 * beyond_chance / len(sectors) / LINE_SECTORS)
