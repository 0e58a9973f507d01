"""A time measured on one card, moved to another: DRAM's, L2's and the SMs' shares each by their own rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.activity import placed
from dvfsmodel.model.base_time.costs import costs_from
from dvfsmodel.model.base_time.errors import guess_variance
from dvfsmodel.model.base_time.move import Move, move_of
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.profile import Profile

LEAST_CLOCK = 0.6  # of an inferred one: as far as such an inference can plausibly be off
_SM_FRACTIONS = tuple(f"{unit}_utilisation" for unit in ("sm", "l1", "fp32", "fp64", "fp16", "tensor"))


class Split(NamedTuple):
    """How a time is split among DRAM, L2 and the SMs. A fit starts from these."""

    overlap: float = 4.0  # the exponent of the smooth maximum of the three
    full_dram_load: float = 1.0  # at this load, each is the whole limit
    full_l2_load: float = 1.0
    full_sm_load: float = 0.8
    usual_sm_load: float = 0.3  # where the profile does not say
    usual_occupancy: float = 0.7
    blind_dram_share: float = 0.2  # in log time, of a kernel that tells nothing of DRAM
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
        blind = move.sm_factor * (move.dram_factor / move.sm_factor) ** self.blind_dram_share
        return np.where(np.isnan(move.dram_load), blind, factor * self._capacity(move))

    def without_idling(self, move: Move) -> Move:
        """Waiting draws little power. So arithmetic that a limit held, and that seems idle, ran slower still.

        Between cards with one kind of SM, an error in that clock returns when the target's limit acts.
        """
        # Plain arithmetic can fill its pipe. Tensor cores wait for their operands well before that.
        full_load = np.where(move.is_tensor, self.full_sm_load, 1)
        busy = np.fmax(move.sm_load / full_load, move.dram_load / self.full_dram_load)
        is_doubtful = (move.is_held * move.is_other_sm > 0) & (move.arithmetic_load > LEAST_CLOCK / 2)
        clock = np.where(is_doubtful, busy.clip(LEAST_CLOCK, 1), 1)
        loads = {name: getattr(move, name) / clock for name in ("sm_load", "l2_load", "arithmetic_load")}
        return move._replace(sm_factor=move.sm_factor * clock, l2_factor=move.l2_factor * clock, **loads)

    def dram_share(self, move: Move) -> Floats:
        """In log time, for a small change of its rate."""
        terms, queued = self._terms(move)
        return np.where(np.isnan(move.dram_load), self.blind_dram_share, terms[0] + queued * terms[-1])

    def _terms(self, move: Move) -> tuple[Floats, Floats]:
        """The shares of DRAM, L2, the SMs and waiting in the smooth maximum, and DRAM's share of the last."""
        dram = np.minimum(np.nan_to_num(move.dram_load) * (1 + self.scattered_load * move.scattered), 1)
        sm = first_known(move.sm_load, self.usual_sm_load)
        loads = [dram / self.full_dram_load, move.l2_load / self.full_l2_load, sm / self.full_sm_load]
        busy = np.minimum(loads, 1) ** self.overlap
        terms = np.vstack([busy, np.maximum(1 - busy.sum(axis=0), 0)])
        # Warps wait in DRAM's queues if it is near full and they have little else to do, else for latency.
        pressure = first_known(move.occupancy, self.usual_occupancy) * dram / (1 + self.queue_slack - dram)
        return terms / terms.sum(axis=0), pressure / (
            pressure + self.queueing + self.queueing_per_sm_load * sm
        )

    def _capacity(self, move: Move) -> Floats:
        """A repeated launch whose data partly stays in L2 feels its size, unless the SMs hide the misses."""
        nearness = np.nan_to_num(np.exp(-(np.log(np.fmax(move.spilled, 1e-9) / self.nearly_held) ** 2) / 2))
        idle = np.nan_to_num(np.clip(1 - 1.5 * move.sm_load, 0, 1))
        exponent = self.capacity_exponent * nearness * np.fmax(np.minimum(3 * move.dram_load, 1), idle)
        partly_held = 4 * move.l2_hit_rate * (1 - move.l2_hit_rate)
        exponent += self.scattered_capacity_exponent * move.scattered * partly_held * idle
        return np.asarray(np.clip(move.l2_size_ratio, 0.5, 2) ** exponent)


