import json
import math
import pickle
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from dvfsmodel.curves.time_curve import TimeCurve
from dvfsmodel.curves.time_error import TimeError
from dvfsmodel.curves.time_formula import HIGHEST_SHAPE, LOWEST_SHAPE, Terms, unscaled_formula
from dvfsmodel.model.response.clock_response import ClockResponse
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.profiles.profile import Profile
from tests.model.response.cards import FMA, STREAM, V100, curve, kernel

RESPONSE = ClockResponse.fit([], V100, Settings())
BARE = Profile(kernel="bare", core_mhz=1380.0, mem_mhz=877.0, time_ms=1.0)
PROFILES = [STREAM, FMA, kernel("between", dram=0.6, issue=0.3), BARE]
each_profile = pytest.mark.parametrize("profile", PROFILES, ids=lambda profile: profile.kernel)


def test_the_formula_is_the_documented_one():
    formula = unscaled_formula(np.log([0.8, 1.2, 1 / 3, 0.1, 2, 1, 1, 0.5]), 1000, 500)._replace(scale_ms=2.0)
    assert formula.time_ms(500, 500) == pytest.approx(2 * (0.1 + math.hypot(1.6, 1.2, 0.75 * 2 + 0.25, 0.5)))


def test_no_shape_rises_with_a_clock_or_overflows():
    shapes = np.random.default_rng(0).uniform(LOWEST_SHAPE, HIGHEST_SHAPE, size=(300, 8))
    shapes[:2] = LOWEST_SHAPE, HIGHEST_SHAPE
    clocks = np.geomspace(1, 1e5, 30)
    times = unscaled_formula(shapes.T[..., None, None], 1380, 877).time_ms(clocks[:, None], clocks)
    assert np.isfinite(times).all() and (times > 0).all()
    assert (np.diff(times, axis=1) <= 0).all() and (np.diff(times, axis=2) <= 0).all()


@each_profile
def test_passes_through_its_one_measurement(profile):
    assert curve(RESPONSE, profile).time_ms(1380, 877) == pytest.approx(1, rel=1e-12)


@each_profile
def test_a_timing_replaces_an_estimate(profile):
    estimated = curve(RESPONSE, profile, base_log_error=0.4)
    measured = estimated.refined(900, 877, 5.0)
    assert measured.time_ms(900, 877) == pytest.approx(5, rel=1e-12)
    assert estimated.log_error(900, 877) > 0.4 and measured.log_error(900, 877) < 0.01


@each_profile
@pytest.mark.parametrize("time_ms", [1.0, 1.1, 1.3, 1.53, 1.65])
def test_meets_a_second_timing_whatever_the_profile_said(profile, time_ms):
    refined = curve(RESPONSE, profile).refined(900, 877, time_ms)
    assert refined.time_ms(np.array([1380, 900]), 877) == pytest.approx([1, time_ms], rel=0.015)


def test_timings_that_rise_with_the_clock_give_a_flat_curve_between_them():
    refined = curve(RESPONSE, FMA).refined(900, 877, 0.81)
    assert refined.time_ms(np.array([1380, 900]), 877) == pytest.approx([0.9, 0.9], rel=0.01)
    assert refined.log_error(900, 877) > math.log(0.9 / 0.81)


def test_noise_between_close_clocks_is_not_extrapolated():
    refined = curve(RESPONSE, FMA).refined(1372, 877, 1.03)
    assert refined.time_ms(690, 877) == pytest.approx(2, rel=0.03)


@each_profile
def test_the_order_of_timings_does_not_matter(profile):
    curves = set()
    for timings in permutations([(700, 877, 1.5), (1380, 500, 1.4), (1000, 877, 1.12)]):
        refined = curve(RESPONSE, profile)
        for timing in timings:
            refined = refined.refined(*timing)
        curves.add(refined)
    assert len(curves) == 1


def test_repeats_are_averaged_and_take_no_room():
    refined = curve(RESPONSE, FMA)
    for time_ms in [1.4, 1.6] * 10:
        refined = refined.refined(900, 877, time_ms)
    assert refined.timings == (
        pytest.approx((900, 877, math.sqrt(1.4 * 1.6), 20, math.log(1.6 / 1.4) ** 2 / 4)),
    )


def test_a_timing_narrows_the_interval_and_moves_the_next_pair():
    first = curve(RESPONSE, PROFILES[2])
    pairs = [(core, mem) for core in (700, 1000, 1380) for mem in (500, 877)]
    asked = first.next_clocks(pairs)
    second = first.refined(*asked, first.time_ms(*asked))
    assert asked in [(700, 877), (1380, 500)] and second.next_clocks(pairs) not in [asked, (1380, 877)]
    assert second.log_error(*asked) < first.log_error(*asked) / 2


def test_a_slowdown_against_itself_has_no_error():
    estimated = curve(RESPONSE, STREAM, base_log_error=0.4)
    assert estimated.slowdown_log_error(1000, 877, (1000, 877)) == 0
    assert 0 < estimated.slowdown_log_error(1200, 877, (1380, 877)) < 0.1 < estimated.log_error(1200, 877)


