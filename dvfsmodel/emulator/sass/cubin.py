"""A kernel's machine instructions in a cubin, each with the line of PTX that it came from."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dvfsmodel.ptx.formats import Array

INSTRUCTION_BYTES = 16

# Importing pyelftools takes longer than interpreting most kernels, and it cannot find this line table.
_SECTION = struct.Struct("<I20xQQI12xQ")  # name, offset, size, link, size of an entry
_SYMBOL = struct.Struct("<6xHQ8x")  # section, value
_LINES = ".nv_debug_line_sass"
_COPY, _ADVANCE_ADDRESS, _ADVANCE_LINE = 1, 2, 3


class Listing(NamedTuple):
    words: Array  # the low and the high half of each instruction
    lines: Array


def listing(cubin: bytes, entry: str) -> Listing | None:
    """None for PTX that was compiled without line information."""
    table, (count, names) = struct.unpack_from("<Q", cubin, 0x28)[0], struct.unpack_from("<HH", cubin, 0x3C)
    headers = list(_SECTION.iter_unpack(cubin[table : table + count * _SECTION.size]))
    starts = (headers[names][1] + header[0] for header in headers)
    numbers = {cubin[start : cubin.index(0, start)].decode(): number for number, start in enumerate(starts)}
    text, relocations = (
        numbers.get(f".text.{entry}"),
        numbers.get(f".rela{_LINES}", numbers.get(f".rel{_LINES}")),
    )
    if not text or not relocations:
        return None

    def contents(number: int) -> bytes:
        _, offset, size, *_ = headers[number]
        return cubin[offset : offset + size]

    *_, link, entry_bytes = headers[relocations]
    symbols, program = list(_SYMBOL.iter_unpack(contents(link))), contents(numbers[_LINES])
    rows: dict[int, int] = {}
    for place, kind, *addend in (
        np.frombuffer(contents(relocations), "<u8").reshape(-1, entry_bytes // 8).tolist()
    ):
        section, value = symbols[kind >> 32]
        if section == text:
            start = value + sum(addend) + int.from_bytes(program[place : place + 8], "little")
            rows |= dict(_sequence(program, place + 8, start))
    if 0 not in rows:
        return None
    words = np.frombuffer(contents(text), "<u8").reshape(-1, 2)
    addresses, lines = np.array(sorted(rows.items())).T
    return Listing(
        words, lines[np.searchsorted(addresses, INSTRUCTION_BYTES * np.arange(len(words)), "right") - 1]
    )


def _sequence(program: bytes, place: int, address: int) -> Iterator[tuple[int, int]]:
    """The addresses and lines of one sequence of a DWARF 2 line program."""
    line_base, line_range, opcode_base = struct.unpack_from("<bBB", program, 12)
    data, line = iter(memoryview(program)[place:]), 1
    for opcode in data:
        if opcode >= opcode_base:
            steps, lines = divmod(opcode - opcode_base, line_range)
            address, line = address + steps, line + line_base + lines
            yield address, line
        elif opcode == _COPY:
            yield address, line
        elif opcode == _ADVANCE_ADDRESS:
            address += _number(data)
        elif opcode == _ADVANCE_LINE:
            line += _number(data, is_signed=True)
        elif opcode:
            for _ in range(program[14 + opcode]):
                _number(data)
        else:  # the end of the sequence, or the address of another
            return


def _number(data: Iterator[int], is_signed: bool = False) -> int:
    """LEB128."""
    value = bits = 0
    for byte in data:
        value, bits = value | (byte & 0x7F) << bits, bits + 7
        if byte < 0x80:
            break
    return value - (1 << bits) if is_signed and value >> bits - 1 else value
