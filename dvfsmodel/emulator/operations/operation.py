"""The form that every entry of the opcode tables takes."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from dvfsmodel.ptx.syntax import Instruction


class Operation(NamedTuple):
    """A function of decoded operands. In `inputs` and `outputs` the last type stands for all that follow."""

    function: Callable[..., Any]  # gives an array, or a tuple with one for each result
    inputs: Sequence[str]
    outputs: Sequence[str]
    # A collective function first takes which threads are active, and sees arrays with a row for each group.
    across: Literal["warp", "block"] | None = None


Builder = Callable[[Instruction], Operation]


def plain(function: Callable[..., Any]) -> Builder:
    """Operands and result all have the instruction's type."""
    return lambda instruction: Operation(function, [instruction.type], [instruction.type])


def chosen(instruction: Instruction, functions: dict[str, Callable[..., Any]]) -> Callable[..., Any]:
    """The function that one of the modifiers names."""
    for modifier in instruction.modifiers:
        if modifier in functions:
            return functions[modifier]
    raise ValueError(f"it needs one of the modifiers {', '.join(functions)}")
