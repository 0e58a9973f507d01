"""Stands in for libcuda."""

import ctypes
from uuid import UUID

from fake_state import visible_cards


class Driver:
    def cuInit(self, flags):
        return 0 if visible_cards() else 100

    def cuDriverGetVersion(self, version):
        version._obj.value = visible_cards()[0]["driver_cuda"]

    def cuDeviceGetCount(self, count):
        count._obj.value = len(visible_cards())

    def cuDeviceGet(self, device, index):
        device._obj.value = index

    def cuDeviceGetName(self, name, size, device):
        card = visible_cards()[device.value]
        name.value = (card["name"] + " MIG 1g.5gb" * ("mig_uuid" in card)).encode()

    def cuDeviceGetUuid_v2(self, uuid, device):
        card = visible_cards()[device.value]
        uuid.raw = UUID(card.get("mig_uuid", card["uuid"])[4:]).bytes

    def cuDeviceGetAttribute(self, value, number, device):
        card = visible_cards()[device.value]
        (core, mem), (major, minor) = card["default"], card["capability"]
        known = {13: core * 1000, 16: 4, 36: mem * 1000, 37: 256, 38: 1 << 16, 75: major, 76: minor}
        value._obj.value = known[number]


class Library(ctypes.CDLL):
    def __new__(cls, name, *arguments, **keywords):
        if "libnvidia-ml" in str(name):
            raise OSError("the real NVML is out of reach under the fake")
        return Driver() if name == "libcuda.so.1" else super().__new__(cls)


ctypes.CDLL = Library
