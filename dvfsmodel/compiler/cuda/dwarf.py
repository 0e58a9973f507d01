"""The DWARF that a `-G` build appends to its PTX as lists of numbers."""

import io
import re
from collections.abc import Iterator
from inspect import signature
from typing import Any

from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo


def read_records(ptx: str) -> Iterator[DIE]:
    sections: dict[str, Any] = dict.fromkeys(signature(DWARFInfo).parameters)
    for name in "info", "abbrev":
        content = _section(ptx, name)
        sections[f"debug_{name}_sec"] = DebugSectionDescriptor(io.BytesIO(content), name, 0, len(content), 0)
    sections["config"] = DwarfConfig(little_endian=True, machine_arch="x64", default_address_size=8)
    return (record for unit in DWARFInfo(**sections).iter_CUs() for record in unit.iter_DIEs())


def attribute(record: DIE, name: str, default: Any = None) -> Any:
    found = record.attributes.get(f"DW_AT_{name}")
    value = found.value if found else default
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def tag(record: DIE) -> str:
    return str(record.tag).removeprefix("DW_TAG_").removesuffix("_type")


def children(record: DIE, *wanted: str) -> list[DIE]:
    return [child for child in record.iter_children() if tag(child) in wanted]


def member_offset(member: DIE) -> int:
    """Its location is one operation, which adds the offset, written seven bits to a byte."""
    _, *digits = attribute(member, "data_member_location", [0])
    return sum((digit & 0x7F) << 7 * place for place, digit in enumerate(digits))


def _section(ptx: str, name: str) -> bytes:
    """Labels stand for addresses, which nothing here needs, so they read as zero."""
    found = re.search(rf"\.section\s+\.debug_{name}\s*\{{([^}}]*)", ptx)
    return b"".join(
        (int(item) % (1 << int(bits)) if item.lstrip("-").isdecimal() else 0).to_bytes(
            int(bits) // 8, "little"
        )
        for bits, items in re.findall(r"(?m)^\s*\.b(\d+)\s+(\S+)", found[1] if found else "")
        for item in items.split(",")
    )
