"""What ships of each part of the model: numbers fitted across all cards, which every card starts from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.folders import shipped
from dvfsmodel.model.holdout import GROUPS

Layer = Mapping[str, Any]  # plain JSON

# Each part ships in these variants, so that a scored kernel's family can be absent from the prior too.
EVERYTHING, SYNTHETIC, NOTHING = "prior", "synthetic-only", "no-data"
WITHOUT_GROUP = tuple(f"without-group-{group}" for group in range(GROUPS))


@dataclass(frozen=True, eq=False)
class Prior:
    shared: Layer
    generations: Mapping[str, Layer] = field(default_factory=dict)  # by `gpu.sm.name`
    cards: Mapping[str, Layer] = field(default_factory=dict)  # by catalogue name, for cards with data
    families: frozenset[str] = frozenset()  # of the kernels that it has seen

    def layers(self, gpu: Gpu) -> tuple[Layer, Layer, Layer]:
        """What all cards share, this card's generation, and its own adjustment. Empty where there is none."""
        return self.shared, self.generations.get(gpu.sm.name, {}), self.cards.get(gpu.name, {})

    def of(self, gpu: Gpu) -> dict[str, Any]:
        """The layers merged: the card's entries replace its generation's, and those the shared ones."""
        return {name: value for layer in self.layers(gpu) for name, value in layer.items()}


@cache
def shipped_prior(part: str, variant: str = EVERYTHING) -> Prior:
    stored = json.loads(prior_file(part, variant).read_bytes())
    return Prior(**stored | {"families": frozenset(stored["families"])})


def prior_file(part: str, variant: str = EVERYTHING) -> Path:
    return shipped("models") / part / f"{variant}.json"
