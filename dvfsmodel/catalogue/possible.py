"""Whether a clock or a power is possible for a card, or for any card: a check for slips of unit or digit."""

from typing import Literal

from dvfsmodel.catalogue.gpu import Gpu

Quantity = Literal["core_mhz", "mem_mhz", "power_w", "power_limit_w"]

# Generous bounds on every NVIDIA GPU, from a laptop's idle state to well past today's largest.
_ANY_CARD: dict[Quantity, tuple[float, float]] = {
    "core_mhz": (50, 5_000),
    "mem_mhz": (100, 25_000),
    "power_w": (2, 4_000),
    "power_limit_w": (5, 4_000),
}
MOST_OVERCLOCK = 1.3  # over the top listed clock
MOST_OVERDRAW = 2.0  # over the highest limit: other boards allow more, and a short reading can overshoot
LEAST_DRAW = 0.01  # of the default limit: less than any card idles at
_WORDS = {
    "core_mhz": ("core clock", "MHz"),
    "mem_mhz": ("memory clock", "MHz"),
    "power_w": ("power", "W"),
    "power_limit_w": ("power limit", "W"),
}


def possible_range(quantity: Quantity, gpu: Gpu | None = None) -> tuple[float, float]:
    """The least and the most that can be true. It is wider than what the card supports."""
    low, high = _ANY_CARD[quantity]
    if gpu is None or gpu.is_guess:
        return low, high
    if quantity == "core_mhz":
        return low, min(high, MOST_OVERCLOCK * gpu.top_core_mhz)
    if quantity == "mem_mhz":
        # Twice the clock is the data rate, which a what-if for another memory may well reach.
        return low, min(high, 2 * MOST_OVERCLOCK * max(gpu.listed_mem_clocks_mhz))
    if limits_w := gpu.power_limit_range_w:
        return max(low, LEAST_DRAW * limits_w[1]), min(high, MOST_OVERDRAW * limits_w[1])
    return low, high


def impossible(quantity: Quantity, value: float, gpu: Gpu | None = None) -> str | None:
    """Why this value cannot be true, as a clause; None if it can."""
    low, high = possible_range(quantity, gpu)
    if low <= value <= high:
        return None
    noun, unit = _WORDS[quantity]
    card = gpu.name if gpu and not gpu.is_guess else "GPU"
    smaller, larger = ("kHz", "GHz") if unit == "MHz" else ("milliwatts", "kilowatts")
    hint = f" (is it in {smaller}?)" if low <= value / 1e3 <= high else ""
    hint = f" (is it in {larger}?)" if low <= value * 1e3 <= high else hint
    return f"no {card} has a {noun} of {value:g} {unit}{hint}"
