"""The mean warp's time alone on its SM, with each round trip assigned to the level of memory that ends it."""

from collections import defaultdict

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.emulator.analysis.program import Program, loaded_space
from dvfsmodel.emulator.execution.machine import Machine
from dvfsmodel.emulator.hardware.caches import BufferTraffic
from dvfsmodel.emulator.hardware.latency import Path
from dvfsmodel.emulator.hardware.streams import CACHED, READS
from dvfsmodel.emulator.hardware.work import Work
from dvfsmodel.emulator.memory.regions import Region
from dvfsmodel.ptx.flow import BasicBlock, Loop
from dvfsmodel.ptx.formats import Array
from dvfsmodel.ptx.syntax import Instruction

_Group = tuple[Loop | None, bool]


def critical_path(
    machine: Machine, work: Work, traffic: dict[Region, BufferTraffic], gpu: Gpu
) -> dict[str, float]:
    """Fields of Emulation."""
    paths, sample = work.paths, machine.state.sample
    l2, warm, cold = (_trips_past_caches(paths, work, traffic) / work.warps).tolist()
    cycles = sum(path.cycles * machine.runs[block] for block, path in paths.items())
    by_block = np.reshape(cycles, (-1, sample.block_warps))
    longest = np.average(by_block.max(axis=1), weights=sample.weights)

    runs = np.array([work.runs[block] for block in paths])
    mean = Path(*(runs @ np.array(list(paths.values())) / work.warps).tolist())
    sleep_ms = _waited(machine, "ns") / 1e6
    return {
        "path_alu_cycles": mean.alu_cycles,
        "path_wait_ms": sleep_ms + _waited(machine, "cycles") / gpu.default_core_mhz / 1e3,
        "path_sleep_ms": sleep_ms,
        "path_shared_trips": mean.shared_trips,
        "path_l1_trips": max(mean.global_trips - l2, 0),
        "path_l2_trips": l2 - warm,
        "path_dram_trips": warm,
        "path_cold_dram_trips": cold,
        "path_barriers": work.by_warp["barrier"] / work.warps,
        "warp_imbalance": float(longest / np.average(by_block.mean(axis=1), weights=sample.weights)),
        "block_imbalance": float(by_block.max() / longest),
    }


def _waited(machine: Machine, unit: str) -> float:
    """By the mean block's longest warp."""
    sample = machine.state.sample
    by_warp = np.broadcast_to(machine.state.waited[unit], len(sample.warp_weights))
    return float(np.average(by_warp.reshape(-1, sample.block_warps).max(axis=1), weights=sample.weights))


def _trips_past_caches(
    paths: dict[BasicBlock, Path], work: Work, traffic: dict[Region, BufferTraffic]
) -> Array:
    """Those past L1, past a warm L2 and past a cold one. A trip ends with its slowest sector."""
    trips: dict[Loop | None, float] = defaultdict(float)
    for block, path in paths.items():
        trips[block.loop] += path.global_trips * work.runs[block]
    # Loads whose addresses are themselves loaded make trips of their own.
    indirect_loads = _indirect_loads(work.program)
    requests: dict[_Group, float] = defaultdict(float)
    slow_loads: dict[_Group, dict[Region, Array]] = defaultdict(lambda: defaultdict(lambda: np.zeros(3)))
    for site, tally in work.tallies.items():
        if site.kind in READS and site.region in traffic and site.instruction.addresses and tally.requests:
            buffer = traffic[site.region]
            waits = np.array([buffer.l2_wait_ratio if site.kind in CACHED else 1, *buffer.dram_wait_ratios])
            chances = tally.lines / tally.requests if buffer.scattered else 1
            slow_share = 1 - (1 - np.clip(waits, 0, min(waits[0], 1))) ** chances
            group = work.program.block_of[site.instruction].loop, site.instruction in indirect_loads
            requests[group] += tally.requests
            slow_loads[group][site.region] += tally.requests * slow_share
    slow = np.zeros(3)
    for (loop, indirect), by_region in slow_loads.items():
        count = trips[loop] * requests[loop, indirect] / (requests[loop, True] + requests[loop, False])
        # The regular loads of one trip hit or miss together, so a trip counts once however many they are.
        trips_each = (
            misses if traffic[region].scattered else misses * min(count / (misses[0] or 1), 1)
            for region, misses in by_region.items()
        )
        slow += np.minimum(sum(trips_each), count)
    return slow


def _indirect_loads(program: Program) -> set[Instruction]:
    """Those whose address comes from a load in the same block."""
    indirect = set()
    for block in program.blocks:
        loaded: set[str] = set()
        for each in block.instructions:
            if not loaded.isdisjoint(each.address_reads):
                indirect.add(each)
            if loaded_space(each) == "global" or not loaded.isdisjoint(each.reads):
                loaded.update(each.writes)
    return indirect
