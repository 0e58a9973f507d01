"""How a measured time is split among DRAM, L2 and the SMs, so that each share can move by its own rate."""

from typing import NamedTuple

import numpy as np

from dvfsmodel.model.base_time.amounts import known
from dvfsmodel.model.base_time.move import Move
from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.profiles.elementwise import clip

USUAL_OCCUPANCY = 0.7  # where the profile does not say
LEAST_CLOCK = 0.6  # of an inferred one: as far as such an inference can plausibly be off


class Split(NamedTuple):
    """A fit starts from these."""

    overlap: float = 4.0  # the exponent of the smooth maximum of the three
    full_dram_load: float = 1.0  # at this load, each is the whole limit
    full_l2_load: float = 1.0
    full_sm_load: float = 0.8
    full_tensor_load: float = 0.75  # tensor cores wait for their operands well before their peak
    usual_sm_load: float = 0.3  # where the profile does not say
    blind_dram_share: float = 0.2  # in log time, of a long launch that tells nothing of DRAM
    queueing: float = 0.5  # the pressure on DRAM at which half of the waiting is in its queues, with idle SMs
    queueing_per_sm_load: float = 10.0
    queue_slack: float = 0.03  # keeps the pressure finite at full load
    capacity_exponent: float = 0.4  # time against the size of L2, for data that it nearly holds
    nearly_held: float = 0.25  # what such data spills, over that size
    scattered_capacity_exponent: float = 0.3  # likewise for scattered reads of which half hit
    scattered_load: float = 0.5  # how much more scattered sectors load DRAM than their bytes do
    counted_weight: float = 0.4  # between unlike SMs: of the counts' own estimate, against the moved time
    counted_doubt: float = 0.7  # if that estimate missed the source by this much, its weight is halved

    def factor(self, move: Move) -> Floats:
        """How many times longer the launches run on the target."""
        terms, queued = self._terms(move)
        waiting_factor = move.sm_factor * (move.dram_factor / move.sm_factor) ** queued
        factors = np.array([move.dram_factor, move.l2_factor, move.sm_factor, waiting_factor])
        factor = (terms * factors**self.overlap).sum(axis=0) ** (1 / self.overlap)
        blind = move.sm_factor * (move.dram_factor / move.sm_factor) ** self._blind_share(move)
        return np.where(np.isnan(move.dram_load), blind, factor * self._capacity(move))

    def without_idling(self, move: Move) -> Move:
        """Waiting draws little power. So arithmetic that a limit held, and that seems idle, ran slower still.

        Between cards with one kind of SM, an error in that clock returns when the target's limit acts.
        """
        full_load = np.where(move.is_tensor, self.full_tensor_load, 1)  # plain arithmetic can fill its pipe
        busy = np.fmax(move.sm_load / full_load, move.dram_load / self.full_dram_load)
        is_doubtful = (move.is_held * move.is_other_sm > 0) & (move.arithmetic_load > LEAST_CLOCK / 2)
        clock = np.where(is_doubtful, clip(busy, LEAST_CLOCK, 1), 1)
        loads = {name: getattr(move, name) / clock for name in ("sm_load", "l2_load", "arithmetic_load")}
        return move._replace(sm_factor=move.sm_factor * clock, l2_factor=move.l2_factor * clock, **loads)

    def dram_share(self, move: Move) -> Floats:
        """In log time, for a small change of its rate."""
        terms, queued = self._terms(move)
        return np.where(np.isnan(move.dram_load), self._blind_share(move), terms[0] + queued * terms[-1])

    def _blind_share(self, move: Move) -> Floats:
        return self.blind_dram_share * np.sqrt(move.reach)

    def _terms(self, move: Move) -> tuple[Floats, Floats]:
        """The shares of DRAM, L2, the SMs and waiting in the smooth maximum, and DRAM's share of the last."""
        dram = np.minimum(known(move.dram_load) * (1 + self.scattered_load * move.scattered), 1)
        sm = first_known(move.sm_load, self.usual_sm_load)
        full_sm_load = np.where(move.is_tensor, self.full_tensor_load, self.full_sm_load)
        loads = [dram / self.full_dram_load, move.l2_load / self.full_l2_load, sm / full_sm_load]
        busy = np.minimum(loads, 1) ** self.overlap
        terms = np.vstack([busy, np.maximum(1 - busy.sum(axis=0), 0)])
        # Warps wait in DRAM's queues if it is near full and they have little else to do, else for latency.
        pressure = first_known(move.occupancy, USUAL_OCCUPANCY) * dram / (1 + self.queue_slack - dram)
        return terms / terms.sum(axis=0), pressure / (
            pressure + self.queueing + self.queueing_per_sm_load * sm
        )

    def _capacity(self, move: Move) -> Floats:
        """A repeated launch whose data partly stays in L2 feels its size, unless the SMs hide the misses."""
        nearness = known(np.exp(-(np.log(np.fmax(move.spilled, 1e-9) / self.nearly_held) ** 2) / 2))
        idle = known(clip(1 - 1.5 * move.sm_load, 0, 1))
        exponent = self.capacity_exponent * nearness * np.fmax(np.minimum(3 * move.dram_load, 1), idle)
        partly_held = 4 * move.l2_hit_rate * (1 - move.l2_hit_rate)
        exponent += self.scattered_capacity_exponent * move.scattered * partly_held * idle
        return np.asarray(clip(move.l2_size_ratio, 0.5, 2) ** exponent)
