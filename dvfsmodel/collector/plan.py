"""What a collection will do, worked out before anything is compiled or changed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dvfsmodel.collector import settings
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import AS_FOUND, Counts, Method, Setting
from dvfsmodel.device.power import has_power_sensor
from dvfsmodel.errors import DvfsError

# What the default suite takes a kernel on an H100 with 16 CPU cores.
COMPILE_S = 0.07
TIME_S = 0.03
ENERGY_S = 0.28
COUNT_S = {Counts.all: 0.3, Counts.quick: 0.06, Counts.source: 0.5, Counts.none: 0.0}


class Shard(NamedTuple):
    number: int  # from 0
    of: int


@dataclass(frozen=True, kw_only=True)
class Plan:
    local: LocalGpu
    requests: Sequence[LaunchRequest]
    clocks: Sequence[Setting] = (AS_FOUND,)
    method: Method = field(default_factory=Method)
    output: Path  # a table, or a folder for it
    shard: Shard | None = None
    share_gpu: bool = False  # go on although another process is on the GPU

    @property
    def own_requests(self) -> Sequence[LaunchRequest]:
        return self.requests[self.shard.number :: self.shard.of] if self.shard else self.requests

    @property
    def table_path(self) -> Path:
        if self.output.suffix.lower() == ".csv":
            return self.output
        return self.output / ("shard-{}-of-{}.csv".format(*self.shard) if self.shard else "measurements.csv")

    @cached_property
    def row_s(self) -> float:
        takes_energy = self.method.energy and has_power_sensor(NvmlDevice(self.local.uuid))
        return TIME_S + ENERGY_S * takes_energy

    @property
    def count_s(self) -> float:
        return COUNT_S[self.method.counts]

    @property
    def duration_s(self) -> float:
        return len(self.own_requests) * (COMPILE_S + self.count_s + len(self.clocks) * self.row_s)


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise DvfsError(f"--shard takes K/N with K from 0 to N-1, as in 0/4, not '{text}'.")
    return Shard(int(match[1]), int(match[2]))


def plan_clocks(
    local: LocalGpu, *, sweep: bool = False, cores: Sequence[float] = (), mems: Sequence[float] = ()
) -> list[Setting]:
    if not (sweep or cores or mems):
        return [AS_FOUND]
    if sweep and (cores or mems):
        raise DvfsError("--sweep chooses the clocks itself. Pass either it, or --core and --mem.")
    pairs = settings.settable_pairs(NvmlDevice(local.uuid).supported_pairs(), local.gpu)
    return settings.sweep(pairs, local.gpu) if sweep else settings.chosen(pairs, cores, mems)