def test_many_kernels_refine_as_each_does_alone():
    many = RESPONSE.predict(Columns(PROFILES), V100, np.zeros(4))
    times_ms = np.array([1.1, 1.5, np.nan, 1.2])
    refined = many.refined(900, 877, times_ms)
    for index, time_ms in enumerate(times_ms):
        alone = many.take(index) if np.isnan(time_ms) else many.take(index).refined(900, 877, time_ms)
        assert refined.time_ms(700, 600)[index] == pytest.approx(alone.time_ms(700, 600), rel=1e-4)
        assert refined.log_error(700, 600)[index] == pytest.approx(alone.log_error(700, 600), rel=1e-3)
    assert many.take(0).formula == pytest.approx(curve(RESPONSE, STREAM).formula)


def test_comes_back_from_json_pickle_and_a_stack():
    plain = curve(RESPONSE, FMA)
    refined = curve(RESPONSE, STREAM).refined(800, 877, 1.2)
    assert TimeCurve.from_dict(json.loads(json.dumps(refined.to_dict(), allow_nan=False))) == refined
    assert "near_timings" not in plain.refined(800, 877, 1380 / 800).to_dict()
    assert len(refined.to_dict()["error"]) == 5
    twice = refined.refined(800, 877, 1.2)
    assert TimeCurve.from_dict(json.loads(json.dumps(twice.to_dict()))) == twice
    assert pickle.loads(pickle.dumps(refined)) == refined
    assert [TimeCurve.stack([plain, refined]).take(index) for index in (0, 1)] == [plain, refined]


def test_the_terms_for_fitting_are_the_formula_and_its_derivatives():
    random = np.random.default_rng(0)
    shapes, (core, mem) = random.normal(0, 0.5, (8, 50)), random.normal(0, 0.5, (2, 3, 50))
    terms = Terms(shapes, core, mem)
    assert np.exp(terms.log_time) == pytest.approx(
        unscaled_formula(shapes).time_ms(np.exp(-core), np.exp(-mem))
    )
    for slope, nudge in zip(terms.slopes(), 1e-6 * np.eye(8), strict=True):
        moved = Terms(shapes + nudge[:, None], core, mem).log_time
        assert slope == pytest.approx((moved - terms.log_time) / 1e-6, abs=1e-5)


def repeated(times_ms):
    refined = curve(RESPONSE, PROFILES[2])
    for time_ms in times_ms:
        refined = refined.refined(900, 877, time_ms)
    return refined


def test_repeats_that_agree_narrow_the_interval_where_they_were_taken():
    once, agreeing, scattered = repeated([1.3]), repeated([1.3] * 30), repeated([1.1, 1.5] * 2)
    errors = [each.log_error(900.0, 877.0) for each in (agreeing, once, scattered)]
    assert errors[0] < errors[1] / 3 and errors[1] < errors[2]
    slowdowns = [
        each.slowdown_log_error(900.0, 877.0, (1380.0, 877.0)) for each in (agreeing, once, scattered)
    ]
    assert slowdowns[0] < slowdowns[1] < slowdowns[2] and slowdowns[0] < 0.01
    assert agreeing.log_error(1150.0, 877.0) > 0.8 * once.log_error(1150.0, 877.0)


@each_profile
def test_the_interval_is_wide_only_between_two_timings(profile):
    refined = curve(RESPONSE, profile).refined(750, 877, 1.3)
    assert refined.log_error(np.array([750.0, 1380.0]), 877.0).max() < 0.02
    assert refined.slowdown_log_error(750.0, 877.0, (1380.0, 877.0)) < 0.02
    assert refined.log_error(1000.0, 877.0) > 0.04
    linear = TimeError(*refined.error[:5])  # all that a reader of the first JSON format knows
    assert refined.log_error(800.0, 877.0) == linear.at(800.0, 877.0)


def test_misfit_widens_the_slowdowns_interval():
    def slowdown_error(scatter):
        refined = curve(RESPONSE, FMA)
        for at, core_mhz in enumerate(range(800, 1350, 25)):
            refined = refined.refined(core_mhz, 877, 1380 / core_mhz * (1 + scatter * (-1) ** at))
        return refined.slowdown_log_error(1200.0, 877.0, (1380.0, 877.0))

    assert slowdown_error(0) < 0.01 and slowdown_error(0.03) > 0.05


def test_timings_at_idle_clocks_do_not_bend_the_curve_at_working_ones():
    refined = curve(RESPONSE, BARE)
    for timing in (1100, 877, 1.15), (800, 877, 1.5), (1380, 50, 14.0), (300, 50, 14.5), (1380, 25, 60.0):
        refined = refined.refined(*timing)
    assert refined.time_ms(np.array([1380, 1100, 800]), 877) == pytest.approx([1, 1.15, 1.5], rel=0.015)


@pytest.mark.parametrize("power_w", [None, 190.0])
def test_a_second_timing_narrows_the_interval_between_the_two(power_w):
    first = curve(RESPONSE, replace(BARE, time_ms=0.52, power_w=power_w))
    second = first.refined(802, 877, 0.68)
    assert second.log_error(1000, 877) < min(first.log_error(1000, 877) / 2, math.log(0.68 / 0.52) / 3)


def test_timings_leave_least_open_where_a_kernel_plainly_follows_the_clock_or_does_not():
    flat, half, full = (
        curve(RESPONSE, BARE).refined(690, 877, time_ms).log_error(1000, 877) for time_ms in (1, 1.41, 2)
    )
    assert max(flat, full) < half


def test_the_next_pair_is_no_idle_state():
    pairs = [(core, mem) for core in (135, 500, 1380) for mem in (100, 877)]
    assert curve(RESPONSE, BARE).next_clocks(pairs) == (500, 877)
