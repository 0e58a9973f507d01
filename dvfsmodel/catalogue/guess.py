"""A card that the catalogue lacks: what is known of it, and the rest from the card that is most like it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from math import log
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu, architecture
from dvfsmodel.catalogue.lookup import name_key
from dvfsmodel.catalogue.shipped import shipped_gpus

# What a name says of the compute capability. The first that matches counts.
_CAPABILITY_IN_NAME = {
    r"\bg?b[1-3]00": 10.0,
    r"blackwell|rtx.?pro|rtx.?50[5-9]0|\bgb10\b": 12.0,
    r"hopper|\bg?h[1-8]0": 9.0,
    r"\bada\b|lovelace|rtx.?40[5-9]0|\bl\d\d?[a-z]?\b": 8.9,
    r"\ba(100|800|30)x?\b": 8.0,
    r"ampere|rtx.?30[5-9]0|\ba\d+[a-z]?\b|orin": 8.6,
    r"turing|rtx.?20[6-8]0|gtx.?16|quadro.?rtx|\bt\d+": 7.5,
    r"volta|v100|xavier": 7.0,
    r"p100\b": 6.0,
    r"pascal|gtx.?10[5-8]0|\bp\d+|titan.?xp": 6.1,
    r"maxwell|gtx.?9\d0|\bm\d+\b|gtx.?titan.?x": 5.2,
}
# A factor of e in each figure counts this much against a likeness. Memory clocks tell generations apart.
_WEIGHTS = {"sms": 1.0, "bus_bits": 0.5, "default_mem_mhz": 2.0, "power_limit_w": 0.5, "memory_gib": 0.25}
OTHER_SM = 10.0  # another compute capability outweighs all of them
GUESSABLE = ("compute_capability", "sms", "l2_kib", "bus_bits", "power_limit_w")
MOST_BOOST = 1.05  # over a like card's top clock


def capability_in_name(name: str) -> float | None:
    return next((found for hint, found in _CAPABILITY_IN_NAME.items() if re.search(hint, name.lower())), None)


def nearest_gpu(name: str, among: Sequence[Gpu] = (), /, **known: Any) -> Gpu:
    """The shipped card that is most like one with this name and these of `Gpu`'s fields."""
    capability = known.get("compute_capability") or capability_in_name(name)
    bare = name_key(name)

    def distance(gpu: Gpu) -> float:
        figures = [(known.get(key), getattr(gpu, key), weight) for key, weight in _WEIGHTS.items()]
        total: float = sum(weight * abs(log(one / other)) for one, other, weight in figures if one and other)
        if core_mhz := known.get("default_core_mhz"):
            total += OTHER_SM * max(0.0, log(core_mhz / (MOST_BOOST * gpu.top_core_mhz)))
        if capability:
            total += OTHER_SM * (architecture(capability) != architecture(gpu.compute_capability))
            total += 1 - SequenceMatcher(None, bare, name_key(gpu.title)).ratio()
        return total

    return min(among or shipped_gpus(), key=distance)


def guess_gpu(name: str, **known: Any) -> Gpu:
    """A card from its name and any of `Gpu`'s fields; None is unknown. `guessed` names those filled in.

    Its core clocks run from the nearest card's lowest up to its own default, the most it is known to reach.
    """
    known = {key: value for key, value in known.items() if value is not None}
    like = nearest_gpu(name, **known)
    share = known.get("sms", like.sms) / like.sms
    core_mhz = known.get("default_core_mhz", like.default_core_mhz)
    mem_mhz = known.get("default_mem_mhz", like.default_mem_mhz)
    ladder = like if like.clocks_from != "measurements" else nearest_gpu("", sms=like.sms)
    filled: dict[str, Any] = {
        "compute_capability": like.compute_capability,
        "sms": like.sms,
        "l2_kib": like.l2_kib,
        "bus_bits": like.bus_bits,
        "power_limit_w": like.power_limit_w and round(like.power_limit_w * share),
        "rates": {key: rate for key, rate in like.rates.items() if key == "tensor_flops"},
        "default_core_mhz": core_mhz,
        "default_mem_mhz": mem_mhz,
        "core_clocks_mhz": (*(mhz for mhz in ladder.core_clocks_mhz if mhz < core_mhz), core_mhz),
        "mem_clocks_mhz": (mem_mhz,),
        "clocks_from": "range",
    }
    guessed = tuple(key for key in (*GUESSABLE, "core_clocks_mhz", "mem_clocks_mhz") if key not in known)
    card = Gpu(**{"name": name, "title": name, **filled, **known})
    sources = {"guessed": f"Taken from the {like.title}: {', '.join(guessed)}"} if guessed else {}
    return replace(card, guessed=guessed, sources={**card.sources, **sources})
