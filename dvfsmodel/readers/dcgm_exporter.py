"""The Prometheus text of DCGM's exporter: one scrape, or several one after another."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import Floats, first_known
from dvfsmodel.readers.dcgm import DCGM_NAMES
from dvfsmodel.readers.logs import Logged, interval_from_energy, log_rows
from dvfsmodel.readers.rows import NamedColumns, Row
from dvfsmodel.readers.source import LINE_ENDS, Source

_SAMPLE = re.compile(r"\s*(DCGM_FI_\w+(?:\{.*\})?)\s+(\S+)", re.IGNORECASE)
_LABEL = re.compile(r'(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"')
# Our column, and what makes it a fraction.
_METRICS = {
    "dev_sm_clock": ("core_mhz", 1),
    "dev_mem_clock": ("mem_mhz", 1),
    "dev_app_sm_clock": ("requested_core_mhz", 1),
    "dev_app_mem_clock": ("requested_mem_mhz", 1),
    "dev_power_usage": ("power_w", 1),
    "dev_power_mgmt_limit": ("power_limit_w", 1),
    "dev_enforced_power_limit": ("enforced_limit_w", 1),
    "dev_gpu_util": ("kernel_running", 100),
    "dev_mem_copy_util": ("memory_busy", 100),
    "dev_total_energy_consumption": ("energy_mj", 1),
    "prof_gr_engine_active": ("busy", 1),
    **{f"prof_{pipe}{names[1]}": (ours, 1) for ours, names in DCGM_NAMES.items() for pipe in ("", "pipe_")},
}
_OF_A_SLICE = {"busy", *DCGM_NAMES}  # the rest are the card's, and repeated for each slice
_BLANK = 2**31 - 16  # DCGM's codes for a missing value begin here


class _Series(NamedTuple):
    device: tuple[str, str]  # its host and index
    gpu: str
    column: str
    part: str  # the MIG slice
    scale: float


def starts_exporter_text(line: str) -> bool:
    return bool(_SAMPLE.match(line))


def read_exporter_text(source: Source) -> list[Row]:
    readings: dict[str, list[float]] = defaultdict(list)
    for number, line in chain([(source.line, source.text)], source.rest):
        if (sample := _SAMPLE.match(line)) and _series(sample[1]):
            try:
                readings[sample[1]].append(float(sample[2]))
            except ValueError:
                if line.endswith(LINE_ENDS):
                    raise DvfsError(
                        f"{source.name}, line {number}: '{sample[2][:60]}' is not a number. Scrape it again."
                    ) from None
    # Where pods share a GPU, its values are repeated under each one's labels.
    devices: dict[tuple[str, str], dict[_Series, list[float]]] = defaultdict(dict)
    for text, values in readings.items():
        if (series := _series(text)) and len(values) > len(devices[series.device].get(series, ())):
            devices[series.device][series] = values
    several_hosts = len({host for host, _ in devices}) > 1
    gpus = [
        _logged(f"{host}:{index}" if several_hosts else index, series)
        for (host, index), series in devices.items()
    ]
    note = "The scrapes give no duration, so each stands for a second of the job."
    return log_rows(source.name, gpus, "curl localhost:9400/metrics", note)


@lru_cache(maxsize=1 << 16)
def _series(text: str) -> _Series | None:
    metric = text.partition("{")[0].lower().removeprefix("dcgm_fi_")
    if metric not in _METRICS:
        return None
    column, divisor = _METRICS[metric]
    labels = {name.lower(): value for name, value in _LABEL.findall(text)}
    device = labels.get("hostname", ""), labels.get("gpu") or labels.get("uuid", "0")
    gpu = labels.get("modelname", "")
    if column in _OF_A_SLICE and (size := re.search(r"(\d)g\.", labels.get("gpu_i_profile", ""))):
        slices = 4 if re.search(r"A30\b|RTX", gpu) else 7
        return _Series(device, gpu, column, labels.get("gpu_i_id", ""), int(size[1]) / slices)
    return _Series(device, gpu, column, "", 1 / divisor)


def _logged(device: str, readings: dict[_Series, list[float]]) -> Logged:
    scrapes = max(map(len, readings.values()))
    columns = NamedColumns({}, scrapes)
    for series, values in readings.items():
        scaled: Floats = np.pad(values, (0, scrapes - len(values)), constant_values=np.nan) * series.scale
        if series.column != "energy_mj":
            scaled[scaled >= _BLANK * series.scale] = np.nan
        if series.part:  # a card's activity is that of its slices together
            scaled += np.nan_to_num(columns[series.column])
        columns[series.column] = scaled
    columns["busy"] = first_known(columns["busy"], columns["kernel_running"])
    columns["power_limit_w"] = first_known(columns["enforced_limit_w"], columns["power_limit_w"])
    gpu = next(filter(None, (series.gpu for series in readings)), None)
    return Logged(device, gpu, columns, interval_from_energy(columns["energy_mj"], columns["power_w"]))
