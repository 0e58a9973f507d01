"""The timeline's time, against figures worked out by hand and against a plain simulation."""

import pickle

import numpy as np
import pytest

from dvfsmodel.readers.traces.events import COPY, COPY_TO_HOST, GpuEvents, Work, traced_rows
from dvfsmodel.readers.traces.host import HostCalls

NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
CALLS = ["cudaLaunchKernel", "cudaStreamSynchronize", "cudaGraphLaunch"]


def timeline(events, waits=(), stretch=1.0, call="cudaLaunchKernel", call_ms=0.0):
    """Events are (work, start, duration, launch), waits (start, end). No launch time, no host calls."""
    works = [each if isinstance(each, Work) else Work(each) for each, *_ in events]
    start_ms, duration_ms, *launch_ms = np.array([each[1:] for each in events], dtype=float).T
    numbers = np.arange(len(events))
    gpu = GpuEvents(
        works=works, work=numbers, start_ms=start_ms, duration_ms=duration_ms, correlation=numbers
    )
    host = launch_ms and HostCalls(
        names=CALLS,
        name=np.array([CALLS.index(call)] * len(events) + [1] * len(waits)),
        start_ms=np.r_[launch_ms[0], [start for start, _ in waits]],
        duration_ms=np.r_[np.full(len(events), call_ms), [end - start for start, end in waits]],
        correlation=np.arange(len(events) + len(waits)),
        thread=np.zeros(len(events) + len(waits), dtype=int),
        stretch=stretch,
    )
    return traced_rows("trace:0", gpu, host or None)[0]["timeline"]


def walls_ms(line, *stretches):
    return pytest.approx(line.wall_ms(np.outer(stretches, np.ones_like(line.busy_ms))).tolist(), rel=0.012)


def paced(count, duration_ms, period_ms, name="k", since_ms=0.0):
    """Kernels that start as the host launches them."""
    return [
        (name, since_ms + n * period_ms, duration_ms, since_ms + n * period_ms - 0.004) for n in range(count)
    ]


def test_a_gpu_that_is_a_fifth_busy_loses_nothing_until_its_gaps_close():
    assert walls_ms(timeline(paced(500, 0.02, 0.1)), 0.5, 1, 2, 4.8, 10) == [49.9, 49.9, 49.9, 50, 100.6]


def test_queued_kernels_stretch_in_full():
    queued = [("k", n, 1, n * 0.01 - 0.01) for n in range(10)]
    assert walls_ms(timeline(queued), 0.5, 1, 1.05, 3) == [5, 10, 10.5, 30]


def test_a_synchronisation_holds_the_host_back():
    steps = [("k", 10 * n, 2, 10 * n - 0.004) for n in range(10)]
    waits = [(10 * n, 10 * n + 2) for n in range(10)]
    assert walls_ms(timeline(steps, waits), 1, 2) == [92, 112]
    assert walls_ms(timeline(steps), 1, 2) == [92, 94]


def test_a_synchronisation_that_came_late_begins_to_hold_once_the_kernel_outlasts_it():
    steps = [("k", 10 * n, 2, 10 * n - 0.004) for n in range(10)]
    waits = [(10 * n + 4, 10 * n + 4.01) for n in range(10)]
    assert walls_ms(timeline(steps, waits), 2, 3) == [94, 114]


def test_kernels_on_two_streams_overlap():
    line = timeline([("a", 0, 10, -0.01), ("b", 0, 10, -0.005)])
    assert line.busy_ms.tolist() == [10, 10]
    assert walls_ms(line, 1, 2) == [10, 20]


@pytest.mark.parametrize("fixed", [COPY, NCCL])
def test_copies_and_collectives_between_kernels_keep_their_time(fixed):
    line = timeline([("k", 0, 2, -0.03), (fixed, 2, 6, -0.02), ("k", 8, 2, -0.01)])
    assert walls_ms(line, 0.5, 1, 2) == [8, 10, 14]


@pytest.mark.parametrize("fixed", [COPY, NCCL])
def test_a_kernel_beside_a_longer_wait_grows_for_free_until_it_outlasts_it(fixed):
    line = timeline([("k", 0, 1, -0.04), (fixed, 1, 10, -0.03), ("k", 1, 2, -0.02), ("k", 11, 1, -0.01)])
    assert walls_ms(line, 0.5, 1, 2, 5, 9) == [11, 12, 14, 20, 36]


