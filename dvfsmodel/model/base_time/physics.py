"""The physical estimate: each unit's demand, and smooth maxima of them."""

from collections.abc import Callable

import numpy as np

from dvfsmodel.model.base_time.costs import (
    ATOMICS,
    BLOCKS,
    DRAM,
    L1,
    L2,
    LATENCY,
    LAUNCH,
    LEEWAYS,
    PAID,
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

NOISE = 0.08  # a miss in log time beyond which a kernel is taken to do something that the terms lack


def demands_ms(work: Work, costs: Floats) -> Demands:
    return dict(zip(UNITS, (PAID_BY * costs) @ work.loads_ms, strict=True))


def time_ms(demands: Demands, work: Work, costs: Floats) -> Floats:
    def overlapped(name: str, *parts: Floats) -> Floats:
        return _smooth_maximum(costs[PLACES[name]], *parts)

    pipes = overlapped("pipe_overlap", *(demands[pipe] for pipe in PIPES))
    sm = overlapped("sm_overlap", pipes, demands[SHARED], demands[L1], demands[PORT])
    memory = overlapped("memory_overlap", demands[L2], demands[ATOMICS], demands[DRAM])
    # The warps of one block wait at the same time, so few large blocks hide less of it than many small ones.
    hiding = 1 + costs[PLACES["latency_hiding"]] / (1 + costs[PLACES["lockstep"]] * work.placement.lockstep)
    busy = overlapped("card_overlap", sm, memory)
    running = (
        _smooth_maximum(hiding, busy, demands[LATENCY]) + costs[PLACES["drain"]] * busy / work.placement.waves
    )
    return overlapped("block_overlap", running, demands[BLOCKS]) + demands[LAUNCH]


def fit_costs(work: Work, measured_ms: Floats, weights: Floats, start: Floats) -> Floats:
    """The costs that explain these times best. One that no kernel pays stays at its start."""

    def misses(costs: Floats) -> Floats:
        return np.log(measured_ms / time_ms(demands_ms(work, costs), work, costs))

    return fit_robustly(misses, weights, start, LEEWAYS * (work.loads_ms.any(axis=1) | ~PAID), NOISE)


def fit_robustly(
    misses_of: Callable[[Floats], Floats], weights: Floats, start: Floats, leeways: Floats, noise: float
) -> Floats:
    """Positive numbers, each held near its start by its leeway, under a loss that ignores outliers."""
    from scipy.optimize import least_squares

    steps_of = np.diag(leeways)[leeways > 0]

    def residuals(steps: Floats) -> Floats:
        misses = misses_of(start * np.exp(steps @ steps_of)) / noise
        return np.concatenate([np.sign(misses) * np.sqrt(weights * np.log1p(misses**2)), steps])

    best = least_squares(residuals, np.zeros(len(steps_of)), ftol=1e-4).x
    return np.asarray(start * np.exp(best @ steps_of))


def _smooth_maximum(exponent: Floats | float, *parts: Floats) -> Floats:
    return sum(part**exponent for part in parts) ** (1 / exponent)
