"""`python -m dvfsmodel.training.rebuild [PART...]` rebuilds everything in models/."""

from pathlib import Path
from typing import Annotated

import typer

from dvfsmodel.errors import DvfsError
from dvfsmodel.model.prior import prior_file, shipped_prior
from dvfsmodel.training.library_kernels import rebuild_library_kernels
from dvfsmodel.training.priors.building import PARTS, variants, write

LIBRARY = "library"  # the learner of library kernels' utilisations, which no sweep trains
NAMES = (LIBRARY, *PARTS)


def rebuild(
    parts: Annotated[list[str] | None, typer.Argument(help=f"{', '.join(NAMES)}. Default: all.")] = None,
) -> None:
    """Fit the shipped model again, from data/ and the public sweeps that `dvfsmodel data fetch` gets."""
    if unknown := set(parts or ()) - set(NAMES):
        raise typer.BadParameter(f"There is no part '{min(unknown)}'. Name one of {', '.join(NAMES)}.")
    try:
        for part in (part for part in NAMES if not parts or part in parts):
            path = rebuild_library_kernels() if part == LIBRARY else _rebuild_prior(part)
            print(f"Wrote {path.parent}")
    except DvfsError as error:
        raise SystemExit(str(error)) from error


def _rebuild_prior(part: str) -> Path:
    for variant, prior in list(variants(part)):
        write(part, variant, prior)
    shipped_prior.cache_clear()
    return prior_file(part)


if __name__ == "__main__":
    typer.run(rebuild)
