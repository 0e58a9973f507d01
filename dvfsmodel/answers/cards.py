"""The catalogue as records, with what each card's model rests on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dvfsmodel.catalogue.driver import read_smi_query
from dvfsmodel.catalogue.entries import add_gpu, catalogue, read_entry
from dvfsmodel.catalogue.entry import check_possible
from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.prior import shipped_prior
from dvfsmodel.model.settings import Settings

MOST_ENTRY_BYTES = 50 * 10**6  # nvidia-smi writes about 50 kB a card
_PARTS = {"response": "clock response", "power": "power", "base_time": "absolute time"}
_DATA = {  # the sets that data/README.md describes, and the cards that they were measured on
    "ours": "h100 h200",
    "wang-chu": "gtx980 titanx p100 v100",
    "dso": "v100",
    "a100-dcgm": "a100",
    "tidy": "a100-pcie-40gb a40 rtx-pro-6000 rtx2070-super rtx4000-ada v100 v100-sxm2",
}


def add_gpus(path: Path, force: bool = False) -> dict[Path, Gpu]:
    """Add the cards of a TOML entry, or of the output of `nvidia-smi -q -x`, to the user's catalogue."""
    if not path.is_file() or path.stat().st_size > MOST_ENTRY_BYTES:
        raise DvfsError(f"{path} is not a GPU entry. Pass a TOML file, or the output of nvidia-smi -q -x.")
    is_xml = b"<nvidia_smi_log" in path.read_bytes() or path.suffix.lower() == ".xml"
    gpus = read_smi_query(path) if is_xml else [read_entry(path)]
    for gpu in gpus:
        try:
            check_possible(gpu)
        except DvfsError as error:
            raise DvfsError(f"{path} cannot be right: {error}. Correct it and add it again.") from error
    return {add_gpu(gpu, force): gpu for gpu in gpus}


def gpu_records(names: Sequence[str] = ()) -> list[dict[str, Any]]:
    return [_record(gpu) for gpu in [*map(get_gpu, names)] or catalogue()]


def _record(gpu: Gpu) -> dict[str, Any]:
    measured = [topic for part, topic in _PARTS.items() if gpu.name in shipped_prior(part).cards]
    related = any(gpu.generation in shipped_prior(part).generations for part in _PARTS)
    others = f"other {gpu.generation} cards" if related else "other generations"
    lowest_w, highest_w = gpu.power_limit_range_w or (None, None)
    return {
        "gpu": gpu.name,
        "title": gpu.title,
        "aliases": "; ".join(gpu.aliases),
        "generation": gpu.generation,
        "compute_capability": gpu.compute_capability,
        "sms": gpu.sms,
        "l2_kib": gpu.l2_kib,
        "bus_bits": gpu.bus_bits,
        "default_core_mhz": gpu.default_core_mhz,
        "default_mem_mhz": gpu.default_mem_mhz,
        "min_core_mhz": min(gpu.core_clocks_mhz),
        "max_core_mhz": max(gpu.core_clocks_mhz),
        "mem_clocks_mhz": " ".join(f"{mhz:g}" for mhz in gpu.mem_clocks_mhz),
        "clocks_from": gpu.clocks_from,
        "power_limit_w": gpu.power_limit_w,
        "min_power_limit_w": lowest_w,
        "max_power_limit_w": highest_w,
        "measured": ", ".join(measured),
        "model": f"its own measurements of {', '.join(measured)}"
        if measured
        else f"carried over from {others}",
        "absolute_time": BaseTime.fit([], gpu, Settings()).verified,
        "data": " ".join(name for name, cards in _DATA.items() if gpu.name in cards.split()),
        "sources": "; ".join(f"{topic}: {source}" for topic, source in gpu.sources.items()),
    }
