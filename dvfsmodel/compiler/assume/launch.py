"""One kernel's launch, with whatever the user left out assumed and said."""

import re
from collections.abc import Container
from dataclasses import dataclass
from math import prod

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler import limits
from dvfsmodel.compiler.arguments import Contents, build_arguments, given_buffer_bytes, given_contents
from dvfsmodel.compiler.assume.block import assume_block
from dvfsmodel.compiler.assume.guards import find_guards
from dvfsmodel.compiler.assume.memory import SharedMemory, shape_values
from dvfsmodel.compiler.assume.roles import Roles
from dvfsmodel.compiler.assume.sizes import Plan, Sizes
from dvfsmodel.compiler.assume.usage import AXES, Usage, slot
from dvfsmodel.compiler.cuda.module import Compiled
from dvfsmodel.compiler.launch import Kernel, Launch, LaunchRequest
from dvfsmodel.compiler.occupancy import ceil_div, resident_blocks, round_up
from dvfsmodel.compiler.parameters import Field
from dvfsmodel.compiler.seeded import seeded_values
from dvfsmodel.compiler.signature import Signature, read_signature
from dvfsmodel.compiler.values import converted, storage
from dvfsmodel.profiles.names import listed
from dvfsmodel.profiles.profile import WARP_THREADS, Dim3
from dvfsmodel.ptx.parser import parse

ASSUMED_FLOAT = 0.5  # unlike 0 and 1, it selects no special case, and x * a + b stays finite


@dataclass(frozen=True)
class Reading:
    """What a kernel's code says about how to launch it."""

    kernel: Kernel
    usage: Usage
    shared: SharedMemory
    signature: Signature
    limits: limits.BlockLimits
    host_blocks: list[list[int]]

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
        compiled.host_blocks.get(kernel.name.partition("<")[0].rpartition("::")[2], []),
    )


def complete_launch(reading: Reading, request: LaunchRequest, gpu: Gpu) -> Launch:
    kernel, signature = reading.kernel, reading.signature
    given = given_contents(signature, request)
    scalars, tables = _unset(reading, given)
    buffer_bytes = given_buffer_bytes(signature, request, given)
    limits.check_shared(kernel, gpu, request.shared_bytes or 0)
    block = request.block or _block(reading, request, given)
    limits.check_block(reading.limits, block)
    grid, integers = _plan(reading, request, gpu, block, given, scalars, buffer_bytes)
    limits.check_grid(grid)
    shared_bytes = request.shared_bytes
    if shared_bytes is None:
        room_bytes = gpu.sm.block_shared_kib * 1024 - kernel.static_shared_bytes
        shared_bytes = min(round_up(reading.shared.dynamic_bytes(block, integers), 16), room_bytes)

    numbers = {key: integers.get(key, ASSUMED_FLOAT) for key in scalars}
    assumed = {key: converted(np.array([numbers[key]]), field.dtype) for key, field in scalars.items()}
    for seed, (key, field) in enumerate(tables.items()):
        assumed[key] = seeded_values(storage(field.dtype), seed, np.arange(field.length))
    arguments, variables = build_arguments(signature, given | assumed, buffer_bytes)

    flags = [f"--grid {limits.shape_text(grid)}"] * (request.grid is None)
    flags += [f"--block {limits.shape_text(block)}"] * (request.block is None)
    flags += [f"--shared {shared_bytes}"] * (request.shared_bytes is None and reading.shared.is_dynamic)
    flags += [f"--arg {field.name}={numbers[key]}" for key, field in scalars.items()]
    return Launch(
        name=request.label or kernel.name,
        kernel=kernel,
        grid=grid,
        block=block,
        shared_bytes=shared_bytes,
        arguments=arguments,
        variables=variables,
        assumptions=_assumptions(flags, tables, request.grid is None and not reading.usage.axes("ctaid")),
        synthetic=request.synthetic,
    )


def _assumptions(flags: list[str], tables: dict[str, Field], blocks_repeat: bool) -> tuple[str, ...]:
    said = [f"assumed {' '.join(flags)}"] if flags else []
    if names := list(dict.fromkeys(field.name.partition("[")[0] for field in tables.values())):
        said.append(f"assumed seeded values in {listed(names)} (--arg {names[0]}=@file.npy)")
    if blocks_repeat:
        said.append("It never reads blockIdx. If it is written for a single block, pass --grid 1.")
    return tuple(said)


