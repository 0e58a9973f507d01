"""What this machine allows, and how to get the rest. Nothing here calls a clock setter."""

from collections.abc import Iterator
from typing import NamedTuple

from dvfsmodel.compiler.cuda.toolchain import INSTALL_HINT, OLDEST_TARGET, find_nvcc, find_nvrtc
from dvfsmodel.device.control import likely_obstacle, settable_clocks
from dvfsmodel.device.counters import profile_launches
from dvfsmodel.device.local import LocalGpu, local_gpu, local_gpus, runnable_gpu
from dvfsmodel.device.lock import exclusive
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import Method
from dvfsmodel.device.worker import Worker
from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.ncu_report import INSTALL_REMEDY, find_ncu

_NEED_A_GPU = ("running kernels", "counters", "energy", "clock control")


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
    running = _running(local)
    yield from (running, _counters(local, running.available), _energy(local), _clock_control(local))


def _compiler() -> Finding:
    if nvcc := find_nvcc():
        return Finding("compiler", True, str(nvcc))
    if find_nvrtc():
        return Finding(
            "compiler", True, "NVRTC only. Install g++ for files with host code or system headers."
        )
    return Finding("compiler", False, INSTALL_HINT)


def _running(local: LocalGpu) -> Finding:
    try:
        with exclusive(runnable_gpu(local.index)), Worker(local) as worker:
            worker.wait_until_ready()
    except DvfsError as error:
        return Finding("running kernels", False, str(error))
    return Finding("running kernels", True, "Through CuPy.")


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
    return Finding(
        "clock control", True, f"{settable_clocks(local)}, going by user and architecture; not tried."
    )
