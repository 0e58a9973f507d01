"""What the stand-in for the CUDA runtime asks about the card and the kernels, in 64-bit numbers."""

import struct
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.assume.expressions import LOADED
from dvfsmodel.compiler.assume.reading import Reading, read_kernel
from dvfsmodel.compiler.assume.usage import slot
from dvfsmodel.compiler.cuda.module import Compiled
from dvfsmodel.compiler.limits import MOST_THREADS
from dvfsmodel.compiler.occupancy import ceil_div, resident_blocks
from dvfsmodel.compiler.parameters import Field, lasting_name
from dvfsmodel.compiler.values import storage
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.formats import literal
from dvfsmodel.ptx.parser import declared_variables, parse

WORD_BYTES = 8
_USUAL_MEMORY_GIB = 16
_USUAL_REGISTERS = 32


class Answers:
    def __init__(self, compiled: Compiled, gpu: Gpu) -> None:
        self._compiled, self._gpu = compiled, gpu
        self._lock = threading.Lock()
        self._kernels = {lasting_name(kernel.entry): kernel for kernel in compiled.kernels}
        # In the order of their numbers.
        self.kernel_names: list[str] = []
        self.variable_names: list[str] = []
        self.readings: dict[int, Reading] = {}  # of the kernels that are the file's own, and can be read

    def __call__(self, question: str) -> bytes:
        gpu, sm = self._gpu, self._gpu.sm
        with self._lock:
            match question.split(" ", 1):
                case ["card"]:
                    version = divmod(round(gpu.compute_capability * 10), 10)
                    clocks_khz = gpu.top_core_mhz * 1000, max(gpu.listed_mem_clocks_mhz) * 1000
                    memory = gpu.bus_bits, gpu.l2_kib << 10
                    shared = sm.shared_kib << 10, sm.block_shared_kib << 10
                    room = sm.max_warps * WARP_THREADS, sm.max_blocks
                    return _packed(*version, gpu.sms, *clocks_khz, *memory, *room, *shared)
                case ["memory"]:
                    return _packed((gpu.memory_gib or _USUAL_MEMORY_GIB) * 2**30)
                case ["name"]:
                    return _padded(next(iter(gpu.aliases), gpu.title).encode() + b"\0")
                case ["kernel", entry]:
                    return _packed(*self._kernel(lasting_name(entry)))
                case ["variable", symbol]:
                    name = lasting_name(symbol)
                    return _packed(_number(self.variable_names, name)) + _padded(self._initial.get(name, b""))
                case ["blocks", numbers]:
                    number, threads, shared_bytes = map(int, numbers.split())
                    registers, static_bytes, *_ = self._resources(number)
                    return _packed(
                        resident_blocks(gpu, max(threads, 1), registers, static_bytes + shared_bytes)
                    )
        raise ValueError(question)

    def _kernel(self, name: str) -> list[int]:
        """As `Kernel` in runtime/launches.h."""
        number = _number(self.kernel_names, name)
        if name in self._kernels and number not in self.readings:
            with suppress(DvfsError):  # the cause is told when it is read for an assumed launch
                self.readings[number] = read_kernel(self._compiled, self._kernels[name], self._gpu)
        if not (reading := self.readings.get(number)):
            return [number, *self._resources(number), 0, 0, 0]
        written, writes_anywhere = _stores(reading)
        sizes, elements, variables = [], [], []
        for item in reading.signature.inputs:
            fields = item.parameter.fields
            if item.space != "param":
                is_written = item.symbol in written and item.space == "global"
                variables += [
                    _number(self.variable_names, lasting_name(item.symbol)),
                    is_written and _element(fields[:1]),
                ]
                continue
            sizes.append(item.parameter.size_bytes)
            for offset in range(0, ceil_div(sizes[-1], WORD_BYTES) * WORD_BYTES, WORD_BYTES):
                is_written = writes_anywhere or slot(item.symbol, offset) in written
                elements.append(
                    is_written and _element([field for field in fields if field.offset == offset])
                )
        counts = len(sizes), len(elements), len(variables) // 2
        return [number, *self._resources(number), *counts, *sizes, *elements, *variables]

    def _resources(self, number: int) -> tuple[int, int, int, int]:
        if not (reading := self.readings.get(number)):
            return _USUAL_REGISTERS, 0, 0, MOST_THREADS
        kernel, limits = reading.kernel, reading.limits
        most_threads = min(limits.most_threads, limits.launch_bound or MOST_THREADS)
        return kernel.registers, kernel.static_shared_bytes, kernel.local_bytes, most_threads

    @cached_property
    def _initial(self) -> dict[str, bytes]:
        """An address in an initialiser reads as zero."""
        modules = dict.fromkeys(kernel.ptx for kernel in self._compiled.kernels)
        return {
            lasting_name(name): b"".join(
                literal(value if isinstance(value, int | float) else 0, variable.type).tobytes()
                for value in variable.initial
            )
            for ptx in modules
            for name, variable in declared_variables(ptx).items()
        }


def _stores(reading: Reading) -> tuple[set[str], bool]:
    """The pointers and variables that a kernel stores through, and whether it may store through others."""
    addresses = [access.address.names for access in reading.usage.accesses if access.is_store]
    module = parse(reading.kernel.ptx, reading.kernel.entry)
    homes = {key for key, field in reading.signature.fields.items() if field.is_pointer}
    homes |= {variable.name for variable in (*module.variables, *module.kernel.variables)}
    is_loaded = any(LOADED in names and not names & homes for names in addresses)
    callees = module.functions.keys() - {module.kernel.name}
    return set[str]().union(*addresses), is_loaded or any(
        not name.startswith("__internal") for name in callees
    )


def _element(fields: Sequence[Field]) -> int:
    """As `Element` in runtime/results.h."""
    dtype = storage(fields[0].dtype) if fields else np.dtype(np.int32)
    return -dtype.itemsize if dtype in (np.float32, np.float64) else dtype.itemsize


def _number(names: list[str], name: str) -> int:
    if name not in names:
        names.append(name)
    return names.index(name)


def _packed(*numbers: float) -> bytes:
    return struct.pack(f"{len(numbers)}q", *map(int, numbers))


def _padded(content: bytes) -> bytes:
    return content + bytes(-len(content) % WORD_BYTES)
