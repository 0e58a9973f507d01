"""Loading and timing kernels, in a process that has the fake CuPy."""

import numpy as np
import pytest

from dvfsmodel.compiler.seeded import seeded_values
from tests.fake_gpu.fake_machine import AMPERE, H100

SOURCE = """
__constant__ float gain;
struct Pair { float *out; int n; const int *index; };
extern "C" __global__ void gather(Pair pair, const float *in) {
    int i = threadIdx.x;
    if (i < pair.n) pair.out[i] = gain * in[pair.index[i]] + in[i - 1];
}
"""


def test_launch_cost_drops_out_of_a_short_kernels_time_and_the_run_has_nvtx_ranges(fake_machine):
    plain_ms, timed_ms, ranges = fake_machine(H100).evaluate("""
import cupy
from dvfsmodel.device.timer import Timer
timer, launch = Timer(), lambda: cupy.Function("tiny")((1,), (32,))
result = timer.event_pair_ms(launch), timer.time(launch).time_ms, cupy.device.ranges
""")
    assert plain_ms > 0.01
    assert timed_ms == pytest.approx(0.002, rel=0.005)
    assert ranges == ["warm up", None, "time", None]


def test_warm_up_outlasts_a_slow_clock_change(fake_machine):
    core_mhz = fake_machine(AMPERE).evaluate("""
import cupy, fake_state
from dvfsmodel.device.timer import Timer
timer, launch = Timer(), lambda: cupy.Function("compute")((1,), (32,))
timer.time(launch)
with fake_state.changing_state() as state:
    state["cards"][0]["core_lock"] = 600
timer.clocks_changed()
result = timer.time(launch).core_mhz
""")
    assert core_mhz == pytest.approx(600, rel=0.001)


def test_the_counted_build_is_loaded_with_seeded_and_given_values(fake_machine):
    machine = fake_machine(H100)
    (machine.folder / "gather.cu").write_text(SOURCE)
    got = machine.evaluate("""
import ctypes, cupy, numpy, pathlib
from dvfsmodel.compiler.requests import launch_request
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.device import kernel, launches, local
gpu = local.local_gpu().gpu
args = {"pair.n": 3, "pair.index": numpy.array([5000, 0, 7], "i4"), "gain": 2.5}
[launch] = prepare_launches(launch_request(pathlib.Path("gather.cu"), grid=1, block=32, args=args), gpu)
loaded = kernel.LoadedKernel(launches.runnable(launch, gpu))
loaded.run()
_, n, index_address = numpy.frombuffer(cupy.device.arguments[0].tobytes(), "u8").tolist()
result = {
    "is the compiler's": cupy.device.loaded == [launch.kernel.cubin.read_bytes()],
    "compiled by CuPy": "".join(cupy.device.compiled),
    "seed": launch.arguments[1].buffers[0].seed,
    "in": loaded.read("in").tolist(),
    "pair": [n, *numpy.frombuffer(ctypes.string_at(index_address, 12), "i4").tolist()],
    "gain": numpy.frombuffer(cupy.device.copied["gain"], "f4").tolist(),
}
""")
    assert got["is the compiler's"]
    assert got["compiled by CuPy"] == ""  # it would add -ftz=true
    assert (got["pair"], got["gain"]) == ([3, 5000, 0, 7], [2.5])
    assert len(got["in"]) > 5000  # as far as the interpreter saw it read
    assert got["in"] == seeded_values(np.float32, got["seed"], np.arange(len(got["in"]))).tolist()
    assert np.std(got["in"]) > 0.25
