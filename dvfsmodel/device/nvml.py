"""One card as NVML sees it. This file only reads."""

from collections.abc import Callable
from typing import Any

import pynvml

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.errors import DvfsError

# Three classes for "this card or driver has no such call": errors 3, 13 and 26.
ABSENT = (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND, 26)

# Idling and a deliberate clock setting are reasons to NVML too, but they are not throttling.
THROTTLE_REASONS = {
    0x04: "power_cap",
    0x08: "hardware_slowdown",
    0x10: "sync_boost",
    0x20: "software_thermal",
    0x40: "hardware_thermal",
    0x80: "power_brake",
}
_CLOCK_SETTING = 0x02


class NvmlDevice:
    """Found by UUID, because NVML's indices ignore CUDA_VISIBLE_DEVICES. What a card lacks reads as None."""

    def __init__(self, uuid: str) -> None:
        _read(pynvml.nvmlInit)
        self.uuid = uuid
        self.is_mig = uuid.startswith("MIG-")
        self._instance = _read(pynvml.nvmlDeviceGetHandleByUUID, uuid)
        self.handle = (
            _read(pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle, self._instance)
            if self.is_mig
            else self._instance
        )

    def supported_pairs(self) -> list[ClockPair]:
        """The core clocks on offer depend on the memory clock."""
        return sorted(
            ClockPair(core, mem)
            for mem in _read(pynvml.nvmlDeviceGetSupportedMemoryClocks, self.handle) or ()
            for core in _read(pynvml.nvmlDeviceGetSupportedGraphicsClocks, self.handle, mem) or ()
        )

    def clocks(self) -> ClockPair | None:
        return self._pair(pynvml.nvmlDeviceGetClockInfo)

    def application_clocks(self) -> ClockPair | None:
        return self._pair(pynvml.nvmlDeviceGetApplicationsClock)

    def default_clocks(self) -> ClockPair | None:
        return self._pair(pynvml.nvmlDeviceGetDefaultApplicationsClock)

    def throttle_reasons(self) -> set[str]:
        mask = self._reason_mask()
        return {reason for bit, reason in THROTTLE_REASONS.items() if mask & bit}

    def has_clock_setting(self) -> bool:
        """Whether the driver says that a user's setting holds the clock down. Not every driver does."""
        return bool(self._reason_mask() & _CLOCK_SETTING)

    def power_limit_w(self) -> float | None:
        return _from_milli(_read(pynvml.nvmlDeviceGetEnforcedPowerLimit, self.handle))

    def configured_power_limit_w(self) -> float | None:
        """What `nvidia-smi -pl` last set. The enforced limit can be lower, where the board asks for that."""
        return _from_milli(_read(pynvml.nvmlDeviceGetPowerManagementLimit, self.handle))

    def default_power_limit_w(self) -> float | None:
        return _from_milli(_read(pynvml.nvmlDeviceGetPowerManagementDefaultLimit, self.handle))

    def changed_power_limit_w(self) -> float | None:
        """The limit in force, unless that is the card's default."""
        limit_w = self.power_limit_w()
        return None if limit_w == self.default_power_limit_w() else limit_w

    def power_limit_range_w(self) -> tuple[float, float] | None:
        lowest, highest = _read(pynvml.nvmlDeviceGetPowerManagementLimitConstraints, self.handle) or (0, 0)
        return (lowest / 1000, highest / 1000) if lowest < highest else None

    def is_persistent(self) -> bool:
        return bool(_read(pynvml.nvmlDeviceGetPersistenceMode, self.handle))

    def energy_j(self) -> float | None:
        """A running total. A MIG instance has none of its own: the card's includes its neighbours."""
        if self.is_mig:
            return None
        return _from_milli(_read(pynvml.nvmlDeviceGetTotalEnergyConsumption, self.handle))

    def power_w(self) -> float | None:
        """Instant power. The plain reading is a 1 s average from Ampere on, so only older cards use it."""
        if self.is_mig:
            return None
        fields = _read(pynvml.nvmlDeviceGetFieldValues, self.handle, [pynvml.NVML_FI_DEV_POWER_INSTANT])
        if fields is not None and fields[0].nvmlReturn == pynvml.NVML_SUCCESS:
            return _from_milli(fields[0].value.uiVal)
        capability = _read(pynvml.nvmlDeviceGetCudaComputeCapability, self.handle)
        if capability is None or capability > (8, 0):
            return None
        return self.average_power_w()

    def average_power_w(self) -> float | None:
        return None if self.is_mig else _from_milli(_read(pynvml.nvmlDeviceGetPowerUsage, self.handle))

    def busy_shares(self) -> tuple[float, float] | None:
        """Of the last second or less: the share in which a kernel ran, and in which memory was in use."""
        rates = None if self.is_mig else _read(pynvml.nvmlDeviceGetUtilizationRates, self.handle)
        return None if rates is None else (rates.gpu / 100, rates.memory / 100)

    def process_count(self) -> int:
        """A count, since inside a container NVML's process ids are not ours to compare."""
        return len(_read(pynvml.nvmlDeviceGetComputeRunningProcesses, self._instance) or ())

    def _reason_mask(self) -> int:
        return _read(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, self.handle) or 0

    def _pair(self, call: Callable[..., int]) -> ClockPair | None:
        core, mem = (_read(call, self.handle, kind) for kind in (pynvml.NVML_CLOCK_SM, pynvml.NVML_CLOCK_MEM))
        return ClockPair(core, mem) if core and mem else None


def nvml_uuid(bare_uuid: str) -> str | None:
    """What NVML calls the device that CUDA knows by this UUID: a whole card or a MIG instance."""
    for prefix in ("GPU-", "MIG-"):
        try:
            pynvml.nvmlInit()
            handle = pynvml.nvmlDeviceGetHandleByUUID(prefix + bare_uuid)
            return str(pynvml.nvmlDeviceGetUUID(handle))
        except pynvml.NVMLError:
            continue
    return None


def _read(call: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return call(*arguments)
    except pynvml.NVMLError as error:
        if error.value in (*ABSENT, pynvml.NVML_ERROR_NO_PERMISSION):
            return None
        raise DvfsError(f"NVML cannot read the GPU: {error}. Check that `nvidia-smi` works.") from error


def _from_milli(value: int | None) -> float | None:
    return None if value is None else value / 1000
