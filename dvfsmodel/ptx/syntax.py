"""A parsed PTX module. Names are unique in the module: those of inner scopes carry a suffix."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from dvfsmodel.ptx.formats import DTYPES


class Register(NamedTuple):
    name: str
    type: str  # "param" for the bytes that pass to and from a device function
    negated: bool = False


class Symbol(NamedTuple):
    """A variable, a function, a label or a special register such as %tid.x."""

    name: str


class Address(NamedTuple):
    base: "Operand"
    offset: int


Operand = Register | Symbol | Address | int | float | list["Operand"]

SPACES = ("global", "shared", "local", "const", "param")
_WITHOUT_RESULT = frozenset({"bra", "brx", "nanosleep", "bar", "barrier", "stackrestore"})


@dataclass(eq=False)
class Instruction:
    opcode: str
    modifiers: tuple[str, ...]
    operands: list[Operand]
    guard: Register | None
    line: int

    def __post_init__(self) -> None:
        self._modifier_set, self.types, self.space = _meaning(self.modifiers)
        self.type = self.types[-1] if self.types else "b32"  # what the operands are read as
        stores = not self.operands or isinstance(self.operands[0], Address)
        self.has_result = not stores and (self.opcode not in _WITHOUT_RESULT or self.has("red"))
        self.sources = self.operands[self.has_result :]
        self.addresses = [operand for operand in self.operands if isinstance(operand, Address)]
        self.address_reads = registers(list(self.addresses)) if self.addresses else []
        self.reads = registers([*self.sources, self.guard or 0])
        passes_bytes = self.opcode == "st" and self.space == "param"
        self.writes = registers(self.operands[:1]) if self.has_result or passes_bytes else []

    def __str__(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    def has(self, *modifiers: str) -> bool:
        return not self._modifier_set.isdisjoint(modifiers)


@lru_cache(maxsize=4096)
def _meaning(modifiers: tuple[str, ...]) -> tuple[frozenset[str], tuple[str, ...], str]:
    """The modifiers as a set, the types among them, and the state space."""
    named = (modifier.partition("::")[0] for modifier in modifiers)
    space = next((space for space in named if space in SPACES), "generic")
    return frozenset(modifiers), tuple(modifier for modifier in modifiers if modifier in DTYPES), space


@dataclass(frozen=True)
class Variable:
    name: str
    space: str
    type: str
    size_bytes: int  # 0 for an array of no stated size
    alignment: int
    initial: tuple[Operand, ...] = ()


@dataclass(eq=False)
class Function:
    name: str
    parameters: list[Variable]
    results: list[Variable]
    variables: list[Variable] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)  # the index of the instruction that follows
    block_bounds: dict[str, tuple[int, ...]] = field(default_factory=dict)  # by directive, such as "maxntid"
    jump_tables: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Module:
    """A kernel, and the functions and variables that it can reach."""

    kernel: Function
    functions: dict[str, Function]
    variables: list[Variable]


def leaves(operand: Operand) -> list[Register | Symbol | int | float]:
    if isinstance(operand, Address):
        return leaves(operand.base)
    if not isinstance(operand, list):
        return [operand]
    found: list[Register | Symbol | int | float] = []
    for part in operand:
        found += leaves(part) if isinstance(part, (list, Address)) else (part,)
    return found


def registers(operand: Operand) -> list[str]:
    return [leaf.name for leaf in leaves(operand) if type(leaf) is Register]


def symbols(operand: Operand) -> list[str]:
    return [leaf.name for leaf in leaves(operand) if isinstance(leaf, Symbol)]


def elements(operand: Operand) -> list[Operand]:
    """The members of a vector, or a scalar by itself."""
    return operand if isinstance(operand, list) else [operand]
