"""Fitting some terms of an error formula to held-out misses, while the others stay."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from dvfsmodel.model.base_time.errors import Errors
from dvfsmodel.model.base_time.retarget import MoveErrors
from dvfsmodel.model.calibration import Families, error_coefficients, error_scale
from dvfsmodel.profiles.columns import Floats

Terms = TypeVar("Terms", Errors, MoveErrors)


def fitted_terms(
    errors: Terms,
    names: Sequence[str],
    errors_of: Callable[[Terms], Floats],
    misses: Floats,
    families: Families,
    shaping: Floats,
    scaling: Floats,
) -> Terms:
    """The named terms follow the misses under the first weights, then cover nine in ten under the second."""
    if not shaping.any():
        return errors

    def with_logs(logs: Any) -> Terms:
        return errors._replace(**dict(zip(names, np.exp(logs).tolist(), strict=True)))

    start = np.log([getattr(errors, name) for name in names])
    logs = error_coefficients(lambda logs: errors_of(with_logs(logs)), start, misses, shaping)
    return with_logs(logs + np.log(error_scale(misses, errors_of(with_logs(logs)), families, scaling)))
