"""Which instruction feeds which, through registers and through memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from operator import attrgetter

from dvfsmodel.emulator.analysis.walks import Within, reachable, through_registers
from dvfsmodel.ptx.flow import control_flow
from dvfsmodel.ptx.formats import FLOATS
from dvfsmodel.ptx.syntax import Address, Function, Instruction, Module, Symbol, registers, symbols

_Target = tuple[str, frozenset[str]]  # a state space, and the objects in it that an address may point into
_ON_CHIP = "shared", "local"


def loaded_space(instruction: Instruction) -> str | None:
    """The state space that an instruction reads, parameters aside."""
    if instruction.opcode in ("tex", "tld4", "suld") or is_copy(instruction):
        return "global"
    loads = instruction.opcode in ("ld", "ldu", "ldmatrix", "atom") or instruction.has("load")
    return instruction.space if loads and instruction.addresses and instruction.space != "param" else None


def stored_space(instruction: Instruction) -> str | None:
    stores = instruction.opcode in ("st", "stmatrix", "atom", "red", "sust") or instruction.has("store")
    stores = (stores or is_copy(instruction)) and bool(instruction.addresses)
    return instruction.space if stores and instruction.space != "param" else None


def is_copy(instruction: Instruction) -> bool:
    return instruction.opcode == "cp" and instruction.has("ca", "cg")


class Program:
    """A register counts as written by every instruction that writes it: compilers reuse few."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.flows = {function: control_flow(function) for function in module.functions.values()}
        self.blocks = [block for flow in self.flows.values() for block in flow.blocks]
        self.block_of = {instruction: block for block in self.blocks for instruction in block.instructions}
        self.definitions: dict[str, list[Instruction]] = defaultdict(list)
        self.uses: dict[str, list[Instruction]] = defaultdict(list)
        for instruction in self.block_of:
            for callee in self.callees(instruction):
                for names, passed in (
                    (instruction.reads, callee.results),
                    (instruction.writes, callee.parameters),
                ):
                    names.extend([each.name for each in passed if each.name not in names])
            for name in instruction.writes:
                self.definitions[name].append(instruction)
            for name in instruction.reads:
                self.uses[name].append(instruction)

    def callees(self, instruction: Instruction) -> list[Function]:
        if instruction.opcode != "call":
            return []
        target = instruction.operands[1]
        functions = (f for f in self.module.functions.values() if f is not self.module.kernel)
        return [f for f in functions if not isinstance(target, Symbol) or f.name == target.name]

    def writers(self, names: Iterable[str]) -> Iterator[Instruction]:
        return (writer for name in names for writer in self.definitions.get(name, ()))

    def producers(self, instruction: Instruction) -> Iterator[Instruction]:
        return self.writers(instruction.reads)

    def consumers(self, instruction: Instruction) -> Iterator[Instruction]:
        return (user for name in instruction.writes for user in self.uses.get(name, ()))

    def forward(self, starts: Iterable[Instruction], within: Within = None) -> set[Instruction]:
        """These and all that their results reach through registers."""
        return through_registers(starts, attrgetter("writes"), self.uses, within)

    def backward(self, starts: Iterable[Instruction], within: Within = None) -> set[Instruction]:
        """These and all that their operands come from through registers."""
        return through_registers(starts, attrgetter("reads"), self.definitions, within)

    def derived_from(self, *prefixes: str) -> set[Instruction]:
        """The instructions whose operands hang on special registers, such as %ctaid.x."""
        named = (each for each, names in self._symbols.items() if any(n.startswith(prefixes) for n in names))
        return self.forward(named)

    @cached_property
    def followed(self) -> set[Instruction]:
        """The instructions whose values must be computed."""
        return self.steering(through_global=True)

    def steering(self, through_global: bool) -> set[Instruction]:
        """The instructions whose values decide a branch or an address."""
        stores = {key: each for key, each in self._stores.items() if through_global or key[0] in _ON_CHIP}

        reached_stores: set[Instruction] = set()

        def sources(name: str) -> Iterator[str]:
            for writer in self.writers([name]):
                yield from _registers_behind(writer, name)
                if loaded_space(writer):
                    for store in _take_aliases(self._load_key(writer), stores):
                        reached_stores.add(store)
                        yield from store.reads

        deciding = (name for instruction in self.block_of for name in _deciding_registers(instruction))
        maybe_zero = registers([each.sources[0] for each in self.slowed_by_zero])
        return set(self.writers(reachable(chain(deciding, maybe_zero), sources))) | reached_stores

    @cached_property
    def slowed_by_zero(self) -> set[Instruction]:
        """The exact divisions and roots of a value that was clamped at zero, which takes their slow path.

        Those of a sum are left out: it is seldom zero, and following it would mean computing everything.
        """
        floating = [each for each in self.block_of if each.type in FLOATS]
        exact = [each for each in floating if each.opcode in ("div", "sqrt") and each.has("rn")]
        clamps = [each for each in floating if exact and each.opcode == "max" and self._takes_zero(each)]
        if not clamps:
            return set()
        sums = (each for each in floating if any(len(self.definitions[name]) > 1 for name in each.writes))
        clamped = self.forward(clamps) - self.downstream(sums)
        return {each for each in exact if not clamped.isdisjoint(self.writers(registers(each.sources[:1])))}

    def _takes_zero(self, instruction: Instruction) -> bool:
        moves = (each for each in self.producers(instruction) if each.opcode == "mov")
        return any(0 in each.sources for each in (instruction, *moves))

    def downstream(self, starts: Iterable[Instruction]) -> set[Instruction]:
        """The instructions that these values reach, by way of shared and local memory too."""

        loads = dict(self._loads)
        found = fresh = self.forward(starts)
        while fresh:
            stores = (each for each in fresh if stored_space(each) in _ON_CHIP)
            fresh = (
                self.forward(load for each in stores for load in _take_aliases(self._store_key(each), loads))
                - found
            )
            found = found | fresh
        return found

    def shared_array_bytes(self, address: Address) -> int:
        """The size of the array that an address points into, or 0 if the kernel does not state it."""
        own = (variable for function in self.flows for variable in function.variables)
        origins = self._origins_of(address)
        arrays = (each for each in (*self.module.variables, *own) if each.name in origins)
        return max((each.size_bytes for each in arrays if each.space == "shared"), default=0)

    def may_see_stores(self, load: Instruction) -> bool:
        return any(_alias(self._load_key(load), key) for key in self._stores)

    def _load_key(self, load: Instruction) -> _Target:
        return loaded_space(load) or "", self._origins_of(load.addresses[-1])

    def _store_key(self, store: Instruction) -> _Target:
        return store.space, self._origins_of(store.addresses[0])

    @cached_property
    def _loads(self) -> dict[_Target, list[Instruction]]:
        return _grouped(filter(loaded_space, self.block_of), self._load_key)

    @cached_property
    def _stores(self) -> dict[_Target, list[Instruction]]:
        return _grouped(filter(stored_space, self.block_of), self._store_key)

    @cached_property
    def _symbols(self) -> dict[Instruction, list[str]]:
        return {each: names for each in self.block_of if (names := symbols(each.operands))}

    def _origins_of(self, address: Address) -> frozenset[str]:
        return frozenset(symbols(address)).union(
            *(self._origins.get(name, ()) for name in registers(address))
        )

    @cached_property
    def _origins(self) -> dict[str, set[str]]:
        """The variables and 64-bit parameters that each register may point into."""
        roots = defaultdict(list)
        for instruction, names in self._symbols.items():
            if instruction.opcode in ("mov", "cvta") and not names[0].startswith("%"):
                roots[names[0]].append(instruction)
            elif instruction.space == "param" and instruction.type.endswith("64"):
                roots[str(instruction.addresses)].append(instruction)
        origins = defaultdict(set)
        arithmetic = {each for each in self.block_of if not loaded_space(each)}
        for root, starts in roots.items():
            for each in self.forward(starts, arithmetic):
                for name in each.writes:
                    origins[name].add(root)
        return origins


