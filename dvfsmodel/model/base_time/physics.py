"""The physical estimate: each unit's demand, and smooth maxima of them."""

from dvfsmodel.model.base_time.costs import (
    ATOMICS,
    BLOCKS,
    DRAM,
    L1,
    L2,
    LATENCY,
    LAUNCH,
    PAID_BY,
    PIPES,
    PLACES,
    PORT,
    SHARED,
    UNITS,
)
from dvfsmodel.model.base_time.work import Work
from dvfsmodel.profiles.columns import Floats

Demands = dict[str, Floats]  # how long each unit would take alone, in ms


def demands_ms(work: Work, costs: Floats) -> Demands:
    return dict(zip(UNITS, (PAID_BY * costs) @ work.loads_ms, strict=True))


def time_ms(demands: Demands, work: Work, costs: Floats) -> Floats:
    def cost(name: str) -> float:
        return costs.item(PLACES[name])

    def overlapped(name: str, *parts: Floats) -> Floats:
        return _smooth_maximum(cost(name), *parts)

    pipes = overlapped("pipe_overlap", *(demands[pipe] for pipe in PIPES))
    sm = overlapped("sm_overlap", pipes, demands[SHARED], demands[L1], demands[PORT])
    memory = overlapped("memory_overlap", demands[L2], demands[ATOMICS], demands[DRAM])
    # A block's warps load, compute and wait together, so few large blocks overlap less than many small ones.
    lockstep, waves = work.placement.lockstep, work.placement.waves
    busy = _smooth_maximum(1 + (cost("card_overlap") - 1) / (1 + cost("phases") * lockstep), sm, memory)
    hiding = 1 + cost("latency_hiding") / (1 + cost("lockstep") * lockstep)
    tail = (cost("drain") * busy + cost("part_wave") * sm * work.placement.vacancy) / waves
    running = _smooth_maximum(hiding, busy, demands[LATENCY]) + tail
    return overlapped("block_overlap", running, demands[BLOCKS]) + demands[LAUNCH]


def _smooth_maximum(exponent: Floats | float, *parts: Floats) -> Floats:
    return sum(part**exponent for part in parts) ** (1 / exponent)
