"""One curve is made on scalars and a fleet on arrays, by the same code. They must agree."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dvfsmodel
from dvfsmodel.profiles.profile import NUMERIC_FIELDS

DATA = Path(__file__).parents[2] / "data" / "h100"
ALWAYS_KNOWN = {"core_mhz", "mem_mhz", "time_ms", "compute_capability", "sms"}


def numbers(curve):
    found = []
    json.loads(curve.to_json(), parse_float=lambda text: found.append(float(text)))
    return found


def assert_same_alone_as_in_a_fleet(model, profiles):
    for profile, in_fleet in zip(profiles, model.curves(profiles), strict=True):
        alone = model.curve(profile)
        assert numbers(alone) == pytest.approx(numbers(in_fleet), rel=1e-6, abs=1e-9), profile
        assert {type(each) for each in (*alone.time.formula, *alone.power, *alone.reference)} == {float}


@pytest.mark.parametrize("gpu", ["h100", "t4"])
def test_measured_kernels_with_any_fields_missing(gpu):
    chance, profiles = np.random.default_rng(0), []
    for profile in dvfsmodel.profile(DATA / "real.csv"):
        share_missing = chance.choice([0, 0.3, 0.7, 0.95])
        hidden = {name for name in NUMERIC_FIELDS if chance.random() < share_missing} - ALWAYS_KNOWN
        profile = replace(profile, **dict.fromkeys(hidden), other_clocks=())
        if chance.random() < 0.3:  # a whole job, perhaps under a limit
            limit_w = chance.choice([None, 1.02 * (profile.power_w or 400)])
            profile = replace(profile, grid=None, time_ms=10 ** chance.uniform(0, 4), power_limit_w=limit_w)
        profiles.append(profile)
    assert_same_alone_as_in_a_fleet(dvfsmodel.load(gpu), profiles)


def test_kernels_with_no_time():
    counted = [replace(each, time_ms=None, power_w=None) for each in dvfsmodel.profile(DATA / "real.csv")]
    from_source = dvfsmodel.profile(DATA / "real-emulated.csv")
    assert_same_alone_as_in_a_fleet(dvfsmodel.load("h100"), counted[::3] + from_source[::2])


@pytest.mark.parametrize("limit_w", [None, 300])
def test_kernels_with_several_rows(limit_w):
    chance, profiles = np.random.default_rng(0), []
    for profile in dvfsmodel.profile(DATA / "real.csv")[::3]:
        others = tuple(
            replace(
                profile,
                core_mhz=ratio * profile.core_mhz,
                time_ms=profile.time_ms / ratio**0.6,
                power_w=profile.power_w and profile.power_w * ratio,
                power_limit_w=limit_w,
                requested_core_mhz=None,
            )
            for ratio in chance.uniform(0.5, 0.7, chance.integers(1, 4))
        )
        profiles.append(replace(profile, other_clocks=others))
    model, clocks = dvfsmodel.load("h100"), (np.array([700, 1200, 1980]), 2619)
    for profile, in_fleet in zip(profiles, model.curves(profiles), strict=True):
        alone = model.curve(profile)
        assert np.array(alone.predict(*clocks)) == pytest.approx(
            np.array(in_fleet.predict(*clocks)), abs=1e-4, rel=1e-3
        )
        assert {type(each) for each in (*alone.time.formula, *alone.power, *alone.time.timings[0])} == {float}
