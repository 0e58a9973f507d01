"""`dvfsmodel train`."""

from pathlib import Path
from typing import Annotated

import typer

from dvfsmodel.cli.output import ForceOption, Format, FormatOption, note, print_records
from dvfsmodel.cli.training_options import (
    AlgoOption,
    DataArgument,
    DataGpuOption,
    SeedOption,
    SyntheticOption,
)

OutputOption = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="DIR", help="Where to write it. Default: model.")
]


def train(
    data: DataArgument = None,
    algo: AlgoOption = "gbdt",
    gpu: DataGpuOption = None,
    synthetic: SyntheticOption = "mixed",
    seed: SeedOption = 0,
    output: OutputOption = None,
    force: ForceOption = False,
    form: FormatOption = Format.table,
) -> None:
    """Fit the model to your own measurements of one GPU or several.

    Example: dvfsmodel train sweep.csv --algo gbdt -o my-model
    """
    from dvfsmodel.model.settings import Settings
    from dvfsmodel.training.data import load_cards
    from dvfsmodel.training.train import check_replaces_nothing, train_cards

    settings, folder = Settings(algo=algo, seed=seed, synthetic=synthetic), output or Path("model")
    cards = load_cards(data or (), gpu)
    if not force:
        check_replaces_nothing(folder, cards, was_asked_for=bool(data and output))
    model = train_cards(cards, settings)
    model.save(folder, force=force)
    models = model, *model.other_cards
    errors = dict.fromkeys(name for each in models for name in each.provenance["cross_validated_error"])
    records = [
        {"gpu": each.gpu.name, "algo": algo}
        | {name: each.provenance[name] for name in ("kernels", "rows")}
        | errors
        | each.provenance["cross_validated_error"]
        for each in models
    ]
    print_records(records, form)
    for name in (each.gpu.name for each in models if "core" in each.response.carried_over):
        note(f"The {name} was timed at one core clock, so its response is carried over from other GPUs.")
    note(f"Wrote {folder}. Use it with: dvfsmodel predict INPUT --model {folder}")
