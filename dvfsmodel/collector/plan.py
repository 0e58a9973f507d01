"""What a collection will do, worked out before anything is compiled or changed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.collector import settings
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.device.local import LocalGpu, as_described
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.device.options import AS_FOUND, Counts, Method, Setting
from dvfsmodel.errors import DvfsError

# What the default suite takes a kernel on an H100 with 16 CPU cores.
COMPILE_S = 0.07
TIME_S = 0.03
ENERGY_S = 0.28
SETTLING_S = 2.0  # under a lowered limit, the mean of kernels that reach it and kernels that do not
COUNT_S = {Counts.all: 0.3, Counts.quick: 0.06, Counts.source: 0.5, Counts.none: 0.0}


class Shard(NamedTuple):
    number: int  # from 0
    of: int


@dataclass(frozen=True, kw_only=True)
class Plan:
    settings: Sequence[Setting] = (AS_FOUND,)
    method: Method = field(default_factory=Method)
    output: Path  # a table, or a folder for it
    shard: Shard | None = None
    share_gpu: bool = False  # go on although another process is on the GPU
    force: bool = False  # start the table anew
    erase_locks: bool = False  # go on although someone else's lock is in force

    @property
    def changes_settings(self) -> bool:
        return any(setting != AS_FOUND for setting in self.settings)

    @property
    def table_path(self) -> Path:
        if self.output.suffix.lower() == ".csv":
            return self.output
        return self.output / ("shard-{}-of-{}.csv".format(*self.shard) if self.shard else "measurements.csv")

    @property
    def count_s(self) -> float:
        return COUNT_S[self.method.counts]

    def own_share(self, requests: Sequence[LaunchRequest]) -> Sequence[LaunchRequest]:
        return requests[self.shard.number :: self.shard.of] if self.shard else requests

    def row_s(self, setting: Setting) -> float:
        return TIME_S + (ENERGY_S + SETTLING_S if setting.power_limit_w else ENERGY_S * self.method.energy)

    def duration_s(self, kernels: int) -> float:
        return kernels * (COMPILE_S + self.count_s + sum(map(self.row_s, self.settings)))


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise DvfsError(f"--shard takes K/N with K from 0 to N-1, as in 0/4, not '{text}'.")
    return Shard(int(match[1]), int(match[2]))


def plan_settings(
    card: LocalGpu | Gpu,
    cores: Sequence[float] = (),
    mems: Sequence[float] = (),
    limits_w: Sequence[float] = (),
    *,
    sweep: bool = False,
) -> list[Setting]:
    """For a card of this machine its driver has the last word, and otherwise the catalogue."""
    if not (sweep or cores or mems or limits_w):
        return [AS_FOUND]
    if sweep and (cores or mems or limits_w):
        raise DvfsError(
            "--sweep chooses the settings itself. Pass either it, or --core, --mem and --power-limit."
        )
    if isinstance(card, LocalGpu):
        gpu, listed = as_described(card), NvmlDevice(card.uuid).supported_pairs()
    else:
        gpu, listed = card, list(card.clock_pairs)
    if not listed and (sweep or cores or mems):
        raise DvfsError(
            "This GPU lists no clocks that can be set. Collect without --sweep, --core and --mem."
        )
    return settings.sweep(gpu) if sweep else settings.chosen(gpu, listed, cores, mems, limits_w)
