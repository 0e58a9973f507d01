"""A source file or a whole program, run by `profile` and `predict` on the fake."""

import json
import sys

import pytest

from tests.fake_gpu.fake_machine import H100, HERE

LAUNCH = ("--grid", "4", "--block", "64", "--arg", "n=256", "--format", "json")
PROGRAM = """
import os, subprocess, sys
import cupy
with open("runs", "a") as runs:
    print(os.environ.get("LC_ALL"), file=runs)
print('"ID","Kernel Name" is what this program prints')
for _ in range(int(sys.argv[1])):
    cupy.Function("compute")((8, 1, 1), (64, 1, 1))
cupy.Function("compute")((2, 1, 1), (64, 1, 1))
subprocess.run([sys.executable, "-c", "import cupy; cupy.Function('stream')((4, 1, 1), (64, 1, 1))"])
"""


def profile_program(machine, script, *arguments, **keywords):
    return machine.run(
        "profile", "--format", "json", "--", sys.executable, "-c", script, *arguments, **keywords
    )


@pytest.mark.parametrize(
    ("quirk", "name", "count"),
    [({}, "warp_instructions", 400_000), ({"counters_forbidden": True}, "fp32_flops", 512)],
)
def test_a_live_run_has_a_measured_time_and_counts_and_sets_no_clock(fake_machine, quirk, name, count):
    machine = fake_machine(H100 | quirk)
    [row] = json.loads(machine.run("profile", HERE / "kernels.cu", "--kernel", "compute", *LAUNCH).stdout)
    assert (row["gpu"], row["core_mhz"], row["mem_mhz"], row[name]) == ("h100", 1980, 2619, count)
    assert row["time_ms"] == pytest.approx(400 / 1980, rel=0.003)
    assert row["power_w"] == pytest.approx(248, rel=0.06)
    assert machine.state["attempts"] == []


def test_a_live_kernel_that_faults_gives_a_message(fake_machine):
    result = fake_machine(H100).run("profile", HERE / "kernels.cu", "--kernel", "fault", *LAUNCH)
    assert (result.returncode, result.stdout) == (1, "")
    assert "fault faulted" in result.stderr
    assert "--buffer" in result.stderr


@pytest.mark.parametrize(("launches", "runs"), [(2, 1), (50, 2)])
def test_a_program_has_true_launch_counts_from_a_bounded_sample(fake_machine, launches, runs):
    machine = fake_machine(H100)
    result = profile_program(machine, PROGRAM, launches, env={"LC_ALL": "C.UTF-8"})
    assert [
        (row["kernel"], row["launches"], row["warp_instructions"]) for row in json.loads(result.stdout)
    ] == [
        ("compute", launches, 800_000),
        ("compute", 1, 200_000),
        ("stream", 1, 400_000),
    ]
    assert result.stderr.count("is what this program prints") == 1
    assert (machine.folder / "runs").read_text() == "C.UTF-8\n" * runs
    assert ("second time" in result.stderr) == (runs == 2)
    sampling, *census = machine.state["ncu_runs"]
    assert (sampling["filter_mode"], sampling["kernel_id"]) == ("per-launch-config", ":::1|2|3|4")
    assert [run["metrics"] for run in census] == ["gpu__time_duration.sum"] * (runs - 1)
    assert machine.state["attempts"] == []


@pytest.mark.parametrize(
    ("quirk", "script", "message"),
    [
        ({}, "pass", "launched no CUDA kernel"),
        ({}, PROGRAM + "sys.exit(3)", "ended with code 3"),
        ({"counters_forbidden": True}, PROGRAM, "ERR_NVGPUCTRPERM"),
    ],
    ids=["idle", "failing", "forbidden"],
)
def test_a_program_that_cannot_be_profiled_gives_the_cause(fake_machine, quirk, script, message):
    result = profile_program(fake_machine(H100 | quirk), script, 1)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[-1]


def test_a_program_that_is_not_there(cli):
    assert "no program 'absent-program'" in cli("profile", "--", "absent-program").stderr


def test_a_kernel_that_cannot_run_alone_is_analysed_instead(fake_machine):
    result = fake_machine(H100).run("profile", HERE / "kernels.cu", "--kernel", "textured", *LAUNCH)
    assert json.loads(result.stdout)[0]["global_store_sectors"] == 32
    assert "Analysed, not run" in result.stderr
