"""The block, the grid and the integers of a launch, from what the user gave and what the code implies."""

import re
from collections.abc import Container
from math import prod

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.arguments import Contents, given_buffer_bytes, given_contents
from dvfsmodel.compiler.assume.block import assume_block
from dvfsmodel.compiler.assume.guards import find_guards
from dvfsmodel.compiler.assume.memory import shape_values
from dvfsmodel.compiler.assume.reading import Reading, Size
from dvfsmodel.compiler.assume.roles import Roles
from dvfsmodel.compiler.assume.sizes import Plan, Sizes
from dvfsmodel.compiler.assume.usage import AXES, slot
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.occupancy import ceil_div, resident_blocks, round_up
from dvfsmodel.compiler.parameters import Field
from dvfsmodel.compiler.signature import Signature
from dvfsmodel.profiles.profile import WARP_THREADS, Dim3


def planned_size(reading: Reading, request: LaunchRequest, gpu: Gpu) -> Size:
    """Of the launch that would be assumed."""
    given = given_contents(reading.signature, request)
    scalars, buffer_bytes = (
        unset_fields(reading, given)[0],
        given_buffer_bytes(reading.signature, request, given),
    )
    block = request.block or chosen_block(reading, request, given)
    (grid, values), sizes = plan(reading, request, gpu, block, given, scalars, buffer_bytes)
    if not sizes:
        return Size({})
    by_name = {scalars[key].name: values[key] for key in sizes.names & scalars.keys()}
    return Size(by_name, sizes.reaches(grid, values))


def unset_fields(reading: Reading, given: Contents) -> tuple[dict[str, Field], dict[str, Field]]:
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
            if field.name.endswith(".opaque"):  # a tensor map
                continue
            if field.length == 1 and is_read:
                scalars[key] = field
            elif item.space != "global" and (field.length > 1 or item.symbol in indexed):
                tables[key] = field
    return scalars, tables


def chosen_block(reading: Reading, request: LaunchRequest, given: Contents) -> Dim3:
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


def plan(
    reading: Reading,
    request: LaunchRequest,
    gpu: Gpu,
    block: Dim3,
    given: Contents,
    scalars: dict[str, Field],
    buffer_bytes: dict[str, int],
) -> tuple[Plan, Sizes | None]:
    fields, known = reading.signature.fields, _integers(reading.signature, given)
    unknown = {key for key, field in scalars.items() if field.is_integer}
    if request.grid and not unknown:
        return (request.grid, known), None
    roles = _roles(reading, known.keys() | unknown, block)
    shared_bytes = reading.kernel.static_shared_bytes + (request.shared_bytes or 0)
    wave = gpu.sms * max(resident_blocks(gpu, prod(block), reading.kernel.registers, shared_bytes), 1)
    size = reading.size or Size({})
    known |= {key: size.scalars[fields[key].name] for key in unknown if fields[key].name in size.scalars}
    sizes = Sizes(roles, reading.shared, wave)
    grid, values = sizes.assume(known, request.grid, buffer_bytes)
    if (
        not request.grid
        and not buffer_bytes
        and 0 < 1.5 * size.buffer_bytes < sizes.buffer_bytes(grid, values)
    ):
        smaller = sizes.assume(known, None, dict.fromkeys(roles.element_bytes, size.buffer_bytes))
        grid, values = smaller if prod(smaller[0]) >= gpu.sms else (grid, values)
    return (grid, {key: min(value, _largest(fields[key].dtype)) for key, value in values.items()}), sizes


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
