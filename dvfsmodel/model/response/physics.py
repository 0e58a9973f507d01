"""From a profile's signals to its curve's shape, by parameters that all cards share and each adjusts."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from dvfsmodel.curves.time_formula import SHAPE, within_limits
from dvfsmodel.model.response.levels import ACTIVITY, TRAFFIC, Level
from dvfsmodel.model.response.signals import TYPICAL_OCCUPANCY, TYPICAL_WRITES, Signals
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.elementwise import clip, minimum, where

FIXED = 1e-4  # a standard deviation that lets nothing move
_NONE = -20.0  # the logarithm of a term that does nothing


class Parameter(NamedTuple):
    """A round physical guess, and the standard deviations by which data may move it."""

    guess: float
    for_all: float
    by_level: float
    by_card: float
    absent: float = 0.0  # what a stored model that is older than the parameter takes it for


PARAMETERS = {
    # Logarithms of how much longer each limit takes than the peak rate would.
    "dram": Parameter(0.15, 0.2, 0.2, 0.1),
    "dram_by_occupancy": Parameter(0, FIXED, 0.2, FIXED),
    "dram_by_writes": Parameter(0, 0.3, FIXED, 0.2),
    "fabric": Parameter(0, 0.3, 0.1, 0.3),
    "fabric_if_partitioned": Parameter(0, 0.5, FIXED, FIXED),
    "units": Parameter(0.1, 0.3, 0.5, 0.05),
    "core_by_occupancy": Parameter(0, 0.3, FIXED, 0.05),
    "issue_if_sharing": Parameter(0, 0.5, 0.3, 0.1),
    "fp64_if_few": Parameter(0.7, FIXED, FIXED, FIXED),
    "round_trips": Parameter(-1, 0.3, FIXED, 0.1, _NONE),  # to L2, which few warps cannot overlap
    # With nothing measured in the SMs: the logarithm of their load, and how far a guess at DRAM's is moved
    # from the card's balance to the usual share.
    "unseen_work": Parameter(-1, 0.5, 0.5, 0.3, _NONE),
    "guess_toward_usual": Parameter(0.7, 0.3, FIXED, FIXED),
    "prefetching_for_occupancy": Parameter(1, FIXED, FIXED, FIXED),  # how far the one makes up for the other
    # The log odds that a kernel's latency is spent waiting for DRAM.
    "waiting": Parameter(1, 2, 4, 0.3),
    "waiting_by_dram": Parameter(1.5, 0.3, 1, 0.05),
    "waiting_by_units": Parameter(-4, 1, 3, 0.1),
    "waiting_by_occupancy": Parameter(0, 2, 1, 0.1),
    "waiting_by_l2_excess": Parameter(0, 2, FIXED, 0.1),
    "waiting_by_writes": Parameter(0, FIXED, FIXED, FIXED),  # only older stored models have it
    "waiting_by_idle_sms": Parameter(0, 10, FIXED, 1),
    # Logarithms of the shares that no clock changes: of any kernel, its launch, and a job's serial host work.
    "fixed": Parameter(-4, 1, FIXED, 0.3),
    "launch_us": Parameter(0, 1, 2, 1),
    "host": Parameter(-1, 1, FIXED, 0.3),
    "host_by_activity": Parameter(-3, 2, FIXED, 0.3),
    "host_by_load": Parameter(0, 1, FIXED, 0.3),
    "host_without_activity": Parameter(0, FIXED, FIXED, FIXED, 1),  # 1 takes an unsampled job as fully active
    "serial": Parameter(-2, 1, 0.5, 0.2, _NONE),
    "serial_if_quiet": Parameter(4, 1, FIXED, 0.3),
    # The logarithm of the limit that a job's host sets, which overlaps the GPU's work.
    "host_limit": Parameter(-0.3, 0.5, 0.3, 0.2, _NONE),
    "host_limit_if_brief": Parameter(0.5, 0.5, 0.3, 0.3),
    "host_limit_by_load_if_brief": Parameter(-1.5, 1, 0.5, 0.5),
    "host_limit_by_idleness": Parameter(0.5, 1, FIXED, 0.3),
    # Logarithms of the formula's other numbers.
    "sharpness": Parameter(2.5, 0.2, 1.5, 0.1),
    "sharpness_if_program": Parameter(0, 0.5, 0.5, 0.2),
    "sharpness_by_idleness": Parameter(2, 1, FIXED, 0.3),
    "sharpness_by_fabric": Parameter(0, 1, 0.3, 0.3),
    "sharpness_by_occupancy": Parameter(1, 0.5, FIXED, 0.1),  # few warps leave one limit's waits exposed
    "sharpness_by_writes": Parameter(0, 1, FIXED, 0.1),  # no warp waits for a write
    "mem_exponent": Parameter(0, FIXED, FIXED, 0.15),  # a quirk of one card's memory, never carried over
}
GUESSES, FOR_ALL, BY_LEVEL, BY_CARD, _ = np.array(list(PARAMETERS.values())).T
BY_GENERATION = np.where(FOR_ALL + BY_LEVEL > 2 * FIXED, BY_CARD / 2, FIXED)
BY_TRAINING = np.maximum(BY_CARD, FOR_ALL / 6)  # a board's own data may also bend what cards share
USUAL_DRAM = 0.35
QUIET_LOAD = -1.0  # about a quarter of the rating at the top clock: little more than an idle card draws
_FLOOR = 0.002  # keeps the logarithm of an idle unit finite


def shapes(parameters: Floats, seen: Signals) -> Floats:
    """Parameters (len(PARAMETERS), ..., profiles) give shapes (8, ..., profiles)."""
    by = SimpleNamespace(**dict(zip(PARAMETERS, parameters, strict=True)))
    is_unseen, writing = seen.level > ACTIVITY, seen.writes**2
    # Time that DRAM is known to fill is neither the host's nor that of work which the profile does not show.
    unexplained = where(seen.level == TRAFFIC, clip(2 - 2.5 * seen.dram, 0, 1), is_unseen)
    sampled = seen.application * where(is_unseen, abs(by.host_without_activity), 1)
    unsampled = seen.program * unexplained
    moved = by.guess_toward_usual * (seen.level > TRAFFIC) * np.log(USUAL_DRAM / (seen.dram + _FLOOR))
    occupancy = seen.occupancy * (1 - by.prefetching_for_occupancy * seen.prefetching)
    log_dram = np.log(seen.dram + _FLOOR) + moved
    # Kernels that use shared memory at all also wait at barriers, and so cannot fill every issue slot.
    issue = seen.issue * np.exp(by.issue_if_sharing * seen.shared / (seen.shared + 0.05))
    fp64 = seen.fp64 * np.exp(by.fp64_if_few * seen.few_fp64_lanes)
    others = (
        _FLOOR,
        seen.arithmetic,
        seen.special,
        seen.shared,
        seen.texture,
        seen.l2,
        seen.l2 * np.exp(by.round_trips) / (occupancy + TYPICAL_OCCUPANCY + _FLOOR),
        unexplained * np.exp(by.unseen_work),
    )
    # An SM's units overlap, though not perfectly: they add up as cubes.
    units = np.exp(by.units) * np.cbrt(sum(share * share * share for share in (*others, issue, fp64)))
    fabric = (seen.fabric + _FLOOR) * np.exp(
        moved + by.fabric + by.fabric_if_partitioned * seen.partitioned_l2
    )
    of_units, of_fabric = ((units * units) ** 2) ** 2, ((fabric * fabric) ** 2) ** 2
    waiting = (
        by.waiting
        + by.waiting_by_dram * log_dram
        + by.waiting_by_units * units
        + by.waiting_by_occupancy * occupancy
        + by.waiting_by_l2_excess * seen.l2_excess
        + by.waiting_by_writes * writing
        + by.waiting_by_idle_sms * minimum(1 - seen.activity, 0.3) * (seen.level < ACTIVITY)
    )
    beyond_activity = (seen.load + 1 - seen.activity) * (
        seen.load != 0
    )  # power that activity does not explain
    fixed = (
        np.exp(by.fixed)
        + minimum(np.exp(by.launch_us) / seen.time_us, 1)
        + sampled
        * np.exp(by.host + by.host_by_activity * (seen.activity - 1) + by.host_by_load * beyond_activity)
        + unsampled * np.exp(by.serial + by.serial_if_quiet * clip((QUIET_LOAD - seen.load) / 0.2, 0, 1))
    )
    host = (
        by.host_limit
        + seen.brief * (by.host_limit_if_brief + by.host_limit_by_load_if_brief * seen.load)
        + by.host_limit_by_idleness * seen.idleness
    )
    shape = {
        "core": np.log(of_units + of_fabric) / 8 + by.core_by_occupancy * occupancy,
        "dram": log_dram + by.dram + by.dram_by_occupancy * occupancy + by.dram_by_writes * writing,
        "waiting": waiting,
        "fixed": np.log(fixed),
        "sharpness": by.sharpness
        + by.sharpness_if_program * (unsampled + sampled)
        + by.sharpness_by_idleness * unsampled * seen.idleness
        + by.sharpness_by_fabric * (of_fabric / (of_units + of_fabric) - 0.5)
        + by.sharpness_by_occupancy * occupancy
        + by.sharpness_by_writes * (seen.writes - TYPICAL_WRITES),
        "core_exponent": 0 * host,  # only timings can show that it is not 1
        "mem_exponent": by.mem_exponent,
        "host": host + np.log(unsampled + 1e-9),
    }
    return within_limits(np.array([shape[name] for name in SHAPE]))


def named(parameters: Floats) -> dict[str, list[float]]:
    """From (parameters, levels), as they are stored."""
    return dict(zip(PARAMETERS, parameters.tolist(), strict=True))


def from_named(stored: Mapping[str, list[float]]) -> Floats:
    return np.array([stored.get(name, [each.absent] * len(Level)) for name, each in PARAMETERS.items()])
