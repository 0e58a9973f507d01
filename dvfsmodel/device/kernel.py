"""A launch made ready on the current CUDA device."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.compiler.launch import Argument, Buffer, Launch
from dvfsmodel.compiler.seeded import seeded_values
from dvfsmodel.device.launches import buffers, machine_code
from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.matched_cupy import cupy
from dvfsmodel.emulator.doubts import MARGIN_BYTES

# Seeded values are made piece by piece, because their temporaries are several times the size of the result.
FILL_ELEMENTS = 1 << 24
# The host makes this many faster than CuPy loads the dozen kernels that would make them on the device.
MOST_HOST_FILL_ELEMENTS = 1 << 21

_MAX_DYNAMIC_SHARED = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_HOST_TO_DEVICE = 1  # cudaMemcpyHostToDevice


def use_device(local: LocalGpu) -> None:
    cupy.cuda.Device(local.index).use()


def release_memory() -> None:
    """Hand back to the driver what CuPy keeps of buffers that are gone."""
    cupy.get_default_memory_pool().free_all_blocks()


class LoadedKernel:
    """The compiler's own machine code, so that what is timed is what was counted, with its buffers filled."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._module = cupy.cuda.Module()
        self._module.load(machine_code(launch).read_bytes())
        self._function = self._module.get_function(launch.kernel.entry)
        if launch.shared_bytes:
            cupy.cuda.driver.funcSetAttribute(self._function.ptr, _MAX_DYNAMIC_SHARED, launch.shared_bytes)
        self._buffers = {buffer.name: buffer for buffer in buffers(launch)}
        self._arrays = {name: _allocate(buffer) for name, buffer in self._buffers.items()}
        for name, buffer in self._buffers.items():
            for offset, target in buffer.buffers.items():
                self._arrays[name][offset : offset + 8].view(np.int64)[0] += self._arrays[
                    target.name
                ].data.ptr
        for symbol, variable in launch.variables.items():
            value = self._with_addresses(variable)
            address = self._module.get_global_var(symbol)
            cupy.cuda.runtime.memcpy(address, value.ctypes.data, value.nbytes, _HOST_TO_DEVICE)
        self._arguments = tuple(map(self._with_addresses, launch.arguments))
        self._cooperative = _syncs_the_grid(launch)
        cupy.cuda.runtime.deviceSynchronize()

    def enqueue(self) -> None:
        """Launch once on the current stream, without waiting."""
        launch = self.launch
        self._function(
            launch.grid,
            launch.block,
            self._arguments,
            shared_mem=launch.shared_bytes,
            enable_cooperative_groups=self._cooperative,
        )

    def run(self) -> None:
        """Launch once and wait."""
        self.enqueue()
        cupy.cuda.runtime.deviceSynchronize()

    def read(self, buffer_name: str) -> NDArray[Any]:
        """A buffer's present contents."""
        cupy.cuda.runtime.deviceSynchronize()
        contents: NDArray[Any] = cupy.asnumpy(self._arrays[buffer_name])
        return contents.view(self._buffers[buffer_name].dtype)

    def _with_addresses(self, argument: Argument) -> NDArray[Any]:
        data = bytearray(argument.data)
        for offset, buffer in argument.buffers.items():
            np.frombuffer(data, np.int64, 1, offset)[0] += self._arrays[buffer.name].data.ptr
        return np.frombuffer(data, dtype=f"V{len(data)}")  # CuPy passes an array of one element by value


def _allocate(buffer: Buffer) -> Any:
    """Bytes on the device: the user's contents, and seeded values wherever those end."""
    contents = np.empty(0, np.uint8) if buffer.contents is None else np.ascontiguousarray(buffer.contents)
    given = contents.ravel().view(np.uint8)
    item_bytes = buffer.dtype.itemsize
    count = -(-max(buffer.size_bytes or 0, given.size, 1) // item_bytes)
    array = cupy.zeros(count * item_bytes + 2 * MARGIN_BYTES, np.uint8)[MARGIN_BYTES:-MARGIN_BYTES]
    xp = np if count <= MOST_HOST_FILL_ELEMENTS else cupy
    for start in range(given.size // item_bytes, count, FILL_ELEMENTS):
        index = xp.arange(start, min(start + FILL_ELEMENTS, count), dtype=np.int64)
        values = seeded_values(buffer.dtype, buffer.seed, index, xp=xp).view(np.uint8)
        array[start * item_bytes : start * item_bytes + values.size] = cupy.asarray(values)
    if given.size:
        array[: given.size] = cupy.asarray(given)
    return array


def _syncs_the_grid(launch: Launch) -> bool:
    """A grid barrier finds its workspace through %envreg, which only a cooperative launch sets."""
    body = launch.kernel.ptx.partition(f".entry {launch.kernel.entry}(")[2].partition(".entry ")[0]
    return "%envreg" in body
