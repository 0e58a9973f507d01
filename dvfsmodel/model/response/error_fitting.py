"""Setting the errors' coefficients by out-of-fold misses, so that a 90% interval holds nine timings in ten.

Coefficients are (coefficients, levels). `earlier` is how many families have set them already.
"""

from collections.abc import Callable, Iterator

import numpy as np

from dvfsmodel.curves.time_error import PriorError, noise_of, prior_error
from dvfsmodel.curves.time_fit import fit_timings
from dvfsmodel.curves.time_fit_error import FORMULA_ERROR, slack
from dvfsmodel.curves.time_formula import unscaled_formula
from dvfsmodel.curves.time_timings import Timings
from dvfsmodel.model.calibration import MOST_EARLIER, error_coefficients, error_scale
from dvfsmodel.model.response import errors
from dvfsmodel.model.response.examples import Examples
from dvfsmodel.profiles.columns import Floats

_MOST_OF_REFINED = np.log([np.inf, 1])  # no curve takes up more than all its slack


def fitted(start: Floats, examples: Examples, shapes: Floats, *, mem_is_swept: bool) -> Floats:
    """Every coefficient moves, which takes the families of many cards."""
    moved = start.copy()
    for level, own, own_shapes in _by_level(examples, shapes):
        errors_of = _errors_at_targets(own, own_shapes, mem_is_swept)
        moved[:, level] = _regressed(errors_of, start[:, level], own, own.misses(own_shapes))
    return scaled(moved, examples, shapes, earlier=0, mem_is_swept=mem_is_swept)


def scaled(
    start: Floats, examples: Examples, shapes: Floats, *, earlier: int, mem_is_swept: bool = True
) -> Floats:
    """Only the sizes move: of curves from one row, and of those that are refined by more."""
    moved = start.copy()
    for level, own, own_shapes in _by_level(examples, shapes):
        coefficients = moved[:, level]
        expected = _errors_at_targets(own, own_shapes, mem_is_swept)(coefficients)
        scale = error_scale(own.misses(own_shapes).T, expected.T, own.family, own.weight.T, earlier=earlier)
        coefficients += np.log(scale) * errors.INTERCEPTS
        error = errors.prior_error_of(coefficients, own.seen, own_shapes, mem_is_swept)
        coefficients[errors.REFINED] = _of_refined(
            coefficients[errors.REFINED], error, own, own_shapes, earlier
        )
    return moved


def of_estimates(coefficients: Floats, examples: Examples, shapes: Floats, log_errors: Floats) -> float:
    """The coefficient `estimate`, from examples whose times were estimated with these errors.

    Here the coefficients are one set an example.
    """
    expected = _errors_at_targets(examples, shapes, mem_is_swept=True)(coefficients)
    start, misses = errors.GUESSES[errors.ESTIMATE :], examples.misses(shapes)
    return _regressed(
        lambda each: expected * errors.widening(each, log_errors), start, examples, misses
    ).item()


def _by_level(examples: Examples, shapes: Floats) -> Iterator[tuple[int, Examples, Floats]]:
    for level in np.unique(examples.seen.level):
        own = examples.seen.level == level
        yield level, examples.take(own), shapes[:, own]


def _regressed(
    errors_of: Callable[[Floats], Floats], start: Floats, examples: Examples, misses: Floats
) -> Floats:
    return error_coefficients(errors_of, start, misses, examples.weight, families=len(set(examples.family)))


def _errors_at_targets(examples: Examples, shapes: Floats, mem_is_swept: bool) -> Callable[[Floats], Floats]:
    """As a function of the coefficients."""
    formula, terms = unscaled_formula(shapes), errors.terms_of(examples.seen, shapes, mem_is_swept)
    own, clocks = (
        Timings(1.0, 1.0, formula.time_ms(1.0, 1.0)),
        np.exp(-np.array([examples.core, examples.mem])),
    )

    def errors_of(coefficients: Floats) -> Floats:
        error = errors.from_terms(coefficients, terms)
        return np.asarray(prior_error(formula, noise_of(formula, error, own), error).at(*clocks))

    return errors_of


def _of_refined(start: Floats, error: PriorError, examples: Examples, shapes: Floats, earlier: int) -> Floats:
    """The roughness and the bend, from curves that are refined by timings at the far corners."""
    clocks, balance = np.exp(-np.array([examples.core, examples.mem])), examples.core - examples.mem
    corners = np.array([0 * balance.argmin(axis=0), balance.argmin(axis=0), balance.argmax(axis=0)])
    timed = corners, np.arange(len(examples.family))
    core, mem = clocks[:, *timed]
    timings = Timings(*np.broadcast_arrays(*Timings(core, mem, np.exp(examples.log_time[timed]))))
    formula, left = fit_timings(shapes, error, clocks[:, 0], timings)
    misses = examples.log_time - np.log(formula.time_ms(*clocks))
    # One machine's faulty rows would otherwise set the roughness of every card.
    examples = examples.weighted(np.minimum(examples.emphasis, examples.emphasis[timed].min(axis=0)))
    examples.weight[timed] = 0
    if not examples.weight.any():
        return start
    parts = np.square(np.broadcast_arrays(FORMULA_ERROR, slack(formula, timings)))
    rest = np.maximum(left.at(*clocks) ** 2 - np.exp(2 * start) @ parts, 0)
    moved = _regressed(lambda each: np.sqrt(rest + np.exp(2 * each) @ parts), start, examples, misses)
    count = len(set(examples.family))
    moved = start + (moved - start) * count / (count + min(earlier, MOST_EARLIER))
    beyond, expected = np.sqrt(np.maximum(misses**2 - rest, 0)), np.sqrt(np.exp(2 * moved) @ parts)
    scale = error_scale(beyond.T, expected[:, None], examples.family, examples.weight.T, earlier=earlier)
    return np.asarray(np.minimum(moved + np.log(scale), _MOST_OF_REFINED))
