"""The GPUs of this machine, numbered as CUDA numbers them."""

import ctypes
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from uuid import UUID

from dvfsmodel.catalogue.gpu import ClockPair, Gpu
from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.errors import DvfsError

WITHOUT_A_GPU = (
    "Without one, `dvfsmodel predict`, `profile` and `recommend` work from source files and profiler "
    "exports, `train` and `evaluate` from measurements, and `generate` writes the suite."
)

HOPPER = 9.0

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


def has_cupy() -> bool:
    return find_spec("cupy") is not None


def cupy_remedy(local: LocalGpu) -> str:
    driver_version = ctypes.c_int()
    _driver().cuDriverGetVersion(ctypes.byref(driver_version))
    takes_13 = driver_version.value >= 13000 and local.gpu.compute_capability >= 7.5
    return f"pip install 'dvfsmodel[cuda{13 if takes_13 else 12}]'"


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
    from dvfsmodel.device.nvml import NvmlDevice, nvml_uuid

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

    gpu = find_gpu(name)
    if gpu is None:
        card = NvmlDevice(uuid)
        peak = ClockPair(attribute(_CORE_KHZ) / 1000, attribute(_MEM_KHZ) / 1000)
        pairs = card.supported_pairs() or [peak]
        capability = float(f"{attribute(_MAJOR)}.{attribute(_MINOR)}")
        mems = sorted({pair.mem_mhz for pair in pairs})
        # Hopper takes its other memory clock only in a mode that survives reboots.
        deferred = mems[:-1] if capability == HOPPER else []
        gpu = Gpu(
            name=name,
            title=name,
            compute_capability=capability,
            sms=attribute(_SMS),
            l2_kib=attribute(_L2_BYTES) // 1024,
            bus_bits=attribute(_BUS_BITS),
            power_limit_w=card.power_limit_w(),
            default_core_mhz=peak.core_mhz,
            default_mem_mhz=peak.mem_mhz,
            core_clocks_mhz=tuple(sorted({pair.core_mhz for pair in pairs})),
            mem_clocks_mhz=tuple(mem for mem in mems if mem not in deferred),
            deferred_mem_clocks_mhz=tuple(deferred),
            sources={"hardware": "The CUDA driver and NVML on this card"},
        )
    return LocalGpu(index=index, uuid=uuid, name=name, gpu=gpu)
