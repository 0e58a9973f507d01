"""A stateful NVML. Only constants and exception classes come from the real package."""

import os
import sys
import time
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import SimpleNamespace

from fake_state import (
    UNSET,
    allowed_clocks,
    changing_state,
    gpu_processes,
    is_busy,
    living,
    mark_process,
    power_w,
    read_state,
    running_clocks,
)

_spec = PathFinder.find_spec("pynvml", [path for path in sys.path if Path(path) != Path(__file__).parent])
_real = module_from_spec(_spec)
_spec.loader.exec_module(_real)
globals().update(
    {name: value for name, value in vars(_real).items() if name.startswith(("NVML_", "NVMLError", "c_nvml"))}
)

INVALID_ARGUMENT, NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND = 2, 3, 4, 6
VOLTA, AMPERE, HOPPER = [7, 0], [8, 0], [9, 0]


def _require(condition, code):
    if not condition:
        raise _real.NVMLError(code)


def _card(handle, state=None):
    cards = (state or read_state())["cards"]
    card = next((card for card in cards if handle in (card["uuid"], card.get("mig_uuid"))), None)
    _require(card, NOT_FOUND)
    return card


def _pick(pair, kind):
    return pair[kind == _real.NVML_CLOCK_MEM]


def _set(name, handle, key, value, is_supported=lambda card: True, is_valid=lambda card: True):
    """A card's "errors" give the code with which a setter fails. `attempts` lists those too."""
    with changing_state() as state:
        state["attempts"].append(name)
    with changing_state() as state:
        card = _card(handle, state)
        _require(name not in card["errors"], card["errors"].get(name))
        _require(os.geteuid() == 0 or not card.get("needs_root"), NO_PERMISSION)
        _require(is_supported(card), NOT_SUPPORTED)
        _require(is_valid(card), INVALID_ARGUMENT)
        card[key] = value


def _locks_core(card):
    return card["capability"] >= VOLTA


def _locks_memory(card):
    return card["capability"] >= AMPERE and card["capability"] != HOPPER


def nvmlDeviceSetGpuLockedClocks(handle, lowest, highest):
    _set("SetGpuLockedClocks", handle, "core_lock", highest, _locks_core, lambda _: type(highest) is int)


def nvmlDeviceResetGpuLockedClocks(handle):
    _set("ResetGpuLockedClocks", handle, "core_lock", None, _locks_core)


def nvmlDeviceSetMemoryLockedClocks(handle, lowest, highest):
    _set("SetMemoryLockedClocks", handle, "mem_lock", highest, _locks_memory, lambda _: type(highest) is int)


def nvmlDeviceResetMemoryLockedClocks(handle):
    _set("ResetMemoryLockedClocks", handle, "mem_lock", None, _locks_memory)


def nvmlDeviceSetApplicationsClocks(handle, mem, core):
    def is_listed(card):
        return core in card["supported"].get(str(mem), ())

    _set("SetApplicationsClocks", handle, "application", [core, mem], is_valid=is_listed)


def nvmlDeviceResetApplicationsClocks(handle):
    _set("ResetApplicationsClocks", handle, "application", None)


def nvmlDeviceSetPowerManagementLimit(handle, milliwatts):
    def is_in_range(card):
        return type(milliwatts) is int and card["limits_w"][0] <= milliwatts / 1000 <= card["limits_w"][2]

    _set("SetPowerManagementLimit", handle, "power_limit_w", milliwatts / 1000, is_valid=is_in_range)


def nvmlDeviceSetPersistenceMode(handle, mode):
    _set("SetPersistenceMode", handle, "persistent", bool(mode))


def nvmlInit():
    """A card without persistence mode forgot its settings when the last process let go of the driver."""
    if not living("driver") and not all(card["persistent"] for card in read_state()["cards"]):
        with changing_state() as state:
            for card in state["cards"]:
                if not card["persistent"]:
                    card |= UNSET | {"power_limit_w": card["limits_w"][1]}
    mark_process("driver")


def nvmlDeviceGetPersistenceMode(handle):
    return int(_card(handle)["persistent"])


