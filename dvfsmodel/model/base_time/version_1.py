"""This part of a model that was stored in format version 1."""

from typing import Any

from dvfsmodel.catalogue.gpu import Gpu


def upgraded(stored: dict[str, Any], gpu: Gpu) -> dict[str, Any]:
    return stored
