"""How wide the interval of a time from counts is."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.model.base_time.costs import BLOCKS, DRAM, FP32, FP64, L2, LAUNCH, SHARED, TENSOR
from dvfsmodel.model.base_time.interpreted import Seen
from dvfsmodel.model.base_time.physics import Demands
from dvfsmodel.model.base_time.work import Work
from dvfsmodel.profiles.columns import Columns, Floats
from dvfsmodel.profiles.elementwise import maximum

_STEADY_UNITS = (FP32, FP64, TENSOR, SHARED, DRAM, BLOCKS, LAUNCH)  # whose counts and rates are both sure


class Errors(NamedTuple):
    """Half-widths of the 90% interval in log time, which add in quadrature. Calibration starts from these."""

    always: float = 0.1
    beside_dram: float = 0.2  # of all but DRAM's time, since a stream is the best-known case
    idle: float = 0.4  # where no steady unit is busy, so that all hangs on latency, caches and overlap
    cached: float = 0.4  # where L2 is the limit, so that all hangs on how much L1 keeps
    unknown: float = 0.4  # for each essential count that is missing; from source, if guessed data decides all
    uneven: float = 0.2  # where a few blocks have most of the work, which the interpreter only samples
    new_card: float = 0.3  # beside DRAM's time, if no such kernel was timed on the card's generation
    new_memory: float = 0.0  # likewise, of DRAM's time
    synthetic: float = 1.0  # a factor on them all for the generator's kernels, which are easier

    def of(self, drivers: Floats) -> Floats:
        return np.asarray(np.sqrt(np.square(self[:-1]) @ drivers[:-1]) * self.synthetic ** drivers[-1])

    def scaled(self, factor: float) -> "Errors":
        return Errors(*(factor * error for error in self))._replace(synthetic=self.synthetic)


KNOWN_CARD = {"new_card": 0.0, "new_memory": 0.0}  # replaces these errors once kernels were timed on it


def error_drivers(columns: Columns, work: Work, demands: Demands, time_ms: Floats) -> Floats:
    """How much of each of `Errors` applies, given the physics: a row for each, a column for each launch."""
    busiest = reduce(maximum, (demands[unit] for unit in _STEADY_UNITS)) / time_ms
    if columns.profiles[0].emulation:
        seen = Seen(columns)
        unknown, uneven = seen.data_dependence, 1 - 1 / maximum(seen.block_imbalance, 1)
    else:
        unknown, uneven = work.missing_counts, columns.full(0)
    idle, cached = (1 - busiest) ** 2, (demands[L2] / time_ms) ** 4
    dram, beside_dram = (demands[DRAM] / time_ms) ** 2, (1 - demands[DRAM] / time_ms) ** 2
    is_synthetic = columns.column(profile.synthetic for profile in columns.profiles)
    terms = columns.full(1), beside_dram, idle, cached, unknown, uneven, beside_dram, dram
    return np.array([*terms, is_synthetic])


def guess_variance(gpu: Gpu, dram_share: Floats, guess_errors: Mapping[str, float]) -> Floats:
    """What a card's guessed bus width and SM count add, given DRAM's share of each time."""
    bus, sms = (guess_errors[name] * (name in gpu.guessed) for name in ("bus_bits", "sms"))
    return bus**2 * dram_share + sms**2 * (1 - dram_share)
