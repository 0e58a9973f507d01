"""`dvfsmodel evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dvfsmodel.cli.input_options import PlotOption
from dvfsmodel.cli.output import ForceOption, Format, FormatOption, print_records
from dvfsmodel.cli.training_options import (
    AlgoOption,
    DataArgument,
    DataGpuOption,
    SeedOption,
    SyntheticOption,
)
from dvfsmodel.drafts import check_replaceable

if TYPE_CHECKING:
    from pandas import DataFrame

ENERGY_COLUMNS = "^power_|regret_|saving_|limit_"


def evaluate(
    data: DataArgument = None,
    algo: AlgoOption = "gbdt",
    gpu: DataGpuOption = None,
    synthetic: SyntheticOption = "mixed",
    seed: SeedOption = 0,
    protocol: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="time, programs, levels, any-pair, timings, low-clocks, carried-over, ablation, energy, "
            "power-limits, absolute or counts. Default: whichever suit the data.",
        ),
    ] = None,
    retarget: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Predict these times of the same launches on another GPU."),
    ] = None,
    kernels: Annotated[
        str | None,
        typer.Option(metavar="A,B|@FILE", help="Report only these kernels; a file has one a line."),
    ] = None,
    base: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="CORE MEM", help="The pair whose row is the profile. Default: the GPU's own."),
    ] = None,
    summary: Annotated[bool, typer.Option("--summary", help="Print only one row for each method.")] = False,
    jobs: Annotated[
        int, typer.Option(metavar="N", help="How many folds to run at once; -1 is one on each core.")
    ] = -1,
    plot: PlotOption = None,
    force: ForceOption = False,
    form: FormatOption = Format.table,
) -> None:
    """Score the model beside its baselines, on kernels whose family it never saw. Errors are in percent.

    Example: dvfsmodel evaluate sweep.csv --algo svr
    """
    import pandas as pd

    from dvfsmodel.evaluation.evaluate import evaluate as score
    from dvfsmodel.evaluation.summary import summarise

    if plot:
        check_replaceable(plot, "evaluate", force)
    settings = {"algo": algo, "seed": seed, "synthetic": synthetic}
    scores = score(
        *data or (),
        gpu=gpu,
        protocol=protocol,
        retarget=retarget,
        kernels=_names(kernels),
        base=base,
        jobs=jobs,
        **settings,
    )
    cards = [of_card for _, of_card in scores.groupby("gpu", sort=False)]
    if form is not Format.table:
        summaries = (summarise(card).assign(gpu=card["gpu"].iloc[0]) for card in cards)
        print_records(_records(pd.concat(summaries) if summary else scores), form)
    else:
        for index, (title, table) in enumerate(_tables(cards, summary)):
            print(end=("\n" if index else "") + title)
            print_records(_records(table.round(2).rename(columns=_heading)), form)
    if plot:
        from dvfsmodel.plots.figures import save_scores_plot

        save_scores_plot(plot, _to_draw(scores), force)


def _tables(cards: list["DataFrame"], summary_only: bool) -> Iterator[tuple[str, "DataFrame"]]:
    """Each with a title, where there are several cards to tell apart."""
    from dvfsmodel.evaluation.summary import summarise

    for scores in (card.dropna(axis="columns", how="all") for card in cards):
        title = f"{scores['gpu'].iloc[0]}\n" if len(cards) > 1 else ""
        tables = [] if summary_only else [_by_kernel(scores)]
        yield from ((title, table) for table in tables + _by_subject(summarise(scores)))


def _names(kernels: str | None) -> list[str] | None:
    if kernels and kernels.startswith("@"):
        return list(filter(None, Path(kernels[1:]).read_text(encoding="utf-8").splitlines()))
    return kernels.split(",") if kernels else None


def _headline(scores: "DataFrame") -> str:
    return str(scores.select_dtypes("number").columns[0])


def _to_draw(scores: "DataFrame") -> "DataFrame":
    """Beside the paper where it was scored, since the other baselines would swamp that comparison."""
    if (scores["method"] == "paper GBDT").any():
        scores = scores[scores["method"].isin([scores["method"].iloc[0], "paper GBDT"])]
    return scores.assign(mape_percent=scores[_headline(scores)]).dropna(subset="mape_percent")


def _by_kernel(scores: "DataFrame") -> "DataFrame":
    """A column for each method, or for each figure where there is one method."""
    if scores["method"].nunique() == 1:
        return scores.drop(columns=["gpu", "method"])
    return scores.pivot_table(_headline(scores), "kernel", "method", sort=False).reset_index()


def _by_subject(summary: "DataFrame") -> list["DataFrame"]:
    """Time and energy apart, each with the methods that have figures for it."""
    figures = summary.set_index("method")
    energy = figures.filter(regex=ENERGY_COLUMNS)
    parts = figures.drop(columns=energy.columns), energy
    return [
        part.dropna(subset=part.columns.drop("kernels", errors="ignore"), how="all").reset_index()
        for part in parts
        if len(part.columns)
    ]


def _heading(column: str) -> str:
    return column.replace("_percent", "_%")


def _records(table: "DataFrame") -> Any:
    return table.to_dict("records")
