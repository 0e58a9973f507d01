import json
from dataclasses import replace

import numpy as np
import pytest

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.curves.power_curve import NO_LIMIT
from dvfsmodel.evaluation.absolute import score_retargeting
from dvfsmodel.folders import shipped
from dvfsmodel.model.load import load
from dvfsmodel.model.model import Model
from dvfsmodel.model.power.activity import L2, Typical
from dvfsmodel.model.power.power_model import PowerModel
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.read import read_profiles
from dvfsmodel.training.data import load_training_data
from tests.curves.fleets import fleet_of

V100 = get_gpu("v100")
UNRATED = replace(V100, name="unrated", power_limit_w=None, clocks_from="measurements")
CORES = (1380, 1290, 1200, 1110, 1020, 900, 750, 600)
KNEE_MHZ = 1150


def simulated(index, issue, dram, limit_w=np.inf, synthetic=False):
    """A kernel on a card with its own physics: a voltage knee, and a limit that holds the clock back."""

    def unhindered(core):
        time_ms = max(1380 / core, dram / 0.9)
        voltage = 1 + 0.3 * max(core - KNEE_MHZ, 0) / (1380 - KNEE_MHZ)
        return time_ms, 25 + voltage**2 * (
            10 + 15 * core / 1380 + 110 * issue / time_ms
        ) + 50 * dram / time_ms

    def row(core):
        sustained = max(mhz for mhz in range(300, core + 1, 5) if unhindered(mhz)[1] <= limit_w)
        time_ms, power_w = unhindered(sustained)
        return Profile(
            kernel=f"k{index}", synthetic=synthetic, core_mhz=core, mem_mhz=877,
            time_ms=time_ms, power_w=power_w,
            sm_activity=1.0, ipc=4 * issue / time_ms * 1380 / core, dram_utilisation=dram / time_ms,
        )  # fmt: skip

    first, *others = map(row, CORES)
    return replace(first, other_clocks=tuple(others))


def suite(**options):
    shares = np.random.default_rng(0).uniform(0.05, 0.85, (24, 2)).tolist()
    return [simulated(index, *pair, **options) for index, pair in enumerate(shares)]


def fitted(workloads, gpu=V100, **settings):
    return Model.fit(workloads, gpu, Settings(**settings), absolute_time=False)


def worst_miss(curve, workload):
    return max(abs(curve.power_w(row.core_mhz, 877) / row.power_w - 1) for row in workload.rows)


@pytest.fixture(scope="module")
def model():
    return fitted(suite())


def test_it_finds_the_knee_and_predicts_a_new_kernel(model):
    assert model.power.physics.knee * model.power.scale.core_mhz == pytest.approx(KNEE_MHZ, abs=25)
    assert model.power.carried_over == ("mem",)
    unseen = simulated(99, issue=0.6, dram=0.2)
    given = replace(unseen, other_clocks=())
    assert worst_miss(model.curve(given), unseen) < 0.04
    assert worst_miss(model.curve(replace(given, power_w=None)), unseen) < 0.08


def test_clean_readings_overrule_the_prior():
    def with_cubic_power(row):
        return replace(row, power_w=70 + 120 * (row.core_mhz / 1380) ** 3)

    unseen, *training = (
        replace(with_cubic_power(each), other_clocks=tuple(map(with_cubic_power, each.other_clocks)))
        for each in suite()[:12]
    )
    curve = fitted(training).curve(replace(unseen, other_clocks=()))
    assert worst_miss(curve, unseen) < 0.02


def test_utilisations_alone_give_about_the_power_that_full_counters_give(exports):
    model = load("h100")
    brief, full = (
        model.curves(read_profiles([exports / "h100" / name], measured_on="h100")).power_w(1980, 2619)
        for name in ("default-details.txt", "full-raw.csv")
    )
    assert brief[:2] == pytest.approx(full[:2], rel=0.12)  # the streaming kernel and the FMA chain


def test_less_information_widens_the_interval(model):
    read = replace(simulated(99, issue=0.4, dram=0.4), other_clocks=())
    unread = replace(read, power_w=None)
    bare = replace(unread, ipc=None, dram_utilisation=None, sm_activity=None)
    predictions = [model.curve(profile).predict(1110, 877) for profile in (read, unread, bare)]
    widths = [at.power_high_w / at.power_low_w for at in predictions]
    assert widths[0] < widths[1] < widths[2]
    assert predictions[2].power_w == pytest.approx(predictions[0].power_w, rel=0.2)


