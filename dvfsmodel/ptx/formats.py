"""PTX's number formats. Registers hold bits; operations see numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPES: dict[str, np.dtype[Any]] = {
    "pred": np.dtype(bool),
    **{f"{kind}{8 * size}": np.dtype(f"u{size}") for kind in "bu" for size in (1, 2, 4, 8)},
    **{f"s{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
    "tf32": np.dtype("f4"),
    **dict.fromkeys(("e4m3", "e5m2"), np.dtype("u1")),
    **dict.fromkeys(("bf16", "e4m3x2", "e5m2x2"), np.dtype("u2")),
    **dict.fromkeys(("f16x2", "bf16x2", "u16x2", "s16x2"), np.dtype("u4")),
}
FLOATS = frozenset(name for name in DTYPES if name.startswith(("f", "bf", "tf", "e")))


def _minifloats(exponent_bits: int) -> Array:
    """The value of each code of an 8-bit float, infinities and NaNs aside."""
    fraction_bits = 7 - exponent_bits
    exponent, fraction = np.divmod(np.arange(128), 1 << fraction_bits)
    scale = 2.0 ** (np.maximum(exponent, 1) - (1 << exponent_bits - 1) + 1)
    magnitude = ((exponent > 0) + fraction / (1 << fraction_bits)) * scale
    return np.concatenate([magnitude, -magnitude]).astype(np.float32)


_MINIFLOATS = {"e4m3": (_minifloats(4), 0x7E), "e5m2": (_minifloats(5), 0x7B)}  # with the largest finite code


def size(type_name: str) -> int:
    return DTYPES[type_name].itemsize


def reinterpret(bits: Array, dtype: np.dtype[Any]) -> Array:
    """The same bits as another type: cut if that is narrower, extended by their own sign if it is wider."""
    if bits.dtype.itemsize == dtype.itemsize:
        return bits.view(dtype)
    if bits.dtype.kind == "f":
        bits = bits.view(f"u{bits.dtype.itemsize}")
    return bits.astype(f"u{dtype.itemsize}").view(dtype)


def decode(bits: Array, type_name: str) -> Array:
    """Numbers that NumPy can compute with. A packed pair gets a leading axis of two."""
    stored = reinterpret(bits, DTYPES[type_name])
    if type_name.endswith("x2"):
        half = type_name[:-2]
        return np.stack([decode(stored, half), decode(stored >> 8 * size(half), half)])
    if type_name == "bf16":
        return (stored.astype(np.uint32) << 16).view(np.float32)
    if type_name in _MINIFLOATS:
        return np.take(_MINIFLOATS[type_name][0], stored)
    return stored


def encode(numbers: Array, type_name: str) -> Array:
    """Numbers rounded to the nearest of this format."""
    dtype = DTYPES[type_name]
    if type_name.endswith("x2"):
        half = type_name[:-2]
        low, high = (encode(part, half).view(f"u{size(half)}").astype(dtype) for part in numbers)
        packed: Array = low | high << 8 * size(half)
        return packed
    if type_name == "bf16":
        bits = numbers.astype(np.float32).view(np.uint32)
        return np.where(np.isnan(numbers), 0x7FFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(dtype)
    if type_name == "tf32":
        return ((numbers.astype(np.float32).view(np.uint32) + 0x1000) & 0xFFFFE000).view(dtype)
    if type_name in _MINIFLOATS:
        values, largest = _MINIFLOATS[type_name]
        code = np.rint(np.interp(np.abs(numbers), values[: largest + 1], np.arange(largest + 1)))
        return np.where(np.isnan(numbers), 0x7F, code + 128 * np.signbit(numbers)).astype(dtype)
    return numbers.astype(dtype, copy=False)


def literal(value: int | float, type_name: str) -> Array:
    """A constant as an array of one element. A whole number stands for its bits."""
    if isinstance(value, float):
        as_float = type_name if type_name in FLOATS else "f64" if size(type_name) == 8 else "f32"
        return reinterpret(encode(np.array([value]), as_float.removesuffix("x2")), DTYPES[type_name])
    if type_name == "pred":
        return np.array([value != 0])
    return reinterpret(np.array([value % 2**64], np.uint64), DTYPES[type_name])
