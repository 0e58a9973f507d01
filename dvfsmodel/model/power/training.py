"""One card's power model: the shipped prior, adjusted to the card's own measurements."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.curves.power_curve import NO_LIMIT
from dvfsmodel.datasets.families import family
from dvfsmodel.model.holdout import held_out_in_turn
from dvfsmodel.model.learners import fit_trusted
from dvfsmodel.model.power.correction import LEARNER_SETTINGS
from dvfsmodel.model.power.fitting import ON_ITS_OWN, fit_offsets
from dvfsmodel.model.power.limit import enforced_limit_w, rated_limit_w
from dvfsmodel.model.power.misses import LevelMisses, Misses
from dvfsmodel.model.power.physics import Physics
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.power.readings import table_of, with_readings
from dvfsmodel.model.power.running import TimeCurves, with_caps
from dvfsmodel.model.power.sample import Sample
from dvfsmodel.model.power.widths import calibrated
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.profile import Profile

LEARNER_KERNELS = 50  # with fewer, no gain of a learner can be told from chance
LOWER_KNEE = 0.7


def fit_power(
    workloads: Sequence[Profile], gpu: Gpu, settings: Settings, time_curves: TimeCurves
) -> PowerModel:
    """With no readings among the workloads, it is the shipped model of the card."""
    prior = settings.prior("power")
    model = PowerModel.of(prior, gpu)
    usable = learnable(workloads, gpu, settings)
    if not usable:
        return model
    if not prior.families.isdisjoint(family(each.kernel) for each in usable):
        model = replace(model, learners=())  # it may know these kernels, so its misses would prove nothing
    typical = model.typical.updated(usable, gpu)
    model = replace(model, typical=typical, limit_w=enforced_limit_w(gpu, table_of(usable)))
    if model.limit_w not in (rated_limit_w(gpu), NO_LIMIT):  # a plateau is what held kernels draw
        model = replace(model, physics=model.physics._replace(kernel_swing=0.0))
    sample = Sample.of(usable, gpu, model, time_curves)

    def fitted(knee_offset: float, part: Sample) -> tuple[PowerModel, float]:
        guess = np.array([model.physics])
        start = knee_offset * np.array([[name == "knee" for name in Physics._fields]])
        offsets, cost = fit_offsets([part], guess, np.ones((1, 1)), ON_ITS_OWN[None], start=start)
        return replace(model, physics=Physics(*(guess * np.exp(offsets))[0].tolist())), cost

    fits = {start: fitted(start, sample) for start in _knee_offsets(model, sample)}
    start = min(fits, key=lambda start: fits[start][1])
    unshown = tuple(each for each in model.carried_over if each not in sample.measured())
    whole = replace(fits[start][0], carried_over=unshown)
    folds = [
        Misses.of(fitted(start, sample.only(~held))[0], sample.only(held), gpu, time_curves)
        for held in held_out_in_turn(family(each.kernel) for each in sample.workloads)
    ]
    if not folds:
        return whole
    misses = Misses.joined(folds)
    whole, level = _with_learners(whole, misses.level, sample, settings)
    errors = calibrated(model.errors, misses._replace(level=level))
    if all(each.synthetic for each in usable):
        # One generator's kernels resemble each other more than real ones: they weigh what the prior does.
        errors = errors.halfway_to(model.errors)
    return replace(whole, errors=errors)


def learnable(workloads: Sequence[Profile], gpu: Gpu, settings: Settings) -> list[Profile]:
    """Those with a reading. Rows that were left to the card get its default clocks as their cap."""
    allowed = (each for each in workloads if each.synthetic or settings.synthetic != "only")
    return with_readings(
        [each if each.power_limit_w is None else with_caps(each, gpu, np.inf) for each in allowed]
    )


def _knee_offsets(model: PowerModel, sample: Sample) -> list[float]:
    """No slope leads the knee past a measured clock, so a fit also starts with it low in the sweep."""
    if "core" not in sample.measured():
        return [0.0]
    top_mhz = max(sample.clocked.core_mhz.max(initial=0), sample.anchors.core_mhz.max())
    knee_mhz = model.physics.knee * model.scale.core_mhz
    return [0.0, np.log(LOWER_KNEE * min(top_mhz / knee_mhz, 1))]


def _with_learners(
    model: PowerModel, level: LevelMisses, sample: Sample, settings: Settings
) -> tuple[PowerModel, LevelMisses]:
    """The prior's learner as far as it helps here, and one of this card's own for what is left."""
    trusts = level.trusts()
    learners = [
        {**each, "trust": (trusts * each["trust"]).tolist()} for each in model.learners if trusts.any()
    ]
    corrections = level.trusting(trusts).corrections
    if sample.has_activity.sum() >= LEARNER_KERNELS:
        own, added = fit_trusted(
            settings.algo,
            level.features,
            level.misses - corrections,
            level.families,
            weights=level.weights,
            seed=settings.seed,
            **LEARNER_SETTINGS,
        )
        learners += [own.to_dict() | {"trust": 1.0}] if own else []
        corrections = corrections + added
    return replace(model, learners=tuple(learners)), level._replace(corrections=corrections)
