import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from dvfsmodel.catalogue.entries import catalogue
from dvfsmodel.model.response.clock_response import ClockResponse
from dvfsmodel.model.response.correction import Correction
from dvfsmodel.model.response.levels import Level
from dvfsmodel.model.response.reduction import reduced
from dvfsmodel.model.response.signals import signals
from dvfsmodel.model.settings import ALGORITHMS, Settings
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile
from tests.model.response.cards import FMA, STREAM, V100, curve, kernel, suite, swept

CARRIED = ClockResponse.fit([], V100, Settings())


def fit(workloads, **settings):
    return ClockResponse.fit(workloads, V100, Settings(**settings))


@pytest.mark.parametrize("gpu", catalogue(), ids=lambda gpu: gpu.name)
def test_what_is_carried_over_is_physical(gpu):
    core, mem = gpu.default_clocks
    base = Profile(kernel="k", core_mhz=core, mem_mhz=mem, time_ms=1.0, occupancy=0.9)
    response = ClockResponse.fit([], gpu, Settings())
    stream = curve(response, replace(base, dram_utilisation=0.88, ipc=0.05 * gpu.sm.issue_slots), gpu)
    loop = curve(response, replace(base, dram_utilisation=0.0, ipc=0.9 * gpu.sm.issue_slots), gpu)
    assert 1.9 < stream.time_ms(core, mem / 2) <= 2.2 and stream.time_ms(2 * core, mem) > 0.95
    assert 1.9 < loop.time_ms(core / 2, mem) <= 2 and loop.time_ms(core, mem / 2) < 1.01
    assert 2 < stream.time_ms(core / 10, mem) <= 10  # in the end even streaming waits for the SMs
    assert stream.time_ms(core, 10 * mem) > 0.2


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.parametrize("knee_mhz", [650, 1100])
def test_learns_where_this_cards_knee_is(algo, knee_mhz):
    response = fit(suite(knee_mhz), algo=algo)
    cores = np.array([600, 800, 1380])
    assert curve(response, STREAM).time_ms(cores, 877) == pytest.approx(
        np.maximum(knee_mhz / cores, 1), rel=0.04
    )
    assert (response.carried_over, response.core_range_mhz) == (("mem",), (510, 1380))


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_the_learner_finds_what_the_physics_has_no_term_for(algo):
    def workloads(seed):
        """Kernels that leave SMs idle have a lower knee, on this card."""
        draws = np.random.default_rng(seed).uniform([0.86, 0.05, 0.5], [0.92, 0.15, 1], size=(80, 3))
        return [
            swept(kernel(f"k{at}", dram, issue, sm_activity=activity), 900 if activity > 0.75 else 750)
            for at, (dram, issue, activity) in enumerate(draws)
        ]

    def error(response):
        scored = workloads(1)[:40]
        curves = [curve(response, replace(each, other_clocks=())) for each in scored]
        return np.mean(
            [
                abs(one.time_ms(600, 877) - each.rows[1].time_ms)
                for one, each in zip(curves, scored, strict=True)
            ]
        )

    learnt = fit(workloads(0), algo=algo)
    assert error(learnt) < 0.75 * error(replace(learnt, corrections=learnt.corrections[:-1]))


def test_one_clock_pair_carries_everything_over():
    response = fit([replace(each, other_clocks=()) for each in suite(650)])
    assert response.to_dict() == CARRIED.to_dict()
    assert curve(response, STREAM) == curve(CARRIED, STREAM)


def test_the_three_uses_of_synthetic_kernels():
    synthetic, real = suite(650, prefix="made", synthetic=True), suite(1100)
    only, mixed, pretrained = (
        fit(synthetic + real, synthetic=mode) for mode in ("only", "mixed", "pretrain")
    )
    assert only.to_dict() == fit(synthetic, synthetic="only").to_dict()
    slowest = [curve(each, STREAM).time_ms(600, 877) for each in (only, mixed, pretrained)]
    assert slowest == sorted(slowest) and slowest[0] < 1.15 and slowest[2] > 1.7


@pytest.mark.parametrize("profile", [STREAM, FMA], ids=lambda profile: profile.kernel)
def test_less_information_widens_the_interval(profile):
    known = [profile, *(reduced([profile], V100, level)[0] for level in (Level.activity, Level.time))]
    widths = [curve(CARRIED, each).log_error(800, 877) for each in known]
    assert all(richer < poorer for richer, poorer in pairwise(widths))


