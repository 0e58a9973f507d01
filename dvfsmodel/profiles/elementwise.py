"""NumPy's functions of the same names, for code that runs on one profile's scalars as well as on arrays.

NumPy takes as long over one number as over a hundred. These take a fifth of that, and give the same scalars.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

_Floats = NDArray[np.float64]  # or one profile's scalar
_scalar = cast(Callable[[Any], _Floats], np.float64)


def where(condition: Any, chosen: Any, other: Any) -> _Floats:
    if type(condition) is ndarray or type(chosen) is ndarray or type(other) is ndarray:
        return np.asarray(np.where(condition, chosen, other))
    value = chosen if condition else other
    return cast(_Floats, value) if type(value) is np.bool_ else _scalar(value)


def minimum(one: Any, other: Any) -> _Floats:
    if type(one) is ndarray or type(other) is ndarray:
        return np.asarray(np.minimum(one, other))
    return _scalar(one if one < other or one != one else other)


def maximum(one: Any, other: Any) -> _Floats:
    if type(one) is ndarray or type(other) is ndarray:
        return np.asarray(np.maximum(one, other))
    return _scalar(one if one > other or one != one else other)


def fmin(one: Any, other: Any) -> _Floats:
    if type(one) is ndarray or type(other) is ndarray:
        return np.asarray(np.fmin(one, other))
    return _scalar(one if one < other or other != other else other)


def fmax(one: Any, other: Any) -> _Floats:
    if type(one) is ndarray or type(other) is ndarray:
        return np.asarray(np.fmax(one, other))
    return _scalar(one if one > other or other != other else other)


def clip(values: Any, low: Any, high: Any) -> _Floats:
    return minimum(maximum(values, low), high)


def hypot(one: Any, other: Any) -> _Floats:
    if type(one) is ndarray or type(other) is ndarray:
        return np.asarray(np.hypot(one, other))
    return _scalar(math.hypot(one, other))


def isnan(values: Any) -> Any:
    return values != values


def anywhere(values: Any) -> bool:
    """`np.any`."""
    return bool(np.count_nonzero(values) if type(values) is ndarray else values)
