"""Rows under a power limit, and the default limit."""

from dataclasses import replace

import numpy as np
import pytest

import dvfsmodel
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.profiles.timeline import Timeline
from tests.model.power.test_power_model import fitted

H100 = dvfsmodel.load("h100")
TOP = 1980, 2619
SERVING = """kernel,gpu,core_mhz,mem_mhz,time_ms,power_w,dram_utilisation,sm_activity,tensor_utilisation
decode_step,h100,1980,2619,8.0,480,0.80,0.85,0.08
prefill,h100,1755,2619,60,695,0.25,0.97,0.75
"""
# 2 × 8192³ operations in the time that an H100 takes for them.
MATMUL = Profile(
    kernel="matmul",
    gpu="h100",
    core_mhz=1980,
    mem_mhz=2619,
    time_ms=1.6,
    tensor_flops=1.1e12,
    dram_bytes=1.2e9,
)


@pytest.fixture
def curves_of(tmp_path):
    def curves(text, gpu):
        (tmp_path / "table.csv").write_text(text)
        return dvfsmodel.load(gpu).curves(dvfsmodel.profile(tmp_path / "table.csv"))

    return curves


def test_under_a_lower_limit_decode_hardly_slows_and_prefill_does(curves_of):
    decode, prefill = curves_of(SERVING, "h100")
    limited = decode.predict(*TOP, 450)
    assert limited.running_core_mhz == pytest.approx(1755, abs=90)
    assert limited.slowdown < 0.04
    assert 425 < limited.power_w <= 450
    assert prefill.predict(*TOP, 450).slowdown > 0.1
    assert prefill.running_core_mhz(*TOP) == pytest.approx(1755, rel=0.01)


def test_a_card_with_no_sweep_has_power(curves_of):
    header = "kernel,gpu,core_mhz,mem_mhz,time_ms,power_w,dram_utilisation\n"
    [decode] = curves_of(header + "decode,NVIDIA L40S,2520,9001,10,280,0.85\n", "l40s")
    slower = decode.predict(1800, 9001)
    assert slower.slowdown < 0.06
    assert 170 < slower.power_w < 255


def test_a_sweep_that_passes_the_rating_is_met_and_its_best_clock_is_low(curves_of):
    rows = [(1400, 26.0, 210), (1500, 24.5, 225), (1650, 23.0, 260), (1800, 22.2, 310), (1920, 21.8, 370)]
    lines = "".join("decode,NVIDIA GeForce RTX 3090,{},9501,{},{}\n".format(*row) for row in rows)
    [curve] = curves_of("kernel,gpu,core_mhz,mem_mhz,time_ms,power_w\n" + lines, "rtx3090")
    core_mhz, time_ms, power_w = np.array(rows).T
    assert curve.time_ms(core_mhz, 9501) == pytest.approx(time_ms, rel=0.015)
    assert curve.power_w(core_mhz, 9501) == pytest.approx(power_w, rel=0.04)
    assert curve.best_clocks().core_mhz <= 1410


def test_a_large_matrix_product_at_an_assumed_clock_ran_lower_and_keeps_its_time():
    at_default = H100.curve(replace(MATMUL, core_is_cap=True)).predict(*TOP)
    assert 1350 < at_default.running_core_mhz < 1750
    assert at_default.time_ms == pytest.approx(MATMUL.time_ms)
    assert 670 < at_default.power_w <= 700


def test_a_burst_that_the_card_could_not_hold_is_slowed():
    at_default = H100.curve(replace(MATMUL, time_ms=1.3)).predict(*TOP)
    assert 1350 < at_default.running_core_mhz < 1750
    assert at_default.time_ms > 1.4
    assert 670 < at_default.power_w <= 700


def test_a_reading_at_the_limit_shows_that_the_top_clock_was_only_asked_for():
    held, free = H100.curves([replace(MATMUL, power_w=695.0), replace(MATMUL, power_w=550.0)])
    assert held.running_core_mhz(*TOP) < 1800
    assert free.running_core_mhz(*TOP) == 1980
    assert (held.time_ms(*TOP), held.power_w(*TOP)) == pytest.approx((1.6, 695))


def test_flat_power_at_the_top_of_a_sweep_is_a_limit_that_it_does_not_state():
    def row(core_mhz):
        running_mhz = min(core_mhz, 1350)
        return replace(
            MATMUL, core_mhz=core_mhz, time_ms=2400 / running_mhz, power_w=500 * (running_mhz / 1350) ** 1.6
        )

    first, *others = map(row, (1980, 1700, 1500, 1200, 1000, 800))
    curve = H100.curve(replace(first, other_clocks=tuple(others)))
    for each in (first, *others):
        assert curve.time_ms(each.core_mhz, 2619) == pytest.approx(each.time_ms, rel=0.035)
    assert curve.running_core_mhz(*TOP) == pytest.approx(1350, rel=0.06)


def job(limit_w, index=0, dynamic_w=190.0):
    """On an A40 of its own physics, with only the limit stated."""
    core_mhz = np.linspace(210, 1740, 600)
    time_ms = 1e4 * (0.25 + 0.75 * 1740 / core_mhz)
    power_w = 70 + dynamic_w * 1e4 / time_ms * np.maximum(core_mhz / 1740, 0.8) ** 2
    at = max(np.searchsorted(power_w, 0.98 * limit_w) - 1, 0)
    return Profile(
        kernel=f"job{index}", gpu="a40", power_limit_w=limit_w, time_ms=time_ms[at], power_w=power_w[at]
    )