@pytest.mark.parametrize("reading_w", [8.0, 120.0, 320.0])
def test_it_passes_through_any_reading_and_rises_with_the_clock(model, reading_w):
    curve = model.curve(replace(simulated(0, 0.4, 0.4), other_clocks=(), power_w=reading_w))
    assert curve.power_w(1380, 877) == pytest.approx(reading_w)
    powers_w = curve.power_w(np.linspace(100, 3000, 200), 877)
    assert powers_w[0] > 0
    assert (np.diff(powers_w) >= 0).all()


def test_zero_watts_and_rows_without_a_time_are_no_readings(model):
    unread = replace(simulated(0, 0.4, 0.4), other_clocks=(), power_w=None)
    expected_w = model.curve(unread).power_w(900, 877)
    assert model.curve(replace(unread, power_w=0.0)).power_w(900, 877) == expected_w
    odd_rows = (replace(unread, core_mhz=900, time_ms=None, power_w=300.0),)
    assert model.curve(replace(unread, other_clocks=odd_rows)).power_w(900, 877) == pytest.approx(expected_w)


def test_readings_at_other_clocks_correct_a_model_of_another_card():
    workload = simulated(99, issue=0.7, dram=0.1)
    carried = fitted([])
    alone = worst_miss(carried.curve(replace(workload, other_clocks=())), workload)
    assert worst_miss(carried.curve(workload), workload) < 0.7 * alone
    assert worst_miss(carried.curve(replace(workload, power_w=None)), workload) < alone


def test_a_plateau_in_the_data_is_a_limit_at_which_kernels_stop_speeding_up():
    model = fitted(suite(limit_w=170), UNRATED)
    assert model.power.limit_w == pytest.approx(170, rel=0.02)
    hot = simulated(99, issue=0.85, dram=0.1, limit_w=170)
    curve = model.curve(next(row for row in hot.rows if row.core_mhz == 1020))
    assert curve.time_ms(1380, 877) == curve.time_ms(1300, 877) == pytest.approx(hot.time_ms, rel=0.03)
    assert curve.power_w(1380, 877) == model.power.limit_w
    assert curve.best_clocks("time").core_mhz < 1300
    assert (np.diff(curve.time_ms(np.linspace(300, 2000, 300), 877)) <= 0).all()

    cool = simulated(99, issue=0.1, dram=0.1).other_clocks[3]
    assert model.curve(cool).best_clocks("time").core_mhz == 1380


def test_a_timing_above_the_ceiling_is_met_whether_or_not_the_card_held_back():
    hot = Profile(kernel="hot", core_mhz=1100, mem_mhz=877, time_ms=1.0, power_w=220, dram_utilisation=0.05)
    [curve] = fleet_of([hot], V100)
    assert 1100 < curve.power.ceiling_mhz < 1300
    for time_ms in (1100 / 1380, 1.01 * curve.time_ms(1380, 877)):
        refined = curve.refined(1380, 877, time_ms)
        assert refined.time_ms([1100, 1380], 877) == pytest.approx([1.0, time_ms], rel=0.006)


def test_a_hot_reading_lowers_the_ceiling():
    unread = Profile(kernel="hot", core_mhz=1100, mem_mhz=877, time_ms=1.0, dram_utilisation=0.05)
    [estimated], [read] = fleet_of([unread], V100), fleet_of([replace(unread, power_w=220)], V100)
    refined = estimated.refined(1100, 877, 1.0, power_w=220)
    assert refined.power.ceiling_mhz == pytest.approx(read.power.ceiling_mhz, rel=0.02)
    assert refined.power.ceiling_mhz < 1380 < estimated.power.ceiling_mhz


def test_a_profile_at_the_limit_is_still_passed_through():
    [curve] = fleet_of([Profile(kernel="hot", core_mhz=1300, mem_mhz=877, time_ms=2.0, power_w=255)], V100)
    assert curve.time_ms(1300, 877) == pytest.approx(2.0) == curve.time_ms(1380, 877)
    assert curve.power_w(1300, 877) == pytest.approx(255)


def test_a_rating_that_the_data_exceeds_is_no_limit():
    assert fitted(suite(), replace(V100, power_limit_w=300)).power.limit_w == 300
    assert fitted(suite(), replace(V100, power_limit_w=150)).power.limit_w == NO_LIMIT


def test_the_rtx_3080_ti_shows_its_limit(public_data):
    data = load_training_data([public_data / "rtx3080ti"])
    assert 335 < fitted(data.workloads, data.gpu).power.limit_w <= 350


def test_kernels_that_are_alike_show_no_limit():
    alike = [simulated(index, issue=0.3, dram=0.3) for index in range(8)]
    assert fitted(alike, UNRATED).power.limit_w == NO_LIMIT


