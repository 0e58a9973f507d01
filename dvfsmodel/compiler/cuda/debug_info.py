"""Kernel parameters and GPU variables, from the compiler's debug information."""

from collections import Counter
from collections.abc import Iterator
from math import prod

from elftools.dwarf.die import DIE

from dvfsmodel.compiler.cuda.dwarf import attribute, children, member_offset, read_records, tag
from dvfsmodel.compiler.parameters import BFLOAT16, Field, Parameter, item_bytes, lasting_name
from dvfsmodel.profiles.names import source_name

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
_COMPOUND_TAGS = {"structure", "class", "union"}


class DebugInfo:
    def __init__(self, debug_ptx: str) -> None:
        self._symbols = {
            lasting_name(symbol): record
            for record in read_records(debug_ptx)
            if (symbol := attribute(record, "MIPS_linkage_name"))
        }

    def parameters(self, entry: str) -> tuple[Parameter, ...] | None:
        if not (function := self._symbols.get(lasting_name(entry))):
            return None
        records = children(function, "formal_parameter")
        names = [attribute(record, "name") for record in records]
        return tuple(  # the members of a pack share one name
            self._parameter(record, name if name and names.count(name) == 1 else str(position))
            for position, (record, name) in enumerate(zip(records, names, strict=True))
        )

    def variables(self) -> dict[str, Parameter]:
        """By their lasting names."""
        return {
            symbol: self._parameter(record, source_name(symbol))
            for symbol, record in self._symbols.items()
            if tag(record) == "variable"
        }

    def _parameter(self, record: DIE, name: str) -> Parameter:
        fields = list(self._fields(self._type(record), name, 0))
        # The members of a tuple, or of two base classes, share a name. Buffers of one name would be one.
        names = Counter(field.name for field in fields)
        fields = [
            each._replace(name=f"{each.name}_{each.offset}") if names[each.name] > 1 else each
            for each in fields
        ]
        return Parameter(name, self._size(record), tuple(fields))

    def _type(self, record: DIE) -> DIE | None:
        return record.get_DIE_from_attribute("DW_AT_type") if attribute(record, "type") else None

    def _size(self, record: DIE | None) -> int:
        if record is None or tag(record) in ("pointer", "reference"):
            return 8 if record else 0
        if (size_bytes := attribute(record, "byte_size")) is not None:
            return int(size_bytes)
        return self._size(self._type(record)) * (_length(record) if tag(record) == "array" else 1)

    def _fields(self, record: DIE | None, name: str, offset: int, follow: bool = True) -> Iterator[Field]:
        """`follow` is off behind a pointer, where a type may point to itself."""
        if record is None:
            return
        type_name = attribute(record, "name")
        if type_name in _HANDLE_TYPES:
            yield Field(name, offset, "u8", "texture")
        elif type_name in _HALF_TYPES:
            yield Field(name, offset, _HALF_TYPES[type_name][0], length=_HALF_TYPES[type_name][1])
        elif tag(record) in ("base", "enumeration"):
            kind, size = _KINDS.get(attribute(record, "encoding", 0x05), "u"), self._size(record)
            yield Field(name, offset, f"{kind}{min(size, 8)}", length=max(size // 8, 1))
        elif tag(record) in ("pointer", "reference"):
            yield self._pointer(self._type(record) if follow else None, name, offset)
        elif tag(record) == "array":
            yield from self._array(record, name, offset, follow)
        elif tag(record) in _COMPOUND_TAGS:
            members = children(record, "inheritance", "member")
            for member in members[:1] if tag(record) == "union" else members:
                label = attribute(member, "name", "__")
                inner = name if label.startswith("__") else f"{name}.{label}"  # a base class has no name
                if not attribute(member, "bit_size"):
                    yield from self._fields(self._type(member), inner, offset + member_offset(member), follow)
        else:  # a typedef, const or volatile
            yield from self._fields(self._type(record), name, offset, follow)

    def _pointer(self, target: DIE | None, name: str, offset: int) -> Field:
        fields = list(self._fields(target, name, 0, follow=False))
        if _is_uniform(fields):
            return Field(name, offset, fields[0].dtype, "pointer", sum(field.length for field in fields))
        # Small integers are harmless when read as floats, but floats are not when read as indices.
        has_integers = any(field.dtype[0] in "iu" for field in fields)
        return Field(
            name, offset, "i4" if has_integers else "f4", "raw pointer", max(self._size(target) // 4, 1)
        )

    def _array(self, record: DIE, name: str, offset: int, follow: bool) -> Iterator[Field]:
        element, length = self._type(record), _length(record)
        fields, stride = list(self._fields(element, name, offset, follow)), self._size(element)
        if _is_uniform(fields) and (length > SMALL_ARRAY or fields[0].dtype[0] not in "iu"):
            yield Field(name, offset, fields[0].dtype, length=length * stride // item_bytes(fields[0].dtype))
        elif length * len(fields) > MOST_FIELDS:
            yield Field(name, offset, "u1", length=length * stride)
        else:
            for index in range(length):
                yield from self._fields(element, f"{name}[{index}]", offset + index * stride, follow)


def _is_uniform(fields: list[Field]) -> bool:
    return len({(field.kind, field.dtype) for field in fields}) == 1 and fields[0].kind == "number"


def _length(array: DIE) -> int:
    return prod(attribute(dimension, "count", 0) for dimension in array.iter_children())
