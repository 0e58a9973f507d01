"""Running a whole program once at each setting of a plan."""

import logging
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from dvfsmodel.collector.plan import Plan
from dvfsmodel.collector.session import Collection, Session, open_session
from dvfsmodel.collector.workloads import short_hash
from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.options import OTHER_PROCESS, Setting
from dvfsmodel.device.rows import throttle_reasons
from dvfsmodel.device.run import check_program, run_program
from dvfsmodel.device.samples import clock_label
from dvfsmodel.device.tracer import Tracer, build_tracer
from dvfsmodel.device.user import would_run_as_root
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile

log = logging.getLogger(__name__)


def collect_program(plan: Plan, local: LocalGpu, command: Sequence[str]) -> Collection:
    """A row for each setting that the table does not have yet."""
    check_program(command)
    if plan.changes_settings and would_run_as_root():
        raise DvfsError(
            "A sweep never runs a program as root. Start it with sudo from your account, or pass --user NAME."
        )
    log.info(
        "Running %s %d time%s.", program_name(command), len(plan.settings), "s" * (len(plan.settings) > 1)
    )
    key = short_hash(repr(command))
    with open_session(plan, local) as session:
        planned = session.begin()
        session.worker.stop()
        session.table.resume([key])
        # Lowest first: a first run has cold caches, and must not make the lower settings look free.
        lowest_first = sorted(planned, key=lambda setting: [value or 0 for value in setting[::-1]])
        settings = [setting for setting in lowest_first if not session.table.has(key, setting)]
        if len(settings) < len(plan.settings):
            log.info("%d of these runs are left to do.", len(settings))
        tracer = _tracer(local) if settings else None
        for number, setting in enumerate(settings, 1):
            log.info("Run %d of %d, at %s.", number, len(settings), setting)
            session.control.apply(setting)
            session.keep(key, _measure(session, command, setting, tracer))
        return session.result()


def program_name(command: Sequence[str]) -> str:
    """With its script, but none of its other arguments: they may hold secrets, and tables get passed on."""
    script = [word for word in command[1:2] if os.path.isfile(word)]  # noqa: PTH113 (any word, however long)
    return " ".join(Path(word).name for word in (command[0], *script))


def _tracer(local: LocalGpu) -> Tracer | None:
    try:
        return build_tracer(local)
    except DvfsError as error:
        log.warning("%s Until then, a run is timed from the program's start to its end.", error)
        return None


def _measure(session: Session, command: Sequence[str], setting: Setting, tracer: Tracer | None) -> Profile:
    local, nvml = session.local, session.nvml
    shared = nvml.process_count() > 0
    session.refuse_company(shared)
    only_this_gpu = {"CUDA_VISIBLE_DEVICES": local.uuid}
    # Each run must get the same input, so none gets ours.
    run = run_program(command, [local], tracer, environment=only_this_gpu, stdin=subprocess.DEVNULL)
    if run.was_interrupted:
        raise KeyboardInterrupt
    start_ns, end_ns = run.span_ns()
    state = run.readings[local.uuid].during(start_ns, end_ns)
    core_mhz = state.core_mhz and clock_label(state.core_mhz, setting.core_mhz)
    reasons = throttle_reasons(nvml, state.reasons, setting, core_mhz, state.mem_mhz) if core_mhz else set()
    return Profile(
        kernel=program_name(command),
        gpu=local.gpu.name,
        compute_capability=local.gpu.compute_capability,
        sms=local.gpu.sms,
        core_mhz=core_mhz,
        mem_mhz=state.mem_mhz,
        power_limit_w=setting.power_limit_w or nvml.changed_power_limit_w(),
        requested_core_mhz=setting.core_mhz,
        requested_mem_mhz=setting.mem_mhz,
        throttle_reasons=" ".join(sorted(reasons | ({OTHER_PROCESS} if shared else set()))) or None,
        time_ms=(end_ns - start_ns) / 1e6,
        power_w=state.power_w,
    )
