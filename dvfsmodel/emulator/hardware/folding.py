"""Instructions that ptxas folds into their neighbours, or shares between them."""

import struct
from collections.abc import Callable

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.emulator.analysis.program import Program
from dvfsmodel.emulator.hardware.expansions import RECIPROCAL, Mix, added, expansion, in_steps
from dvfsmodel.ptx.formats import FLOATS, size
from dvfsmodel.ptx.syntax import Instruction, Operand, Register, Symbol, registers

_LOGIC = "and", "or", "xor", "not"
_SHIFTS = "shr", "shf"
_QUICK_CONVERSIONS = ("f32", "s32"), ("f32", "u32"), ("f16", "f32")


class Folding:
    def __init__(self, program: Program, gpu: Gpu) -> None:
        self._program = program
        # Hopper loads constants into registers, two at a time where it can, and builds shared addresses.
        self._hopper = gpu.compute_capability >= 9
        self._shifts_by_multiplying = gpu.compute_capability >= 7  # which spares the integer pipe
        self._absorbing: set[Instruction] = set()
        self._divisors: set[tuple[str, ...]] = set()
        self._wide_constants: set[object] = set()
        self._knows_shared_window = False
        self.mixes: dict[Instruction, Mix] = {each: expansion(each) for each in program.block_of}
        for instruction in program.block_of:
            if instruction.space in ("param", "const") and instruction.opcode in ("ld", "st"):
                self._constant(instruction)
            elif instruction.opcode == "mov":
                self._move(instruction)
            elif instruction.opcode == "cvt" and instruction.types in _QUICK_CONVERSIONS:
                self.mixes[instruction] = {"integer" if gpu.compute_capability >= 8.6 else "conversion": 1}
            elif "tensor" in self.mixes[instruction] and 7 <= gpu.compute_capability < 7.5:
                self.mixes[instruction] = in_steps(instruction, self.mixes[instruction])
            elif instruction.type in FLOATS:
                self._float(instruction)
            elif instruction.operands:
                self._integer(instruction)
        for block in program.blocks:
            self._prepare_operands(block.instructions)

    def _prepare_operands(self, instructions: list[Instruction]) -> None:
        """Vectors need registers side by side, and a double's constant needs two of its own."""
        gathered, previous = set(), None
        for each in instructions:
            extra = 0.0
            for vector in (source for source in each.sources if isinstance(source, list)):
                if each.opcode in ("st", "mma") and str(vector) not in gathered:
                    extra += len(vector) - len(set(registers(vector)))
                gathered.add(str(vector))
            if "fp64" in self.mixes[each] and self._hopper:
                for constant in filter(_is_wide, map(self._constant_in, each.sources)):
                    extra += 0.5 if constant in self._wide_constants else 2  # it may still be in a register
                    self._wide_constants.add(constant)
            if each.opcode == "mma":  # a product that needs the one just before it waits on a no-op
                extra += any(producer is previous for producer in self._program.producers(each))
            previous = each if self.mixes[each] else previous
            if extra:
                self.mixes[each] = added(self.mixes[each], {"other": extra})

    def _constant_in(self, operand: Operand) -> Operand:
        match list(self._program.writers(registers(operand))):
            case [Instruction(opcode="mov", operands=[_, constant])]:
                return constant
        return operand

    def _constant(self, access: Instruction) -> None:
        bases = [address.base for address in access.addresses]
        indexed = any(isinstance(base, Register) and base.type != "param" for base in bases)
        self.mixes[access] = {"constant": 1} if indexed else {"other": 0.85 * self._hopper}

    def _move(self, move: Instruction) -> None:
        match move.sources:
            case [int() | float()] if self._is_only_writer(move):
                self.mixes[move] = {}
            case [Symbol(name)] if not name.startswith("%") and size(move.type) == 4:
                self.mixes[move] = {"other": 3 * self._hopper * (not self._knows_shared_window)}
                self._knows_shared_window = True

    def _float(self, instruction: Instruction) -> None:
        contracts = instruction.opcode == "mul" and not instruction.has("rn")
        if contracts and self._absorb(instruction, _is_contractible_sum):
            for user in self._program.consumers(instruction):
                self.mixes[user] = {k: v * (2 if "flops" in k else 1) for k, v in expansion(user).items()}

    def _integer(self, instruction: Instruction) -> None:
        opcode, kind = instruction.opcode, instruction.type
        constant, free = isinstance(instruction.operands[-1], int), instruction not in self._absorbing
        if opcode in ("div", "rem") and not constant and size(kind) < 8:
            self._division(instruction)
        elif opcode == "add" and constant and self._is_address_offset(instruction):
            self.mixes[instruction] = {}
        elif opcode == "mul" and (instruction.has("wide") or self._has_narrow_factors(instruction)):
            self.mixes[instruction] = {"multiply": 1}
            sums = [user for user in self._program.consumers(instruction) if user.opcode == "add"]
            self.mixes |= {user: {"multiply": 1} for user in sums}
            self._absorb(instruction, _is_sum)
            self._absorbing.update(sums)
        elif opcode == "cvt" and instruction.types == ("s64", "s32"):  # in the upper half of an address
            if all(user.opcode in ("add", "shl") for user in self._program.consumers(instruction)):
                self.mixes[instruction] = {}
        elif opcode == "shl" and constant:
            if not self._absorb(instruction, _is_sum) and size(kind) == 4 and self._shifts_by_multiplying:
                self.mixes[instruction] = {"multiply": 1}
        elif size(kind) < 8 and (
            instruction.has("lo") if opcode == "mul" else opcode in _SHIFTS and constant
        ):
            self._absorb(instruction, _is_sum)
        elif opcode in ("add", "sub", "neg") and free:
            self._absorb(instruction, _is_sum, most_users=1)
        elif opcode in _LOGIC and kind == "pred":
            if opcode == "not" or any(each.opcode == "setp" for each in self._program.producers(instruction)):
                self.mixes[instruction] = {}
        elif opcode in _LOGIC and free:
            self._absorb(instruction, lambda user: user.opcode in _LOGIC, most_users=1)

    def _division(self, division: Instruction) -> None:
        """The divisor's reciprocal is worked out once, and before the loop if it can be."""
        program, divisor = self._program, registers(division.operands[-1:])
        loop = program.block_of[division].loop
        hoisted = loop and all(program.block_of[w] not in loop.members for w in program.writers(divisor))
        if (*divisor, division.type) not in self._divisors and not hoisted:
            self.mixes[division] = added(self.mixes[division], RECIPROCAL)
        self._divisors.add((*divisor, division.type))

    def _absorb(self, part: Instruction, accepts: Callable[[Instruction], bool], most_users: int = 8) -> bool:
        """Drop an instruction that each of its users can take in, as a multiply-add takes a product."""
        if not self._is_only_writer(part):
            return False
        users, block_of = set(self._program.consumers(part)), self._program.block_of
        able = (
            accepts(u) and u not in self._absorbing and block_of[u].loop is block_of[part].loop for u in users
        )
        if not 0 < len(users) <= most_users or not all(able):
            return False
        self._absorbing |= users
        self.mixes[part] = {}
        return True

    def _is_only_writer(self, instruction: Instruction) -> bool:
        return all(writer is instruction for writer in self._program.writers(instruction.writes))

    def _has_narrow_factors(self, product: Instruction) -> bool:
        widened = (
            each.opcode in ("cvt", "ld") and each.type == "u32" for each in self._program.producers(product)
        )
        small = all(abs(each) < 1 << 32 for each in product.sources if isinstance(each, int))
        return size(product.type) == 8 and product.has("lo") and small and all(widened)

    def _is_address_offset(self, sum_: Instruction) -> bool:
        users = self._program.consumers(sum_)
        return self._is_only_writer(sum_) and all(set(sum_.writes) <= set(u.address_reads) for u in users)


def _is_wide(operand: Operand) -> bool:
    """An instruction has room for the upper half of a double only."""
    return isinstance(operand, float) and struct.pack(">d", operand)[4:] != bytes(4)


def _is_sum(instruction: Instruction) -> bool:
    return instruction.opcode in ("add", "sub") and instruction.type not in FLOATS


def _is_contractible_sum(instruction: Instruction) -> bool:
    return instruction.opcode in ("add", "sub") and not instruction.has("rn", "rz", "rm", "rp")
