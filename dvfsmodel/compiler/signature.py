"""Everything that a launch sets for one kernel: its parameters, and the GPU variables that it reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dvfsmodel.compiler.assume.usage import Usage, slot
from dvfsmodel.compiler.cuda.module import Compiled
from dvfsmodel.compiler.parameters import Field, Parameter, lasting_name
from dvfsmodel.ptx.formats import DTYPES
from dvfsmodel.ptx.syntax import Module, Variable


class Input(NamedTuple):
    symbol: str  # its name in the PTX
    space: str  # "param", "const" or "global"
    parameter: Parameter
    is_initialised: bool = False


@dataclass(frozen=True)
class Signature:
    inputs: list[Input]  # the parameters come first

    @cached_property
    def fields(self) -> dict[str, Field]:
        """By slot."""
        return {
            slot(item.symbol, field.offset): field for item in self.inputs for field in item.parameter.fields
        }

    def find(self, key: str | int) -> dict[str, Field]:
        """The fields, by slot, that an `--arg` means. A struct's name or position means all of its own."""
        if key in self.fields:  # unlike a name, a slot is never shared, as by the members of a tuple
            return {str(key): self.fields[str(key)]}
        head, dot, rest = str(key).partition(".")
        for position, item in enumerate(self.inputs):
            name = item.parameter.name
            names = {name, name.rpartition("::")[2], item.symbol, *[str(position)] * (item.space == "param")}
            if (base := head.partition("[")[0]) in names:
                wanted = name + head.removeprefix(base) + dot + rest
                return {
                    slot(item.symbol, field.offset): field
                    for field in item.parameter.fields
                    if field.name == wanted or field.name.startswith((wanted + ".", wanted + "["))
                }
        return {}


def read_signature(compiled: Compiled, module: Module, usage: Usage) -> Signature:
    declared = module.kernel.parameters
    parameters = compiled.parameters.get(module.kernel.name, ())
    if len(parameters) != len(declared):
        parameters = tuple(_inferred(variable, str(place), usage) for place, variable in enumerate(declared))
    inputs = [
        Input(variable.name, "param", Parameter(parameter.name, variable.size_bytes, parameter.fields))
        for variable, parameter in zip(declared, parameters, strict=True)
    ]
    for variable in module.variables:
        if variable.space in ("const", "global") and not variable.name.startswith(("$", "__")):
            described = compiled.variables.get(lasting_name(variable.name)) or _inferred(
                variable, variable.name, usage
            )
            inputs.append(Input(variable.name, variable.space, described, bool(variable.initial)))
    return Signature(inputs)


def _inferred(variable: Variable, name: str, usage: Usage) -> Parameter:
    """Bare PTX has no types but those of the loads."""
    loads = {
        int(key.rpartition("+")[2]): type_name
        for key, type_name in usage.slots.items()
        if key.rpartition("+")[0] == variable.name
    }
    if variable.size_bytes == DTYPES[variable.type].itemsize:
        fields = [_inferred_field(variable, name, 0, loads.get(0, variable.type), usage)]
    elif loads and variable.space == "param":
        fields = [_inferred_field(variable, f"{name}.{at}", at, loads[at], usage) for at in sorted(loads)]
    else:
        dtype = DTYPES[next(iter(loads.values()), None) or _element_type(variable.name, usage)]
        fields = [Field(name, 0, dtype.str[1:], length=variable.size_bytes // dtype.itemsize)]
    return Parameter(name, variable.size_bytes, tuple(fields))


def _inferred_field(variable: Variable, name: str, offset: int, type_name: str, usage: Usage) -> Field:
    key, dtype = slot(variable.name, offset), DTYPES[type_name]
    if key in usage.used_as("texture"):
        return Field(name, offset, "u8", "texture")
    is_number = key in usage.used_as("number", "limit", "cvt") and key not in usage.used_as("cvta")
    if dtype == "u8" and not is_number:
        return Field(name, offset, DTYPES[_element_type(key, usage)].str[1:], "raw pointer")
    return Field(name, offset, dtype.str[1:].replace("u", "i"))  # PTX says .u32 for an int


def _element_type(base: str, usage: Usage) -> str:
    return next((access.type for access in usage.accesses if base in access.address.names), "u8")