def _unset(reading: Reading, given: Contents) -> tuple[dict[str, Field], dict[str, Field]]:
    """The scalars and tables that host code would set. A variable that the kernel writes starts as zero."""
    accesses = reading.usage.accesses
    indexed = {name for access in accesses for name in access.address.names}
    written = {name for access in accesses if access.is_store for name in access.address.names}
    scalars, tables = {}, {}
    for item in reading.signature.inputs:
        for field in item.parameter.fields:
            key = slot(item.symbol, field.offset)
            if field.kind != "number" or key in given or item.is_initialised or item.symbol in written:
                continue
            is_parameter = field.name == item.parameter.name and item.space == "param"
            is_read = (
                is_parameter or key in reading.usage.slots or item.symbol in reading.usage.callee_symbols
            )
            if field.length == 1 and is_read:
                scalars[key] = field
            elif item.space != "global" and (field.length > 1 or item.symbol in indexed):
                tables[key] = field
    return scalars, tables


def _block(reading: Reading, request: LaunchRequest, given: Contents) -> Dim3:
    hints = _tuner_blocks(request) or reading.host_blocks
    block = assume_block(reading.usage, reading.shared, reading.limits, hints)
    if not request.grid or block[1:] != (1, 1) or "%ntid.x" not in reading.usage.symbols:
        return block
    # The block's size is free, so it is the one with which the given grid covers the given sizes.
    known = _integers(reading.signature, given)
    roles = _roles(reading, known.keys(), block)
    for guard in find_guards(roles):
        is_known = guard.sizes and guard.bound.names <= known.keys()
        if guard.axis == 0 and is_known and not roles.totals:
            threads = (
                guard.blocks({**known, **shape_values(request.grid, (WARP_THREADS, 1, 1))}) * WARP_THREADS
            )
            covering = round_up(ceil_div(threads, request.grid[0]), WARP_THREADS), 1, 1
            if not reading.limits.objection(covering) and reading.shared.holds_block(covering):
                return covering
    return block


def _plan(
    reading: Reading,
    request: LaunchRequest,
    gpu: Gpu,
    block: Dim3,
    given: Contents,
    scalars: dict[str, Field],
    buffer_bytes: dict[str, int],
) -> Plan:
    fields, known = reading.signature.fields, _integers(reading.signature, given)
    unknown = {key for key, field in scalars.items() if field.is_integer}
    if request.grid and not unknown:
        return request.grid, known
    roles = _roles(reading, known.keys() | unknown, block)
    shared_bytes = reading.kernel.static_shared_bytes + (request.shared_bytes or 0)
    wave = gpu.sms * max(resident_blocks(gpu, prod(block), reading.kernel.registers, shared_bytes), 1)
    grid, values = Sizes(roles, reading.shared, wave).assume(known, request.grid, buffer_bytes)
    return grid, {key: min(value, _largest(fields[key].dtype)) for key, value in values.items()}


def _integers(signature: Signature, given: Contents) -> dict[str, int]:
    return {
        key: int(given[key][0])
        for key, field in signature.fields.items()
        if field.is_integer and key in given
    }


def _roles(reading: Reading, integers: Container[str], block: Dim3) -> Roles:
    fields = reading.signature.fields
    names = {key: field.name for key, field in fields.items() if key in integers}
    return Roles(
        reading.usage,
        names,
        {key: field.size_bytes for key, field in fields.items() if field.is_pointer},
        block,
    )


def _largest(dtype: str) -> int:
    return 1 if dtype == "b1" else int(np.iinfo(dtype).max)


def _tuner_blocks(request: LaunchRequest) -> list[list[int]]:
    """Kernel Tuner's kernels take their block's shape from the macros block_size_x and so on."""
    sides = dict(re.findall(r"(?m)^block_size_([xyz])=(\d+)$", "\n".join(request.defines).lower()))
    return [[int(sides.get(axis, 1)) for axis in AXES]] if sides else []
