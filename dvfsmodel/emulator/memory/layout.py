"""Where a launch's arguments, variables and functions lie in the address space."""

from dataclasses import replace

import numpy as np

from dvfsmodel.compiler.launch import Argument, Buffer, Launch
from dvfsmodel.compiler.occupancy import round_up
from dvfsmodel.emulator.memory.regions import AddressSpace, Region
from dvfsmodel.errors import DvfsError
from dvfsmodel.ptx.formats import literal
from dvfsmodel.ptx.syntax import Address, Module, Operand, Symbol, Variable


class Layout:
    def __init__(self, module: Module, launch: Launch) -> None:
        if len(launch.arguments) != len(module.kernel.parameters):
            raise DvfsError(
                f"{launch.name} takes {len(module.kernel.parameters)} arguments, not {len(launch.arguments)}."
            )
        self.space = AddressSpace()
        self.addresses: dict[str, int] = {name: 16 * (i + 1) for i, name in enumerate(module.functions)}
        self.functions = {self.addresses[name]: function for name, function in module.functions.items()}
        workspace = self.space.add(None, "variable").base  # where a cooperative launch's blocks meet
        high, low = (literal(half, "u32") for half in divmod(workspace, 1 << 32))
        self.driver_registers = {"%envreg1": high, "%envreg2": low}
        self._buffers: dict[str, Region] = {}
        self._tensors: dict[int, Region] = {}

        variables = [*module.variables, *(v for f in module.functions.values() for v in f.variables)]
        self._pack([variable for variable in variables if variable.space == "shared"])
        self.on_stack = {variable.name: variable for variable in variables if variable.space == "local"}
        self.stack_bytes = self._pack(list(self.on_stack.values()))  # of each call
        given = dict(zip((p.name for p in module.kernel.parameters), launch.arguments, strict=True))
        given |= launch.variables
        regions = {
            variable: self.space.add(None, "variable")
            for variable in (*module.kernel.parameters, *variables)
            if variable.space not in ("shared", "local")
        }
        self.addresses |= {variable.name: region.base for variable, region in regions.items()}
        for variable, region in regions.items():
            data = b"".join(literal(self._value(each), variable.type).tobytes() for each in variable.initial)
            if argument := given.get(variable.name):
                data = self._with_pointers(argument) + data[len(argument.data) :]
            contents = np.frombuffer(data + bytes(-len(data) % 8), np.uint64)
            region.buffer = Buffer(name=variable.name, dtype=contents.dtype, seed=0, contents=contents)

    def tensor(self, map_address: int) -> Region:
        """The memory behind a tensor map."""
        if map_address not in self._tensors:
            self._tensors[map_address] = self.space.add(None, "variable")
        return self._tensors[map_address]

    def _pack(self, variables: list[Variable]) -> int:
        """Offsets in a window. Arrays of no stated size all start where the others end."""
        end = 0
        for variable in sorted(variables, key=lambda variable: variable.size_bytes == 0):
            self.addresses[variable.name] = round_up(end, variable.alignment if variable.size_bytes else 16)
            end = self.addresses[variable.name] + variable.size_bytes
        return round_up(end, 16)

    def _value(self, operand: Operand) -> int | float:
        if isinstance(operand, Address):
            return self._value(operand.base) + operand.offset
        if isinstance(operand, Symbol):
            return self.addresses.get(operand.name, 0)
        return operand if isinstance(operand, int | float) else 0

    def _with_pointers(self, argument: Argument) -> bytes:
        data = bytearray(argument.data)
        for offset, buffer in argument.buffers.items():
            within = int.from_bytes(data[offset : offset + 8], "little", signed=True)
            data[offset : offset + 8] = (self._region(buffer).base + within).to_bytes(8, "little")
        for offset in argument.textures:
            texels = Buffer(name=argument.name, dtype=np.dtype(np.float32), seed=len(self.space.regions))
            data[offset : offset + 8] = self.space.add(texels, "texture").base.to_bytes(8, "little")
        return bytes(data)

    def _region(self, buffer: Buffer) -> Region:
        if buffer.name not in self._buffers:
            if buffer.contents is not None and buffer.contents.ndim != 1:
                buffer = replace(buffer, contents=buffer.contents.ravel())
            region = self._buffers[buffer.name] = self.space.add(buffer, "buffer")
            if buffer.buffers:
                offsets = np.array(list(buffer.buffers))
                bases = np.array([self._region(each).base for each in buffer.buffers.values()], np.uint64)
                region.write(offsets, region.read(offsets, 8) + bases)
        return self._buffers[buffer.name]
