"""Kernel Tuner's cache: each configuration is a workload, and its clock parameters are its clock pairs."""

import json
import logging
import math
from typing import Any

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.files import File
from dvfsmodel.readers.rows import Row

log = logging.getLogger(__name__)

# Profile's field: the tunable parameters that ask for it, and the observer's result that shows it.
_CLOCKS = {
    "core_mhz": (("nvml_gr_clock", "tegra_gr_clock"), "core_freq"),
    "mem_mhz": (("nvml_mem_clock",), "mem_freq"),
}
_POWER_LIMIT = "nvml_pwr_limit"
_POWERS = (
    "ps_power",
    "powersensor3_power",
    "powersensor2_power",
    "nvidia_power",
    "nvml_power",
)  # the most exact first
SAME_CLOCK = 0.01  # an observed mean this near the request is the requested clock


def is_kernel_tuner_cache(file: File) -> bool:
    head = file.head.decode("utf-8-sig", "replace")
    return head.lstrip().startswith("{") and ('"tune_params_keys"' in head or '"cache": {' in head)


def read_kernel_tuner(opened: File) -> list[Row]:
    file = opened.name
    cache = _parsed(file, opened.stream.read().decode("utf-8-sig", "replace"))
    try:
        entries = list(cache["cache"].values())
        timed = [entry for entry in entries if _positive(entry.get("time"))]
        clocks = {name for names, _ in _CLOCKS.values() for name in names}
        if all("core_freq" in entry for entry in timed):
            clocks.add(_POWER_LIMIT)
        tuned = [name for name in cache["tune_params_keys"] if name not in clocks]
        varied = [name for name in tuned if len({str(entry[name]) for entry in timed}) > 1]
        rows = [_row(cache, entry, varied) for entry in timed]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise DvfsError(
            f"{file} is not a whole Kernel Tuner cache ({error!r}). Pass the file it wrote."
        ) from None
    if not rows:
        raise DvfsError(f"{file} holds no configuration with a time. Tune again, and look for its errors.")
    if len(rows) < len(entries):
        log.info(
            f"{file}: left out {len(entries) - len(rows)} of {len(entries)} configurations, which failed."
        )
    return rows


def _parsed(file: str, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        fault = error
    try:
        # Until tuning ends, the cache has a line for each result and is not closed.
        cache = json.loads(text.rstrip().removesuffix(",") + "}}")
    except json.JSONDecodeError:
        raise DvfsError(
            f"{file} is cut off or damaged: the JSON ends at line {fault.lineno}. "
            "Copy it again, or delete that line if it is the last."
        ) from None
    log.warning(f"{file} is from an unfinished run: it ends at line {text.rstrip().count(chr(10)) + 1}.")
    return cache


def _row(cache: dict[str, Any], entry: dict[str, Any], varied: list[str]) -> Row:
    settings = ",".join(f"{name}={entry[name]}" for name in varied)
    row: Row = {"kernel": (cache["kernel_name"] or "kernel") + (f"/{settings}" if settings else "")}
    row |= {"gpu": str(cache.get("device_name") or ""), "time_ms": float(entry["time"]), "launches": 1}
    row["power_w"] = next(filter(None, (_positive(entry.get(name)) for name in _POWERS)), None)
    for field, (parameters, observer) in _CLOCKS.items():
        requested = next(filter(None, (_positive(entry.get(name)) for name in parameters)), None)
        seen = _positive(entry.get(observer)) or requested
        row[f"requested_{field}"] = requested
        row[field] = requested if seen and requested and abs(seen / requested - 1) < SAME_CLOCK else seen
    if "block_size_x" in entry:
        row["block"] = tuple(int(entry.get(f"block_size_{axis}", 1)) for axis in "xyz")
    return {name: value for name, value in row.items() if value}


def _positive(value: Any) -> float | None:
    """A failed configuration has the name of its error, or 1e20, for a time."""
    is_number = isinstance(value, int | float) and math.isfinite(value)
    return float(value) if is_number and 0 < value < 1e19 else None
