"""From a profile to its time curve: physics pooled over all cards, adjusted to one, and then corrected."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.curves.time_error import FIRST_REFIT, NEWEST_REFIT
from dvfsmodel.curves.time_formula import within_limits
from dvfsmodel.curves.time_timings import Timings
from dvfsmodel.model.holdout import held_out_in_turn
from dvfsmodel.model.prior import Prior
from dvfsmodel.model.response import error_fitting, errors, physics
from dvfsmodel.model.response.correction import Correction, trust_by_level
from dvfsmodel.model.response.examples import Examples, examples_of, joined
from dvfsmodel.model.response.fitting import adjusted
from dvfsmodel.model.response.signals import Signals, signals
from dvfsmodel.model.response.sweeps import CLOCKS, coverage_of, sweeps_of
from dvfsmodel.model.response.waits import waiting_shares, with_waiting
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns, Floats, first_known
from dvfsmodel.profiles.elementwise import maximum
from dvfsmodel.profiles.profile import Profile

PART = "response"
MIN_LEARNER_FAMILIES = 8  # with fewer, no hold-out could tell a learner's gain from chance
NINETY_FIVE_PERCENT = 1.96  # standard deviations
_POOLED_CORRECTIONS: WeakKeyDictionary[Prior, Correction] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class ClockResponse:
    parameters: Floats  # of the physics, as (parameters, levels)
    error_coefficients: Floats  # likewise
    corrections: tuple[Correction, ...]  # the one of all cards, then the one that was trained on this card
    carried_over: tuple[str, ...]  # the clocks that the card's own data did not sweep
    core_range_mhz: tuple[float, float]
    mem_range_mhz: tuple[float, float]
    refit: float = NEWEST_REFIT

    @classmethod
    def of(cls, prior: Prior, gpu: Gpu) -> "ClockResponse":
        """What all cards say together, with this card's generation and its own adjustment."""
        parameters = sum(physics.from_named(layer["parameters"]) for layer in prior.layers(gpu) if layer)
        known = coverage_of([], gpu) | prior.of(gpu)
        is_trusted = known["correction"] and any(known["trust"])
        if is_trusted and prior not in _POOLED_CORRECTIONS:
            _POOLED_CORRECTIONS[prior] = Correction.from_dict(known["correction"])
        corrections = (replace(_POOLED_CORRECTIONS[prior], trust=known["trust"]),) if is_trusted else ()
        coefficients = errors.from_named(known["errors"])
        if gpu.is_guess:
            coefficients = errors.for_guessed_card(coefficients, prior)
        return cls(np.asarray(parameters), coefficients, corrections, *_coverage(known))

    @classmethod
    def fit(cls, workloads: Sequence[Profile], gpu: Gpu, settings: Settings) -> "ClockResponse":
        """The prior's response, moved toward the card's own sweeps."""
        prior = settings.prior(PART)
        start = cls.of(prior, gpu)
        sweeps = sweeps_of([each for each in workloads if each.synthetic or settings.synthetic != "only"])
        if not sweeps:
            return start
        stages = [each.without_padding() for each in _stages(sweeps, gpu, settings)]
        examples, trained = stages[-1], start._moved(stages)
        # No fold could hold out a family that this card's own layer has seen, so folds then do without it.
        if np.isin(examples.family, prior.of(gpu).get("families", ())).mean() > 0.5:
            start = replace(start, parameters=physics.from_named(prior.shared["parameters"]))
        shapes, steps = start._moved(stages[:-1])._out_of_fold(examples, settings)
        corrections, trust = trained.corrections, trust_by_level(examples, shapes, steps)
        if trust.any():
            learnt = Correction.fit(examples, trained.shapes(examples.seen), settings)
            corrections += (replace(learnt, trust=tuple(trust.tolist())),)
        shapes = within_limits(shapes + trust[examples.seen.level] * steps)
        # This machine's faulty rows are what its next ones will be like.
        every_row = examples._replace(emphasis=np.ones_like(examples.emphasis))
        coefficients = error_fitting.scaled(
            start.error_coefficients, every_row, shapes, earlier=len(prior.families)
        )
        if all(each.synthetic for each in sweeps):  # they vary less than real kernels, so they narrow nothing
            coefficients = np.maximum(coefficients, start.error_coefficients)
        covered = coverage_of(sweeps, gpu, prior.cards.get(gpu.name))
        return cls(trained.parameters, coefficients, corrections, *_coverage(covered))

    def shapes(self, seen: Signals) -> Floats:
        by_physics = physics.shapes(self.parameters[:, seen.level], seen)
        return reduce(
            lambda shapes, each: within_limits(shapes + each.steps(seen, shapes)),
            self.corrections,
            by_physics,
        )

    def predict(self, columns: Columns, gpu: Gpu, base_log_error: Floats) -> TimeCurve:
        """Each profile has clocks and a time, whose 90% half-width is `base_log_error`: 0 if measured."""
        seen = signals(columns, gpu)
        shapes = self.shapes(seen)
        coefficients, mem_is_swept = self.error_coefficients[:, seen.level], "mem" not in self.carried_over
        error = errors.prior_error_of(coefficients, seen, shapes, mem_is_swept)
        waiting, own = waiting_shares(columns, gpu), _timings(columns)
        factor = errors.widening(coefficients, base_log_error) * (1 - waiting)
        knee, core, mem = (factor * slope for slope in error[:3])
        error = error._replace(knee=knee, core=core, mem=mem, refit=columns.full(self.refit))
        curves = TimeCurve.through(columns, base_log_error, with_waiting(shapes, waiting), error, own)
        counts, rows = columns.every_row
        if len(rows) == len(columns):
            return curves
        table, kernels = np.array(_timings(rows)), np.arange(len(counts)).repeat(counts)
        # The curve holds one of the profile's own timings already, and that one needs no fit by itself.
        table[Timings._fields.index("repeats"), counts.cumsum() - counts] -= 1
        is_new = (table[:-1] > 0).all(axis=0) & (counts > 1)[kernels]
        return curves.with_timings(kernels[is_new], table[:, is_new]) if is_new.any() else curves

    def to_dict(self) -> dict[str, Any]:
        return {
            "parameters": physics.named(self.parameters),
            "errors": errors.named(self.error_coefficients),
            "carried_over": self.carried_over,
            "core_range_mhz": self.core_range_mhz,
            "mem_range_mhz": self.mem_range_mhz,
            "refit": self.refit,
            "corrections": [each.to_dict() for each in self.corrections],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "ClockResponse":
        numbers = physics.from_named(stored["parameters"]), errors.from_named(stored["errors"])
        corrections = tuple(map(Correction.from_dict, stored["corrections"]))
        return cls(*numbers, corrections, *(*_coverage(stored), stored.get("refit", FIRST_REFIT)))

    def _moved(self, stages: Sequence[Examples]) -> "ClockResponse":
        return replace(self, parameters=reduce(adjusted, stages, self.parameters))

    def _out_of_fold(self, examples: Examples, settings: Settings) -> tuple[Floats, Floats]:
        """Each example's shape after training on other families, and the step that a learner adds to it."""
        shapes = self.shapes(examples.seen)
        steps = np.zeros_like(shapes)
        for held in held_out_in_turn(examples.family):
            kept, seen = examples.take(~held), examples.take(held).seen
            moved = self._moved([kept])
            shapes[:, held] = moved.shapes(seen)
            if len(set(examples.family)) >= MIN_LEARNER_FAMILIES:
                steps[:, held] = Correction.fit(kept, moved.shapes(kept.seen), settings).steps(
                    seen, shapes[:, held]
                )
        return shapes, steps


def _coverage(stored: Mapping[str, Any]) -> Any:
    return (tuple(stored[name]) for name in ("carried_over", *(f"{clock}_range_mhz" for clock in CLOCKS)))


def _timings(rows: Columns) -> Timings:
    error_of_mean = first_known(rows.time_ci_ms / rows.time_ms, 0.0) / NINETY_FIVE_PERCENT
    variance = error_of_mean**2 * maximum(rows.repeats - 1, 1)
    return Timings(rows.core_mhz, rows.mem_mhz, rows.time_ms, rows.repeats, variance)


def _stages(sweeps: Sequence[Profile], gpu: Gpu, settings: Settings) -> list[Examples]:
    """What to learn from, in turn. Mixed in, synthetic kernels never outweigh the real ones."""
    kinds = [kind for synthetic in (True, False) if (kind := [s for s in sweeps if s.synthetic == synthetic])]
    stages = [examples_of(kind, gpu) for kind in kinds]
    if len(stages) < 2 or settings.synthetic == "pretrain":
        return stages
    return [joined([stages[0].weighted(min(1, len(kinds[1]) / len(kinds[0]))), stages[1]])]
