"""The only file that can change a GPU's clocks or power limit."""

import json
import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import pynvml

from dvfsmodel.catalogue.gpu import FIRST_WITH_CORE_LOCK
from dvfsmodel.device.changes import (
    APPLICATION_CLOCKS,
    CORE_LOCK,
    MEMORY_LOCK,
    POWER_LIMIT,
    Change,
    Changes,
    left_behind,
    record,
    record_path,
)
from dvfsmodel.device.children import child_environment, python_module
from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.lock import exclusive
from dvfsmodel.device.nvml import ABSENT, NvmlDevice
from dvfsmodel.device.options import Setting, is_top_memory_clock
from dvfsmodel.device.user import can_be_root, privileged
from dvfsmodel.errors import DvfsError

GUARD = "DVFSMODEL_NO_CLOCK_CHANGES"
_WITHOUT = "without --sweep, --core, --mem and --power-limit"
NEEDS_ROOT = f"Setting a GPU's clocks or power limit needs root. Run this command with sudo, or {_WITHOUT}."


class Unsupported(DvfsError):
    """The card or its driver has no such setting."""


class MemoryLockRefused(DvfsError):
    """The core clock is set as requested, but the memory clock is not."""


def ban(local: LocalGpu) -> str | None:
    """Why no setting of this GPU may be changed, whoever asks."""
    if local.is_mig:
        return "This is a MIG instance: its clocks and limit are the whole card's, so they are left alone."
    return _guard()


def likely_obstacle(local: LocalGpu) -> str | None:
    """Inferred from the user and the card. Calling a setter to find out would itself be a change."""
    return ban(local) or (None if can_be_root() else NEEDS_ROOT)


class Control:
    """Applies settings, and on leaving undoes what it changed and nothing else.

    Before each change it tells a watchdog process, which undoes the changes if this one dies first. The
    watchdog shares the GPU's lock, so that no other collector starts before the settings are back.
    """

    def __init__(self, local: LocalGpu, lock_descriptor: int) -> None:
        self._local, self._lock_descriptor = local, lock_descriptor
        self._nvml, self._record = NvmlDevice(local.uuid), record_path(local.uuid)
        self._changes: Changes = {}
        self._watchdog: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._watchdog:
            with suppress(BrokenPipeError), self._watchdog:
                undo(self._nvml, self._changes)
                self._announce({})

    def apply(self, setting: Setting) -> None:
        """What the setting leaves out goes back to what it was."""
        wanted = self.changes_for(setting)
        if wanted and (reason := ban(self._local)):
            raise DvfsError(reason)
        if dropped := {what: change for what, change in self._changes.items() if what not in wanted}:
            undo(self._nvml, dropped)
            self._announce({what: change for what, change in self._changes.items() if what in wanted})
        for what, change in wanted.items():
            if self._changes.get(what) != change:
                self._change(what, change)

    def put_back(self, left: Changes) -> None:
        """Undo what a killed collector left."""
        undo(self._nvml, left)
        record(self._record, {})

    def changes_for(self, setting: Setting) -> Changes:
        core, mem = (mhz and round(mhz) for mhz in (setting.core_mhz, setting.mem_mhz))
        wanted: Changes = {}
        if setting.power_limit_w:
            earlier_w = self._earlier(POWER_LIMIT, self._nvml.configured_power_limit_w)
            wanted[POWER_LIMIT] = Change(setting.power_limit_w, earlier_w)
        if self._local.gpu.compute_capability >= FIRST_WITH_CORE_LOCK:
            if core:
                wanted[CORE_LOCK] = Change(core)
            if mem and not is_top_memory_clock(mem, self._local.gpu.mem_clocks_mhz):
                wanted[MEMORY_LOCK] = Change(mem)
        elif core or mem:
            pair = self._earlier(APPLICATION_CLOCKS, self._nvml.application_clocks)
            wanted[APPLICATION_CLOCKS] = Change((core or pair.core_mhz, mem or pair.mem_mhz), pair)
        return wanted

    def _earlier(self, what: str, read: Callable[[], Any]) -> Any:
        if earlier := self._changes[what].earlier if what in self._changes else read():
            return earlier
        raise Unsupported(f"This GPU and driver cannot set the {what}. Collect {_WITHOUT}.")

    def _change(self, what: str, change: Change) -> None:
        before = self._changes
        self._announce(before | {what: change})
        try:
            _set(self._nvml, what, change.to)
        except DvfsError as error:
            self._announce(before)  # a reset would erase an administrator's lock
            if what == MEMORY_LOCK and isinstance(error, Unsupported):
                raise MemoryLockRefused("This GPU refuses to lock its memory clock.") from error
            raise

    def _announce(self, changes: Changes) -> None:
        self._watchdog = self._watchdog or self._start_watchdog()
        record(self._record, changes)
        print(json.dumps(changes), file=self._watchdog.stdin, flush=True)
        self._changes = changes

    def _start_watchdog(self) -> "subprocess.Popen[str]":
        with privileged():
            watchdog = subprocess.Popen(
                python_module("dvfsmodel.device.watchdog", self._local.uuid, self._record),
                env=child_environment(self._local.uuid),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                pass_fds=[self._lock_descriptor],
                start_new_session=True,
            )
        if not (watchdog.stdout and watchdog.stdout.readline()):
            raise DvfsError("The watchdog that puts the settings back did not start, so none was changed.")
        return watchdog


