import itertools
from dataclasses import replace

import numpy as np
import pytest

from dvfsmodel.curves.budget import share_power
from dvfsmodel.curves.choice import UnmetLimits
from dvfsmodel.curves.clocks import ClockPairs
from dvfsmodel.errors import DvfsError
from tests.curves.fleets import varied_fleet


@pytest.fixture(scope="module")
def fleet():
    return varied_fleet()


@pytest.mark.parametrize("budget_w", [850, 950, 1050])
def test_the_budget_is_kept_used_and_beats_equal_shares(fleet, budget_w):
    shared = share_power(fleet, budget_w)
    predicted = fleet.predict(shared.core_mhz, shared.mem_mhz)
    np.testing.assert_allclose(
        [shared.power_high_w, shared.slowdown], [predicted.power_high_w, predicted.slowdown], atol=1e-12
    )
    assert 0.99 * budget_w < shared.power_high_w.sum() <= budget_w
    equal = fleet.predict(*fleet.best_clocks("time", power_cap_w=budget_w / len(fleet)))
    assert shared.slowdown.sum() < equal.slowdown.sum()
    np.testing.assert_allclose(share_power(list(fleet), budget_w), shared, atol=1e-12)


def test_it_comes_close_to_trying_every_combination(fleet):
    jobs = [replace(curve, pairs=ClockPairs.of(curve.pairs[::-8])) for curve in fleet[::3]]
    options = [[job.predict(*pair) for pair in job.pairs] for job in jobs]
    least = min(
        sum(at.slowdown for at in combination)
        for combination in itertools.product(*options)
        if sum(at.power_high_w for at in combination) <= 330
    )
    assert least - 1e-9 <= share_power(jobs, 330).slowdown.sum() < 1.1 * least


def test_jobs_that_are_alike_use_the_whole_budget(fleet):
    shared = share_power([fleet[0]] * 200, 200 * 100)
    assert 200 * 100 - 3 < shared.power_high_w.sum() <= 200 * 100


def test_weights_and_limits_protect_a_job(fleet):
    plain = share_power(fleet, 800).slowdown[0]
    assert share_power(fleet, 800, weights=[9, 1, 1, 1, 1, 1, 1]).slowdown[0] < plain
    assert share_power(fleet, 800, max_slowdown=[0.02] + [np.inf] * 6).slowdown[0] <= 0.02 < plain


def test_jobs_may_be_programs_and_on_other_cards(fleet):
    jobs = [fleet.whole_program(), varied_fleet("gtx980")[1]]
    shared = share_power(jobs, 1e4)
    assert list(zip(*shared[:2], strict=True)) == [job.best_clocks("time") for job in jobs]
    assert share_power([], 100).core_mhz.shape == (0,)


def test_a_budget_that_is_too_small_is_said_to_be_so(fleet):
    with pytest.raises(
        UnmetLimits, match=r"7 jobs may draw \d+ W at the least, which is over the budget of 50"
    ):
        share_power(fleet, 50)
    with pytest.raises(UnmetLimits, match="within their slowdown limits"):
        share_power(fleet, 800, max_slowdown=0.01)
    with pytest.raises(DvfsError, match=r"budget_w.*nan"):
        share_power(fleet, float("nan"))
