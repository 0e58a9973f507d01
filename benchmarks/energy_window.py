"""The collector's energy for one launch, beside the energy counter over five seconds.

Target: within 3% of that reference, in at most 0.5 s a point. The baseline reads the counter before and
after a run as long as ours, wherever its steps happen to fall. Needs a GPU.

    python benchmarks/energy_window.py
"""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from dvfsmodel.cli.output import Format, print_records
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.compiler.requests import launch_request
from dvfsmodel.device.kernel import LoadedKernel
from dvfsmodel.device.launches import runnable
from dvfsmodel.device.local import runnable_gpu
from dvfsmodel.device.measure import measure
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import AS_FOUND, Method
from dvfsmodel.device.timer import Timer

EXAMPLES = Path(__file__).parent.parent / "examples"
REFERENCE_S = 5.0
REPEATS = 3
BATCHES_AT_ONCE = 40
POINTS = {
    "stream": ("saxpy.cu", {"grid": 1 << 18, "block": 256, "args": {"n": 1 << 26, "a": 0.5}}),
    "short": ("saxpy.cu", {"grid": 1 << 10, "block": 256, "args": {"n": 1 << 18, "a": 0.5}}),
    "fma": ("logistic.cu", {"grid": 1 << 12, "block": 256, "args": {"n": 1 << 20, "steps": 2000}}),
    "matmul": ("matmul.cu", {"grid": (64, 64), "block": (16, 16), "args": {"n": 1024}}),
}


def run_until(batch, is_done):
    """Milliseconds of the wall clock for each launch."""
    batches, started_s = 0, time.perf_counter()
    while not is_done():
        for _ in range(BATCHES_AT_ONCE):
            batch.enqueue()
        batch.stream.synchronize()
        batches += BATCHES_AT_ONCE
    return 1e3 * (time.perf_counter() - started_s) / (batches * batch.launches)


def baseline_mj(kernel, timer, nvml, seconds):
    batch = timer.batch(kernel.enqueue)
    before_j, started_s = nvml.energy_j(), time.perf_counter()
    launch_ms = run_until(batch, lambda: time.perf_counter() - started_s >= seconds)
    spent_s = time.perf_counter() - started_s
    return (nvml.energy_j() - before_j) / spent_s * launch_ms


def counter_watts(nvml):
    """From one step of the counter to another, so that the reference itself is not off by a step."""
    steps = []
    while len(steps) < 4 or steps[-1][0] - steps[2][0] < REFERENCE_S:
        energy_j = nvml.energy_j()
        if not steps or energy_j != steps[-1][1]:
            steps.append((time.perf_counter(), energy_j))
    (first_s, first_j), (last_s, last_j) = steps[2], steps[-1]
    return (last_j - first_j) / (last_s - first_s)


def reference_mj(kernel, timer, nvml):
    """The counter is read in a thread of its own: a reading takes long enough to starve the GPU."""
    with ThreadPoolExecutor(1) as pool:
        watts = pool.submit(counter_watts, nvml)
        launch_ms = run_until(timer.batch(kernel.enqueue), watts.done)
    return watts.result() * launch_ms


def score(name, local, timer, nvml):
    file, launch = POINTS[name]
    [prepared] = prepare_launches(launch_request(EXAMPLES / file, **launch), local.gpu)
    kernel = LoadedKernel(runnable(prepared, local.gpu))
    timer.warm_up(timer.batch(kernel.enqueue))  # as in a collection, where one point follows another
    ours_mj, spent_s = [], []
    for _ in range(REPEATS):
        started_s = time.perf_counter()
        row = measure(kernel, timer, nvml, Method(), AS_FOUND)
        spent_s.append(time.perf_counter() - started_s)
        ours_mj.append(row.power_w * row.time_ms)
    plain_mj = [baseline_mj(kernel, timer, nvml, max(spent_s)) for _ in range(REPEATS)]
    reference = reference_mj(kernel, timer, nvml)
    return {
        "kernel": name,
        "watts": row.power_w,
        "energy_mj": median(ours_mj),
        "reference_mj": reference,
        "worst_error_%": 100 * max(abs(each / reference - 1) for each in ours_mj),
        "longest_s": max(spent_s),
        "baseline_worst_error_%": 100 * max(abs(each / reference - 1) for each in plain_mj),
    }


if __name__ == "__main__":
    local = runnable_gpu()
    print(local.name)
    timer, nvml = Timer(), NvmlDevice(local.uuid)
    print_records([score(name, local, timer, nvml) for name in POINTS], Format.table)