def test_any_fields_may_be_unknown_or_zero():
    random = np.random.default_rng(0)
    optional = [
        name for name in NUMERIC_FIELDS if name not in ("time_ms", "time_ci_ms", "core_mhz", "mem_mhz")
    ]
    response = fit(suite(900))
    for _ in range(100):
        fields = {name: [None, 0.0, 0.5, 1e12][random.integers(4)] for name in optional}
        odd = curve(response, replace(STREAM, **fields))
        assert 1 <= odd.time_ms(690, 877) <= 2 and 0 < odd.log_error(690, 877) < 2


def test_a_whole_application_has_host_time_and_a_kernel_has_none():
    idle = Profile(
        kernel="k", core_mhz=1380, mem_mhz=877, time_ms=1.0, sm_activity=0.05, dram_utilisation=0.0
    )
    assert curve(CARRIED, idle).time_ms(690, 877) > 1.9
    assert curve(CARRIED, replace(idle, time_ms=1e4)).time_ms(690, 877) < 1.3e4


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_same_data_and_seed_give_the_same_model_which_comes_back_from_json(algo):
    response = fit(suite(900), algo=algo, seed=1)
    stored = json.dumps(response.to_dict(), allow_nan=False)
    assert stored == json.dumps(fit(suite(900), algo=algo, seed=1).to_dict())
    assert curve(ClockResponse.from_dict(json.loads(stored)), STREAM) == curve(response, STREAM)


def test_training_calibrates_the_intervals_to_the_cards_own_scatter():
    def workloads(seed):
        """Streaming kernels whose knee no counter shows."""
        knees = np.random.default_rng(seed).lognormal(np.log(900), 0.2, 200)
        return [swept(kernel(f"k{at}", 0.9, 0.06), min(knee, 1380)) for at, knee in enumerate(knees)]

    def coverage(response):
        one, rows = curve(response, STREAM), [row for each in workloads(1) for row in each.other_clocks]
        cores, times_ms = np.array([(row.core_mhz, row.time_ms) for row in rows]).T
        return (abs(np.log(times_ms / one.time_ms(cores, 877))) <= one.log_error(cores, 877)).mean()

    assert coverage(CARRIED) < 0.85 < coverage(fit(workloads(0))) < 0.95


def test_synthetic_kernels_alone_narrow_no_interval():
    real, synthetic = (fit(suite(900, synthetic=flag)) for flag in (False, True))
    assert (real.error_coefficients < CARRIED.error_coefficients).any()
    assert (synthetic.error_coefficients >= CARRIED.error_coefficients).all()


def test_an_estimated_time_and_an_unswept_memory_clock_widen_the_slowdowns_interval():
    def error(response, core_mhz, mem_mhz, **how):
        return curve(response, STREAM, **how).slowdown_log_error(core_mhz, mem_mhz, (1380, 877))

    assert error(CARRIED, 800, 877) < error(CARRIED, 800, 877, base_log_error=0.4)
    assert error(replace(CARRIED, carried_over=()), 1380, 600) < error(CARRIED, 1380, 600)


def test_a_learner_that_adds_nothing_on_the_card_is_not_stored():
    prior = Settings().prior("response")
    distrusted = replace(prior, cards={"v100": {**prior.cards["v100"], "trust": [0.0] * len(Level)}})
    assert (
        CARRIED.to_dict()["corrections"] and not ClockResponse.of(distrusted, V100).to_dict()["corrections"]
    )


def test_a_stored_response_that_is_older_than_a_parameter_does_without_it():
    stored = CARRIED.to_dict()
    for name in "round_trips", "sharpness_by_occupancy":
        del stored["parameters"][name]
    del stored["errors"]["estimate"]
    older = ClockResponse.from_dict(stored).to_dict()["parameters"]
    assert set(older["sharpness_by_occupancy"]) == {0} and np.exp(older["round_trips"]).max() < 1e-8


def test_a_stored_learners_steps_keep_their_size():
    one = {"algo": "gbdt", "features": 11, "intercept": 0.0, "trees": [[0, 0.5, True, 1.0, 1.0]]}
    names = "core", "dram", "waiting", "fixed", "sharpness", "host"
    stored = {"learners": dict.fromkeys(names, one), "features": 11, "trust": [1.0] * len(Level)}
    seen = signals(Columns([STREAM]), V100)
    steps = Correction.from_dict(stored).steps(seen, CARRIED.shapes(seen))
    assert steps.ravel() == pytest.approx([0.12, 0.06, 2.0, 0.6, 0.5, 0, 0, 0.4])
