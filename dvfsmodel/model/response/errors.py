"""How far each curve may be off, calibrated so that its 90% interval holds nine timings in ten."""

from collections.abc import Mapping

import numpy as np

from dvfsmodel.curves.time_error import REPEAT_ERROR, PriorError, prior_error
from dvfsmodel.curves.time_fit import fit_timings
from dvfsmodel.curves.time_formula import unscaled_formula
from dvfsmodel.curves.time_timings import Timings
from dvfsmodel.model.calibration import error_coefficients, error_scale
from dvfsmodel.model.prior import Prior
from dvfsmodel.model.response.examples import Examples
from dvfsmodel.model.response.signals import Signals
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.elementwise import maximum, minimum

# The logarithms of the slopes' error and of the knee's are linear in a few terms. These are round guesses.
COEFFICIENTS = {
    "slope": -2.0,
    "slope_by_mix": 0.5,
    "slope_by_nearness": 1.0,
    "slope_by_saturation": -1.0,
    "slope_by_l2_excess": 0.5,
    "slope_by_load": 0.0,
    "slope_by_flatness": 0.0,
    "slope_by_fixed": 0.0,
    "slope_if_idle": -1.5,
    "knee": -1.0,
    "knee_by_dram": -1.0,
    "host_noise": -2.0,  # of the time that a job waits for its host, which varies from run to run
    "roughness": 0.0,
}
GUESSES = np.array(list(COEFFICIENTS.values()))
_INTERCEPTS = np.isin(list(COEFFICIENTS), ("slope", "knee", "host_noise"))
_A_STEP_DOWN = 0.15  # in log core clock


def prior_errors(coefficients: Floats, seen: Signals, shapes: Floats) -> tuple[PriorError, Floats]:
    """Also the noise of a time, which no setting causes. Coefficients are one set, or one a profile."""
    return _errors(coefficients, _terms(seen, shapes))


def fitted_coefficients(examples: Examples, shapes: Floats) -> Floats:
    """For examples of one level, with out-of-fold shapes."""
    terms, misses = _terms(examples.seen, shapes), examples.misses(shapes)
    return error_coefficients(
        lambda each: _at_targets(_errors(each, terms), examples, shapes),
        GUESSES,
        misses,
        examples.weight,
        families=len(set(examples.family)),
    )


def calibrated(coefficients: Floats, examples: Examples, shapes: Floats, earlier: int = 0) -> Floats:
    """Coefficients of (coefficients, levels), each level's scaled to the misses of out-of-fold shapes."""
    scaled = coefficients.copy()
    for level in np.unique(examples.seen.level):
        own, own_shapes = examples.take(examples.seen.level == level), shapes[:, examples.seen.level == level]
        errors = _at_targets(prior_errors(scaled[:, level], own.seen, own_shapes), own, own_shapes)
        scale = error_scale(own.misses(own_shapes).T, errors.T, own.family, own.weight.T, earlier=earlier)
        scaled[:, level] += np.log(scale) * _INTERCEPTS
        scaled[-1, level] += np.log(_refined_scale(scaled[:, level], own, own_shapes, earlier))
    return scaled


def for_guessed_card(coefficients: Floats, prior: Prior) -> Floats:
    """Wider by as much again as a card with no sweep's are than those of the cards with one."""
    own = [card["errors"]["slope"][0] for card in prior.cards.values() if "errors" in card]
    step = max(prior.shared["errors"]["slope"][0] - np.median(own), 0) if own else 0
    return np.asarray(coefficients + step * _INTERCEPTS[:, None])


def named(coefficients: Floats) -> dict[str, list[float]]:
    return dict(zip(COEFFICIENTS, coefficients.tolist(), strict=True))


def from_named(stored: Mapping[str, list[float]]) -> Floats:
    return np.array([stored[name] for name in COEFFICIENTS])


def _terms(seen: Signals, shapes: Floats) -> Floats:
    """What each coefficient but the roughness multiplies."""
    formula, one = unscaled_formula(shapes), 1 + 0 * seen.dram
    # Least is known where DRAM is near to being the limit, and most where it clearly is.
    lead = formula.dram / maximum(formula.core, 1)
    at_base, below = formula.time_ms(1.0, 1.0), formula.time_ms(np.exp(-_A_STEP_DOWN), 1.0)
    of_fixed = formula.fixed / at_base
    of_host = (formula.host / (at_base - formula.fixed)) ** formula.sharpness * (seen.program > 0)
    return np.array([
        one,
        2 * np.sqrt(formula.waiting * (1 - formula.waiting)),  # 0 where the latency is plainly of one clock
        minimum(lead, 1),
        1 - 1 / (1 + lead**15),
        seen.l2_excess,
        seen.load,
        (1 - np.log(below / at_base) / _A_STEP_DOWN) ** 2,
        of_fixed,
        of_host * minimum(4 * seen.idleness, 1),
        one,
        seen.dram,
        of_host,
    ])  # fmt: skip


def _errors(coefficients: Floats, terms: Floats) -> tuple[PriorError, Floats]:
    host_noise, roughness = coefficients[-2:]
    logs = (coefficients[:-2].T * terms[:-1].T).T
    slope, knee = np.exp(logs[:-2].sum(axis=0)), np.exp(logs[-2:].sum(axis=0))
    return PriorError(knee, slope, slope, np.exp(roughness) * terms[0]), np.exp(host_noise) * terms[-1]


def _at_targets(errors: tuple[PriorError, Floats], examples: Examples, shapes: Floats) -> Floats:
    (error, noise), clocks = errors, (np.exp(-examples.core), np.exp(-examples.mem))
    return np.asarray(prior_error(unscaled_formula(shapes), np.hypot(REPEAT_ERROR, noise), error).at(*clocks))


def _refined_scale(coefficients: Floats, examples: Examples, shapes: Floats, earlier: int) -> float:
    """How much wider the intervals must be, for curves refined by timings at the two far corners."""
    clocks, balance = np.exp(-np.array([examples.core, examples.mem])), examples.core - examples.mem
    corners = np.array([0 * balance.argmin(axis=0), balance.argmin(axis=0), balance.argmax(axis=0)])
    timed = corners, np.arange(len(examples.family))
    core, mem = clocks[:, *timed]
    timings = Timings(*np.broadcast_arrays(*Timings(core, mem, np.exp(examples.log_time[timed]))))
    error, _ = prior_errors(coefficients, examples.seen, shapes)
    formula, left = fit_timings(shapes, error, clocks[:, 0], timings)
    misses, weight = examples.log_time - np.log(formula.time_ms(*clocks)), examples.weight.copy()
    weight[timed] = 0
    return error_scale(misses.T, left.at(*clocks).T, examples.family, weight.T, earlier=earlier)
