"""A whole program under the real tracer, or the fake Nsight Compute."""

import json
import sys

import pytest

from tests.fake_gpu.fake_machine import H100

PROGRAM = """
import multiprocessing, os, subprocess, sys

def launch(kernel, blocks, count):
    import cupy
    for _ in range(count):
        cupy.Function(kernel)((blocks, 1, 1), (64, 1, 1))
    cupy.cuda.runtime.deviceSynchronize()

print(os.environ.get("LC_ALL"), file=open("runs", "a"), flush=True)
print('"ID","Kernel Name" is what this program prints')
child = multiprocessing.get_context("fork").Process(target=launch, args=("stream", 4, 3))  # ends by _exit
child.start(), child.join()
launch("compute", 8, 201), launch("compute", 2, 1)
"""


def profile(machine, script, *flags, **keywords):
    return machine.run("profile", *flags, "--format", "json", "--", sys.executable, "-c", script, **keywords)


@pytest.mark.parametrize("flags", [(), ("--counters",)], ids=["traced", "counted"])
def test_a_program_runs_once_and_every_launch_of_it_and_its_children_counts(fake_machine, flags):
    machine = fake_machine(H100).with_cupti()
    result = profile(machine, PROGRAM, *flags, env={"LC_ALL": "C.UTF-8"})
    rows = {(row["kernel"], row["grid"]): row for row in json.loads(result.stdout)}
    launches = {("stream", "4x1x1"): 3, ("compute", "8x1x1"): 201, ("compute", "2x1x1"): 1}
    assert {shape: row["launches"] for shape, row in rows.items()} == launches
    row = rows["compute", "8x1x1"]
    assert (row["gpu"], row["core_mhz"], row["mem_mhz"]) == ("h100", 1980, 2619)
    if flags:
        assert row["warp_instructions"] == 800_000
    else:
        assert row["time_ms"] == pytest.approx(400 / 1980, rel=0.001)
    assert (machine.folder / "runs").read_text() == "C.UTF-8\n"
    assert result.stderr.count("is what this program prints") == 1
    assert len(machine.state["ncu_runs"]) == len(flags)
    assert machine.state["attempts"] == []


@pytest.mark.parametrize(
    ("script", "flags", "environment", "message"),
    [
        ("pass", (), {}, "launched no CUDA kernel"),
        ("exit(3)", (), {}, "ended with code 3"),
        (PROGRAM, (), {"FAKE_CUPTI_REFUSES": "1"}, "CUPTI_ERROR_NOT_COMPATIBLE"),
        ("import cupy; cupy._traced.start_own_profiler()", (), {}, "a profiler of its own"),
        (PROGRAM, ("--counters",), {}, "ERR_NVGPUCTRPERM"),
    ],
    ids=["idle", "failing", "untraceable", "profiled", "forbidden"],
)
def test_a_program_that_cannot_be_profiled_gives_the_cause(fake_machine, script, flags, environment, message):
    machine = fake_machine(H100 | {"counters_forbidden": True}).with_cupti()
    result = profile(machine, script, *flags, env=environment)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[-1]


def test_a_program_that_is_not_there(cli):
    assert "no program 'absent-program'" in cli("profile", "--", "absent-program").stderr


def test_each_kernel_has_the_clock_that_the_limit_left_it(fake_machine):
    machine = fake_machine(H100).with_cupti()
    script = """
import cupy, fake_state
for kernel, watts_a_mhz in ("light", 0.1), ("heavy", 0.39):
    with fake_state.changing_state() as state:
        state["cards"][0]["watts_a_mhz"] = watts_a_mhz
    for _ in range(3000):
        cupy.Function(kernel)((8, 1, 1), (64, 1, 1))
    cupy.cuda.runtime.deviceSynchronize()
"""
    light, heavy = json.loads(profile(machine, script).stdout)
    assert (light["core_mhz"], heavy["core_mhz"]) == (1980, pytest.approx(1648, rel=0.03))
