import dataclasses
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dvfsmodel.curves.curve import Curve
from dvfsmodel.errors import DvfsError
from tests.curves.fleets import varied_fleet

CALLS = ("time_ms", "power_w", "energy_mj")


@pytest.fixture(scope="module")
def curve():
    return varied_fleet()[3]


def test_it_passes_through_its_measurement(curve):
    assert curve.time_ms(1380, 877) == pytest.approx(3.5)
    assert curve.power_w(1380, 877) == pytest.approx(250 * (0.5 + 0.15 * 0.465))
    assert curve.energy_mj(900, 877) == pytest.approx(curve.time_ms(900, 877) * curve.power_w(900, 877))


@pytest.mark.parametrize("call", CALLS)
def test_floats_and_arrays_agree(curve, call):
    answer = getattr(curve, call)
    cores, mems = [300, 900.5, 1380, 2500], [500, 877]
    one_by_one = [[answer(core, mem) for mem in mems] for core in cores]
    assert all(type(value) is float for row in one_by_one for value in row)
    np.testing.assert_allclose(answer(np.array(cores)[:, None], mems), one_by_one, rtol=1e-12)
    assert answer(np.float32(300), np.int64(500)) == pytest.approx(one_by_one[0][0], rel=1e-12)


@pytest.mark.parametrize("call", [*CALLS, "predict"])
@pytest.mark.parametrize("bad", [float("nan"), 0, -5.5, float("inf")])
def test_a_bad_clock_is_named(curve, call, bad):
    with pytest.raises(ValueError, match=f"core_mhz.* {bad}"):
        getattr(curve, call)(bad, 877)
    with pytest.raises(ValueError, match=f"mem_mhz.* {bad}"):
        getattr(curve, call)(1200, [877, bad])


def test_what_is_no_number_is_refused(curve):
    with pytest.raises(DvfsError, match="'fast'"):
        curve.time_ms("fast", 877)
    with pytest.raises(DvfsError, match="None"):
        curve.time_ms(1200, None)


def test_intervals_hold_the_figure_and_close_at_the_reference(curve):
    away, there = curve.predict(800, 877), curve.predict(1380, 877)
    assert away.time_low_ms < away.time_ms < away.time_high_ms
    assert away.power_low_w < away.power_w < away.power_high_w
    assert away.slowdown_low < away.slowdown < away.slowdown_high
    assert away.energy_saving_low < away.energy_saving < away.energy_saving_high
    assert away.slowdown == pytest.approx(away.time_ms / there.time_ms - 1)
    assert away.energy_saving == pytest.approx(1 - away.energy_mj / there.energy_mj)
    closed = there.slowdown_low, there.slowdown_high, there.energy_saving_low, there.energy_saving_high
    assert closed == pytest.approx([0] * 4, abs=1e-9)


def test_the_node_and_the_host_are_counted(curve):
    alone = curve.predict(900, 877)
    node = curve.predict(900, 877, static_power_w=100, host_time_s=0.02)
    host_ms = 20 / curve.launches
    idle_w = curve.power.idle_w(900, 877)
    assert 10 < idle_w < alone.power_w == node.power_w
    assert node.time_ms == pytest.approx(alone.time_ms + host_ms)
    assert node.energy_mj == pytest.approx(alone.energy_mj + 100 * node.time_ms + idle_w * host_ms)
    assert node.slowdown == pytest.approx((alone.time_ms - 3.5) / (3.5 + host_ms))


def test_it_is_immutable_and_safe_across_threads(curve):
    with pytest.raises(dataclasses.FrozenInstanceError):
        curve.kernel = "other"
    before = curve.to_json()

    def work(time_ms):
        return curve.refined(900, 877, time_ms).best_clocks(max_slowdown=0.1)

    times = np.linspace(3.6, 5.4, 40)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, times)) == list(map(work, times))
    assert curve.to_json() == before


