"""What a profile shows to be wrong with a kernel's code, in an engineer's words."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce

from dvfsmodel.answers import mending
from dvfsmodel.answers.launch_faults import DIVERGENT, filled_share, launch_faults
from dvfsmodel.answers.mending import Fault
from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.profiles.emulation import LineWaste
from dvfsmodel.profiles.profile import SECTOR_BYTES, WARP_THREADS, Profile

# Counters do not give an access's width. A whole warp's widest takes this much without any fault.
_WIDEST_SECTORS, _WIDEST_WAVEFRONTS = 16, 4
_WORD_SECTORS = 4
_FLAGRANT = 3.5  # times what is needed
_CONTENDED = 1000  # updates of one sector
_ADVICE = {
    "load": "Have neighbouring threads read neighbouring addresses.",
    "store": "Have neighbouring threads write neighbouring addresses, by way of shared memory if need be.",
    "shared": "Pad the array's rows, or swizzle its index.",
    "shared atomic": "Give each warp its own copy, or combine within the warp first.",
    "atomic": "Combine within the block first, and update once.",
    "local": "Index small arrays by constants, or allow more registers.",
    "branch": "Group the threads that take the same path.",
}


def faults_of(profile: Profile, gpu: Gpu) -> list[Fault]:
    by_kind = defaultdict(list)
    for waste in profile.emulation.waste if profile.emulation else _counted_waste(profile):
        by_kind[waste.kind].append(waste)
    if profile.emulation and profile.emulation.same_address_atomics < _CONTENDED:
        by_kind.pop("atomic", None)
    return [*(_wasteful(profile, lines) for lines in by_kind.values()), *launch_faults(profile, gpu)]


def _counted_waste(profile: Profile) -> Iterator[LineWaste]:
    for kind in "load", "store":
        sectors, requests = (
            getattr(profile, f"global_{kind}_{name}") for name in ("sectors", "instructions")
        )
        if requests and (sectors or 0) > 1.05 * _WIDEST_SECTORS * requests:
            passed = getattr(profile, "l2_read_bytes" if kind == "load" else "l2_write_bytes")
            l2_share = min(passed / SECTOR_BYTES / sectors, 1) if passed else 1
            yield LineWaste(
                place="",
                kind=kind,
                spent=sectors,
                needed=_WORD_SECTORS * requests,
                requests=requests,
                l2_share=l2_share,
            )
    wavefronts, requests = profile.shared_wavefronts or 0, profile.shared_instructions
    if requests and wavefronts > 1.2 * _WIDEST_WAVEFRONTS * requests:
        yield LineWaste(place="", kind="shared", spent=wavefronts, needed=requests, requests=requests)
    if 0 < (active := profile.warp_efficiency or 1) < DIVERGENT * filled_share(profile):
        spent = profile.warp_instructions or 1
        yield LineWaste(place="", kind="branch", spent=spent, needed=spent * active / filled_share(profile))


def _wasteful(profile: Profile, lines: list[LineWaste]) -> Fault:
    worst = lines[0]
    at = f" at {_places(lines)}" if worst.place else ""
    times, requests = worst.spent / (worst.needed or 1), worst.requests or 1
    enough = f"{worst.needed / requests:.3g} would do" + " for four-byte words" * (not at)
    sectors = f"a warp touches {worst.spent / requests:.3g} sectors where {enough}"
    conflict = f"A {times:.0f}-way bank conflict in shared memory{at}"
    texts = {
        "load": f"Uncoalesced loads{at}: {sectors}",
        "store": f"Uncoalesced stores{at}: {sectors}",
        "shared": conflict
        if at
        else f"Bank conflicts: a shared-memory access takes {times:.3g} passes on average",
        "shared atomic": f"Contended atomics in shared memory{at}: each takes {times:.3g} passes",
        "atomic": f"Contended atomics{at}: many threads update the same address",
        "local": f"Local memory{at}: spilled registers, or an array with a changing index",
        "branch": f"Divergence{at}: {WARP_THREADS / times:.0f} of a warp's {WARP_THREADS} threads are active",
    }
    is_flagrant = worst.kind in ("load", "store", "shared") and times > _FLAGRANT
    is_flagrant &= sum(line.spent for line in lines) > _traffic(profile) / 5
    is_flagrant |= (
        worst.kind == "branch" and worst.spent - worst.needed > (profile.warp_instructions or 1) / 3
    )
    return Fault(
        texts[worst.kind] + ".", _ADVICE[worst.kind], reduce(mending.without, lines, profile), is_flagrant
    )


def _places(lines: list[LineWaste]) -> str:
    places = [line.place for line in lines]
    *first, last = places if len(places) <= 3 else [*places[:2], f"{len(places) - 2} more lines"]
    return f"{', '.join(first)} and {last}" if first else last


def _traffic(profile: Profile) -> float:
    return sum(
        each or 0
        for each in (profile.global_load_sectors, profile.global_store_sectors, profile.shared_wavefronts)
    )
