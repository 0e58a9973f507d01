"""Memory of unknown size: contents are made up as they are read, and only written pages are kept."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dvfsmodel.compiler.launch import Buffer
from dvfsmodel.compiler.seeded import seeded_values
from dvfsmodel.ptx.formats import Array

REGION_BITS = 48  # an address's higher bits number its region
ORIGIN = 1 << REGION_BITS - 1  # pointers start mid-region, so that negative offsets stay inside
_PAGE_BYTES = 64


@dataclass(eq=False)
class Region:
    """One buffer, variable or window. Offsets count from its pointer."""

    base: int
    buffer: Buffer | None = None  # where the contents come from; zeros without one
    kind: str = "buffer"  # or "variable", "texture", "stray", "shared", "local"
    _pages: Array = field(default_factory=lambda: np.empty(0, np.int64))  # sorted
    _slots: Array = field(default_factory=lambda: np.empty(0, np.int64))  # where each is in the pool
    _pool: Array = field(default_factory=lambda: np.empty(0, np.uint8))

    @property
    def is_guessed(self) -> bool:
        return self.buffer is not None and (self.buffer.contents is None or self.buffer.is_stale)

    @property
    def size_bytes(self) -> int | None:
        if self.buffer is None:
            return None
        return self.buffer.size_bytes if self.buffer.contents is None else self.buffer.contents.nbytes

    @property
    def held_bytes(self) -> int:
        return len(self._pool)

    def read(self, offsets: Array, size: int) -> Array:
        """Aligned words of up to eight bytes."""
        if not len(self._pages):
            return self._initial(offsets, size)
        written, index = self._find(offsets, size)
        words: Array = self._pool.view(f"u{size}")[index]
        return words if written.all() else np.where(written, words, self._initial(offsets, size))

    def write(self, offsets: Array, words: Array) -> None:
        size = words.itemsize
        written = self._find(offsets, size)[0] if len(self._pages) else np.zeros(len(offsets), bool)
        if not written.all():
            self._add_pages(np.unique_counts(offsets[~written] // _PAGE_BYTES).values)
        self._pool.view(words.dtype)[self._find(offsets, size)[1]] = words

    def _find(self, offsets: Array, size: int) -> tuple[Array, Array]:
        pages = offsets // _PAGE_BYTES
        places = np.minimum(np.searchsorted(self._pages, pages), len(self._pages) - 1)
        return self._pages[places] == pages, (
            self._slots[places] * _PAGE_BYTES + (offsets & _PAGE_BYTES - 1)
        ) // size

    def _add_pages(self, pages: Array) -> None:
        used, needed = len(self._pages), len(self._pages) + len(pages)
        if needed * _PAGE_BYTES > len(self._pool):
            self._pool = np.concatenate([self._pool, np.empty(needed * _PAGE_BYTES, np.uint8)])
        offsets = (pages[:, None] * _PAGE_BYTES + np.arange(0, _PAGE_BYTES, 8)).ravel()
        self._pool[used * _PAGE_BYTES : needed * _PAGE_BYTES] = self._initial(offsets, 8).view(np.uint8)
        places = np.searchsorted(self._pages, pages)
        self._pages = np.insert(self._pages, places, pages)
        self._slots = np.insert(self._slots, places, np.arange(used, needed))

    def _initial(self, offsets: Array, size: int) -> Array:
        if self.buffer is None:
            return np.zeros(len(offsets), f"u{size}")
        item = self.buffer.dtype.itemsize
        index = offsets[:, None] // item + np.arange(max(size // item, 1))
        if self.buffer.contents is None:
            values = seeded_values(self.buffer.dtype, self.buffer.seed, index)
        else:
            values = np.zeros(index.shape, self.buffer.dtype)
            inside = (index >= 0) & (index < len(self.buffer.contents))
            values[inside] = self.buffer.contents[index[inside]]
        words = values.view(f"u{size}")
        return words[:, 0] if size >= item else words[np.arange(len(offsets)), offsets % item // size]


class AddressSpace:
    """The generic address space. Addresses that belong to nothing fall into one region of strays."""

    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.stray = self.add(Buffer(name="", dtype=np.dtype(np.int32), seed=0), "stray")
        self.shared = self.add(None, "shared")
        self.local = self.add(None, "local")

    def add(self, buffer: Buffer | None, kind: str) -> Region:
        self.regions.append(Region((len(self.regions) << REGION_BITS) + ORIGIN, buffer, kind))
        return self.regions[-1]

    def split(self, addresses: Array, active: Array) -> Iterator[tuple[Region, Array]]:
        """The regions that the active threads address, each with its threads."""
        numbers = addresses >> REGION_BITS
        while True:
            first = active.argmax()
            number = int(numbers[first if len(numbers) > 1 else 0])
            known = 0 < number < len(self.regions)
            alike = numbers == number if known else (numbers <= 0) | (numbers >= len(self.regions))
            others = active & ~alike
            if not others.any():
                yield self.regions[number * known], active
                return
            yield self.regions[number * known], active & alike
            active = others


def offsets_in_region(addresses: Array) -> Array:
    return np.asarray((addresses & (1 << REGION_BITS) - 1) - ORIGIN)
