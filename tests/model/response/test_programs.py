from dataclasses import replace

import numpy as np
import pytest

import dvfsmodel
from dvfsmodel import Profile
from dvfsmodel.model.model import Model
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.timeline import Timeline

A100 = dvfsmodel.load("a100-pcie-40gb")
JOB = Profile(kernel="job", core_mhz=1410, mem_mhz=1215, time_ms=15.0)


def slowdown(profile, core_mhz=1000, mem_mhz=1215):
    return A100.curve(profile).predict(core_mhz, mem_mhz).slowdown


def test_a_pass_that_draws_little_is_flat_down_to_a_knee_and_one_that_draws_much_is_not():
    waiting, busy = replace(JOB, power_w=140.0), replace(JOB, core_mhz=1230, power_w=230.0)
    assert slowdown(waiting) < 0.08 and slowdown(waiting, mem_mhz=810) < 0.1
    assert slowdown(waiting, 250) > 0.5
    assert slowdown(busy, 870) > 0.2


def test_a_long_job_that_draws_little_more_than_an_idle_card_hardly_slows():
    long = replace(JOB, time_ms=6e4)
    assert slowdown(replace(long, power_w=52.0)) < 0.1 < 0.15 < slowdown(replace(long, power_w=200.0))


def test_a_kernel_never_waits_for_its_host():
    timeline = Timeline(device="0", busy_ms=np.array([15.0]), fixed_ms=0.0)
    for kernel in replace(JOB, grid=(1024, 1, 1)), replace(JOB, timeline=timeline):
        assert A100.curve(replace(kernel, power_w=140.0)).time.formula.host < 0.001


def test_a_collective_follows_no_clock():
    timeline = Timeline(device="0", busy_ms=np.array([15.0]), fixed_ms=0.0)
    collective = replace(JOB, kernel="ncclDevKernel_AllReduce_Sum_f32_RING_LL", timeline=timeline)
    assert A100.curve(collective).predict(700, 1215).slowdown_high == pytest.approx(0, abs=0.01)


def test_intervals_are_wider_on_a_card_with_no_sweep_and_wider_again_on_a_guessed_one():
    v100 = dvfsmodel.load("v100").gpu
    unswept = replace(v100, name="other")
    kernel = Profile(kernel="k", core_mhz=1380, mem_mhz=877, time_ms=1.0, dram_utilisation=0.02, ipc=3.0)
    models = (Model.fit([], gpu, Settings()) for gpu in (v100, unswept, replace(unswept, guessed=("sms",))))
    swept, carried_over, guessed = (each.curve(kernel).time.log_error(900.0, 877.0) for each in models)
    assert swept < carried_over < guessed
