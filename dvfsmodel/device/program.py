"""Profiling every kernel of any program in one run, child processes included."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dvfsmodel.device.local import LocalGpu, local_gpu, local_gpus
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.run import Run, check_program, run_program
from dvfsmodel.device.trace_events import gpu_events, host_calls
from dvfsmodel.device.tracer import MOST_EVENTS, build_tracer
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.rows import Row, to_profiles
from dvfsmodel.readers.traces.events import traced_rows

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
    host = host_calls(run.traces, run.start_ns)
    rows: list[Row] = []
    for local in gpus:
        if events := gpu_events(run.traces, local, gpus, run.start_ns):
            span_ms = events.start_ms.min(), (events.start_ms + events.duration_ms).max()
            own = traced_rows(f"{Path(command[0]).name}:{local.index}", events, host)
            rows += _with_state(own, local, run, span_ms, is_shared=local in shared)
    errors = ", ".join(dict.fromkeys(error for trace in run.traces for error in trace.errors))
    if errors and not rows:
        raise DvfsError(
            f"CUPTI could not trace {command[0]}: {errors}. Install the CUPTI of your driver's CUDA version, "
            "and run no other profiler."
        )
    for doubt in _doubts(run, errors):
        log.warning("%s", doubt)
    return to_profiles(rows)


def _with_state(
    rows: list[Row], local: LocalGpu, run: Run, span_ms: Sequence[float], is_shared: bool
) -> list[Row]:
    """With the card, and its clocks and power while they ran."""
    if not rows:
        return []
    if is_shared:
        log.warning(
            "Another process was on GPU %d: times may be too long, and power is left out.", local.index
        )
    gpu, (first_ns, last_ns) = local.gpu, (run.start_ns + round(1e6 * ms) for ms in span_ms)
    state = run.readings[local.uuid].during(first_ns, last_ns)
    known = {
        "gpu": gpu.name,
        "compute_capability": gpu.compute_capability,
        "sms": gpu.sms,
        "core_mhz": round(state.core_mhz or gpu.default_core_mhz),
        "mem_mhz": state.mem_mhz or gpu.default_mem_mhz,
        "power_limit_w": NvmlDevice(local.uuid).changed_power_limit_w(),
        "throttle_reasons": "power_cap" if "power_cap" in state.reasons else None,
        "timeline": replace(rows[0]["timeline"], power_w=None if is_shared else state.power_w),
    }
    return [row | known for row in rows]


def _doubts(run: Run, errors: str) -> list[str]:
    doubts = [f"CUPTI reported a fault ({errors}), so launches may be missing."] if errors else []
    if any(trace.is_full for trace in run.traces):
        doubts.append(f"The answer is for the program's first {MOST_EVENTS:,} launches and calls.")
    if run.was_interrupted:
        doubts.append("The answer is for the part of the program that ran before Ctrl-C.")
    elif any(len(trace.events) and not trace.has_ended for trace in run.traces):
        doubts.append("A process was killed or is still running, so its last launches may be missing.")
    return doubts