@pytest.mark.parametrize("with_power", [True, False])
def test_pickle_and_json_give_the_same_curve(with_power):
    curve = varied_fleet(with_power=with_power)[3].refined(900, 877, 4.4)
    for copy in pickle.loads(pickle.dumps(curve)), Curve.from_json(curve.to_json()):
        assert copy == curve
        assert hash(copy) == hash(curve)
        assert copy.refined(700, 877, 5.5) == curve.refined(700, 877, 5.5)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda document: document.update(format_version=3), "version 3"),
        (lambda document: document.pop("time"), "no 'time'"),
        (lambda document: document["power"].update(core_mj=float("nan")), "NaN"),
        (lambda document: document["power"].update(core_mj=-1), "core_mj.*-1"),
        (lambda document: document["time"].update(scale_ms="1 ms"), "1 ms"),
        (lambda document: document["reference"].update(core_mhz=0), "core_mhz"),
        (lambda document: document.update(pairs=[]), "no clock pair"),
    ],
)
def test_damaged_json_is_refused_with_the_cause(curve, damage, cause):
    document = json.loads(curve.to_json())
    damage(document)
    with pytest.raises(DvfsError, match=cause):
        Curve.from_json(json.dumps(document))


@pytest.mark.parametrize("text", ["", "[1]", "{", "null"])
def test_other_text_is_no_curve(text):
    with pytest.raises(DvfsError, match="not a dvfsmodel curve"):
        Curve.from_json(text)


def test_one_more_timing_keeps_the_first_format_and_a_repeat_does_not(curve):
    once = curve.refined(750, 877, 1.3 * curve.time_ms(1380, 877))
    twice = once.refined(750, 877, once.time_ms(750, 877))
    documents = [json.loads(each.to_json()) for each in (once, twice)]
    assert [each["format_version"] for each in documents] == [1, 2]
    assert "near_timings" in documents[0]["time"]


def test_a_timing_moves_the_time_and_leaves_the_reading(curve):
    refined = curve.refined(core_mhz=900, mem_mhz=877, time_ms=4.2)
    assert refined.time_ms(900, 877) == pytest.approx(4.2, rel=0.01)
    assert refined.time_ms(1380, 877) == pytest.approx(3.5, rel=0.01)
    assert refined.power_w(1380, 877) == pytest.approx(curve.power_w(1380, 877))
    assert curve.refined([900, 700], 877, [4.2, 5.2]) == refined.refined(700, 877, 5.2)


def test_a_reading_moves_the_power(curve):
    reading_w = 1.1 * curve.power_w(900, 877)
    refined = curve.refined(900, 877, curve.time_ms(900, 877), power_w=reading_w)
    assert refined.power_w(900, 877) == pytest.approx(reading_w, rel=0.02)
    assert refined.power_w(1380, 877) == pytest.approx(curve.power_w(1380, 877), rel=0.02)


def test_a_first_reading_replaces_the_estimate():
    estimated = varied_fleet()[2]
    refined = estimated.refined(900, 877, estimated.time_ms(900, 877), power_w=60)
    before, after = estimated.predict(900, 877), refined.predict(900, 877)
    assert after.power_w == pytest.approx(60, rel=0.01)
    assert after.power_high_w / after.power_w < 1.05 < 1.2 < before.power_high_w / before.power_w


@pytest.mark.parametrize("bad", [float("nan"), 0, -1])
def test_a_bad_measurement_is_named(curve, bad):
    with pytest.raises(ValueError, match=f"time_ms.* {bad}"):
        curve.refined(900, 877, bad)
    with pytest.raises(ValueError, match=f"power_w.* {bad}"):
        curve.refined(900, 877, 4.0, bad)


def test_without_a_power_model_there_is_time_only():
    curve = varied_fleet(with_power=False)[3]
    assert curve.predict(900, 877).energy_mj is None
    assert curve.best_clocks("time") == (1380, 877)
    for ask in (lambda: curve.power_w(900, 877), curve.best_clocks, curve.pareto_front):
        with pytest.raises(DvfsError, match="no power part"):
            ask()