def _alias(first: _Target, second: _Target) -> bool:
    same_space = first[0] == second[0] or "generic" in (first[0], second[0])
    return same_space and (not first[1] or not second[1] or not first[1].isdisjoint(second[1]))


def _take_aliases(target: _Target, groups: dict[_Target, list[Instruction]]) -> list[Instruction]:
    """Each group is given out once, which keeps a walk linear."""
    return [access for key in list(groups) if _alias(target, key) for access in groups.pop(key)]


def _grouped(
    accesses: Iterable[Instruction], key: Callable[[Instruction], _Target]
) -> dict[_Target, list[Instruction]]:
    groups = defaultdict(list)
    for access in accesses:
        groups[key(access)].append(access)
    return groups


def _registers_behind(writer: Instruction, name: str) -> list[str]:
    """A shuffle's predicate says whether the source lane exists, whatever value is passed."""
    if writer.opcode == "shfl" and name != writer.writes[0]:
        return registers([*writer.sources[1:], writer.guard or 0])
    return writer.reads


def _deciding_registers(instruction: Instruction) -> list[str]:
    names = registers([instruction.guard or 0])
    if instruction.opcode in ("brx", "cp", "nanosleep") or instruction.has("expect_tx"):
        names += instruction.reads
    elif instruction.opcode == "call":
        names += registers(instruction.operands[1])
    elif loaded_space(instruction) or stored_space(instruction):
        stride = instruction.operands[2:] if instruction.opcode == "wmma" else []
        names += registers([*instruction.addresses, *stride])
    return names
