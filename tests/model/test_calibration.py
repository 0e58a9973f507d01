import numpy as np
import pytest

from dvfsmodel.model.calibration import error_coefficients, error_scale, trust
from dvfsmodel.model.holdout import GROUPS, group_of, held_out_in_turn
from dvfsmodel.model.learners import fit_trusted
from dvfsmodel.model.prior import shipped_prior
from dvfsmodel.model.settings import Settings
from dvfsmodel.training.priors.building import PARTS

FAMILIES = [f"family{at % 100}" for at in range(1000)]


def test_scaled_errors_cover_nine_new_misses_in_ten():
    misses, new = np.random.default_rng(0).laplace(0, 0.05, (2, 10_000))
    assert (abs(new) <= 0.1 * error_scale(misses, 0.1, FAMILIES * 10)).mean() == pytest.approx(0.9, abs=0.02)


def test_few_families_move_an_error_less():
    misses = np.full(4, 0.4)
    assert 1 < error_scale(misses, 0.1, list("aabb")) < 2 < error_scale(misses.repeat(250), 0.1, FAMILIES)


def test_errors_follow_what_makes_misses_large():
    random = np.random.default_rng(0)
    feature = random.random(1000)
    misses = random.normal(0, 0.02 * np.exp(2 * feature))
    start = np.array([-2.0, 0])
    _, slope = error_coefficients(lambda by: np.exp(by[0] + by[1] * feature), start, misses, families=1000)
    assert slope == pytest.approx(2, abs=0.3)


def test_a_learner_is_trusted_as_far_as_it_helps():
    signal, noise, unrelated = np.random.default_rng(0).normal(0, 0.1, (3, 1000))
    assert trust(signal + 0.3 * noise, signal, FAMILIES) > 0.85
    assert trust(signal + 0.3 * noise, 2 * signal, FAMILIES) == pytest.approx(0.5, abs=0.06)
    assert trust(signal, unrelated, FAMILIES) < 0.05


def test_a_learner_that_only_remembers_families_shrinks_to_nothing():
    random = np.random.default_rng(0)
    features, misses = random.normal(size=(30, 3)).repeat(10, axis=0), random.normal(size=30).repeat(10)
    families = np.arange(30).repeat(10).astype(str)
    assert fit_trusted("svr", features, misses, families)[0] is None
    assert fit_trusted("svr", features, features[:, 0], families)[0] is not None


@pytest.mark.parametrize("families", [FAMILIES, list("aab")])
def test_each_example_is_held_out_once_with_its_whole_family(families):
    folds = list(held_out_in_turn(families))
    assert (np.sum(folds, axis=0) == 1).all()
    assert all(set(np.compress(held, families)).isdisjoint(np.compress(~held, families)) for held in folds)


@pytest.mark.parametrize("part", PARTS)
def test_no_prior_that_is_chosen_has_seen_a_held_out_family(part):
    seen = shipped_prior(part).families
    for group in range(GROUPS):
        held_out = {name for name in seen if group_of(name) == group}
        assert Settings(held_out=tuple(held_out)).prior(part).families == seen - held_out
    assert "matmul" in seen - Settings(synthetic="only").prior(part).families
    assert not Settings(held_out=tuple(seen)).prior(part).families
