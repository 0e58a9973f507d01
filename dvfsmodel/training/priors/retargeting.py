"""Fitting how a time moves between cards, to the launches that were timed on two of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import permutations
from math import isclose, log
from typing import Any, NamedTuple

import numpy as np

from dvfsmodel.catalogue.guess import nearest_gpu
from dvfsmodel.catalogue.shipped import shipped_gpus
from dvfsmodel.datasets.families import family
from dvfsmodel.model.base_time.estimator import GBDT
from dvfsmodel.model.base_time.examples import (
    counted_examples,
    default_row,
    launch_key,
    ran_by_default,
    weights_of,
)
from dvfsmodel.model.base_time.fitting import fit_robustly, log_slopes
from dvfsmodel.model.base_time.move import Move
from dvfsmodel.model.base_time.retarget import MoveErrors, Retargeting
from dvfsmodel.model.base_time.split import Split
from dvfsmodel.model.calibration import COVERAGE, trust
from dvfsmodel.model.learners import fit_learner, learner_from_dict
from dvfsmodel.model.prior import Prior
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile
from dvfsmodel.training.priors.building import Trial
from dvfsmodel.training.priors.error_terms import fitted_terms
from dvfsmodel.training.priors.sources import Source

NOISE = 0.05  # a miss in log time beyond which a kernel is taken to do something that the split lacks
LEEWAY = 0.3  # how far, in log, a fit may move each of the split's numbers on weak evidence
MOVE_GBDT = GBDT | {
    "huber_slope": 0.05,
    "trees": 80,
    "max_depth": 4,
    "learning_rate": 0.08,
    "colsample_bynode": 0.4,
}
_SAME_WORK = {"warps": 0.0, "fp32_flops": 0.1, "warp_instructions": 0.5}  # how far each count may differ
_SHARES = tuple(name for name in NUMERIC_FIELDS if name.endswith("_utilisation"))


def _keeping(*names: str) -> Callable[[Profile], Profile]:
    kept = ("kernel", "synthetic", "time_ms", "core_mhz", "mem_mhz", *names)
    return lambda profile: Profile(**{name: getattr(profile, name) for name in kept})


# What other inputs would tell of the same launch: Nsight Compute's defaults, a trace with shapes, a timer.
with_utilisations_only = _keeping(*_SHARES, "occupancy", "grid", "block")
with_operations_only = _keeping("dram_bytes", "fp32_flops", "fp64_flops", "fp16_flops", "tensor_flops")
with_time_only = _keeping()
_VIEWS = (lambda profile: profile, with_utilisations_only, with_operations_only, with_time_only)


class Pairs(NamedTuple):
    move: Move
    measured_ms: Floats  # on the target
    weights: Floats
    is_real: Floats
    families: Floats

    def misses(self, retargeting: Retargeting) -> Floats:
        return np.log(self.measured_ms / retargeting.time_ms(self.move))


def fit(sources: Sequence[Source], costs: Mapping[str, Any]) -> dict[str, Any]:
    fitted = Retargeting(costs, Split(), MoveErrors(), _guess_errors())
    if pairs := _joined([*_pairs(sources, fitted)]):
        # Only between cards with one kind of SM does a miss tell of the split, and not of other code.
        is_other_sm, is_informed = pairs.move.is_other_sm, ~np.isnan(pairs.move.dram_load)
        is_blend = np.array([name.startswith("counted_") for name in Split._fields])
        fitted = _refitted(
            fitted, pairs, pairs.weights * (1 - is_other_sm) * is_informed / len(_VIEWS), ~is_blend
        )
        fitted = _refitted(fitted, pairs, pairs.weights * is_other_sm * pairs.move.is_counted, is_blend)
        if (is_learnable := pairs.move.is_learnable > 0).any():
            rows = fitted.features(pairs.move), pairs.misses(fitted) / pairs.move.gap, pairs.weights
            features, shares, weights = (each[is_learnable] for each in rows)
            learner = fit_learner("gbdt", features, shares, weights=weights, gbdt=MOVE_GBDT)
            fitted = replace(fitted, stored_learner=learner.to_dict())
    return fitted.to_dict()


def _refitted(start: Retargeting, pairs: Pairs, weights: Floats, is_free: Any) -> Retargeting:
    def log_time(numbers: Floats) -> Floats:
        return np.log(replace(start, split=Split(*numbers)).time_ms(pairs.move))

    slopes = partial(log_slopes, log_time, places=range(len(is_free)))
    measured, leeways = np.log(pairs.measured_ms), LEEWAY * is_free
    numbers = fit_robustly(log_time, slopes, measured, weights, np.array(start.split), leeways, NOISE)
    return replace(start, split=Split(*numbers.tolist()))


def calibrated(prior: Prior, trials: Sequence[Trial]) -> dict[str, Any]:
    fitted = Retargeting.from_dict(prior.shared["retargeting"])
    inner = [(Retargeting.from_dict(trial.prior.shared["retargeting"]), trial.held_out) for trial in trials]
    batches = [(pairs, each) for each, held_out in inner for pairs in _pairs(held_out, each)]
    if not (pairs := _joined([pairs for pairs, _ in batches])):
        return fitted.to_dict()
    physical = np.hstack([some.misses(replace(each, stored_learner=None)) for some, each in batches])
    corrections = physical - np.hstack([some.misses(each) for some, each in batches])
    share = trust(physical, corrections, pairs.families, pairs.weights * pairs.move.is_learnable)
    if stored := fitted.stored_learner:
        trusted = learner_from_dict(stored).scaled(share).to_dict() if share else None
        fitted = replace(fitted, stored_learner=trusted)
    misses, errors = physical - share * corrections, MoveErrors()
    # Real kernels set the widths. Those on unlike cards fill no pipe, so synthetic ones help to shape them.
    is_other, is_real = pairs.move.is_other_sm > 0, pairs.is_real == pairs.is_real.any()
    is_counted, is_blind = pairs.move.is_counted > 0, np.isnan(pairs.move.dram_load)
    for terms, among in (
        (("always", "share"), ~is_other & is_counted),
        (("uncounted_share",), ~is_other & ~is_counted & ~is_blind),
        (("blind_share",), ~is_other & is_blind),
        (("other_sm", "other_share", "unexplained"), is_other & is_counted),
        (("uncounted",), is_other & ~is_counted),
    ):
        weights = pairs.weights * among * (is_real | is_other), pairs.weights * among * is_real
        errors = fitted_terms(
            errors, terms, lambda each: each.of(pairs.move), misses, pairs.families, *weights
        )
    return replace(fitted, errors=errors).to_dict()


def _pairs(sources: Sequence[Source], retargeting: Retargeting) -> Iterator[Pairs]:
    """Each launch with counters that another card timed too, in each view."""
    for here, there in permutations(sources, 2):
        if here.gpu.name == there.gpu.name:
            continue
        rows = (default_row(workload, there.gpu) for workload in there.workloads)
        truth = {launch_key(row): row for row in rows if row and ran_by_default(row, there.gpu)}
        kernels = [
            kernel
            for kernel in counted_examples(here.workloads, here.gpu)
            if launch_key(kernel) in truth and _is_same_work(kernel, truth[launch_key(kernel)])
        ]
        for view in _VIEWS if kernels else ():
            yield Pairs(
                retargeting.move(Columns([*map(view, kernels)]), here.gpu, there.gpu),
                np.array([truth[launch_key(kernel)].time_ms for kernel in kernels]),
                weights_of(kernels),
                np.array([not kernel.synthetic for kernel in kernels]),
                np.array([family(kernel.kernel) for kernel in kernels]),
            )


def _is_same_work(one: Profile, other: Profile) -> bool:
    """The public sets give one name to other inputs on other cards."""
    counts = ((getattr(one, name), getattr(other, name), gap) for name, gap in _SAME_WORK.items())
    return all(None in pair or isclose(*pair, rel_tol=gap) for *pair, gap in counts)


def _joined(batches: Sequence[Pairs]) -> Pairs | None:
    if not batches:
        return None
    moves, *others = zip(*batches, strict=True)
    return Pairs(Move.joined(list(moves)), *map(np.hstack, others))


@cache
def _guess_errors() -> dict[str, float]:
    """How far each catalogue card's figure is from that of the nearest other card, for nine cards in ten."""
    errors = {}
    for figure, known in ("bus_bits", ("sms",)), ("sms", ()):
        misses = []
        for gpu in shipped_gpus():
            facts = {name: getattr(gpu, name) for name in ("compute_capability", "default_mem_mhz", *known)}
            like = nearest_gpu("", [other for other in shipped_gpus() if other is not gpu], **facts)
            misses.append(abs(log(getattr(gpu, figure) / getattr(like, figure))))
        errors[figure] = float(np.quantile(misses, COVERAGE))
    return errors
