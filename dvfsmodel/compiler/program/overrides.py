"""A recorded launch, with what the flags say in place of what `main` said."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler import limits
from dvfsmodel.compiler.arguments import build_arguments, given_buffer_bytes, given_contents
from dvfsmodel.compiler.assume.launch import complete_launch
from dvfsmodel.compiler.assume.memory import last_thread, reach_bytes
from dvfsmodel.compiler.assume.reading import Reading
from dvfsmodel.compiler.assume.usage import AXES, slot
from dvfsmodel.compiler.launch import Argument, Launch, LaunchRequest
from dvfsmodel.compiler.occupancy import ceil_div
from dvfsmodel.compiler.parameters import BFLOAT16, lasting_name
from dvfsmodel.compiler.program.arguments import Memory
from dvfsmodel.compiler.program.calls import Call, Layout, Shape
from dvfsmodel.compiler.signature import Input

GRID = "the grid"  # among the slots that depend on results
_SHOWN_ARGUMENTS = 12


@dataclass(frozen=True)
class Recorded:
    """One kernel's part of a recording."""

    reading: Reading
    snapshots: list[bytes]
    variable_names: list[str]

    def launch(self, call: Call, request: LaunchRequest, gpu: Gpu, unknown: Set[str]) -> Launch:
        """The `unknown` slots depend on the results of kernels, so they are assumed."""
        reading, signature, layout = self.reading, self.reading.signature, Layout(self.reading)
        is_overridden = any((request.grid, request.block, request.args, request.buffer_bytes))
        origin = "flags" if is_overridden or request.shared_bytes is not None else "main"
        recorded = layout.integers(call)
        notes: tuple[str, ...] = ()
        if unknown:
            request, notes = self._with_assumed(request, call.shape, recorded, unknown, gpu)
            origin = "assumed" if notes else "flags"
        given = given_contents(signature, request)
        sizes = given_buffer_bytes(signature, request, given)
        integers = recorded | {key: int(given[key][0]) for key in recorded.keys() & given.keys()}
        shape = self._shape(request, call.shape, recorded, integers, gpu)
        limits.check_block(reading.limits, shape.block)
        limits.check_grid(shape.grid)
        limits.check_shared(reading.kernel, gpu, shape.shared_bytes)

        replaced = given.keys() | sizes.keys() | self._outgrown(call.shape, recorded, shape, integers)
        memory = Memory(layout.allocations(call), self.snapshots)
        others, variables = build_arguments(signature, given, sizes)
        arguments = tuple(
            memory.argument(item, data, other, replaced)
            for (item, data), other in zip(layout.parameters(call), others, strict=True)
        )
        for item in signature.inputs[len(others) :]:
            name = lasting_name(item.symbol)
            if name in self.variable_names and (
                data := memory.variable(self.variable_names.index(name)) or b""
            ):
                blank = Argument(name=item.parameter.name, data=bytes(len(data)))
                variables[item.symbol] = memory.argument(
                    item, data, variables.get(item.symbol, blank), replaced
                )
        return Launch(
            name=request.label or reading.name,
            kernel=reading.kernel,
            grid=shape.grid,
            block=shape.block,
            cluster=shape.cluster if all(shape.cluster) else None,
            shared_bytes=shape.shared_bytes,
            arguments=arguments,
            variables=variables,
            assumptions=notes,
            launch_from=origin,
            count=call.times,
        )

    def _with_assumed(
        self, request: LaunchRequest, shape: Shape, recorded: dict[str, int], unknown: Set[str], gpu: Gpu
    ) -> tuple[LaunchRequest, tuple[str, ...]]:
        given = given_contents(self.reading.signature, request)
        known = {key: value for key, value in recorded.items() if key not in unknown and key not in given}
        grid = request.grid or (None if GRID in unknown else shape.grid)
        asked = replace(
            request,
            grid=grid,
            block=request.block or shape.block,
            args={**request.args, **known},
        )
        launch = complete_launch(self.reading, asked, gpu)
        values = {
            key: value for key, value in _numbers(self.reading.signature.inputs, launch).items()
            if key in unknown and key not in given
        }  # fmt: skip
        flags = [f"--grid {limits.shape_text(launch.grid)}"] * (grid is None)
        flags += [f"--arg {self.reading.signature.fields[key].name}={value}" for key, value in values.items()]
        note = f"assumed {' '.join(flags)}, as main works that out from results, which are not computed"
        assumed = replace(request, grid=launch.grid, args={**request.args, **values})
        return assumed, (note,) if flags else ()

    def _shape(
        self, request: LaunchRequest, shape: Shape, before: dict[str, int], after: dict[str, int], gpu: Gpu
    ) -> Shape:
        """Other sizes or another block change the grid and shared memory as in an assumed launch."""
        block, grid, shared_bytes = request.block or shape.block, shape.grid, shape.shared_bytes
        if (block, after) != (shape.block, before):
            bare = LaunchRequest(path=request.path)
            old = complete_launch(self.reading, replace(bare, block=shape.block, args=before), gpu)
            new = complete_launch(self.reading, replace(bare, block=block, args=after), gpu)
            x, y, z = (
                # A grid that strides over the work may have been chosen for its own sake.
                side
                if side < was and f"%nctaid.{axis}" in self.reading.usage.symbols
                else ceil_div(side * now, was)
                for axis, side, was, now in zip(AXES, grid, old.grid, new.grid, strict=True)
            )
            grid = x, y, z
            shared_bytes = ceil_div(shared_bytes * new.shared_bytes, old.shared_bytes or 1) or shared_bytes
        given_bytes = shared_bytes if request.shared_bytes is None else request.shared_bytes
        return Shape(request.grid or grid, block, shape.cluster, given_bytes)

    def _outgrown(self, old: Shape, before: dict[str, int], new: Shape, after: dict[str, int]) -> set[str]:
        """The pointers whose buffers the launch now reaches further into. They are sized and filled anew."""
        if (old, before) == (new, after):
            return set()
        usage = self.reading.usage
        was, now = (
            last_thread(usage, old.grid, old.block, before),
            last_thread(usage, new.grid, new.block, after),
        )
        outgrown = set()
        for key, field in self.reading.signature.fields.items():
            accesses = [
                access for access in usage.accesses if field.is_pointer and key in access.address.names
            ]
            if reach_bytes(accesses, now) > reach_bytes(accesses, was):
                outgrown.add(key)
        return outgrown


def launch_flags(reading: Reading, launch: Launch) -> str:
    """The flags that would give the same launch, but for its buffers' contents."""
    fields, numbers = reading.signature.fields, _numbers(reading.signature.inputs, launch)
    flags = [f"--grid {limits.shape_text(launch.grid)} --block {limits.shape_text(launch.block)}"]
    flags += [f"--shared {launch.shared_bytes}"] * bool(launch.shared_bytes)
    flags += [f"--arg {fields[key].name}={value!s}" for key, value in numbers.items()][:_SHOWN_ARGUMENTS]
    more = len(numbers) - _SHOWN_ARGUMENTS
    return " ".join(flags) + (f" and {more} more arguments" if more > 0 else "")


def _numbers(inputs: list[Input], launch: Launch) -> dict[str, Any]:
    """The scalars among the parameters, by slot."""
    return {
        slot(item.symbol, field.offset): np.frombuffer(argument.data, field.dtype, 1, field.offset)[0]
        for item, argument in zip(inputs, launch.arguments, strict=False)
        for field in item.parameter.fields
        if field.kind == "number" and field.length == 1 and field.dtype != BFLOAT16
    }
