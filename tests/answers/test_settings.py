import pandas as pd
import pytest

import dvfsmodel


def table(*rows, **shared):
    return pd.DataFrame([{"gpu": "v100", "mem_mhz": 877, "time_ms": 2.0} | shared | row for row in rows])


SERVING = table(
    {"kernel": "decode", "launches": 200, "power_w": 480, "dram_utilisation": 0.9},
    {"kernel": "prefill", "launches": 2, "power_w": 690, "dram_utilisation": 0.15, "core_mhz": 1755},
    gpu="h100",
    core_mhz=1980,
    mem_mhz=2619,
)


def test_all_kernels_of_an_input_are_judged_against_one_setting():
    both = table({"kernel": "a", "core_mhz": 1380}, {"kernel": "b", "core_mhz": 1005}, dram_utilisation=0.05)
    a, b = dvfsmodel.predict(both, core_mhz=1380)
    assert (a["slowdown"], b["slowdown"]) == pytest.approx((0, 0), abs=1e-9)
    a, b = dvfsmodel.predict(both)
    assert (b["core_mhz"], b["time_ms"]) == pytest.approx((1005, 2.0))
    assert b["slowdown"] > 0.25


def test_each_input_keeps_its_own_setting(tmp_path):
    for name, core_mhz in ("a", 1380), ("b", 1005):
        table({"kernel": name, "core_mhz": core_mhz}).to_csv(tmp_path / f"{name}.csv", index=False)
    records = dvfsmodel.predict([tmp_path / "a.csv", tmp_path / "b.csv"])
    assert [record["slowdown"] for record in records] == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("knob", ["clocks", "power-limit"])
@pytest.mark.parametrize("whole_program", [False, True])
def test_the_inputs_own_setting_is_always_a_choice(knob, whole_program):
    off_the_list = table({"kernel": "k", "core_mhz": 1455, "power_w": 200})
    [record] = dvfsmodel.recommend(off_the_list, max_slowdown=0, knob=knob, whole_program=whole_program)
    assert (record["core_mhz"], record["limits_met"], record["slowdown"]) == (1455, True, 0)


def test_a_limit_holds_each_row_back_on_its_own():
    decode, prefill = dvfsmodel.predict(SERVING, power_limit_w=450)
    assert {(each["core_mhz"], each["power_limit_w"]) for each in (decode, prefill)} == {(1980, 450)}
    assert prefill["running_core_mhz"] < decode["running_core_mhz"] < 1980
    assert decode["slowdown"] < 0.04 < 0.12 < prefill["slowdown"]
    assert max(decode["power_w"], prefill["power_w"]) <= 450.5


def test_the_default_limit_acts_unasked():
    _, prefill = dvfsmodel.predict(SERVING, core_mhz=1980)
    assert (prefill["power_limit_w"], prefill["running_core_mhz"] < 1850) == (700, True)


def test_a_whole_program_is_one_record_for_each_setting():
    own, limited = dvfsmodel.predict(SERVING, power_limit_w=[700, 400], whole_program=True)
    assert (own["launches"], own["power_limit_w"], limited["power_limit_w"]) == (202, 700, 400)
    assert own["time_ms"] == own["gpu_time_ms"] == pytest.approx(404, rel=0.01)
    assert 380 < limited["power_w"] <= 400


def test_the_recommended_limit_can_be_set_and_keeps_the_slowdown():
    [record] = dvfsmodel.recommend(SERVING, knob="power-limit", max_slowdown="10%", whole_program=True)
    assert 200 <= record["power_limit_w"] < 480
    assert record["slowdown_high"] <= 0.1
    [again] = dvfsmodel.predict(SERVING, power_limit_w=record["power_limit_w"], whole_program=True)
    assert again["time_ms"] == pytest.approx(record["time_ms"])


def test_a_clock_beyond_the_users_own_sweep_is_marked():
    rows = ({"core_mhz": core_mhz, "time_ms": 3900 / core_mhz} for core_mhz in (1400, 1700, 1950))
    sweep = table(*rows, kernel="k", gpu="rtx3090", mem_mhz=9501)
    below, within = dvfsmodel.predict(sweep, core_mhz=[1200, 1500])
    assert dvfsmodel.recommend(sweep.assign(power_w=[210, 270, 370]))[0]["mem_mhz"] == 9501
    assert ("beyond" in below["basis"], "beyond" in within["basis"]) == (True, False)


def test_a_lower_setting_is_never_said_to_be_quicker():
    records = dvfsmodel.predict(SERVING, core_mhz=[1200, 1800, 1965])
    assert min(record["slowdown_low"] for record in records) == 0


def test_a_geforce_is_not_said_to_run_at_the_top_of_its_list():
    row = table({"kernel": "k", "gpu": "RTX 4090", "core_mhz": 2520, "mem_mhz": 10501, "power_w": 150})
    [record] = dvfsmodel.predict(row, core_mhz=3105)
    assert record["core_mhz"] == 3105
    assert 2520 < record["running_core_mhz"] < 2900
    assert dvfsmodel.recommend(row, max_slowdown=0.2)[0]["mem_mhz"] == 10501
