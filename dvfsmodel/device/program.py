"""Profiling every kernel of any program in one run, child processes included."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dvfsmodel.device.local import LocalGpu, local_gpu, local_gpus
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.run import Run, check_program, run_program
from dvfsmodel.device.samples import clock_label
from dvfsmodel.device.trace_events import gpu_events, host_calls, kernel_means
from dvfsmodel.device.tracer import MOST_EVENTS, build_tracer
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.rows import Row, to_profiles
from dvfsmodel.readers.traces.events import GpuEvents, traced_rows

log = logging.getLogger(__name__)


def profile_program(command: Sequence[str], counters: bool = False) -> list[Profile]:
    """A Profile for each distinct launch, with how often the program made it.

    It is traced at nearly full speed. With `counters`, Nsight Compute reads each launch instead, slowly.
    """
    check_program(command)
    if counters:
        from dvfsmodel.device.program_counters import count_program

        profiles = count_program(command, local_gpu())
    else:
        profiles = _trace(command)
    if not profiles:
        raise DvfsError(f"{command[0]} launched no CUDA kernel. Check that it uses the GPU.")
    return profiles


def _trace(command: Sequence[str]) -> list[Profile]:
    tracer, gpus = build_tracer(local_gpu()), local_gpus()
    shared = [local for local in gpus if NvmlDevice(local.uuid).process_count()]
    run = run_program(command, gpus, tracer, host_calls=True)
    if any(trace.was_displaced for trace in run.traces):
        raise DvfsError(
            f"{command[0]} started a profiler of its own, which took over from ours. Turn that one off, "
            "or pass the trace that it wrote."
        )
    host = host_calls(run.traces, run.start_ns)
    rows: list[Row] = []
    for local in gpus:
        if events := gpu_events(run.traces, local, gpus, run.start_ns):
            own = traced_rows(f"{Path(command[0]).name}:{local.index}", events, host)
            rows += _with_state(own, events, local, run, is_shared=local in shared) if own else []
    errors = ", ".join(dict.fromkeys(error for trace in run.traces for error in trace.errors))
    if errors and not rows:
        raise DvfsError(
            f"CUPTI could not trace {command[0]}: {errors}. Install the CUPTI of your driver's CUDA version, "
            "and run no other profiler."
        )
    for doubt in _doubts(run, errors):
        log.warning("%s", doubt)
    return to_profiles(rows)


def _with_state(rows: list[Row], events: GpuEvents, local: LocalGpu, run: Run, is_shared: bool) -> list[Row]:
    """With the card, and its clocks and power while they ran."""
    if is_shared:
        log.warning(
            "Another process was on GPU %d: times may be too long, and power is left out.", local.index
        )
    gpu, readings = local.gpu, run.readings[local.uuid]
    start_ns = run.start_ns + 1e6 * events.start_ms
    state = readings.during(start_ns.min(), (start_ns + 1e6 * events.duration_ms).max())
    known = {
        "gpu": gpu.name,
        "compute_capability": gpu.compute_capability,
        "sms": gpu.sms,
        "core_mhz": round(state.core_mhz or gpu.default_core_mhz),
        "mem_mhz": state.mem_mhz or gpu.default_mem_mhz,
        "power_limit_w": NvmlDevice(local.uuid).changed_power_limit_w(),
        "timeline": replace(rows[0]["timeline"], power_w=None if is_shared else state.power_w),
    }
    if not state.reasons:
        return [row | known for row in rows]
    # The limit holds one phase of a program down, and lets another run free.
    cores_mhz = kernel_means(events, readings.core_mhz_at(start_ns))
    return [
        row | known | {"core_mhz": round(clock_label(mhz, readings.top_core_mhz))}
        for row, mhz in zip(rows, cores_mhz.tolist(), strict=True)
    ]


def _doubts(run: Run, errors: str) -> list[str]:
    doubts = [f"CUPTI reported a fault ({errors}), so launches may be missing."] if errors else []
    if any(trace.is_full for trace in run.traces):
        doubts.append(f"The answer is for the program's first {MOST_EVENTS:,} launches and calls.")
    if run.was_interrupted:
        doubts.append("The answer is for the part of the program that ran before Ctrl-C.")
    elif any(len(trace.events) and not trace.has_ended for trace in run.traces):
        doubts.append("A process was killed or is still running, so its last launches may be missing.")
    return doubts
