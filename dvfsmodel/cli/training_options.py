"""The options that `train` and `evaluate` share."""

from pathlib import Path
from typing import Annotated

import typer

DataArgument = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="DATA",
        help="Tables or folders of shards. Default: what collect last wrote, else the shipped H100 data.",
    ),
]
AlgoOption = Annotated[str, typer.Option(metavar="gbdt|svr", help="The learner on top of the physics.")]
DataGpuOption = Annotated[str | None, typer.Option(metavar="NAME", help="The data's GPU; any name will do.")]
SyntheticOption = Annotated[
    str,
    typer.Option(
        metavar="mixed|only|pretrain",
        help="Train on synthetic kernels together with the real ones, alone, or first.",
    ),
]
SeedOption = Annotated[
    int, typer.Option(metavar="N", min=0, max=2**31 - 1, help="The same data and seed give the same result.")
]
