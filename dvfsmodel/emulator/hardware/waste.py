"""The lines of the source that ask more of the hardware than their work needs."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dvfsmodel.emulator.execution.bus import Site, Tally
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.hardware.caches import BufferTraffic
from dvfsmodel.emulator.hardware.streams import CACHED
from dvfsmodel.emulator.hardware.work import Work
from dvfsmodel.emulator.memory.regions import Region
from dvfsmodel.profiles.emulation import LineWaste
from dvfsmodel.profiles.profile import LINE_BYTES, SECTOR_BYTES, WARP_THREADS
from dvfsmodel.ptx.flow import BasicBlock
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.places import Places

_WASTEFUL = 1.4  # a row that starts off a sector's edge takes 1.25 times its size, which is no fault
_LINES_OF_A_KIND = 8
_BRANCHES = 64


def waste(
    machine: Machine, work: Work, traffic: dict[Region, BufferTraffic], places: Places
) -> tuple[LineWaste, ...]:
    totals: dict[tuple[str, str], Array] = defaultdict(lambda: np.zeros(6))
    for site, tally in work.tallies.items():
        kind, spent, needed = _cost(site, tally)
        if spent > _WASTEFUL * needed:
            passing = (
                traffic[site.region].l1_miss_ratio if site.kind in CACHED and site.region in traffic else 1
            )
            place = places.of(site.instruction.line) if site.instruction.line else "spilled registers"
            totals[kind, place] += (
                spent,
                needed,
                tally.requests,
                tally.lines,
                tally.wavefronts,
                passing * spent,
            )
    lines = [
        LineWaste(
            place=place, kind=kind, spent=spent, needed=needed, requests=requests, lines=looked_up,
            wavefronts=wavefronts, l2_share=passing / spent,
        )
        for (kind, place), amounts in totals.items()
        for spent, needed, requests, looked_up, wavefronts, passing in [amounts.tolist()]
    ]  # fmt: skip
    by_kind = defaultdict(list)
    for line in sorted(
        [*lines, *_divergence(machine, work, places)], key=lambda each: each.needed - each.spent
    ):
        by_kind[line.kind].append(line)
    return tuple(line for own in by_kind.values() for line in own[:_LINES_OF_A_KIND])


def _cost(site: Site, tally: Tally) -> tuple[str, float, float]:
    """Its kind, what it spends, and the least that would do."""
    is_atomic = site.kind in ("atomic", "increment")
    if site.kind in ("constant", "texture"):
        return "", 0, 0
    if site.region.kind == "shared":
        least = max(tally.requests, tally.bytes / LINE_BYTES)
        return "shared atomic" if is_atomic else "shared", tally.wavefronts, least
    if site.region.kind == "local":
        return "local", tally.sectors, 0
    if is_atomic:  # different warps contend too, which the passes of one do not show
        return "atomic", tally.passes, 0
    return (
        "store" if site.kind == "store" else "load",
        tally.sectors,
        max(tally.requests, tally.bytes / SECTOR_BYTES),
    )


def _divergence(machine: Machine, work: Work, places: Places) -> Iterator[LineWaste]:
    """The branches that split warps, each with the instructions that it decides and no worse one does."""
    weights = machine.state.sample.warp_weights
    splits = {block: float(counts @ weights) for block, counts in machine.splits.items()}
    most = max(splits.values(), default=0)
    often = [
        block for block in sorted(splits, key=splits.__getitem__)[-_BRANCHES:] if splits[block] > most / 50
    ]
    flows = {block: flow for flow in work.program.flows.values() for block in flow.blocks}
    regions = {
        block: [each for each in flows[block].decided_by(block) if work.runs.get(each)] for block in often
    }
    claimed: set[BasicBlock] = set()
    totals: dict[str, Array] = defaultdict(lambda: np.zeros(2))
    for branch in sorted(regions, key=lambda block: -len(regions[block])):
        own = [each for each in regions[branch] if each not in claimed]
        claimed.update(own)
        active = (float(machine.threads[each] @ weights) / WARP_THREADS / work.runs[each] for each in own)
        issued = np.array([work.instructions[each] for each in own])
        totals[places.of(branch.instructions[-1].line)] += issued.sum(), issued @ list(active)
    for place, (spent, needed) in totals.items():
        if spent > _WASTEFUL * needed:
            yield LineWaste(place=place, kind="branch", spent=float(spent), needed=float(needed))
