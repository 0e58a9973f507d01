"""The instructions that address memory. Each is counted, and moves values only if they are followed."""

from collections.abc import Callable

import numpy as np

from dvfsmodel.emulator.execution.bus import Bus, Kind
from dvfsmodel.emulator.execution.copies import async_copy
from dvfsmodel.emulator.execution.sampling import Mask
from dvfsmodel.emulator.execution.state import Frame, State, Step
from dvfsmodel.emulator.execution.textures import texture_access
from dvfsmodel.emulator.memory.regions import ORIGIN, REGION_BITS
from dvfsmodel.emulator.operations.atomics import counts_threads, updated
from dvfsmodel.ptx.formats import DTYPES, FLOATS, decode, encode, literal, reinterpret, size
from dvfsmodel.ptx.syntax import Instruction, Register, elements

AccessBuilder = Callable[[Instruction, State, Bus], Step]


def _load(instruction: Instruction, state: State, bus: Bus) -> Step:
    address, space, dtype = instruction.addresses[0], instruction.space, DTYPES[instruction.type]
    writers = [state.writer(result, instruction) for result in elements(instruction.operands[0])]
    places = list(zip(writers, range(address.offset, 1 << 62, dtype.itemsize), strict=False))
    followed = instruction in state.followed
    if isinstance(address.base, Register) and address.base.type == "param":
        name = address.base.name

        def receive(frame: Frame, mask: Mask) -> None:
            for write, at in places if followed and name in frame.registers else ():
                passed = frame.registers[name][:, at : at + dtype.itemsize]
                write(frame, mask, passed.copy().view(dtype)[:, 0])

        return receive

    base_of = state.bits(address.base, "u64")
    kind: Kind = "uncached load" if instruction.has("cg", "cv", "volatile", "gpu", "sys") else "load"
    kind = "constant" if space in ("const", "param") else kind
    offset, width = state.merged.get(instruction, (address.offset, len(writers) * dtype.itemsize))
    counted = width > 0 and (kind != "constant" or isinstance(address.base, Register))

    def load(frame: Frame, mask: Mask) -> None:
        base = base_of(frame)
        if counted:
            bus.count(instruction, kind, space, base, offset, width, mask)
        for write, at in places if followed else ():
            write(frame, mask, bus.read(instruction, space, base, at, dtype.itemsize, mask).view(dtype))

    return load


def _store(instruction: Instruction, state: State, bus: Bus) -> Step:
    address, space, item = instruction.addresses[0], instruction.space, size(instruction.type)
    readers = [state.bits(value, instruction.type) for value in elements(instruction.operands[1])]
    places = list(zip(readers, range(address.offset, 1 << 62, item), strict=False))
    followed, word = instruction in state.followed, np.dtype(f"u{item}")
    if isinstance(address.base, Register) and address.base.type == "param":
        name = address.base.name

        def hand_over(frame: Frame, mask: Mask) -> None:
            for read, at in places if followed else ():
                held = frame.registers.get(name, np.zeros((state.sample.lanes, 0), np.uint8))
                held = np.pad(held, [(0, 0), (0, max(min(at, 1 << 12) + item - held.shape[1], 0))])
                value = np.ascontiguousarray(reinterpret(read(frame), word))[:, None].view(np.uint8)
                np.copyto(held[:, at : at + item], value, where=mask.lanes[:, None])
                frame.registers[name] = held
                state.effort += 50 + held.size / 200

        return hand_over

    base_of = state.bits(address.base, "u64")
    offset, width = state.merged.get(instruction, (address.offset, len(readers) * item))

    def store(frame: Frame, mask: Mask) -> None:
        base = base_of(frame)
        if width:
            bus.count(instruction, "store", space, base, offset, width, mask)
        for read, at in places if followed else ():
            bus.write(space, base, at, reinterpret(read(frame), word), mask)

    return store


def _atomic(instruction: Instruction, state: State, bus: Bus) -> Step:
    base_of, offset = state.located(instruction.addresses[0])
    kind, space, item = instruction.type, instruction.space, size(instruction.type)
    count = len(elements(instruction.sources[1]))
    followed = instruction in state.followed
    if count > 1 and followed:
        raise NotImplementedError
    operands = instruction.sources[1 : 3 if instruction.has("cas") else 2] if followed else []
    readers = [state.reader(operand, kind) for operand in operands]
    write = (
        state.writer(instruction.operands[0], instruction) if instruction.has_result and followed else None
    )
    access: Kind = "increment" if counts_threads(instruction) else "atomic"
    hands_out_work = instruction.has("add") and kind not in FLOATS
    is_once, every_slot = not state.program.block_of[instruction].loop, np.arange(len(state.sample.places))
    blocks_not_run = np.maximum(state.sample.weights - 1, 0)[state.sample.slot]

    def update(frame: Frame, mask: Mask) -> None:
        base, found = base_of(frame), np.zeros(state.sample.lanes, f"u{item}")
        bus.count(instruction, access, space, base, offset, count * item, mask)
        for region, offsets, lanes in bus.parts(space, base, offset, mask) if followed else ():
            cells = bus.cells(region, offsets, lanes)
            order = np.argsort(cells, kind="stable")
            cells, threads = cells[order], np.flatnonzero(lanes)[order]
            first = np.searchsorted(cells, cells)
            rank = np.arange(len(cells)) - first
            initial = region.read(cells, item)
            values = [read(frame).take(threads, axis=-1, mode="clip") for read in readers]
            after = encode(updated(instruction, rank, decode(initial, kind), *values), kind).view(found.dtype)
            found[threads] = np.where(rank == 0, initial, np.roll(after, 1))
            if hands_out_work and region.kind != "shared":  # the blocks that are not run take their share too
                if is_once and not first.any() and np.array_equal(state.sample.slot[threads], every_slot):
                    found[threads] = initial + (values[0] * state.sample.numbers).astype(
                        found.dtype
                    )  # a ticket
                others = np.bincount(first, values[0] * blocks_not_run[threads])[first]
                after = after + np.rint(others).astype(np.int64).astype(found.dtype)
            region.write(cells, after)
            state.effort += 100 + len(cells) / 4
            if region.is_guessed and write:
                bus.guesses[instruction].add(region)
        if write:
            write(frame, mask, found)

    return update


def _convert_address(instruction: Instruction, state: State, _bus: Bus) -> Step:
    result, source = instruction.operands
    read, write = state.reader(source, "u64"), state.writer(result, instruction)
    window = {"shared": state.layout.space.shared, "local": state.layout.space.local}.get(instruction.space)
    base = literal(window.base if window else 0, "u64")

    def convert(frame: Frame, mask: Mask) -> None:
        address = read(frame)
        if instruction.opcode == "isspacep":
            inside = address >> REGION_BITS == base >> REGION_BITS
            write(frame, mask, inside if window else address >= state.layout.space.local.base + ORIGIN)
        elif window:
            write(frame, mask, address - base if instruction.has("to") else address + base)
        else:
            write(frame, mask, address)

    return convert


ACCESSES: dict[str, AccessBuilder] = {
    **dict.fromkeys(("ld", "ldu"), _load),
    "st": _store,
    **dict.fromkeys(("atom", "red"), _atomic),
    "cp": async_copy,
    **dict.fromkeys(("tex", "tld4", "suld", "sust"), texture_access),
    **dict.fromkeys(("cvta", "isspacep"), _convert_address),
}
