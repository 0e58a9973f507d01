"""Atomic updates, applied in thread order."""

import numpy as np

from dvfsmodel.emulator.operations.collectives import REDUCTIONS
from dvfsmodel.emulator.operations.operation import chosen
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Instruction


def counts_threads(instruction: Instruction) -> bool:
    """Shared memory adds one for all the threads at an address in a single pass."""
    return (
        instruction.space == "shared"
        and instruction.has("add")
        and instruction.type == "u32"
        and instruction.operands[-1] == 1
    )


def updated(instruction: Instruction, rank: Array, initial: Array, value: Array, *swap: Array) -> Array:
    """What memory holds after each thread's update. Threads are sorted by address and ranked within one."""
    if instruction.has("exch"):
        return value
    if instruction.has("cas"):
        return _swapped(rank, initial, value, swap[0])
    if instruction.has("inc", "dec"):
        period = value.astype(np.int64) + 1
        if instruction.has("inc"):
            return np.asarray((np.minimum(initial, value) + rank + 1) % period)
        return np.asarray((np.minimum(initial, period) - rank - 1) % period)
    combine, distance = chosen(instruction, REDUCTIONS), 1
    while distance <= rank.max():  # a segmented scan
        value = np.where(rank >= distance, combine(value, np.roll(value, distance, axis=-1)), value)
        distance *= 2
    return np.asarray(combine(initial, value))


def _swapped(rank: Array, held: Array, expected: Array, wanted: Array) -> Array:
    index = np.arange(len(rank))
    first, waiting = index - rank, np.ones(len(rank), bool)
    while (succeeds := waiting & (held == expected) & (wanted != expected)).any():
        winner = np.full(len(rank), len(rank))
        np.minimum.at(winner, first[succeeds], index[succeeds])
        winner = winner[first]
        held = np.where(index >= winner, wanted.take(winner, mode="clip"), held)
        waiting = index > winner
    return held
