"""A card as its driver describes it, through NVML or in the output of `nvidia-smi -q -x`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from dvfsmodel.catalogue.gpu import FIRST_WITH_MEMORY_LOCK, ClockPair, Gpu
from dvfsmodel.catalogue.guess import capability_in_name, guess_gpu, nearest_gpu
from dvfsmodel.catalogue.lookup import find_gpu
from dvfsmodel.errors import DvfsError

# A list with two memory clocks this close is of a card that runs CUDA at the lower one (state P2).
MOST_P2_DROP = 0.1
HOPPER = 9.0  # takes its other memory clock only in a mode that survives reboots


def described_gpu(name: str, pairs: Collection[ClockPair], **known: Any) -> Gpu:
    """A card from its supported pairs and any of `Gpu`'s other fields; None is unknown.

    The catalogue's entry of that name, or else the nearest card, supplies the rest.
    """
    known = {key: value for key, value in known.items() if value is not None}
    listed = find_gpu(name)
    if pairs:
        like = listed or nearest_gpu(name, **known | {"default_mem_mhz": max(mem for _, mem in pairs)})
        known |= _reachable(pairs, like, known.get("compute_capability", like.compute_capability))
    if not listed:
        return guess_gpu(name, **known)
    sources = {**listed.sources, **known.pop("sources", {})}
    return replace(listed, **known, sources=sources)


def _reachable(pairs: Collection[ClockPair], like: Gpu, capability: float) -> dict[str, Any]:
    cores, mems = (sorted(set(clocks)) for clocks in zip(*pairs, strict=True))
    # At an idle memory clock, only the low core clocks are on offer.
    usable = sorted({mem for core, mem in pairs if core == cores[-1]})
    if len(usable) > 1 and usable[-2] > (1 - MOST_P2_DROP) * usable[-1]:
        usable.pop()
    deferred = usable[:-1] if capability == HOPPER else []
    if deferred or capability < FIRST_WITH_MEMORY_LOCK:
        usable = usable[-1:]
    boost_mhz = max(like.core_clocks_mhz) if like.listed_max_core_mhz else cores[-1]
    reached = [core for core in cores if core <= boost_mhz] or cores
    return {
        "default_core_mhz": reached[-1],
        "default_mem_mhz": usable[-1],
        "core_clocks_mhz": tuple(reached),
        "mem_clocks_mhz": tuple(usable),
        "deferred_mem_clocks_mhz": tuple(deferred),
        "other_mem_clocks_mhz": tuple(mem for mem in mems if mem not in usable + deferred),
        "listed_max_core_mhz": cores[-1] if reached != cores else None,
        "clocks_from": "driver",
    }


def read_smi_query(path: Path) -> list[Gpu]:
    """Each kind of card in the output of `nvidia-smi -q -x`."""
    from xml.etree import ElementTree

    try:
        cards = ElementTree.parse(path).getroot().findall("gpu[product_name]")
    except ElementTree.ParseError as error:
        raise DvfsError(
            f"{path} is not whole XML ({error}). Write it with nvidia-smi -q -x > FILE."
        ) from error
    if not cards:
        raise DvfsError(f"{path} describes no GPU. Write it with nvidia-smi -q -x > FILE.")
    return list({gpu.name: gpu for gpu in map(_queried_gpu, cards)}.values())


def _queried_gpu(card: Any) -> Gpu:
    def watts(tag: str) -> float | None:
        # The section was renamed in driver 535.
        return _number(card.findtext(f"gpu_power_readings/{tag}") or card.findtext(f"power_readings/{tag}"))

    name = card.findtext("product_name").strip()
    pairs = [
        ClockPair(core_mhz, mem_mhz)
        for memory in card.iter("supported_mem_clock")
        for core in memory.iter("supported_graphics_clock")
        if (mem_mhz := _number(memory.findtext("value"))) and (core_mhz := _number(core.text))
    ]
    known: dict[str, Any] = {
        "power_limit_w": watts("default_power_limit"),
        "min_power_limit_w": watts("min_power_limit"),
        "max_power_limit_w": watts("max_power_limit"),
    }
    topics = ["clocks"] * bool(pairs) + ["power"] * bool(known["power_limit_w"])
    known["sources"] = dict.fromkeys(topics, "nvidia-smi -q -x on this card")
    if not find_gpu(name):
        mebibytes = _number(card.findtext("fb_memory_usage/total"))
        architecture = card.findtext("product_architecture", "")
        known |= {
            "compute_capability": capability_in_name(name) or capability_in_name(architecture),
            "memory_gib": mebibytes and round(mebibytes / 1024),
            "default_core_mhz": _number(card.findtext("max_clocks/sm_clock")),
            "default_mem_mhz": _number(card.findtext("max_clocks/mem_clock")),
        }
    return described_gpu(name, pairs, **known)


def _number(text: str | None) -> float | None:
    """The figure in "1410 MHz" or "70.00 W"; None for "N/A"."""
    figure = (text or "").strip().partition(" ")[0]
    if not figure.replace(".", "", 1).isdecimal():
        return None
    return (int(value) if (value := float(figure)).is_integer() else value) or None