def test_copies_before_the_first_launch_and_after_the_last_are_left_out():
    assert walls_ms(timeline([(COPY, 0, 50, -1), ("k", 60, 2, 59.99), (COPY, 70, 5, 69)]), 1, 2) == [2, 4]


def test_phases_that_wait_for_the_host_close_their_gaps_each_for_itself():
    events = paced(100, 0.05, 0.1, "a") + paced(100, 0.05, 0.1, "b", since_ms=10)
    line = timeline(events, waits=[(9.91, 9.96)])
    assert line.wall_ms(np.array([[4.0, 1], [1, 4], [4, 4]])) == pytest.approx([30, 30, 40], rel=0.015)


def test_the_profilers_share_of_the_hosts_time_is_taken_out():
    assert walls_ms(timeline(paced(500, 0.04, 0.1), stretch=2), 1, 1.2, 2) == [25, 25, 40.6]


def test_a_faster_host_closes_the_gaps_sooner():
    line = timeline(paced(500, 0.04, 0.1), stretch=2)
    assert line.host_error > 0
    assert [line.wall_ms(np.ones(1), host) for host in (0.5, 0.9)] == pytest.approx([20.3, 22.5], rel=0.01)


def test_a_long_silence_of_the_host_is_not_the_profilers():
    assert walls_ms(timeline(paced(2, 1, 100), stretch=2), 1) == [101]


def test_only_long_idle_stretches_are_pauses():
    assert timeline(paced(3, 1, 50) + paced(2, 1, 301, since_ms=601)).paused_ms == 800


def test_the_profilers_cost_of_launching_a_graph_is_taken_out():
    steps = [("k", 4 * n, 3, 4 * n - 0.99) for n in range(10)]
    waits = [(4 * n, 4 * n + 3) for n in range(10)]
    assert walls_ms(timeline(steps, waits, call="cudaGraphLaunch", call_ms=0.99), 1) == [30.2]


def test_without_the_hosts_calls_waits_are_inferred_from_the_gaps():
    brief = [event[:3] for event in paced(100, 0.02, 0.1)]
    assert walls_ms(timeline(brief), 1, 3) == [9.92, 9.96]
    read_back = [(COPY_TO_HOST, start_ms + 0.02, 0.001) for _, start_ms, _ in brief]
    assert walls_ms(timeline(brief + read_back), 3) == [13.9]
    assert walls_ms(timeline([event[:3] for event in paced(10, 2, 10)]), 2) == [112]


def simulated(program, stretch):
    """A host that launches on one stream, and sometimes waits for it."""
    host_ms, gpu_ms, events, waits = 0.0, -1.0, [], []
    for kernel, think_ms, duration_ms, synchronises in program:
        host_ms += think_ms
        start_ms = max(host_ms + 0.004, gpu_ms + 0.0012)
        gpu_ms = start_ms + duration_ms * stretch[kernel]
        events.append((f"k{kernel}", start_ms, gpu_ms - start_ms, host_ms))
        if synchronises:
            waits.append((host_ms + 0.001, host_ms := max(host_ms + 0.002, gpu_ms)))
    return events, waits, gpu_ms - events[0][1]


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_a_simulation_for_any_stretches(seed):
    random = np.random.default_rng(seed)
    kernels, durations_ms = np.arange(2000) % 5, random.uniform(0.01, 0.2, 5)
    thinking_ms = random.exponential(random.uniform(0.05, 0.3), 2000) + 0.02
    program = list(zip(kernels, thinking_ms, durations_ms[kernels], random.random(2000) < 0.02, strict=True))
    events, waits, traced_ms = simulated(program, np.ones(5))
    line = pickle.loads(pickle.dumps(timeline(events, waits)))
    assert line.wall_ms(np.ones(5)) == pytest.approx(traced_ms, rel=1e-4)
    for most in 0.6, 1.1, 1.5, 3:
        stretch = 1 + (most - 1) * random.random(5)
        assert line.wall_ms(stretch) == pytest.approx(simulated(program, stretch)[2], rel=0.01)
