"""What CUB's kernels, and so Thrust's, find in their workspace.

On a GPU, other blocks and earlier kernels fill it. Here nothing is computed, so without these values a block
would wait for its neighbours for ever, or scatter its keys to wild addresses. Keys are taken to be random.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.compiler.assume.reading import Reading
from dvfsmodel.compiler.launch import Buffer, Launch
from dvfsmodel.compiler.parameters import Field
from dvfsmodel.compiler.program.answers import WORD_BYTES

_SUM_IS_READY = 101  # SCAN_TILE_INCLUSIVE, for a scan that looks back
_TILE_IS_READY = 1  # tile_aggregate, for one that looks ahead
_STATUSES = ("d_tile_descriptors", "d_tile_status", "tile_states")
_PADDING_TILES = 32
_MOST_STATE_WORDS = 16  # of a tile whose state lies beside its sum
_BINS = 256  # of a pass of the radix sort


def with_workspace(launch: Launch, reading: Reading, integers: Mapping[str, int]) -> Launch:
    """`integers` are the launch's, by slot."""
    named = {reading.signature.fields[key].name: value for key, value in integers.items()}
    arguments = list(launch.arguments)
    for place, (item, argument) in enumerate(zip(reading.signature.inputs, launch.arguments, strict=False)):
        data, buffers = bytearray(argument.data), dict(argument.buffers)
        for field in (field for field in item.parameter.fields if field.is_pointer):
            if (values := _values(field, launch, named)) is not None:
                data[field.offset : field.offset + WORD_BYTES] = bytes(WORD_BYTES)
                buffers[field.offset] = Buffer(
                    name=f"{field.name} (workspace)",
                    dtype=values.dtype,
                    seed=place,
                    contents=values if values.size else None,
                )
                launch = replace(launch, has_workspace=True)
        arguments[place] = replace(argument, data=bytes(data), buffers=buffers)
    return replace(launch, arguments=tuple(arguments))


def _values(field: Field, launch: Launch, integers: Mapping[str, int]) -> NDArray[Any] | None:
    """An empty array of bytes stands for random ones."""
    pointer = field.name.rpartition(".")[2]
    if pointer in _STATUSES and "InitKernel" not in launch.name:
        return _statuses(pointer, launch, integers)
    if "RadixSortOnesweepKernel" in launch.name and pointer == "d_keys_in":
        return np.zeros(0, np.uint8)
    places = _places(pointer, launch, integers)
    return None if places is None else places.astype(field.dtype)


def _statuses(pointer: str, launch: Launch, integers: Mapping[str, int]) -> NDArray[np.uint64]:
    """A union hides their type. In 64-bit words, every window of 32 tiles has a ready one, whatever it is."""
    tiles = launch.grid[0] * launch.grid[1] + integers.get("start_tile", 0) + _PADDING_TILES
    if pointer == "tile_states" and launch.shared_bytes:  # only the scan that looks ahead asks for any
        return np.full(_MOST_STATE_WORDS * tiles, _TILE_IS_READY, np.uint64)
    return np.full(2 * tiles, _SUM_IS_READY, np.uint64)


def _places(pointer: str, launch: Launch, integers: Mapping[str, int]) -> NDArray[Any] | None:
    """Where the sorts read and write."""
    tiles = launch.grid[0]
    if "RadixSortOnesweepKernel" in launch.name:
        in_a_bin = integers.get("num_items", 0) // _BINS
        if pointer == "d_lookback":  # the top bit says that a count includes all earlier tiles
            return np.repeat(np.arange(1, tiles + 1) * in_a_bin // tiles - (1 << 31), _BINS)
        if pointer == "d_bins_in":
            return np.arange(_BINS) * in_a_bin
        if pointer == "d_ctrs":
            return np.zeros(1)
    if "MergeSortMergeKernel" in launch.name and pointer == "merge_partitions":
        merged, tile = integers.get("target_merged_tiles_number", 1), np.arange(tiles + 1)
        return (tile // merged * merged + tile % merged / 2) * _tile_items(
            integers.get("keys_count", 0), launch
        )
    return None


def _tile_items(items: int, launch: Launch) -> int:
    threads = launch.block[0]
    return -(-items // (launch.grid[0] * threads)) * threads