def nvmlDeviceGetHandleByUUID(uuid):
    _card(uuid)
    return uuid


def nvmlDeviceGetUUID(handle):
    return handle


def nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle):
    return _card(handle)["uuid"]


def nvmlDeviceGetCudaComputeCapability(handle):
    return tuple(_card(handle)["capability"])


def nvmlDeviceGetSupportedMemoryClocks(handle):
    return [int(mem) for mem in _card(handle)["supported"]]


def nvmlDeviceGetSupportedGraphicsClocks(handle, mem):
    return _card(handle)["supported"][str(mem)]


def nvmlDeviceGetClockInfo(handle, kind):
    return _pick(running_clocks(_card(handle)), kind)


def nvmlDeviceGetApplicationsClock(handle, kind):
    return _pick(_card(handle)["application"] or _default_application_clocks(handle), kind)


def nvmlDeviceGetDefaultApplicationsClock(handle, kind):
    return _pick(_default_application_clocks(handle), kind)


def _default_application_clocks(handle):
    _require("GeForce" not in _card(handle)["name"], NOT_SUPPORTED)
    return _card(handle)["default"]


def nvmlDeviceGetCurrentClocksThrottleReasons(handle):
    card = _card(handle)
    capped = running_clocks(card)[0] < allowed_clocks(card)[0]
    is_set = bool(card["core_lock"] or card["application"]) and not card.get("hides_locks")
    return 0x4 * capped | 0x2 * is_set


def nvmlDeviceGetPowerManagementLimit(handle):
    return round(1000 * _card(handle)["power_limit_w"])


nvmlDeviceGetEnforcedPowerLimit = nvmlDeviceGetPowerManagementLimit


def nvmlDeviceGetPowerManagementDefaultLimit(handle):
    return 1000 * _card(handle)["limits_w"][1]


def nvmlDeviceGetPowerManagementLimitConstraints(handle):
    return [1000 * watts for watts in _card(handle)["limits_w"][::2]]


_meter = SimpleNamespace(step=None, millijoules=1e6)


def nvmlDeviceGetTotalEnergyConsumption(handle):
    card = _card(handle)
    _require(card["capability"] >= VOLTA, NOT_SUPPORTED)
    step = int(time.monotonic() * 10)  # it steps every 100 ms
    _meter.millijoules += power_w(card) * 100 * (step - (_meter.step or step))
    _meter.step = step
    return round(_meter.millijoules)


def nvmlDeviceGetUtilizationRates(handle):
    busy = is_busy(_card(handle))
    return SimpleNamespace(gpu=90 * busy, memory=60 * busy)


def nvmlGpmQueryDeviceSupport(handle):
    return SimpleNamespace(isSupportedDevice=_card(handle)["capability"] >= HOPPER)


def nvmlGpmSampleAlloc():
    return _real.c_nvmlGpmSample_t()


def nvmlGpmSampleFree(sample):
    pass


def nvmlGpmSampleGet(handle, sample):
    _meter.watched = handle
    return sample


def nvmlGpmMetricsGet(query):
    percent = {1: 90, 2: 80, 3: 30, 5: 40, 10: 55}  # graphics, SMs, occupancy, tensor cores and DRAM
    for metric in query.metrics[: query.numMetrics]:
        metric.nvmlReturn = 0 if metric.metricId in percent else NOT_SUPPORTED
        metric.value = percent.get(metric.metricId, 0) * is_busy(_card(_meter.watched))


def nvmlDeviceGetFieldValues(handle, fields):
    card = _card(handle)
    value = SimpleNamespace(uiVal=round(1000 * power_w(card) * card.get("sensor_factor", 1)))
    return [SimpleNamespace(nvmlReturn=0 if card["capability"] >= VOLTA else NOT_SUPPORTED, value=value)]


def nvmlDeviceGetPowerUsage(handle):
    return round(1000 * power_w(_card(handle)))


def nvmlDeviceGetComputeRunningProcesses(handle):
    """With ids from another namespace as in a container."""
    card = _card(handle)
    count = gpu_processes(card) + card.get("other_processes", 0)
    return [SimpleNamespace(pid=900_000 + number) for number in range(count)]