def test_what_the_data_does_not_show_is_carried_over_and_marked():
    gpu = get_gpu("v100-sxm2")
    one_pair = [replace(workload, other_clocks=()) for workload in suite()]
    unread = [replace(workload, power_w=None) for workload in one_pair]
    own, carried = fitted(one_pair, gpu).power, fitted(unread, gpu).power
    assert own.carried_over == ("core", "mem")
    assert carried.carried_over == ("level", "core", "mem")
    assert own.physics.knee == carried.physics.knee
    assert own.errors.level < carried.errors.level


def test_synthetic_only_learns_nothing_from_real_kernels():
    synthetic = suite(synthetic=True)[:6]
    with_real = fitted([*synthetic, simulated(99, 0.5, 0.5)], synthetic="only")
    assert with_real.power == fitted(synthetic, synthetic="only").power


def test_it_survives_json(model):
    for power in model.power, load("h100").power:
        stored = json.loads(json.dumps(power.to_dict(), allow_nan=False))
        assert json.loads(json.dumps(PowerModel.from_dict(stored).to_dict())) == stored


def test_each_generation_has_its_own_voltage_curve_and_hopper_keeps_its_knee():
    knees = {
        name: (power := load(name).power).physics.knee * power.scale.core_mhz
        for name in ("h100", "gh200", "a100", "l40s")
    }
    assert knees["h100"] == pytest.approx(1085, abs=5) == knees["gh200"]
    assert knees["a100"] < 1085 < 1250 < knees["l40s"]


def test_an_h100_added_by_hand_draws_what_the_listed_one_does_with_a_wider_interval():
    real = [row for row in read_profiles([shipped("data") / "h100" / "real.csv"]) if row.power_w]
    unread, read_w = (
        [replace(row, power_w=None, gpu=None) for row in real],
        np.array([row.power_w for row in real]),
    )
    listed, by_hand = (
        fitted([], gpu).curves(unread).predict(1980, 2619)
        for gpu in (get_gpu("h100"), replace(get_gpu("h100"), name="mine", aliases=()))
    )
    assert abs(by_hand.power_w / read_w - 1).mean() < 0.13
    assert (by_hand.power_w / by_hand.power_low_w > listed.power_w / listed.power_low_w).all()


@pytest.mark.parametrize("card", ["h100", "h200"])
def test_the_learner_takes_a_fifth_off_the_physics_on_kernels_that_it_never_saw(card):
    real = [row for row in read_profiles([shipped("data") / card / "real.csv"]) if row.power_w]
    model, unread = load(card), [replace(row, power_w=None) for row in real]
    learnt, physics = (
        abs(each.curves(unread).power_w(*model.gpu.default_clocks) / [row.power_w for row in real] - 1).mean()
        for each in (model, replace(model, power=replace(model.power, learners=())))
    )
    assert learnt < 0.8 * physics


@pytest.mark.parametrize("algo", ["gbdt", "svr"])
def test_a_cards_own_learner_finds_what_the_physics_lacks_and_nothing_in_noise(algo):
    rng = np.random.default_rng(0)

    def kernels(extra):
        rows = [
            simulated(index, *pair) for index, pair in enumerate(rng.uniform(0.05, 0.85, (70, 2)).tolist())
        ]
        return [
            replace(row, other_clocks=(), occupancy=occupancy, power_w=row.power_w * extra(occupancy))
            for row, occupancy in zip(rows, rng.uniform(0.1, 1, len(rows)).tolist(), strict=True)
        ]

    def by_occupancy(occupancy):
        return 0.6 + 0.5 * occupancy

    def misses(model, rows):
        estimated_w = model.curves(replace(row, power_w=None) for row in rows).power_w(1380, 877)
        return abs(estimated_w / [row.power_w for row in rows] - 1).mean()

    model, unseen = fitted(kernels(by_occupancy), algo=algo), kernels(by_occupancy)
    assert model.power.learners[-1]["algo"] == algo
    assert misses(model, unseen) < 0.7 * misses(
        replace(model, power=replace(model.power, learners=())), unseen
    )
    noisy = fitted(kernels(lambda _: rng.lognormal(0, 0.05)), algo=algo)
    assert misses(noisy, kernels(lambda _: 1)) < 0.04


