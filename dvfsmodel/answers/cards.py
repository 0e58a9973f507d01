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
from dvfsmodel.model.load import model_of

MOST_ENTRY_BYTES = 50 * 10**6  # nvidia-smi writes about 50 kB a card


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
    model = model_of(gpu)
    provenance, carried_over = model.provenance, model.response.carried_over
    swept = [word for domain, word in (("core", "core"), ("mem", "memory")) if domain not in carried_over]
    trained = f"{provenance['kernels']} kernels" if provenance else "no measurements"
    response = f"swept over {' and '.join(swept)} clocks" if swept else "clock response carried over"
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
        "measured": " and ".join(swept),
        "model": f"{trained}, {response}",
        "absolute_time": model.base_time.verified,
        "data": " ".join(entry["name"] for entry in provenance.get("data", ())),
        "sources": "; ".join(f"{topic}: {source}" for topic, source in gpu.sources.items()),
    }
