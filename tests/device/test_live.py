"""A source file, run by `profile` and `predict` on the fake."""

import json

import pytest

from tests.fake_gpu.fake_machine import H100, HERE

LAUNCH = ("--grid", "4", "--block", "64", "--arg", "n=256", "--format", "json")
MAIN = """
__global__ void compute(float **table, float *tail, int n) {
    if (threadIdx.x < n) tail[threadIdx.x] = table[0][0];
}
int main() {
    float *data, **table;
    cudaMalloc(&data, 4096), cudaMalloc(&table, 8);
    cudaMemcpy(table, &data, 8, cudaMemcpyHostToDevice);
    for (int step = 0; step < 7; step++) compute<<<3, 64>>>(table, data + 100, 50);
}
"""


@pytest.mark.parametrize(
    ("flags", "name", "count"), [(["--counters"], "warp_instructions", 400_000), ([], "fp32_flops", 512)]
)
def test_a_live_run_has_a_measured_time_and_counts_and_sets_no_clock(fake_machine, flags, name, count):
    machine = fake_machine(H100)
    [row] = json.loads(
        machine.run("profile", HERE / "kernels.cu", "--kernel", "compute", *flags, *LAUNCH).stdout
    )
    assert bool(machine.state["ncu_runs"]) == bool(flags)
    assert (row["gpu"], row["core_mhz"], row["mem_mhz"], row[name]) == ("h100", 1980, 2619, count)
    assert row["time_ms"] == pytest.approx(400 / 1980, rel=0.003)
    assert row["power_w"] == pytest.approx(248, rel=0.06)
    assert machine.state["attempts"] == []


def test_a_live_kernel_that_faults_gives_a_message(fake_machine):
    result = fake_machine(H100).run("profile", HERE / "kernels.cu", "--kernel", "fault", *LAUNCH)
    assert (result.returncode, result.stdout) == (1, "")
    assert "fault faulted" in result.stderr
    assert "--buffer" in result.stderr


def test_the_launches_of_main_run_with_its_pointers(fake_machine):
    machine = fake_machine(H100)
    (machine.folder / "own.cu").write_text(MAIN)
    [row] = json.loads(machine.run("profile", "own.cu", "--format", "json").stdout)
    assert (row["grid"], row["launches"], row["launch_from"]) == ("3x1x1", 7, "main")
    assert row["time_ms"] == pytest.approx(400 / 1980, rel=0.003)
    distance = machine.evaluate("""
import ctypes, cupy, pathlib
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.compiler.requests import launch_request
from dvfsmodel.device import kernel, launches, local
gpu = local.local_gpu().gpu
[launch] = prepare_launches(launch_request(pathlib.Path("own.cu")), gpu)
(loaded := kernel.LoadedKernel(launches.runnable(launch, gpu))).run()
table, tail = (each.view("i8").item() for each in cupy.device.arguments[:2])
result = tail - ctypes.c_int64.from_address(table).value
""")
    assert distance == 400


def test_a_kernel_that_cannot_run_alone_is_analysed_instead(fake_machine):
    result = fake_machine(H100).run("profile", HERE / "kernels.cu", "--kernel", "textured", *LAUNCH)
    assert json.loads(result.stdout)[0]["global_store_sectors"] == 32
    assert "Analysed, not run" in result.stderr
