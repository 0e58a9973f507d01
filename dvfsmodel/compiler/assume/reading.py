"""What a kernel's code says about how to launch it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler import limits
from dvfsmodel.compiler.assume.memory import ONE, SharedMemory
from dvfsmodel.compiler.assume.usage import Usage
from dvfsmodel.compiler.cuda.module import Compiled
from dvfsmodel.compiler.launch import Kernel, dim3
from dvfsmodel.compiler.signature import Signature, read_signature
from dvfsmodel.profiles.names import bare_name
from dvfsmodel.profiles.profile import Dim3
from dvfsmodel.ptx.parser import parse


class Size(NamedTuple):
    """How much work a launch is."""

    scalars: Mapping[str, int]  # by name
    buffers: Sequence[int] = ()  # the bytes of each

    @property
    def buffer_bytes(self) -> int:
        return max(self.buffers, default=0)


@dataclass(frozen=True)
class Reading:
    kernel: Kernel
    usage: Usage
    shared: SharedMemory
    signature: Signature
    limits: limits.BlockLimits
    host_blocks: list[list[int]]
    cluster: Dim3
    size: Size | None = None  # that its variants get too

    @property
    def name(self) -> str:
        return self.kernel.name


def read_kernel(compiled: Compiled, kernel: Kernel, gpu: Gpu) -> Reading:
    module = parse(kernel.ptx, kernel.entry)
    limits.check_instructions(
        {step.opcode for code in module.functions.values() for step in code.instructions}, gpu
    )
    usage = Usage(module)
    return Reading(
        kernel,
        usage,
        SharedMemory(module, usage),
        read_signature(compiled, module, usage),
        limits.block_limits(module.kernel.block_bounds, kernel.registers, gpu),
        compiled.host_blocks.get(bare_name(kernel.name), []),
        dim3(module.kernel.block_bounds.get("reqnctapercluster"), "cluster") or ONE,
    )
