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
from dvfsmodel.model.base_time.split import Split
from dvfsmodel.model.learners import Learner, learner_from_dict
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.profile import Profile

LIBRARY_SCATTER = 0.2  # in log: by its shape alone, a library's kernel is this far from its operations' time
_SM_FRACTIONS = tuple(f"{unit}_utilisation" for unit in ("sm", "l1", "fp32", "fp64", "fp16", "tensor"))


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
        gap, is_blind = move.gap**2, np.isnan(move.dram_load)
        leaning = gap * np.fmax(move.dram_load, move.l2_load) * ~is_blind
        unexplained = (1 - np.fmax(move.arithmetic_load, move.dram_load)) ** 2
        is_same_sm, is_uncounted = 1 - move.is_other_sm, 1 - move.is_counted
        drivers = [
            np.ones_like(gap),
            leaning * is_same_sm,
            leaning * move.is_other_sm,
            gap * unexplained * is_uncounted * ~is_blind,
            gap * is_blind * move.reach**2,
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
    stored_learner: Mapping[str, Any] | None = None  # of what the split misses of DRAM's share

    @cached_property
    def _costs(self) -> dict[str, Floats]:
        return {kind: costs_from(named) for kind, named in self.costs.items()}

    @cached_property
    def _learner(self) -> Learner:
        return learner_from_dict(self.stored_learner or {})

    def features(self, move: Move) -> Floats:
        fixed_share = move.fixed_ms / (move.fixed_ms + move.running_ms)
        loads = move.dram_load, move.l2_load, move.sm_load, move.arithmetic_load, fixed_share
        caches = move.scattered, move.l2_hit_rate, move.spilled
        return np.array([self.split.dram_share(move), *loads, *caches, move.occupancy, move.counted_miss]).T

    def move(self, columns: Columns, source: Gpu, target: Gpu) -> Move:
        return self.split.without_idling(move_of(columns, source, target, self._costs))

    def time_ms(self, move: Move) -> Floats:
        moved_ms = move.fixed_ms + move.running_ms * self.split.factor(move)
        if self.stored_learner and move.is_learnable.any():
            moved_ms *= np.exp(self._learner.predict(self.features(move)) * move.gap * move.is_learnable)
        # Some of what the counts leave unexplained is the source card's own, and stays behind.
        weight = self.split.counted_weight / (1 + (move.counted_miss / self.split.counted_doubt) ** 2)
        weight *= np.where(move.is_counted, 1, 1 - 1 / (1 + (move.counted_miss / LIBRARY_SCATTER) ** 2))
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
            "learner": self.stored_learner,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        numbers = {"counted_weight": 0.0, **stored["split"]}  # older models have none
        split = Split(**{name: numbers[name] for name in Split._fields if name in numbers})
        errors = MoveErrors(**stored["errors"])
        return cls(stored["costs"], split, errors, stored["guess_errors"], stored.get("learner"))
