"""A recorded launch's parameters and variables, with the uploads behind their pointers."""

from bisect import bisect_right
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.compiler.assume.usage import slot
from dvfsmodel.compiler.launch import Argument, Buffer
from dvfsmodel.compiler.occupancy import ceil_div
from dvfsmodel.compiler.program.answers import WORD_BYTES
from dvfsmodel.compiler.program.calls import Allocation
from dvfsmodel.compiler.signature import Input

_SEARCHED_BYTES = 1 << 16  # for pointers, as in runtime/launches.h
_HOST_ADDRESSES = range(1 << 40, 1 << 48)  # without debug information, any long integer passes for a pointer
_UNTYPED = np.dtype(np.int32)  # small integers are harmless when read as floats


class Memory:
    """The allocations that one launch can reach."""

    def __init__(self, allocations: list[Allocation], snapshots: list[bytes]) -> None:
        self._allocations, self._snapshots = sorted(allocations), snapshots
        self._bases = [allocation.base for allocation in self._allocations]
        self._buffers: dict[Allocation, Buffer | None] = {}  # None while its own pointers are being followed

    def variable(self, number: int) -> bytes | None:
        found = next((each for each in self._allocations if each.variable == number), None)
        contents = found and self._contents(found, np.dtype(np.uint8))
        return None if contents is None else contents.tobytes()

    def argument(self, item: Input, recorded: bytes, other: Argument, replaced: Container[str]) -> Argument:
        """What was recorded, but for the textures and the `replaced` slots, which come from `other`."""
        data = bytearray(recorded)
        buffers: dict[int, Buffer] = {}
        for field in item.parameter.fields:
            place = slice(field.offset, field.offset + (WORD_BYTES if field.is_pointer else field.size_bytes))
            # Memory that CUDA did not allocate can only be guessed.
            address = _word(data, field.offset) if field.is_pointer else 0
            is_unknown = address in _HOST_ADDRESSES and not self._holding(address)
            if slot(item.symbol, field.offset) in replaced or field.kind == "texture" or is_unknown:
                data[place] = other.data[place]
                buffers |= {field.offset: other.buffers[field.offset]} if field.is_pointer else {}
        buffers |= self._follow(data, item.parameter.name, other.buffers)
        return replace(other, data=bytes(data), buffers=buffers)

    def _follow(self, data: bytearray, name: str, typed: Mapping[int, Buffer]) -> dict[int, Buffer]:
        """The buffers that `data` points to. Each address in it becomes an offset into its buffer."""
        buffers = {}
        for offset in self._pointers(data):
            address = _word(data, offset)
            if allocation := self._holding(address):
                like = typed.get(offset) or Buffer(
                    name=f"{name}[{offset // WORD_BYTES}]", dtype=_UNTYPED, seed=offset
                )
                if buffer := self._buffer(allocation, like):
                    buffers[offset] = buffer
                    data[offset : offset + WORD_BYTES] = (address - allocation.base).to_bytes(
                        WORD_BYTES, "little"
                    )
        return buffers

    def _buffer(self, allocation: Allocation, like: Buffer) -> Buffer | None:
        if allocation not in self._buffers:
            self._buffers[allocation] = None
            contents, buffers = self._contents(allocation, like.dtype), {}
            if contents is not None and allocation.contents > 0 and self._pointers(contents.data.cast("B")):
                data = bytearray(contents.tobytes())
                buffers = self._follow(data, like.name, {})
                contents = np.frombuffer(data, like.dtype)
            self._buffers[allocation] = replace(
                like,
                contents=contents,
                size_bytes=max(allocation.size_bytes, 1),
                is_stale=bool(allocation.is_stale),
                displacing_bytes=allocation.displacing_mib << 20,
                buffers=buffers,
            )
        return self._buffers[allocation]

    def _contents(self, allocation: Allocation, dtype: np.dtype[Any]) -> NDArray[Any] | None:
        """Memory that was only cleared, and that a kernel has written since, holds nothing known."""
        if allocation.contents > 0:
            snapshot = self._snapshots[allocation.contents - 1]
            values = np.frombuffer(snapshot + bytes(-len(snapshot) % dtype.itemsize), dtype)
            return values if not allocation.is_stale or values.view(np.uint8).any() else None
        if allocation.is_stale or not allocation.contents:
            return None
        value = np.full(dtype.itemsize, -1 - allocation.contents, np.uint8).view(dtype)
        return np.broadcast_to(value, ceil_div(allocation.size_bytes, dtype.itemsize))

    def _pointers(self, data: bytearray | memoryview) -> list[int]:
        """The offsets of the words that may be addresses."""
        words = np.frombuffer(data, np.int64, min(len(data), _SEARCHED_BYTES) // WORD_BYTES)
        if not self._allocations:
            return []
        last = self._allocations[-1]
        inside = np.flatnonzero((self._bases[0] <= words) & (words <= last.base + last.size_bytes))
        return [int(place) * WORD_BYTES for place in inside if self._holding(int(words[place]))]

    def _holding(self, address: int) -> Allocation | None:
        place = bisect_right(self._bases, address) - 1
        is_inside = place >= 0 and address <= self._bases[place] + self._allocations[place].size_bytes
        return self._allocations[place] if is_inside else None


def _word(data: bytearray, offset: int) -> int:
    return int.from_bytes(data[offset : offset + WORD_BYTES], "little")