class MoveErrors(NamedTuple):
    """Half-widths of the 90% interval in log time, which add in quadrature. Calibration starts from these."""

    always: float = 0.03
    # These four are parts of the gap between DRAM's factor and the SMs'.
    share: float = 0.4  # for a kernel that leans on memory
    other_share: float = 0.2  # in its place, between unlike SMs
    uncounted_share: float = 0.2  # for one whose instructions were not counted, as far as DRAM is not full
    blind_share: float = 0.7  # for one that tells nothing of DRAM
    other_sm: float = 0.2  # another kind of SM: other code, other caches
    unexplained: float = 0.4  # likewise, for the time that neither arithmetic nor DRAM accounts for
    uncounted: float = 0.4  # more of that, where instructions were not counted

    def of(self, move: Move) -> Floats:
        gap, is_blind = np.log(move.dram_factor / move.sm_factor) ** 2, np.isnan(move.dram_load)
        leaning = gap * np.fmax(move.dram_load, move.l2_load) * ~is_blind
        unexplained = (1 - np.fmax(move.arithmetic_load, move.dram_load)) ** 2
        is_same_sm, is_uncounted = 1 - move.is_other_sm, 1 - move.is_counted
        drivers = [
            np.ones_like(gap),
            leaning * is_same_sm,
            leaning * move.is_other_sm,
            gap * unexplained * is_uncounted * ~is_blind,
            gap * is_blind,
            move.is_other_sm,
            unexplained * move.is_other_sm,
            unexplained * move.is_other_sm * is_uncounted,
        ]
        return np.asarray(np.sqrt(np.square(self) @ drivers))


@dataclass(frozen=True, eq=False)
class Retargeting:
    costs: Mapping[str, Mapping[str, float]]  # by kind of counts, for both cards alike
    split: Split
    errors: MoveErrors
    guess_errors: Mapping[str, float]  # of a card's guessed `bus_bits` and `sms`

    @cached_property
    def _costs(self) -> dict[str, Floats]:
        return {kind: costs_from(named) for kind, named in self.costs.items()}

    def move(self, columns: Columns, source: Gpu, target: Gpu) -> Move:
        return self.split.without_idling(move_of(columns, source, target, self._costs))

    def time_ms(self, move: Move) -> Floats:
        moved_ms = move.fixed_ms + move.running_ms * self.split.factor(move)
        # Some of what the counts leave unexplained is the source card's own, and stays behind.
        weight = self.split.counted_weight / (1 + (move.counted_miss / self.split.counted_doubt) ** 2)
        blended_ms = first_known(moved_ms * (move.counted_ms / moved_ms) ** weight, moved_ms)
        return np.maximum(blended_ms, move.least_ms)

    def moved(self, profiles: Sequence[Profile], source: Gpu, target: Gpu) -> tuple[list[Profile], Floats]:
        """Timed profiles of `source` as they would be on `target` at its default clocks, and the error."""
        columns = Columns(profiles)
        move = self.move(columns, source, target)
        time_ms = self.time_ms(move)

        speedup = columns.time_ms / time_ms
        scaled = dict.fromkeys(_SM_FRACTIONS, move.sm_factor)
        scaled |= {"dram_utilisation": move.dram_factor, "l2_utilisation": move.l2_factor}
        fields = {name: np.minimum(getattr(columns, name) * speedup * by, 1) for name, by in scaled.items()}
        cycles = speedup * first_known(columns.core_mhz, source.default_core_mhz) / target.default_core_mhz
        fields["ipc"] = np.minimum(columns.ipc * cycles * source.sms / target.sms, target.sm.issue_slots)
        fields["eligible_warps"] = columns.eligible_warps * speedup * move.sm_factor

        dram_share = self.split.dram_share(move)
        guessed = sum(guess_variance(gpu, dram_share, self.guess_errors) for gpu in (source, target))
        log_error = np.sqrt(self.errors.of(move) ** 2 + guessed)
        return placed(profiles, target, fields | {"time_ms": time_ms}), log_error

    def to_dict(self) -> dict[str, Any]:
        return {
            "costs": self.costs,
            "split": self.split._asdict(),
            "errors": self.errors._asdict(),
            "guess_errors": self.guess_errors,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        numbers = {"counted_weight": 0.0, **stored["split"]}  # older models have none
        split, errors = (
            Split(**{name: numbers[name] for name in Split._fields if name in numbers}),
            MoveErrors(**stored["errors"]),
        )
        return cls(stored["costs"], split, errors, stored["guess_errors"])
