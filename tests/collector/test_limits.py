"""Sweeping power limits, and whole programs, through the real command against the fake."""

import json
import os
import signal
import sys

import pytest

from tests.fake_gpu.fake_machine import AMPERE, H100, anyones_python, wait_until

PROGRAM = """
import cupy, os
print(os.getresuid(), file=open("runs", "a"), flush=True)
for _ in range(1800):
    cupy.Function("compute")((8, 1, 1), (64, 1, 1))
cupy.cuda.runtime.deviceSynchronize()
"""


def test_a_row_under_a_limit_is_measured_once_the_limit_acts_and_the_earlier_limit_comes_back(fake_machine):
    machine = fake_machine(AMPERE | {"power_limit_w": 280, "limit_lag_s": 0.6})  # an administrator's
    machine.run("collect", machine.suite("compute"), "--power-limit", "200,250", "--counts", "none")
    free, held = machine.rows()
    assert (free["power_limit_w"], free["core_mhz"], free["throttle_reasons"]) == ("250", "1800", "")
    assert (held["power_limit_w"], held["core_mhz"], held["throttle_reasons"]) == ("200", "1480", "power_cap")
    assert 190 < float(held["power_w"]) <= 200
    assert float(held["time_ms"]) == pytest.approx(400 / 1480, rel=0.003)
    assert machine.card["power_limit_w"] == 280
    assert set(machine.state["attempts"]) == {"SetPowerManagementLimit"}


def test_a_kernel_that_first_reads_above_the_default_limit_is_measured_until_it_settles(fake_machine):
    machine = fake_machine(H100 | {"watts_a_mhz": 0.39, "limit_lag_s": 1})  # 822 W at first
    machine.run("collect", machine.suite("compute"), "--counts", "none")
    [row] = machine.rows()
    assert 670 < float(row["power_w"]) <= 700
    assert (row["core_mhz"], row["throttle_reasons"], row["power_limit_w"]) == ("1648", "power_cap", "")
    assert machine.state["attempts"] == []


def test_a_limit_and_a_lock_left_by_a_killed_collector_are_named_and_put_back(fake_machine):
    machine = fake_machine(AMPERE | {"power_limit_w": 280})
    words = ("collect", machine.suite("hang"), "--core", "600", "--power-limit", "150", "--timeout", "500")
    with machine.start("-m", "dvfsmodel", *words) as collector:
        wait_until(lambda: machine.card["core_lock"])
        for pid in machine.children(collector.pid):  # the watchdog too, as when a container is torn down
            os.kill(pid, signal.SIGKILL)
        collector.kill()
    wait_until(lambda: not machine.workers)
    left = "left the power limit at 150 W and the core clock lock at 600 MHz"
    assert left in json.loads(machine.run("doctor", "--format", "json").stdout)[-1]["detail"]
    again = ("collect", machine.suite("compute", name="other"), "--no-energy", "--counts", "none")
    assert left in machine.run(*again).stderr
    assert machine.card["core_lock"] == 600  # without a sweep, nothing is changed
    assert left in machine.run(*again, "--core", "1200").stderr
    assert machine.is_unlocked
    assert machine.card["power_limit_w"] == 280
    assert [(row["core_mhz"], row["power_limit_w"]) for row in machine.rows()] == [
        ("600", "150"),
        ("1200", "280"),
    ]


def test_the_guard_holds_for_limits_even_through_sudo(fake_machine):
    machine = fake_machine(AMPERE).for_sudo()
    words = ("collect", "--power-limit", "200", "--", "true")
    result = machine.run(*words, through=["sudo"], env={"DVFSMODEL_NO_CLOCK_CHANGES": "1"})
    assert "DVFSMODEL_NO_CLOCK_CHANGES is set" in result.stderr
    assert machine.state["attempts"] == []


def test_through_sudo_the_chosen_card_is_swept_and_the_files_are_the_callers(fake_machine):
    machine = fake_machine(AMPERE | {"errors": {"SetGpuLockedClocks": 999}}, H100 | {"needs_root": True})
    machine.for_sudo(anyones_python())
    words = ("collect", machine.suite("compute"), "--core", "600", "--no-energy", "--counts", "quick")
    result = machine.run(*words, through=["sudo"], env={"CUDA_VISIBLE_DEVICES": "1"})
    assert machine.state["cards"][1]["uuid"] in result.stderr
    assert [(row["gpu"], row["core_mhz"]) for row in machine.rows()] == [("h100", "600")]
    assert machine.state["attempts"] == ["SetGpuLockedClocks", "ResetGpuLockedClocks"]
    made = [
        path
        for path in machine.folder.rglob("*")
        if path.parts[len(machine.folder.parts)] in ("home", "cache")
    ]
    assert {path.stat().st_uid for path in (machine.folder / "measurements.csv", *made)} == {65534}
    assert [run["user"] for run in machine.state["ncu_runs"]] == [0]  # the counters are root's by default


@pytest.mark.parametrize("ours", [anyones_python, lambda: sys.executable], ids=["shared", "perhaps root's"])
def test_a_program_runs_once_at_each_setting_as_the_caller(fake_machine, ours):
    machine = fake_machine(AMPERE | {"needs_root": True}).for_sudo(ours()).with_cupti()
    (machine.folder / "job.py").write_text(PROGRAM)
    words = ("collect", "--power-limit", "150,300", "--", anyones_python(), "job.py", "--token=secret")
    result = machine.run(*words, through=["sudo"])
    assert result.stderr.index("job.py 2 times") < result.stderr.index("Run 1 of 2")
    assert (machine.folder / "runs").read_text() == "(65534, 65534, 65534)\n" * 2
    held, free = machine.rows()
    assert held["kernel"].endswith(" job.py")
    assert [(row["power_limit_w"], row["core_mhz"]) for row in (held, free)] == [
        ("150", "985"),
        ("300", "1800"),
    ]
    assert float(held["power_w"]) == pytest.approx(148.5, rel=0.02)
    assert float(held["time_ms"]) >= 1800 * 400 / 985
    assert machine.card["power_limit_w"] == 300
    assert (machine.folder / "measurements.csv").stat().st_uid == 65534


@pytest.mark.skipif(os.geteuid() != 0, reason="it is about root")
def test_a_sweep_refuses_to_run_a_program_as_root(fake_machine):
    machine = fake_machine(AMPERE)
    result = machine.run("collect", "--sweep", "--", "touch", "ran")
    assert "never runs a program as root" in result.stderr
    assert not (machine.folder / "ran").exists()
    assert machine.state["attempts"] == []