def worst_time_miss(curve, limits_w, **which):
    rows = [job(limit_w, **which) for limit_w in limits_w]
    return max(abs(curve.predict(1740, 7251, row.power_limit_w).time_ms / row.time_ms - 1) for row in rows)


def test_rows_with_a_limit_and_no_clock_refine_a_curve():
    model, limits_w = dvfsmodel.load("a40"), (300, 220, 180, 140)
    alone = model.curve(job(300))
    refined = model.curve(replace(job(300), other_clocks=(job(180), job(140))))
    assert worst_time_miss(refined, limits_w) < min(0.06, worst_time_miss(alone, limits_w))


def test_the_row_at_the_lower_limit_may_come_first():
    curve = dvfsmodel.load("a40").curve(replace(job(140), other_clocks=(job(300),)))
    assert worst_time_miss(curve, (140, 300)) < 0.03


def test_a_timing_under_a_limit_refines_a_limited_curve():
    limited = dvfsmodel.load("a40").curve(job(300)).with_power_limit(140)
    for power_w in (None, job(140).power_w):
        refined = limited.refined(1740, 7251, job(140).time_ms, power_w)
        assert refined.time_ms(1740, 7251) == pytest.approx(job(140).time_ms, rel=0.01)
        assert refined.power_w(1740, 7251) == pytest.approx(job(140).power_w, rel=0.08)
        assert refined.with_power_limit(300).time_ms(1740, 7251) == pytest.approx(job(300).time_ms, rel=0.01)


def test_rows_with_a_limit_and_no_clock_train():
    limits_w = (300, 250, 200, 170, 140, 120)
    sweeps = [[job(limit_w, index, 120.0 + 15 * index) for limit_w in limits_w] for index in range(7)]
    trained = fitted(
        [replace(first, other_clocks=tuple(others)) for first, *others in sweeps], get_gpu("a40")
    )
    before, after = (
        worst_time_miss(model.curve(job(300)), limits_w) for model in (dvfsmodel.load("a40"), trained)
    )
    assert after < 0.6 * before


def traced(idle_ms, power_w=None):
    """A matrix product and a copy, with no clock stated."""
    timeline = Timeline(device="0", busy_ms=np.array([16.0, 2.0]), fixed_ms=idle_ms, power_w=power_w)
    copy = replace(MATMUL, kernel="copy", time_ms=0.2, tensor_flops=0.0, dram_bytes=4e8)
    return H100.curves(
        replace(kernel, launches=10, core_is_cap=True, timeline=timeline, timeline_index=index)
        for index, kernel in enumerate((MATMUL, copy))
    )


def test_the_kernels_of_a_timeline_ran_at_one_clock_that_their_mean_power_set():
    busy, waiting = traced(idle_ms=0), traced(idle_ms=40)
    assert np.ptp(busy.time.formula.base_core_mhz) == 0
    whole = busy.whole_program().predict(*TOP)
    assert whole.running_core_mhz < 1800
    assert whole.time_ms == pytest.approx(18, rel=0.005)
    assert 670 < whole.power_w <= 700
    assert waiting.whole_program().running_core_mhz(*TOP) == 1980
    assert waiting.time_ms(*TOP) == pytest.approx([1.6, 0.2])


@pytest.mark.parametrize(("idle_ms", "power_w"), [(40, 250.0), (5, 500.0), (0, 695.0)])
def test_a_logs_power_is_the_mean_of_its_timeline(idle_ms, power_w):
    whole = traced(idle_ms, power_w).whole_program().predict(*TOP)
    assert whole.power_w == pytest.approx(power_w, rel=0.01)
    assert whole.time_ms == pytest.approx(18 + idle_ms, rel=0.005)
    assert (whole.running_core_mhz < 1980) == (power_w > 650)


def test_a_brief_reading_over_the_highest_limit_is_not_held_and_a_tables_shows_a_raised_limit():
    brief = H100.curve(replace(MATMUL, power_w=790.0, time_ci_ms=0.001)).predict(*TOP)
    assert brief.power_limit_w == 700
    assert brief.power_w <= 700
    assert brief.time_ms > 1.02 * MATMUL.time_ms
    raised = Profile(kernel="hot", core_mhz=1900, mem_mhz=9501, time_ms=2.0, power_w=420.0)
    met = dvfsmodel.load("rtx3090").curve(raised).predict(1900, 9501)
    assert (met.time_ms, met.power_w, met.power_limit_w) == pytest.approx((2, 420, 420))


def test_a_kernel_seen_at_a_lower_clock_than_its_timelines_others_stays_held_there():
    timeline = Timeline(device="0", busy_ms=np.array([16.0, 2.0]), fixed_ms=80, power_w=260.0)
    copy = replace(MATMUL, kernel="copy", time_ms=0.2, tensor_flops=0.0, dram_bytes=4e8, timeline_index=1)
    fleet = H100.curves(
        replace(kernel, launches=10, timeline=timeline) for kernel in (replace(MATMUL, core_mhz=1550), copy)
    )
    assert fleet.running_core_mhz(*TOP) == pytest.approx([1550, 1980])
    assert fleet.with_power_limit(600).running_core_mhz(*TOP)[0] < 1500
