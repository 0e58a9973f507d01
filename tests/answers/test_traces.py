from pathlib import Path

import numpy as np
import pytest

import dvfsmodel
from dvfsmodel.answers.next_run import advice
from dvfsmodel.answers.subjects import find_subjects
from dvfsmodel.curves.choice import Goal
from dvfsmodel.profiles.timeline import Timeline

DECODE = Path(__file__).parents[2] / "examples" / "trace.json"
SETTLED_MHZ = 1510  # where the log beside the perceptron's trace shows the H100 to settle


def test_a_decode_step_that_waits_for_its_host_saves_much_and_loses_little():
    [own] = dvfsmodel.predict(DECODE, whole_program=True)
    [best] = dvfsmodel.recommend(DECODE, max_slowdown=0.05, whole_program=True)
    assert own["gpu_time_ms"] < 0.6 * own["time_ms"]
    assert best["gpu_time_ms"] > 1.05 * own["gpu_time_ms"]
    assert best["slowdown_high"] <= 0.05 < 0.15 < best["energy_saving"]


def test_some_kernels_of_a_trace_are_not_replayed_as_though_the_others_were_idle():
    profiles = dvfsmodel.profile(DECODE)
    [part] = dvfsmodel.predict(DECODE, kernel=profiles[0].kernel, whole_program=True)
    assert part["time_ms"] == part["gpu_time_ms"]
    program = dvfsmodel.load("h100").curves(profiles)[:3].whole_program()
    assert program.time_ms(1200, 2619) == program.gpu_time_ms(1200, 2619)


def test_the_kernels_of_a_trace_run_at_the_programs_clock(exports):
    trace = exports / "h100-traces" / "torch-mlp-shapes.json"
    [whole] = dvfsmodel.predict(trace, power_limit_w=500, whole_program=True)
    kernels = dvfsmodel.predict(trace, power_limit_w=500)
    assert {each["running_core_mhz"] for each in kernels} == {whole["running_core_mhz"]}
    assert kernels[0]["total_time_ms"] == pytest.approx(whole["gpu_time_ms"])
    own = dvfsmodel.predict(trace)
    for free, before in zip(
        dvfsmodel.predict(trace, core_mhz=own[0]["running_core_mhz"] - 1), own, strict=True
    ):
        assert (free["energy_saving"], free["power_w"]) == pytest.approx(
            (0, before["power_w"]), abs=0.01, rel=0.01
        )
    assert max(each["power_high_w"] for each in kernels) <= 500


def test_a_phase_that_the_limit_held_back_stays_held_among_idle_ones():
    timeline = Timeline(device="0", busy_ms=np.array([3000.0, 1000.0]), fixed_ms=13_000)
    shared = {"gpu": "h100", "mem_mhz": 2619, "timeline": timeline, "launches": 1000}
    program = dvfsmodel.load("h100").curves([
        dvfsmodel.Profile(kernel="prefill", core_mhz=1550, time_ms=3, tensor_utilisation=0.8, **shared),
        dvfsmodel.Profile(kernel="decode", core_mhz=1980, time_ms=1, dram_utilisation=0.8, **shared,
                          timeline_index=1),
    ]).whole_program()  # fmt: skip
    assert program.gpu_time_ms(1980, 2619) == pytest.approx(4000, rel=1e-3)
    assert program.with_power_limit(450).gpu_time_ms(1980, 2619) > 4300
    assert program.best_power_limit(range(300, 701, 50), max_slowdown=0.01) > 500
    assert program.gpu_time_ms(1500, 2619) < 4300


def test_a_slow_start_does_not_hide_a_program_from_the_limit():
    def running_mhz(pause_ms):
        timeline = Timeline(device="0", busy_ms=np.array([3000.0]), fixed_ms=pause_ms, paused_ms=pause_ms)
        shared = {"gpu": "h100", "core_mhz": 1980, "mem_mhz": 2619, "timeline": timeline}
        step = dvfsmodel.Profile(kernel="step", time_ms=3, launches=1000, dram_utilisation=0.8, **shared)
        program = dvfsmodel.load("h100").curves([step]).whole_program()
        return program.with_power_limit(350).running_core_mhz(1980, 2619)

    assert running_mhz(20_000) == pytest.approx(running_mhz(0), rel=0.01)
    assert running_mhz(0) < 1800


def test_an_estimated_running_clock_does_not_certify_a_slowdown(exports):
    trace = exports / "h100-traces" / "torch-mlp-shapes.json"
    [best] = dvfsmodel.recommend(trace, max_slowdown=0.05, whole_program=True)
    assert best["core_mhz"] > SETTLED_MHZ / 1.07
    [subject] = find_subjects(inputs=trace)
    assert "nvidia-smi" in next(advice(subject, Goal(max_slowdown=0.05), "clocks", whole_program=True))
