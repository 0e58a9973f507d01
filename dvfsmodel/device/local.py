"""The GPUs of this machine, numbered as CUDA numbers them."""

import ctypes
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any
from uuid import UUID

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.errors import DvfsError

WITHOUT_A_GPU = (
    "Without one, `dvfsmodel predict`, `profile` and `recommend` work from source files and profiler "
    "exports, `train` and `evaluate` from measurements, and `generate` writes the suite."
)

TURING = 7.5

# Values of CUdevice_attribute in cuda.h.
_CORE_KHZ, _SMS, _MEM_KHZ, _BUS_BITS, _L2_BYTES, _MAJOR, _MINOR = 13, 16, 36, 37, 38, 75, 76


@dataclass(frozen=True, kw_only=True)
class LocalGpu:
    index: int
    uuid: str  # "GPU-…" or "MIG-…"
    name: str  # as the driver prints it
    gpu: Gpu  # the catalogue's entry, or one made from what the driver says

    @property
    def is_mig(self) -> bool:
        return self.uuid.startswith("MIG-")


def local_gpus() -> list[LocalGpu]:
    """Those that CUDA_VISIBLE_DEVICES leaves visible; none where there is no driver."""
    return list(_enumerate())


def local_gpu(index: int = 0) -> LocalGpu:
    gpus = local_gpus()
    if not gpus:
        raise DvfsError(f"No NVIDIA GPU is visible on this machine. {WITHOUT_A_GPU}")
    if not 0 <= index < len(gpus):
        listed = ", ".join(f"{gpu.index} ({gpu.name})" for gpu in gpus)
        raise DvfsError(f"There is no device {index}. Pass --device with one of: {listed}.")
    return gpus[index]


def runnable_gpu(index: int = 0) -> LocalGpu:
    local = local_gpu(index)
    if not has_cupy():
        raise DvfsError(f"Running kernels needs CuPy: {cupy_remedy(local)}.")
    return local


def as_described(local: LocalGpu) -> Gpu:
    """The card with the clocks and limits that its driver lists, where a catalogue entry has typical ones."""
    return _from_driver(local.name, local.uuid, compute_capability=local.gpu.compute_capability)


def has_cupy() -> bool:
    return find_spec("cupy") is not None


def cupy_remedy(local: LocalGpu) -> str:
    return f"pip install 'dvfsmodel[cuda{newest_cuda(local)}]'"


def newest_cuda(local: LocalGpu) -> int:
    """The major version of the newest CUDA that both the driver and the card take."""
    return 12 if local.gpu.compute_capability < TURING else driver_cuda_version() // 1000


def driver_cuda_version() -> int:
    """12040 for a driver that takes CUDA 12.4."""
    version = ctypes.c_int()
    _driver().cuDriverGetVersion(ctypes.byref(version))
    return version.value


def _driver() -> ctypes.CDLL:
    # Not through CuPy, which may be absent, is slow to import and cuts a UUID at its first zero byte.
    return ctypes.CDLL("libcuda.so.1")


@cache
def _enumerate() -> tuple[LocalGpu, ...]:
    try:
        driver = _driver()
    except OSError:
        return ()
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return ()
    return tuple(local for index in range(count.value) if (local := _describe(driver, index)))


def _describe(driver: ctypes.CDLL, index: int) -> LocalGpu | None:
    from dvfsmodel.device.nvml import nvml_uuid

    device, name_bytes, uuid_bytes = ctypes.c_int(), *map(ctypes.create_string_buffer, (256, 16))
    driver.cuDeviceGet(ctypes.byref(device), index)
    driver.cuDeviceGetName(name_bytes, len(name_bytes), device)
    driver.cuDeviceGetUuid_v2(uuid_bytes, device)
    name, uuid = name_bytes.value.decode(), nvml_uuid(str(UUID(bytes=uuid_bytes.raw)))
    if uuid is None:
        return None

    def attribute(number: int) -> int:
        value = ctypes.c_int()
        driver.cuDeviceGetAttribute(ctypes.byref(value), number, device)
        return value.value

    gpu = find_gpu(name) or _from_driver(
        name,
        uuid,
        compute_capability=float(f"{attribute(_MAJOR)}.{attribute(_MINOR)}"),
        sms=attribute(_SMS),
        l2_kib=attribute(_L2_BYTES) // 1024,
        bus_bits=attribute(_BUS_BITS),
        default_core_mhz=attribute(_CORE_KHZ) / 1000,
        default_mem_mhz=attribute(_MEM_KHZ) / 1000,
        sources={"hardware": "The CUDA driver and NVML on this card"},
    )
    return LocalGpu(index=index, uuid=uuid, name=name, gpu=gpu)


def _from_driver(name: str, uuid: str, **known: Any) -> Gpu:
    from dvfsmodel.catalogue.driver import described_gpu
    from dvfsmodel.device.nvml import NvmlDevice

    nvml = NvmlDevice(uuid)
    lowest_w, highest_w = nvml.power_limit_range_w() or (None, None)
    limits = {"min_power_limit_w": lowest_w, "max_power_limit_w": highest_w}
    return described_gpu(
        name, nvml.supported_pairs(), power_limit_w=nvml.default_power_limit_w(), **limits, **known
    )
