"""Scoring folds side by side."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed

from dvfsmodel.training.folds import Fold as Fold
from dvfsmodel.training.folds import family_folds as family_folds

Result = TypeVar("Result")


def run_folds(score: Callable[[Fold], Result], folds: Sequence[Fold], jobs: int = -1) -> list[Result]:
    return list(Parallel(n_jobs=jobs)(delayed(score)(fold) for fold in folds))
