import json
import pickle

import numpy as np
import pytest

from dvfsmodel import Curve, DvfsError, Fleet
from tests.curves.fleets import varied_fleet


@pytest.fixture(scope="module")
def fleet():
    return varied_fleet()


@pytest.fixture(scope="module", params=["curve", "program"])
def work(request, fleet):
    return fleet[0] if request.param == "curve" else fleet.whole_program()


def test_a_limit_lowers_the_clock_until_the_power_fits(work):
    limit_w = 0.8 * work.power_w(1380, 877)
    held = work.with_power_limit(limit_w).predict(1380, 877)
    assert (held.core_mhz, held.power_limit_w) == (1380, limit_w)
    assert held.running_core_mhz < 1300
    assert 0.9 * limit_w < held.power_w <= held.power_high_w <= limit_w * (1 + 1e-3)
    assert held.time_ms == pytest.approx(work.time_ms(held.running_core_mhz, 877))
    assert held.slowdown == pytest.approx(held.time_ms / work.time_ms(1380, 877) - 1)
    assert held == pytest.approx(work.predict(1380, 877, limit_w))


def test_under_a_limit_the_error_of_power_widens_the_slowdown(work):
    held = work.predict(1380, 877, 0.8 * work.power_w(1380, 877))
    assert held.slowdown_high > work.predict(held.running_core_mhz, 877).slowdown_high


def test_a_limit_that_is_not_reached_changes_nothing(work):
    assert work.with_power_limit(245).time_ms(900, 877) == pytest.approx(work.time_ms(900, 877))
    assert work.with_power_limit(245).running_core_mhz(900, 877) == 900


def test_the_best_limit_is_the_leanest_that_is_sure_to_keep_the_slowdown(work):
    limits_w = np.arange(70, 251, 5)
    allowed = [at for at in (work.predict(1380, 877, w) for w in limits_w) if at.slowdown_high <= 0.2]
    best = min(allowed, key=lambda at: at.energy_mj)
    assert work.best_power_limit(limits_w, max_slowdown=0.2) == best.power_limit_w < work.power_w(1380, 877)


def test_a_fleet_is_limited_as_its_curves_are(fleet):
    limits_w = np.linspace(90, 130, len(fleet))
    limited = fleet.with_power_limit(limits_w)
    expected = [
        curve.with_power_limit(w).predict(1380, 877) for curve, w in zip(fleet, limits_w, strict=True)
    ]
    np.testing.assert_allclose(np.transpose(limited.predict(1380, 877)), expected, rtol=1e-9)
    np.testing.assert_allclose(Fleet.of(limited).predict(1380, 877), limited.predict(1380, 877))
    best = [curve.best_power_limit(limits_w) for curve in fleet]
    assert fleet.best_power_limit(limits_w).tolist() == best


def test_a_limited_curve_keeps_its_reference_through_json_and_pickle(fleet):
    limited = fleet[0].with_power_limit(100)
    for copy in Curve.from_json(limited.to_json()), pickle.loads(pickle.dumps(limited)):
        assert copy.predict(1380, 877) == limited.predict(1380, 877)
    assert [json.loads(each.to_json())["format_version"] for each in (fleet[0], limited)] == [1, 2]
    assert limited.with_power_limit(250).predict(1380, 877).slowdown == pytest.approx(0)


def test_a_programs_limit_acts_on_its_mean_and_not_on_each_kernel(fleet):
    program = fleet.whole_program()
    limit_w = 1.03 * program.power_w(1380, 877) * np.max(fleet.power.peak_ratio)
    assert fleet.with_power_limit(limit_w).running_core_mhz(1380, 877).min() < 1380
    assert program.with_power_limit(limit_w).running_core_mhz(1380, 877) == 1380


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda curve: curve.time_ms(1.2, 1.593), "core_mhz.*1.2"),
        (lambda curve: curve.time_ms(13800, 877), "core_mhz.*13800"),
        (lambda curve: curve.time_ms(1380, 8770), "mem_mhz.*8770"),
        (lambda curve: curve.power_w([1200, 1.2e9], 877), "core_mhz"),
        (lambda curve: curve.best_clocks(max_slowdown=5), r"For 5%, pass 0\.05"),
        (lambda curve: curve.best_clocks(power_cap_w=150_000), "power_cap_w"),
        (lambda curve: curve.with_power_limit(0.15), "power_limit_w"),
        (lambda curve: curve.refined(900, 877, 1.0, power_w=170_000), "power_w"),
    ],
)
def test_a_slip_of_unit_is_refused(fleet, ask, cause):
    with pytest.raises(DvfsError, match=cause):
        ask(fleet[0])


def test_a_slowdown_may_be_a_percentage(fleet):
    assert fleet[0].best_clocks(max_slowdown="5%") == fleet[0].best_clocks(max_slowdown=0.05)
    assert fleet[0].best_clocks(max_slowdown="500%") == fleet[0].best_clocks()