@pytest.mark.parametrize("name", ["t4", "l4", "gtx1080ti", "rtx4090", "a100-pcie-80gb", "b200"])
def test_a_card_with_no_data_draws_between_a_tenth_of_its_limit_and_its_limit(name):
    gpu = get_gpu(name)
    at = {"core_mhz": gpu.default_core_mhz, "mem_mhz": gpu.default_mem_mhz, "time_ms": 1.0}
    idle = Profile(kernel="idle", sm_activity=0.02, dram_utilisation=0.0, ipc=0.1, **at)
    stream = Profile(kernel="stream", sm_activity=1.0, dram_utilisation=0.9, ipc=0.5, **at)
    idle_w, stream_w = load(name).curves([idle, stream]).power_w(*gpu.default_clocks) / gpu.power_limit_w
    assert 0.1 < idle_w < 0.6
    assert max(idle_w, 0.45) < stream_w <= 1


def test_a_long_sweep_is_followed_where_its_terms_must_move_far(public_data):
    sweeps = read_profiles([public_data / "a100-dcgm"])
    for sweep, curve in zip(sweeps, load("a100").curves(sweeps), strict=True):
        misses = [curve.power_w(row.core_mhz, row.mem_mhz) / row.power_w - 1 for row in sweep.rows]
        assert np.abs(misses).mean() < 0.04


def test_l2_is_guessed_to_carry_what_dram_does():
    rows = [
        Profile(kernel="k", core_mhz=1380, mem_mhz=877, time_ms=1.0, dram_utilisation=d) for d in (0, 0.9)
    ]
    quiet, streaming = Typical().activity(Columns(rows), V100).completed[:, L2]
    assert quiet < Typical().means[L2] < streaming


def test_a_t4s_limit_slows_fp32_products_as_much_as_was_measured(public_data):
    products = read_profiles([public_data / "tidy" / "gemm-five-cards.csv"])
    on_a100, on_t4 = ([each for each in products if each.gpu == gpu] for gpu in ("a100-pcie-40gb", "t4"))
    scores = score_retargeting(on_a100, get_gpu("a100-pcie-40gb"), on_t4, get_gpu("t4"))
    errors = scores.groupby("method")["mape_percent"].mean()
    assert errors["retargeted"] < min(12, errors["retargeted from a bare time"])


def test_an_idle_h100_draws_about_what_was_measured_at_each_clock(public_data):
    measured = json.loads((public_data / "a100-voltage" / "h100-idle_power.json").read_text())
    power = load("h100").curve(Profile(kernel="k", core_mhz=1980, mem_mhz=2619, time_ms=1.0)).power
    for core_mhz in (615, 1425, 1980):
        assert power.idle_w(core_mhz, 2619) == pytest.approx(measured[str(core_mhz)], rel=0.15)


def test_no_interval_reaches_under_the_idle_power():
    curve = load("v100").curve(Profile(kernel="k", core_mhz=1380, mem_mhz=877, time_ms=9e3, sm_activity=0.05))
    at = curve.predict(1380, 877)
    assert 20 < at.power_low_w < at.power_w


def test_a_second_reading_near_the_first_does_not_bend_the_far_end():
    first = replace(simulated(0, 0.4, 0.4), other_clocks=())
    alone = load("v100").curve(first)
    time_ms, power_w = alone.time_ms(1200, 877), 1.08 * alone.power_w(1200, 877)
    second = replace(first, core_mhz=1200, time_ms=time_ms, power_w=power_w)
    both = load("v100").curve(replace(first, other_clocks=(second,)))
    assert both.power_w(700, 877) < 1.2 * alone.power_w(700, 877)


def test_the_saving_over_host_time_is_as_unsure_as_the_power():
    at = load("v100").curve(simulated(0, 0.4, 0.4)).predict(900, 877, host_time_s=10)
    assert at.energy_saving_high - at.energy_saving_low > 0.05


def test_the_interval_of_time_widens_as_the_limit_falls():
    job = Profile(kernel="job", core_mhz=1380, mem_mhz=877, time_ms=1e4, power_w=230)
    at = load("v100").curve(job).predict(1380, 877, np.arange(220, 99, -10))
    assert (np.diff(at.time_high_ms / at.time_ms) > 0).all()


def test_a_stored_learner_of_fewer_features_still_corrects():
    model, profile = load("h100"), replace(simulated(0, 0.4, 0.4), other_clocks=(), power_w=None)
    profile = replace(profile, core_mhz=1980, mem_mhz=2619)
    stored = {
        "algo": "gbdt",
        "features": 25,
        "intercept": 0.1,
        "trees": [[0, 0.5, True, 0.0, 0.0]],
        "trust": 0.5,
    }
    with_it, without = (
        replace(model, power=replace(model.power, learners=learners)).curve(profile).power_w(1980, 2619)
        for learners in ((stored,), ())
    )
    assert np.log(with_it / without) == pytest.approx(0.05)
