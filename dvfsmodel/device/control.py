"""The only file that can change a clock. Run as a program, it is the watchdog that puts clocks back."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import pynvml

from dvfsmodel.catalogue.gpu import FIRST_WITH_CORE_LOCK, FIRST_WITH_MEMORY_LOCK
from dvfsmodel.device.children import child_environment, python_module
from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.lock import exclusive
from dvfsmodel.device.nvml import ABSENT, NvmlDevice
from dvfsmodel.device.options import Setting
from dvfsmodel.errors import DvfsError

GUARD = "DVFSMODEL_NO_CLOCK_CHANGES"
NEEDS_ROOT = "Setting GPU clocks needs root. Run this command as root, or without --sweep, --core and --mem."

# For each of "core", "mem" and "application" that may have been changed, the pair to go back to, if any.
Changes = dict[str, Any]


class Unsupported(DvfsError):
    """The card or its driver has no such setting."""


class MemoryLockRefused(DvfsError):
    """The core clock is set as requested, but the memory clock is not."""


def ban(local: LocalGpu) -> str | None:
    """Why no clock of this GPU may be changed, whoever asks."""
    if local.is_mig:
        return "This is a MIG instance: its clocks are the whole card's, so they are left alone."
    return _guard()


def likely_obstacle(local: LocalGpu) -> str | None:
    """Inferred from the user and the card. Calling a setter to find out would itself be a change."""
    return ban(local) or (None if os.geteuid() == 0 else NEEDS_ROOT)


def settable_clocks(local: LocalGpu) -> str:
    capability = local.gpu.compute_capability
    if capability < FIRST_WITH_CORE_LOCK:
        return "Core and memory, as application clocks"
    locks_memory = capability >= FIRST_WITH_MEMORY_LOCK and len(local.gpu.mem_clocks_mhz) > 1
    return "Core and memory" if locks_memory else "Core only"


class ClockControl:
    """Sets clocks, and on leaving undoes what it set and nothing else.

    Before each change it tells a watchdog process, which undoes the changes if this one dies first. The
    watchdog shares the GPU's lock, so that no other collector starts before the clocks are back.
    """

    def __init__(self, local: LocalGpu, lock_descriptor: int) -> None:
        self._local, self._lock_descriptor = local, lock_descriptor
        self._card = NvmlDevice(local.uuid)
        self._changes: Changes = {}
        self._watchdog: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._watchdog:
            with suppress(BrokenPipeError), self._watchdog:
                _undo(self._card, self._changes)
                self._announce({})

    def set(self, request: Setting) -> None:
        core, mem = (mhz and round(mhz) for mhz in request)
        if not (core or mem):
            return
        if reason := ban(self._local):
            raise DvfsError(reason)
        if self._local.gpu.compute_capability < FIRST_WITH_CORE_LOCK:
            self._set_application_clocks(core, mem)
            return
        if core:
            self._change("core", None, pynvml.nvmlDeviceSetGpuLockedClocks, core, core)
        if mem:
            try:
                self._change("mem", None, pynvml.nvmlDeviceSetMemoryLockedClocks, mem, mem)
            except Unsupported as error:
                raise MemoryLockRefused("This GPU refuses to lock its memory clock.") from error

    def _set_application_clocks(self, core: float | None, mem: float | None) -> None:
        found = self._changes.get("application") or self._card.application_clocks()
        if found is None:
            raise Unsupported(
                "This GPU and driver cannot set clocks. Collect without --sweep, --core and --mem."
            )
        setter = pynvml.nvmlDeviceSetApplicationsClocks
        self._change("application", found, setter, mem or found.mem_mhz, core or found.core_mhz)

    def _change(self, what: str, found: object, setter: Callable[..., None], *mhz: float) -> None:
        before = self._changes
        self._announce(before | {what: found})
        try:
            _call(setter, self._card, *mhz)
        except DvfsError:
            self._announce(before)  # a reset would erase an administrator's lock
            raise

    def _announce(self, changes: Changes) -> None:
        self._watchdog = self._watchdog or self._start_watchdog()
        print(json.dumps(changes), file=self._watchdog.stdin, flush=True)
        self._changes = changes

    def _start_watchdog(self) -> "subprocess.Popen[str]":
        watchdog = subprocess.Popen(
            python_module("dvfsmodel.device.control", self._local.uuid),
            env=child_environment(self._local.uuid),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            pass_fds=[self._lock_descriptor],
            start_new_session=True,
        )
        if not (watchdog.stdout and watchdog.stdout.readline()):
            raise DvfsError("The watchdog that puts the clocks back did not start, so none was changed.")
        return watchdog


def reset(local: LocalGpu) -> list[str]:
    """Back to the driver's defaults, whoever set the clocks. Returns the settings that the card has."""
    if reason := ban(local):
        raise DvfsError(reason)
    resetters = {
        "core clock lock": pynvml.nvmlDeviceResetGpuLockedClocks,
        "memory clock lock": pynvml.nvmlDeviceResetMemoryLockedClocks,
        "application clocks": pynvml.nvmlDeviceResetApplicationsClocks,
    }
    done = []
    with exclusive(local):
        for name, resetter in resetters.items():
            with suppress(Unsupported):
                _call(resetter, NvmlDevice(local.uuid))
                done.append(name)
    if not done:
        raise DvfsError("This GPU and driver cannot set clocks, so there is nothing to reset.")
    return done


def _undo(card: NvmlDevice, changes: Changes) -> None:
    """One failure does not keep the other clock from coming back."""
    failure = None
    for what, found in changes.items():
        try:
            if what == "core":
                _call(pynvml.nvmlDeviceResetGpuLockedClocks, card)
            elif what == "mem":
                _call(pynvml.nvmlDeviceResetMemoryLockedClocks, card)
            elif tuple(found) == card.default_clocks():
                _call(pynvml.nvmlDeviceResetApplicationsClocks, card)
            else:
                _call(pynvml.nvmlDeviceSetApplicationsClocks, card, *reversed(found))
        except DvfsError as error:
            failure = error
    if failure:
        raise DvfsError(f"The clocks could not be put back: {failure} Run `dvfsmodel clocks reset`.")


def _call(setter: Callable[..., None], card: NvmlDevice, *mhz: float) -> None:
    """Every setter is called from here, behind the guard."""
    if reason := _guard():
        raise DvfsError(reason)
    try:
        setter(card.handle, *mhz)
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_NO_PERMISSION:
            raise DvfsError(NEEDS_ROOT) from error
        if error.value in ABSENT:
            raise Unsupported(
                f"This GPU and driver cannot set clocks ({error}). Collect without --sweep, --core and --mem."
            ) from error
        raise DvfsError(
            f"NVML refused to change the clocks: {error}. Check `nvidia-smi -q -d CLOCK`."
        ) from error


def _guard() -> str | None:
    if os.environ.get(GUARD, "0") in ("", "0"):
        return None
    return f"{GUARD} is set, so no clock is changed or reset. Unset it if this GPU is yours to change."


def _watch(gpu_uuid: str) -> None:
    # A batch system signals every process of a job at once, and this one must outlive the collector.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    card = NvmlDevice(gpu_uuid)
    print("ready", flush=True)
    announcements = sys.stdin.readlines()  # until the collector ends, however it does
    if announcements:
        _undo(card, json.loads(announcements[-1]))


if __name__ == "__main__":
    try:
        _watch(sys.argv[1])
    except DvfsError as failure:
        sys.exit(f"error: {failure}")
