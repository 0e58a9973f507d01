"""Hand-written PTX reuses registers. Giving each value in a block a name of its own keeps them apart."""

from collections import Counter
from dataclasses import replace

from dvfsmodel.ptx.syntax import Address, Instruction, Operand, Register


def renamed(block: list[Instruction], start: int) -> list[Instruction]:
    """A register keeps its name for the value that enters the block and the one that leaves it."""
    remaining = Counter(name for each in block for name in _overwritten(each))
    if max(remaining.values(), default=0) < 2:
        return block
    names: dict[str, str] = {}

    def current(operand: Operand) -> Operand:
        if isinstance(operand, Register):
            return operand._replace(name=names.get(operand.name, operand.name))
        if isinstance(operand, Address):
            return operand._replace(base=current(operand.base))
        return list(map(current, operand)) if isinstance(operand, list) else operand

    result = []
    for each in block:
        sources = list(map(current, each.sources))
        guard = each.guard and each.guard._replace(name=names.get(each.guard.name, each.guard.name))
        for name in _overwritten(each):
            remaining[name] -= 1
            names[name] = f"{name}#{start}.{remaining[name]}" if remaining[name] else name
        results = list(map(current, each.operands[: each.has_result]))
        result.append(replace(each, operands=results + sources, guard=guard))
    return result


def _overwritten(instruction: Instruction) -> list[str]:
    whole = instruction.has_result and not instruction.guard and instruction.opcode != "call"
    return instruction.writes if whole else []
