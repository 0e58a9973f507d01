"""One catalogue entry to and from plain data, as TOML files and stored models hold it."""

import re
from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields
from typing import Any, get_args

from dvfsmodel.catalogue.gpu import Architecture, ClocksFrom, Gpu, architecture, clock_ladder
from dvfsmodel.catalogue.possible import Quantity, impossible
from dvfsmodel.errors import DvfsError

_TEXTS = {"name", "title", "aliases", "guessed", "clocks_from"}
_TABLES = {"rates", "sources"}
_RATES = {each.name for each in fields(Architecture)} - {"name"}
_REQUIRED = {each.name: each.default is each.default_factory is MISSING for each in fields(Gpu)}
# Well past today's cards, yet short of what a wrong unit gives.
_BOUNDS = {
    "compute_capability": (1, 30),
    "sms": (1, 1_000),
    "l2_kib": (256, 2**20),
    "bus_bits": (32, 2**15),
    "memory_gib": (0.5, 4_096),
}


def gpu_from_dict(entry: Mapping[str, Any]) -> Gpu:
    entry = _with_ladder(_migrated(entry))
    if unknown := entry.keys() - _REQUIRED.keys():
        raise DvfsError(f"unknown key {min(unknown)}; the keys are {', '.join(_REQUIRED)}, core_range_mhz")
    if missing := [key for key, required in _REQUIRED.items() if required and key not in entry]:
        raise DvfsError(f"it lacks {', '.join(missing)}")
    for key, value in entry.items():
        _check_type(key, value)
    architecture(entry["compute_capability"])
    frozen: dict[str, Any] = {key: tuple(value) for key, value in entry.items() if isinstance(value, list)}
    return Gpu(**{**entry, **frozen})


def gpu_to_dict(gpu: Gpu) -> dict[str, Any]:
    entry = {key: value for key, value in asdict(gpu).items() if value not in (None, (), {})}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in entry.items()}


def check_possible(gpu: Gpu) -> None:
    """Refuse figures that no card has, or that disagree with each other."""
    for key, value in gpu_to_dict(gpu).items():
        for item in value if isinstance(value, list) else [value]:
            if (quantity := _quantity(key)) and (reason := impossible(quantity, item)):
                raise DvfsError(f"{key} is wrong: {reason}")
            if key in _BOUNDS and not _BOUNDS[key][0] <= item <= _BOUNDS[key][1]:
                raise DvfsError("{} is {:g}, and must be from {:g} to {:g}".format(key, item, *_BOUNDS[key]))
    if not all(map(re.compile(r"[^\W_]").search, (gpu.name, gpu.title, *gpu.aliases))):
        raise DvfsError("name, title and aliases must each have a letter or a digit")
    limits_w = [each for each in (gpu.min_power_limit_w, gpu.power_limit_w, gpu.max_power_limit_w) if each]
    if limits_w != sorted(limits_w):
        raise DvfsError("power_limit_w must lie between min_power_limit_w and max_power_limit_w")
    for domain, default_mhz, clocks_mhz in (
        ("core", gpu.default_core_mhz, gpu.core_clocks_mhz),
        ("mem", gpu.default_mem_mhz, gpu.mem_clocks_mhz),
    ):
        if not min(clocks_mhz) / 2 < default_mhz < 2 * max(clocks_mhz):
            raise DvfsError(f"default_{domain}_mhz is {default_mhz:g}, far from all of {domain}_clocks_mhz")


def _quantity(key: str) -> Quantity | None:
    if key.endswith("_mhz"):
        return "core_mhz" if "core" in key else "mem_mhz"
    return "power_limit_w" if key.endswith("_w") else None


def _migrated(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The first release wrote `overclocked` for a list that holds only the clocks of some measurements."""
    current = {key: value for key, value in entry.items() if key != "overclocked"}
    if entry.get("overclocked"):
        current["clocks_from"] = "measurements"
        if "Estimated from the training data" in entry.get("sources", {}).values():
            current["guessed"] = ["compute_capability", "sms", "l2_kib", "bus_bits"]
    return current


def _with_ladder(entry: dict[str, Any]) -> dict[str, Any]:
    if "core_range_mhz" not in entry:
        return entry
    if "core_clocks_mhz" in entry:
        raise DvfsError("give core_clocks_mhz or core_range_mhz, not both")
    match entry.pop("core_range_mhz"):
        case [int() | float() as lowest, int() | float() as highest, int() | float() as step] if (
            0 < lowest <= highest and step >= 1
        ):
            if reason := impossible("core_mhz", highest):
                raise DvfsError(f"core_range_mhz is wrong: {reason}")
            return entry | {"core_clocks_mhz": [*clock_ladder(lowest, highest, step)], "clocks_from": "range"}
    raise DvfsError("core_range_mhz must be [lowest, highest, step], as in [210, 1410, 15]")


def _check_type(key: str, value: Any) -> None:
    if key in _TABLES:
        if not isinstance(value, dict):
            raise DvfsError(f"{key} must be a table, [{key}], not {value!r}")
        for name, rate in value.items() if key == "rates" else ():
            if name not in _RATES:
                raise DvfsError(f"unknown rate {name}; the rates are {', '.join(sorted(_RATES))}")
            _check_type(name, rate)
        return
    listed = key in ("aliases", "guessed") or key.endswith("clocks_mhz")
    if listed != isinstance(value, list):
        raise DvfsError(f"{key} must be {'a list' if listed else 'one value'}, not {value!r}")
    if key in ("core_clocks_mhz", "mem_clocks_mhz") and not value:
        raise DvfsError(f"{key} must list at least one clock")
    if key == "clocks_from" and value not in get_args(ClocksFrom):
        raise DvfsError(f"clocks_from must be one of {', '.join(get_args(ClocksFrom))}, not {value!r}")
    for item in value if listed else [value]:
        if key in _TEXTS and not isinstance(item, str):
            raise DvfsError(f"{key} must be text in quotes, not {item!r}")
        if key not in _TEXTS and not (isinstance(item, int | float) and item > 0):
            raise DvfsError(f"{key} must be a positive number, not {item!r}")