def reset(local: LocalGpu) -> list[str]:
    """Clocks go back to the driver whoever set them, and a power limit if a killed collector left it."""
    if reason := ban(local):
        raise DvfsError(reason)
    nvml, done = NvmlDevice(local.uuid), []
    with exclusive(local):
        values: dict[str, Any] = dict.fromkeys((CORE_LOCK, MEMORY_LOCK, APPLICATION_CLOCKS))
        values |= {what: change.earlier for what, change in left_behind(local).items()}
        for what, value in values.items():
            with suppress(Unsupported):
                _set(nvml, what, value)
                done.append(what)
        record(record_path(local.uuid), {})
    if not done:
        raise DvfsError("This GPU and driver cannot set clocks, so there is nothing to reset.")
    return done


def undo(nvml: NvmlDevice, changes: Changes) -> None:
    """One failure does not keep the other settings from coming back."""
    failure = None
    for what, change in changes.items():
        try:
            _set(nvml, what, change.earlier)
        except DvfsError as error:
            failure = f"The {what} could not be put back: {error} Run `dvfsmodel clocks reset` as root."
    if failure:
        raise DvfsError(failure)


def _set(nvml: NvmlDevice, what: str, value: Any) -> None:
    """Every setter is called from here, behind the guard. A clock of None goes back to the driver."""
    if reason := _guard():
        raise DvfsError(reason)
    if what == POWER_LIMIT:
        name, arguments = "SetPowerManagementLimit", [round(1000 * value)]
    elif what == APPLICATION_CLOCKS:
        is_default = value is None or tuple(value) == nvml.default_clocks()
        name, arguments = (
            ("ResetApplicationsClocks", []) if is_default else ("SetApplicationsClocks", value[::-1])
        )
    else:
        clocks = "GpuLockedClocks" if what == CORE_LOCK else "MemoryLockedClocks"
        name, arguments = (f"Set{clocks}", [value, value]) if value else (f"Reset{clocks}", [])
    try:
        with privileged():
            getattr(pynvml, f"nvmlDevice{name}")(nvml.handle, *arguments)
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_NO_PERMISSION:
            raise DvfsError(NEEDS_ROOT) from error
        if error.value in ABSENT:
            raise Unsupported(
                f"This GPU and driver cannot set the {what} ({error}). Collect {_WITHOUT}."
            ) from error
        raise DvfsError(f"NVML refused to change the {what}: {error}. Check `nvidia-smi -q`.") from error


def _guard() -> str | None:
    if os.environ.get(GUARD, "0") in ("", "0"):
        return None
    return (
        f"{GUARD} is set, so no clock or limit is changed or reset. Unset it if this GPU is yours to change."
    )
