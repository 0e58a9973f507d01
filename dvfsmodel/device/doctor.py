"""What this machine allows, and how to get the rest. Nothing here calls a setter."""

from collections.abc import Iterator
from typing import NamedTuple

from dvfsmodel.catalogue.gpu import FIRST_WITH_CORE_LOCK, FIRST_WITH_MEMORY_LOCK
from dvfsmodel.compiler.cuda.toolchain import INSTALL_HINT, OLDEST_TARGET, find_nvcc, find_nvrtc
from dvfsmodel.device.changes import describe_left_behind, left_behind, signs_of_locks
from dvfsmodel.device.control import likely_obstacle
from dvfsmodel.device.counters import profile_launches
from dvfsmodel.device.local import LocalGpu, local_gpu, local_gpus, runnable_gpu
from dvfsmodel.device.lock import exclusive
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import AS_FOUND, Method, Setting
from dvfsmodel.device.tracer import build_tracer
from dvfsmodel.device.worker import Worker
from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.ncu_report import INSTALL_REMEDY, find_ncu

_NEED_A_GPU = ("running kernels", "counters", "tracing programs", "energy", "clock control")


class Finding(NamedTuple):
    ability: str
    available: bool
    detail: str  # what there is, or else the remedy


def examine(device: int = 0) -> Iterator[Finding]:
    yield _compiler()
    try:
        local = local_gpu(device)
    except DvfsError as error:
        if local_gpus():
            raise
        yield Finding("gpu", False, str(error))
        yield from (Finding(ability, False, "Needs a GPU.") for ability in _NEED_A_GPU)
        return
    yield Finding("gpu", True, f"{local.name}, device {local.index} of {len(local_gpus())} visible.")
    running, found = _running(local)
    yield from (running, _counters(local, running.available), _tracing(local), _energy(local))
    yield from (_clock_control(local), _default_settings(local, found))


def _compiler() -> Finding:
    if nvcc := find_nvcc():
        return Finding("compiler", True, str(nvcc))
    if find_nvrtc():
        return Finding(
            "compiler", True, "NVRTC only. Install g++ for files with host code or system headers."
        )
    return Finding("compiler", False, INSTALL_HINT)


def _running(local: LocalGpu) -> tuple[Finding, Setting]:
    try:
        with exclusive(runnable_gpu(local.index)), Worker(local) as worker:
            return Finding("running kernels", True, "Through CuPy."), worker.found_setting()
    except DvfsError as error:
        return Finding("running kernels", False, str(error)), AS_FOUND


def _tracing(local: LocalGpu) -> Finding:
    try:
        tracer = build_tracer(local)
    except DvfsError as error:
        return Finding("tracing programs", False, str(error))
    return Finding("tracing programs", True, f"Through {tracer.cupti}.")


def _counters(local: LocalGpu, can_run: bool) -> Finding:
    """Tried on a trivial kernel, since even root is often refused."""
    if local.gpu.compute_capability < OLDEST_TARGET and not find_ncu():
        return Finding("counters", False, "Current Nsight Compute needs Turing or newer. Bring nvprof files.")
    if not can_run:
        untried = "ncu is installed, but was not tried: that takes running a kernel."
        return Finding("counters", False, untried if find_ncu() else INSTALL_REMEDY)
    try:
        with exclusive(local):
            profile_launches(local, [], Method())
    except DvfsError as error:
        return Finding("counters", False, f"{error} Until then, counts come from the source.")
    return Finding("counters", True, f"Through {find_ncu()}.")


def _energy(local: LocalGpu) -> Finding:
    card = NvmlDevice(local.uuid)
    sensors = {"the energy counter": card.energy_j(), "the power sensor": card.power_w()}
    if working := [name for name, reading in sensors.items() if reading is not None]:
        return Finding("energy", True, f"From {' and '.join(working)}.")
    if local.is_mig:
        return Finding("energy", False, "A MIG instance has no sensor of its own. Use a whole GPU.")
    return Finding("energy", False, "NVML reports no power for this GPU.")


def _clock_control(local: LocalGpu) -> Finding:
    if obstacle := likely_obstacle(local):
        return Finding("clock control", False, obstacle)
    capability = local.gpu.compute_capability
    if capability < FIRST_WITH_CORE_LOCK:
        settable = "Core and memory, as application clocks"
    else:
        locks_memory = capability >= FIRST_WITH_MEMORY_LOCK and len(local.gpu.mem_clocks_mhz) > 1
        settable = "Core and memory" if locks_memory else "Core only"
    if limits := NvmlDevice(local.uuid).power_limit_range_w():
        settable += ", and a power limit from {:g} to {:g} W".format(*limits)
    return Finding("clock control", True, f"{settable}, going by user and architecture; not tried.")


def _default_settings(local: LocalGpu, found: Setting) -> Finding:
    try:
        with exclusive(local):
            left = left_behind(local)
    except DvfsError as busy:
        return Finding("default settings", False, str(busy))
    if left:
        detail = f"{describe_left_behind(left)} Run `dvfsmodel clocks reset` as root."
        return Finding("default settings", False, detail)
    changed = [
        f"A {what} seems to be in force: {sign}." for what, sign in signs_of_locks(local, found).items()
    ]
    if limit_w := NvmlDevice(local.uuid).changed_power_limit_w():
        changed.append(f"The power limit is at {limit_w:g} W, not at its default.")
    return Finding(
        "default settings", not changed, " ".join(changed) or "No sign of a lock or a changed limit."
    )
