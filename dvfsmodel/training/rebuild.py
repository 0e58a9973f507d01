"""`python -m dvfsmodel.training.rebuild [PART...]` rebuilds everything in models/."""

from typing import Annotated

import typer

from dvfsmodel.errors import DvfsError
from dvfsmodel.model.prior import prior_file, shipped_prior
from dvfsmodel.training.priors.building import PARTS, variants, write


def rebuild(
    parts: Annotated[list[str] | None, typer.Argument(help=f"{', '.join(PARTS)}. Default: all.")] = None,
) -> None:
    """Fit the shipped priors again, from data/ and the public sweeps that `dvfsmodel data fetch` gets."""
    if unknown := set(parts or ()) - set(PARTS):
        raise typer.BadParameter(f"There is no part '{min(unknown)}'. Name one of {', '.join(PARTS)}.")
    try:
        for part in (part for part in PARTS if not parts or part in parts):
            for variant, prior in list(variants(part)):
                write(part, variant, prior)
            shipped_prior.cache_clear()
            print(f"Wrote {prior_file(part).parent}")
    except DvfsError as error:
        raise SystemExit(str(error)) from error


if __name__ == "__main__":
    typer.run(rebuild)
