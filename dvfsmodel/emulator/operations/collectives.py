"""What the threads of a warp or a block compute together."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dvfsmodel.emulator.operations.operation import Builder, Operation, chosen
from dvfsmodel.profiles.profile import WARP_THREADS
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Instruction

LANES = np.arange(WARP_THREADS)
REDUCTIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_SHUFFLES: dict[str, Callable[..., Any]] = {
    "up": lambda step, segment: LANES - step,
    "down": lambda step, segment: LANES + step,
    "bfly": lambda step, segment: LANES ^ step,
    "idx": lambda step, segment: LANES & segment | step & ~segment,
}


def _ballot(holds: Array) -> Array:
    return np.ascontiguousarray(np.packbits(holds, axis=-1, bitorder="little")).view(np.uint32)


def _shuffle(instruction: Instruction) -> Operation:
    source_of = chosen(instruction, _SHUFFLES)

    def shuffle(
        _active: Array, value: Array, step: Array, shape: Array, *_members: Array
    ) -> tuple[Array, Array]:
        segment = shape >> 8 & 31
        limit = LANES & segment | shape & 31 & ~segment
        source = source_of(step & 31, segment)
        valid = source >= limit if instruction.has("up") else source <= limit
        return np.take_along_axis(value, np.where(valid, source, LANES), axis=1), valid

    return Operation(shuffle, ["b32", "s32"], ["b32", "pred"], "warp")


def _vote(instruction: Instruction) -> Operation:
    outcomes: dict[str, Callable[..., Any]] = {
        "ballot": lambda ayes, voters: ayes,
        "any": lambda ayes, voters: ayes != 0,
        "all": lambda ayes, voters: ayes == voters,
        "uni": lambda ayes, voters: (ayes == voters) | (ayes == 0),
    }
    outcome = chosen(instruction, outcomes)

    def vote(active: Array, holds: Array, members: Any = 0xFFFFFFFF) -> Any:
        return outcome(_ballot(active & holds) & members, _ballot(active) & members)

    return Operation(vote, ["pred", "b32"], [instruction.type], "warp")


def _match(instruction: Instruction) -> Operation:
    def match(active: Array, value: Array, members: Array) -> tuple[Array, Array]:
        voters = _ballot(active) & members
        peers = _ballot(value[:, :, None] == value[:, None, :])[..., 0] & voters
        return np.where((peers == voters) | instruction.has("any"), peers, 0), peers == voters

    return Operation(match, [instruction.type, "b32"], ["b32", "pred"], "warp")


def _reduce(instruction: Instruction) -> Operation:
    combine: Any = chosen(instruction, REDUCTIONS)

    def reduce(active: Array, value: Array, members: Array) -> Any:
        takes_part = ((_ballot(active) & members)[:, :, None] >> LANES & 1).astype(bool)
        # The identity of a sum or an exclusive or is zero; for the others a thread's own value will do.
        neutral = 0 if instruction.has("add", "xor") else value[:, :, None]
        return combine.reduce(np.where(takes_part, value[:, None, :], neutral), axis=2)

    return Operation(reduce, [instruction.type, "b32"], [instruction.type], "warp")


def _barrier_reduction(instruction: Instruction) -> Operation:
    def reduce(active: Array, *operands: Array) -> Any:
        count = (active & operands[-1]).sum(axis=1, keepdims=True)
        return count == active.sum(axis=1, keepdims=True) if instruction.has("and") else count

    return Operation(reduce, ["u32"] * (len(instruction.sources) - 1) + ["pred"], [instruction.type], "block")


def _elect(active: Array, members: Array) -> tuple[Array, Array]:
    leader = (active & (members >> LANES & 1 > 0)).argmax(axis=1, keepdims=True)
    return leader, leader == LANES


COLLECTIVES: dict[str, Builder] = {
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "activemask": lambda _: Operation(_ballot, ["b32"], ["b32"], "warp"),
    "elect": lambda _: Operation(_elect, ["b32"], ["b32", "pred"], "warp"),
    **dict.fromkeys(("bar", "barrier"), _barrier_reduction),
    # The other blocks of a cluster may not be run, so a block's own shared memory stands in for theirs.
    "mapa": lambda each: Operation(lambda address, _rank: address, [each.type, "u32"], [each.type]),
    # In lock step, whatever a barrier in memory waits for has happened.
    "mbarrier": lambda _: Operation(lambda *_operands: np.ones(1, bool), ["b8"], ["pred"]),
}
