"""One kernel's launch, with whatever the user left out assumed and said."""

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler import limits
from dvfsmodel.compiler.arguments import build_arguments, given_buffer_bytes, given_contents
from dvfsmodel.compiler.assume.planning import chosen_block, plan, unset_fields
from dvfsmodel.compiler.assume.reading import Reading
from dvfsmodel.compiler.launch import Launch, LaunchRequest
from dvfsmodel.compiler.occupancy import round_up
from dvfsmodel.compiler.parameters import Field
from dvfsmodel.compiler.seeded import seeded_values
from dvfsmodel.compiler.values import converted, storage
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import listed
from dvfsmodel.profiles.profile import Dim3

ASSUMED_FLOAT = 0.5  # unlike 0 and 1, it selects no special case, and x * a + b stays finite


def complete_launch(reading: Reading, request: LaunchRequest, gpu: Gpu) -> Launch:
    kernel, signature = reading.kernel, reading.signature
    given = given_contents(signature, request)
    scalars, tables = unset_fields(reading, given)
    buffer_bytes = given_buffer_bytes(signature, request, given)
    limits.check_shared(kernel, gpu, request.shared_bytes or 0)
    block = request.block or chosen_block(reading, request, given)
    limits.check_block(reading.limits, block)
    (grid, integers), _ = plan(reading, request, gpu, block, given, scalars, buffer_bytes)
    grid = _in_whole_clusters(grid, reading.cluster, is_given=request.grid is not None)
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


def _in_whole_clusters(grid: Dim3, cluster: Dim3, is_given: bool) -> Dim3:
    x, y, z = map(round_up, grid, cluster)
    if is_given and (x, y, z) != grid:
        raise DvfsError(
            f"A grid of {limits.shape_text(grid)} cannot run in the kernel's clusters of "
            f"{limits.shape_text(cluster)}. Pass --grid {limits.shape_text((x, y, z))}."
        )
    return x, y, z


def _assumptions(flags: list[str], tables: dict[str, Field], blocks_repeat: bool) -> tuple[str, ...]:
    said = [f"assumed {' '.join(flags)}"] if flags else []
    if names := list(dict.fromkeys(field.name.partition("[")[0] for field in tables.values())):
        said.append(f"assumed seeded values in {listed(names)} (--arg {names[0]}=@file.npy)")
    if blocks_repeat:
        said.append("It never reads blockIdx. If it is written for a single block, pass --grid 1.")
    return tuple(said)
