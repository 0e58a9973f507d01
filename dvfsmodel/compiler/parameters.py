"""The names, types and layout of kernel parameters and GPU variables, as the compiler saw them."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from dvfsmodel.profiles.names import demangled, source_name

BFLOAT16 = "bfloat16"  # NumPy lacks it


class Field(NamedTuple):
    """One number, array of numbers, pointer or texture handle inside a parameter."""

    name: str  # as `--arg` takes it: n, p.n, p.shape[0]
    offset: int
    dtype: str  # NumPy's code; for a pointer, of what it points to
    kind: Literal["number", "pointer", "raw pointer", "texture"] = "number"  # raw: to no one type of number
    length: int = 1  # of an array; for a pointer, the numbers in one element (4 for float4)

    @property
    def is_pointer(self) -> bool:
        return self.kind in ("pointer", "raw pointer")

    @property
    def is_integer(self) -> bool:
        return self.kind == "number" and self.length == 1 and self.dtype[0] != "f" and self.dtype != BFLOAT16

    @property
    def size_bytes(self) -> int:
        """For a pointer, of what it points to."""
        return self.length * item_bytes(self.dtype)


@dataclass(frozen=True)
class Parameter:
    name: str
    size_bytes: int
    fields: tuple[Field, ...]


def parameter_from_json(entry: dict[str, Any]) -> Parameter:
    return Parameter(entry["name"], entry["size_bytes"], tuple(Field(*field) for field in entry["fields"]))


def item_bytes(dtype: str) -> int:
    return 2 if dtype == BFLOAT16 else int(dtype[1:])


def lasting_name(symbol: str) -> str:
    """The same in each build of a file, whereas what is private to the file is mangled anew."""
    return re.sub(r"_INTERNAL_\w+::", "", demangled(symbol))


def kernel_name(entry: str) -> str:
    """As in the source. Of a name too long to demangle, as CUTLASS makes them, the arguments are left out."""
    name = source_name(lasting_name(entry))
    if not name.startswith("_Z"):
        return name
    parts, rest = [], entry.removeprefix("_Z").removeprefix("N")
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end])
        rest = rest[end:]
    return "::".join(parts) + "<…>" if parts else entry
