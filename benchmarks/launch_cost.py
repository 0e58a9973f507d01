"""What one launch costs, by how it is launched and who times it. It needs a GPU, CuPy, g++ and ncu.

Run: python benchmarks/launch_cost.py benchmarks/applied data/h100/launch-cost.csv

The table has a row for the two smallest launches of each kernel. Each column is a median, in milliseconds:
  graph_ms          from one launch to the next in a CUDA graph, which is what `collect` measures
  stream_ms         from one launch to the next, when ordinary launches wait in a stream
  traced_queued_ms  the duration that CUPTI reports for those
  traced_alone_ms   the same for a launch that the host waits for, so that it finds the GPU idle
  ncu_ms            Nsight Compute's duration, with the clocks and caches left alone
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from dvfsmodel.collector.workloads import prepare_all
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.compiler.manifest import read_manifest
from dvfsmodel.device.children import python_module
from dvfsmodel.device.kernel import LoadedKernel
from dvfsmodel.device.local import local_gpu
from dvfsmodel.device.matched_cupy import cupy
from dvfsmodel.device.ncu import run_ncu
from dvfsmodel.device.run import run_program
from dvfsmodel.device.timer import Timer
from dvfsmodel.device.tracer import KERNEL, build_tracer

QUEUED, ALONE = 64, 16
HOLD = 'extern "C" __global__ void hold() { for (long long t = clock64(); clock64() - t < 6000000;); }'


def queue(kernel):
    """The launches wait behind a kernel of 3 ms, so that the host's speed does not count."""
    cupy.RawKernel(HOLD, "hold")((1,), (1,), ())
    kernel.enqueue()
    start = cupy.cuda.get_current_stream().record()
    for _ in range(QUEUED - 1):
        kernel.enqueue()
    end = cupy.cuda.get_current_stream().record()
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end) / (QUEUED - 1)


def untraced(launches, _):
    timer = Timer()
    return [
        {
            "graph_ms": timer.time(kernel.enqueue).time_ms,
            "stream_ms": np.median([queue(kernel) for _ in "abc"]),
        }
        for kernel in map(LoadedKernel, launches)
    ]


def to_be_traced(launches):
    for kernel in map(LoadedKernel, launches):
        queue(kernel)
        for _ in range(ALONE):
            kernel.run()


def traced(launches, pickled):
    command = [sys.executable, __file__, pickled]
    traces = run_program(command, [local_gpu()], build_tracer(local_gpu())).traces
    trace = max(traces, key=lambda each: len(each.events))
    events = np.sort(trace.events[trace.events["kind"] == KERNEL], order="start_ns")
    holds = np.flatnonzero([trace.names[name] == "hold" for name in events["name"].tolist()])
    events = events[holds[:, None] + 1 + np.arange(QUEUED + ALONE)]
    durations_ms = (events["end_ns"] - events["start_ns"]) / 1e6
    return [
        {"traced_queued_ms": np.median(row[:QUEUED]), "traced_alone_ms": np.median(row[QUEUED:])}
        for row in durations_ms
    ]


def profiled(launches, pickled):
    options = ["--page", "raw", "--profile-from-start", "off", "--cache-control", "none"]
    run = run_ncu(
        ["gpu__time_duration.sum"], options, python_module("dvfsmodel.device.replay", pickled), stdin=-1
    )
    return [{"ncu_ms": each.time_ms} for each, _ in zip(run.profiles()[1:], launches, strict=True)]


def main(folder, output):
    requests = [each for each in read_manifest(Path(folder)) if each.label.endswith(("/0", "/1"))]
    launches = [
        each for some in prepare_all(requests, local_gpu()) for each in some if isinstance(each, Launch)
    ]
    table = pd.DataFrame({"kernel": [launch.name for launch in launches]})
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps(launches))
        for method in untraced, profiled, traced:
            table = table.join(pd.DataFrame(method(launches, file.name)))
            table.to_csv(output, index=False, float_format="%.7f")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        to_be_traced(pickle.loads(Path(sys.argv[1]).read_bytes()))
    else:
        main(*sys.argv[1:])
