"""The names, types and layout of kernel parameters and GPU variables, as the compiler saw them."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, NamedTuple

from dvfsmodel.compiler.cuda.dwarf import Attribute, Record, Tag, member_offset, read_records
from dvfsmodel.profiles.names import demangled, source_name

BFLOAT16 = "bfloat16"  # NumPy lacks it
MOST_FIELDS = 4096
SMALL_ARRAY = 8  # up to this length, an array of integers is likely to hold sizes

_KINDS = {0x02: "b", 0x04: "f", 0x05: "i", 0x06: "i"}  # by DWARF's encoding; the others are unsigned
_HALF_TYPES = {
    "__half": ("f2", 1),
    "__half2": ("f2", 2),
    "__nv_bfloat16": (BFLOAT16, 1),
    "__nv_bfloat162": (BFLOAT16, 2),
}
_HANDLE_TYPES = {"cudaTextureObject_t", "cudaSurfaceObject_t"}
_COMPOUND_TAGS = {Tag.STRUCTURE, Tag.CLASS, Tag.UNION}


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
        return self.length * _item_bytes(self.dtype)


@dataclass(frozen=True)
class Parameter:
    name: str
    size_bytes: int
    fields: tuple[Field, ...]


def parameter_from_json(entry: dict[str, Any]) -> Parameter:
    return Parameter(entry["name"], entry["size_bytes"], tuple(Field(*field) for field in entry["fields"]))


class DebugInfo:
    """Symbols are looked up demangled, as an unnamed namespace is mangled anew in each build."""

    def __init__(self, debug_ptx: str) -> None:
        self._records = read_records(debug_ptx)
        self._symbols = {
            demangled(record.attributes[Attribute.LINKAGE_NAME]): record
            for record in self._records.values()
            if Attribute.LINKAGE_NAME in record.attributes
        }

    def parameters(self, entry: str) -> tuple[Parameter, ...] | None:
        if not (function := self._symbols.get(demangled(entry))):
            return None
        records = [child for child in function.children if child.tag == Tag.PARAMETER]
        names = [record.attributes.get(Attribute.NAME) for record in records]
        return tuple(  # the members of a pack share one name
            self._parameter(record, name if name and names.count(name) == 1 else str(position))
            for position, (record, name) in enumerate(zip(records, names, strict=True))
        )

    def variables(self) -> dict[str, Parameter]:
        """By their demangled names."""
        return {
            symbol: self._parameter(record, source_name(symbol))
            for symbol, record in self._symbols.items()
            if record.tag == Tag.VARIABLE
        }

    def _parameter(self, record: Record, name: str) -> Parameter:
        return Parameter(name, self._size(record), tuple(self._fields(self._type(record), name, 0)))

    def _type(self, record: Record) -> Record | None:
        return self._records.get(record.attributes.get(Attribute.TYPE, -1))

    def _size(self, record: Record | None) -> int:
        if record is None or record.tag in (Tag.POINTER, Tag.REFERENCE):
            return 8 if record else 0
        if Attribute.BYTE_SIZE in record.attributes:
            return int(record.attributes[Attribute.BYTE_SIZE])
        return self._size(self._type(record)) * (_length(record) if record.tag == Tag.ARRAY else 1)

    def _fields(self, record: Record | None, name: str, offset: int, follow: bool = True) -> Iterator[Field]:
        """`follow` is off behind a pointer, where a type may point to itself."""
        if record is None:
            return
        type_name = record.attributes.get(Attribute.NAME)
        if type_name in _HANDLE_TYPES:
            yield Field(name, offset, "u8", "texture")
        elif type_name in _HALF_TYPES:
            yield Field(name, offset, _HALF_TYPES[type_name][0], length=_HALF_TYPES[type_name][1])
        elif record.tag in (Tag.BASE_TYPE, Tag.ENUMERATION):
            kind, size = _KINDS.get(record.attributes.get(Attribute.ENCODING, 0x05), "u"), self._size(record)
            yield Field(name, offset, f"{kind}{min(size, 8)}", length=max(size // 8, 1))
        elif record.tag in (Tag.POINTER, Tag.REFERENCE):
            yield self._pointer(self._type(record) if follow else None, name, offset)
        elif record.tag == Tag.ARRAY:
            yield from self._array(record, name, offset, follow)
        elif record.tag in _COMPOUND_TAGS:
            members = [child for child in record.children if child.tag == Tag.MEMBER]
            for member in members[:1] if record.tag == Tag.UNION else members:
                label = member.attributes.get(Attribute.NAME, "__")
                inner = name if label.startswith("__") else f"{name}.{label}"  # a base class has no name
                if Attribute.BIT_SIZE not in member.attributes:
                    yield from self._fields(self._type(member), inner, offset + member_offset(member), follow)
        else:  # a typedef, const or volatile
            yield from self._fields(self._type(record), name, offset, follow)

    def _pointer(self, target: Record | None, name: str, offset: int) -> Field:
        fields = list(self._fields(target, name, 0, follow=False))
        if _is_uniform(fields):
            return Field(name, offset, fields[0].dtype, "pointer", sum(field.length for field in fields))
        # Small integers are harmless when read as floats, but floats are not when read as indices.
        has_integers = any(field.dtype[0] in "iu" for field in fields)
        return Field(
            name, offset, "i4" if has_integers else "f4", "raw pointer", max(self._size(target) // 4, 1)
        )

    def _array(self, record: Record, name: str, offset: int, follow: bool) -> Iterator[Field]:
        element, length = self._type(record), _length(record)
        fields, stride = list(self._fields(element, name, offset, follow)), self._size(element)
        if _is_uniform(fields) and (length > SMALL_ARRAY or fields[0].dtype[0] not in "iu"):
            yield Field(name, offset, fields[0].dtype, length=length * stride // _item_bytes(fields[0].dtype))
        elif length * len(fields) > MOST_FIELDS:
            yield Field(name, offset, "u1", length=length * stride)
        else:
            for index in range(length):
                yield from self._fields(element, f"{name}[{index}]", offset + index * stride, follow)


def _item_bytes(dtype: str) -> int:
    return 2 if dtype == BFLOAT16 else int(dtype[1:])


def _is_uniform(fields: list[Field]) -> bool:
    return len({(field.kind, field.dtype) for field in fields}) == 1 and fields[0].kind == "number"


def _length(array: Record) -> int:
    return prod(dimension.attributes.get(Attribute.COUNT, 0) for dimension in array.children)
