"""A finished run of sampled blocks, as the Profile of the whole launch."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.description import blocks_an_sm, launch_fields
from dvfsmodel.compiler.launch import Launch
from dvfsmodel.emulator import doubts
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.hardware.caches import BufferTraffic, Hierarchy
from dvfsmodel.emulator.hardware.critical_path import critical_path
from dvfsmodel.emulator.hardware.expansions import issued
from dvfsmodel.emulator.hardware.requests import hottest_share
from dvfsmodel.emulator.hardware.streams import ACCESSES, CACHED, READS, WRITES
from dvfsmodel.emulator.hardware.waste import waste
from dvfsmodel.emulator.hardware.work import Work
from dvfsmodel.emulator.memory.regions import Region
from dvfsmodel.emulator.sass.code import Sass
from dvfsmodel.emulator.uncounted import uncounted
from dvfsmodel.profiles.emulation import Emulation
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, SECTOR_BYTES, WARP_THREADS, Profile
from dvfsmodel.ptx.formats import FLOATS
from dvfsmodel.ptx.places import Places

_GLOBAL = "buffer", "variable", "stray"
_BEHIND_L1 = *_GLOBAL, "texture", "local"
_COUNTED = "instructions", "flops", "wavefronts", "sectors", "transactions", "bytes"


def counted(machine: Machine, sass: Sass | None, launch: Launch, gpu: Gpu) -> Profile:
    resident, shared_bytes = blocks_an_sm(launch, gpu), launch.block_shared_bytes
    work, buffers = (
        Work(machine, sass, launch.kernel, gpu),
        Hierarchy(machine, gpu, resident, shared_bytes).traffic(),
    )
    pipes = work.by_warp
    dram_read = SECTOR_BYTES * math.fsum(each.dram_reads.cold for each in buffers.values())
    dram_write = SECTOR_BYTES * math.fsum(
        each.dram_writes.cold - each.dram_writes.held for each in buffers.values()
    )
    places = Places(launch.kernel.ptx)
    emulation = _emulation(machine, work, buffers, gpu)
    log_error, unknowns = uncounted(machine, work, emulation, places, gpu)
    profile = Profile(
        kernel=launch.name,
        **launch_fields(launch, gpu),
        warp_instructions=issued(pipes),
        fp32_instructions=pipes["fp32"],
        fp64_instructions=pipes["fp64"],
        fp16_instructions=pipes["fp16"],
        integer_instructions=pipes["integer"] + pipes["multiply"],
        special_instructions=pipes["special"] + pipes["conversion"],
        tensor_instructions=pipes["tensor"] + pipes["tensor_step"],
        control_instructions=pipes["control"],
        global_load_instructions=work.total("requests", _GLOBAL, READS - WRITES),
        global_store_instructions=work.total("requests", _GLOBAL, ["store"]),
        shared_instructions=work.shared_instructions(),
        fp32_flops=work.by_thread["fp32_flops"],
        fp64_flops=work.by_thread["fp64_flops"],
        fp16_flops=work.by_thread["fp16_flops"],
        tensor_flops=pipes["tensor_flops"],
        shared_wavefronts=work.total("wavefronts", ["shared"], ACCESSES - {"atomic"}),
        global_load_sectors=work.total("sectors", _GLOBAL, ["load", "uncached load"]),
        global_store_sectors=work.total("sectors", _GLOBAL, ["store"]),
        global_atomic_sectors=work.total("passes", _GLOBAL, ["atomic"]),
        texture_transactions=work.total("sectors", _BEHIND_L1, READS - WRITES),
        l2_read_bytes=SECTOR_BYTES * _past_l1("sectors", READS - WRITES, work, buffers),
        l2_write_bytes=SECTOR_BYTES * _past_l1("sectors", ["store"], work, buffers),
        dram_read_bytes=dram_read,
        dram_write_bytes=dram_write,
        dram_bytes=dram_read + dram_write,
        warp_efficiency=issued(work.by_thread) / WARP_THREADS / issued(pipes),
        emulation=replace(emulation, count_log_error=log_error, waste=waste(machine, work, buffers, places)),
        notes=(*doubts.notes(machine, gpu, shared_bytes), *unknowns),
    )
    counts = (name for name in NUMERIC_FIELDS if name.endswith(_COUNTED))
    return replace(profile, **{name: round(getattr(profile, name), 0) for name in counts})


def _emulation(machine: Machine, work: Work, buffers: dict[Region, BufferTraffic], gpu: Gpu) -> Emulation:
    pipes, traffics = work.by_warp, buffers.values()
    contention = (
        passes * max(1 / max(each.footprint, 1), hottest_share(machine, region))
        for region, each in buffers.items()
        if (passes := work.total("passes", [region], ["atomic"]))
    )
    atomics = ((site, tally) for site, tally in work.tallies.items() if site.kind == "atomic")
    stores = {site: tally for site, tally in work.tallies.items() if site.kind == "store"}
    random = [
        buffers[r]
        for r in buffers
        if buffers[r].scattered
        and work.total("sectors", [r], ACCESSES) < 2.5 * work.total("lines", [r], ACCESSES)
    ]
    fields = dict(
        footprint_bytes=SECTOR_BYTES * math.fsum(each.footprint for each in traffics),
        written_bytes=SECTOR_BYTES * math.fsum(each.written for each in traffics),
        data_dependence=doubts.data_dependence(machine, work.instructions),
        warm_dram_read_bytes=SECTOR_BYTES * math.fsum(each.dram_reads.warm for each in traffics),
        warm_dram_write_bytes=SECTOR_BYTES * math.fsum(each.dram_writes.warm for each in traffics),
        random_dram_read_bytes=SECTOR_BYTES * math.fsum(each.dram_reads.warm for each in random),
        random_dram_write_bytes=SECTOR_BYTES * math.fsum(each.dram_writes.warm for each in random),
        l2_requests=_past_l1("lines", ACCESSES, work, buffers),
        l2_write_requests=_past_l1("lines", ["store"], work, buffers),
        partial_write_requests=math.fsum(
            t.lines * work.leaving.get(site, 1)
            for site, t in stores.items()
            if t.bytes < 0.99 * SECTOR_BYTES * t.sectors
        ),
        l1_tag_lookups=work.total("lines", _BEHIND_L1, ACCESSES),
        l1_wavefronts=work.total("wavefronts", _BEHIND_L1, ACCESSES),
        local_instructions=work.total("requests", ["local"], ACCESSES),
        constant_replays=work.total("passes", _GLOBAL, ["constant"]),
        texture_instructions=work.total("requests", _BEHIND_L1, ["texture"]),
        global_atomic_instructions=work.total("requests", _GLOBAL, ["atomic"]),
        global_atomic_passes=work.total("passes", _GLOBAL, ["atomic"]),
        float_atomic_passes=math.fsum(t.passes for site, t in atomics if site.instruction.type in FLOATS),
        same_address_atomics=max(contention, default=0.0),
        shared_atomic_wavefronts=work.total("wavefronts", ["shared"], ["atomic", "increment"]),
        conversion_instructions=pipes["conversion"],
        shuffle_instructions=pipes["shuffle"],
        barrier_instructions=pipes["barrier"],
        integer_multiply_instructions=pipes["multiply"],
        float_logic_instructions=pipes["float_logic"],
        uniform_instructions=work.uniform_instructions(),
        tensor_cycles=pipes["tensor_work"] / max(gpu.sm.tensor_flops, 1),
        **critical_path(machine, work, buffers, gpu),
    )
    rounded: dict[str, Any] = {name: float(f"{value:.12g}") for name, value in fields.items()}
    return Emulation(**rounded)  # weights leave dust


def _past_l1(field: str, kinds: Collection[str], work: Work, buffers: dict[Region, BufferTraffic]) -> float:
    miss_ratios = {region: each.l1_miss_ratio for region, each in buffers.items()}
    return math.fsum(
        getattr(tally, field)
        * (miss_ratios.get(site.region, 0) if site.kind in CACHED else work.leaving.get(site, 1))
        for site, tally in work.tallies.items()
        if site.kind in kinds
    )
