"""The choices that a user makes when training."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dvfsmodel.errors import DvfsError
from dvfsmodel.model.holdout import GROUPS, group_of
from dvfsmodel.model.prior import EVERYTHING, NOTHING, SYNTHETIC, WITHOUT_GROUP, Prior, shipped_prior

ALGORITHMS = ("gbdt", "svr")
SYNTHETIC_MODES = ("mixed", "only", "pretrain")
FAMILY_GROUPS = GROUPS


@dataclass(frozen=True, kw_only=True)
class Settings:
    algo: str = "gbdt"
    seed: int = 0
    synthetic: str = "mixed"  # synthetic kernels beside the real ones, alone, or before them
    held_out: tuple[str, ...] = ()  # kernel families being scored, which no shipped prior may have seen
    priors: Mapping[str, Prior] = field(default_factory=dict, compare=False)  # by part: replace the shipped

    def __post_init__(self) -> None:
        if self.algo not in ALGORITHMS:
            raise DvfsError(f"There is no algorithm '{self.algo}': choose {' or '.join(ALGORITHMS)}.")
        if self.synthetic not in SYNTHETIC_MODES:
            raise DvfsError(
                f"There is no synthetic mode '{self.synthetic}': choose {', '.join(SYNTHETIC_MODES)}."
            )

    def prior(self, part: str) -> Prior:
        """The best-informed prior of this part that has seen nothing which these settings bar."""
        if part in self.priors:
            return self.priors[part]
        groups = sorted({group_of(family) for family in self.held_out})
        with_real = [] if self.synthetic == "only" else [EVERYTHING, *(WITHOUT_GROUP[at] for at in groups)]
        priors = (shipped_prior(part, variant) for variant in (*with_real, SYNTHETIC, NOTHING))
        return next(prior for prior in priors if prior.families.isdisjoint(self.held_out))
