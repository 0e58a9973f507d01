"""How far each curve may be off, from its profile and its shape. `error_fitting` sets the coefficients."""

from collections.abc import Mapping

import numpy as np

from dvfsmodel.curves.time_error import NEWEST_REFIT, PriorError, host_share
from dvfsmodel.curves.time_formula import unscaled_formula
from dvfsmodel.model.prior import Prior
from dvfsmodel.model.response.levels import Level
from dvfsmodel.model.response.signals import Signals
from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.elementwise import hypot, maximum, minimum

# The logarithms of the slopes' error and of the knee's are linear in a few terms. These are round guesses.
SLOPE = {
    "slope": -2.0,
    "slope_by_mix": 0.5,
    "slope_by_nearness": 1.0,
    "slope_by_saturation": -1.0,
    "slope_by_l2_excess": 0.5,
    "slope_by_load": 0.0,
    "slope_by_flatness": 0.0,
    "slope_by_fixed": 0.0,
    "slope_if_idle": -1.5,
    "slope_if_program": 0.0,
}
KNEE = {"knee": -1.0, "knee_by_dram": -1.0, "knee_if_program": 0.0}
OTHERS = {  # logarithms too
    "host_noise": -2.0,
    "roughness": 0.0,
    "bend": -1.2,
    "unswept_mem": -2.0,  # the slope that a memory clock's own quirks add, where it was never swept
    "estimate": 0.0,  # what an estimated time's error adds, as it is an error in every utilisation too
}
COEFFICIENTS = SLOPE | KNEE | OTHERS
GUESSES = np.array(list(COEFFICIENTS.values()))
INTERCEPTS = np.isin(list(COEFFICIENTS), ("slope", "knee", "host_noise"))
REFINED, UNSWEPT_MEM, ESTIMATE = slice(-4, -2), -2, -1
_A_STEP_DOWN = 0.15  # in log core clock


def prior_error_of(coefficients: Floats, seen: Signals, shapes: Floats, mem_is_swept: bool) -> PriorError:
    """Coefficients are one set, or one a profile."""
    return from_terms(coefficients, terms_of(seen, shapes, mem_is_swept))


def widening(coefficients: Floats, base_log_error: Floats) -> Floats:
    factor: Floats = 1 + np.exp(coefficients[ESTIMATE]) * base_log_error
    return factor


def for_guessed_card(coefficients: Floats, prior: Prior) -> Floats:
    """Wider by as much again as a card with no sweep's are than those of the cards with one."""
    own = [card["errors"]["slope"][0] for card in prior.cards.values() if "errors" in card]
    step = max(prior.shared["errors"]["slope"][0] - np.median(own), 0) if own else 0
    return np.asarray(coefficients + step * INTERCEPTS[:, None])


def named(coefficients: Floats) -> dict[str, list[float]]:
    return dict(zip(COEFFICIENTS, coefficients.tolist(), strict=True))


def from_named(stored: Mapping[str, list[float]]) -> Floats:
    """A model that is older than a coefficient has its guess."""
    return np.array([stored.get(name, [guess] * len(Level)) for name, guess in COEFFICIENTS.items()])


def terms_of(seen: Signals, shapes: Floats, mem_is_swept: bool) -> Floats:
    """What the coefficients of the slopes and of the knee multiply, and last what `unswept_mem` does."""
    formula, one = unscaled_formula(shapes), 1 + 0 * seen.dram
    # Least is known where DRAM is near to being the limit, and most where it clearly is.
    lead = formula.dram / maximum(formula.core, 1)
    at_base, below = formula.time_ms(1.0, 1.0), formula.time_ms(np.exp(-_A_STEP_DOWN), 1.0)
    return np.array([
        one,
        2 * np.sqrt(formula.waiting * (1 - formula.waiting)),  # 0 where the latency is plainly of one clock
        minimum(lead, 1),
        1 - 1 / (1 + lead**15),
        seen.l2_excess,
        seen.load,
        (1 - np.log(below / at_base) / _A_STEP_DOWN) ** 2,
        formula.fixed / at_base,
        host_share(formula, at_base) * minimum(4 * seen.idleness, 1),
        seen.program,
        one,
        seen.dram,
        seen.program,
        seen.dram * (not mem_is_swept),
    ])  # fmt: skip


def from_terms(coefficients: Floats, terms: Floats) -> PriorError:
    count, one = len(terms) - 1, terms[0]
    logs = (coefficients[:count].T * terms[:count].T).T
    slope, knee = np.exp(logs[: len(SLOPE)].sum(axis=0)), np.exp(logs[len(SLOPE) :].sum(axis=0))
    host_noise, roughness, bend, unswept_mem = np.exp(coefficients[count:ESTIMATE])
    mem = hypot(slope, unswept_mem * terms[count])
    return PriorError(knee, slope, mem, roughness * one, host_noise * one, bend * one, NEWEST_REFIT * one)
