"""The inputs of predict, recommend and profile, and the flags that say how to read them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dvfsmodel.cli.clock_options import parse_pair
from dvfsmodel.cli.flag_groups import with_flags
from dvfsmodel.cli.launch_options import launch_keywords


def _checked_plot_path(path: Path | None) -> Path | None:
    """Before the work, so that a slip does not waste it."""
    if path:
        from dvfsmodel.plots.figures import check_plot_path

        check_plot_path(path)
    return path


GpuOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The GPU to answer for: see `dvfsmodel gpus`.")
]
ModelOption = Annotated[str | None, typer.Option(metavar="DIR", help="Use a model that `train` wrote.")]
PlotOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", callback=_checked_plot_path, help="Also draw it, to PNG, SVG or PDF."),
]
WholeProgramOption = Annotated[
    bool, typer.Option("--whole-program", help="Give one answer for all the kernels together.")
]


@with_flags(launch_keywords)
def input_keywords(
    launch: dict[str, Any],
    context: typer.Context,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT",
            help=".cu, .cuh or .ptx files, traces, profiler exports, logs, tables, or -- and a program.",
        ),
    ] = None,
    static: Annotated[
        bool,
        typer.Option("--static", help="Analyse without running, even with a GPU."),
    ] = False,
    counters: Annotated[
        bool,
        typer.Option("--counters", help="Also read Nsight Compute's counters of what runs."),
    ] = False,
    watch: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Sample whatever the GPU is running."),
    ] = None,
    measured_on: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The GPU that the input was measured on, if it does not say."),
    ] = None,
    measured_at: Annotated[
        str | None,
        typer.Option(
            metavar="CORE/MEM", help="The clocks in MHz that it was measured at, if it does not say."
        ),
    ] = None,
) -> dict[str, Any]:
    """The flags as keywords of `dvfsmodel.profile`."""
    return launch | {
        "inputs": inputs or [],
        "program": context.obj,
        "static": static,
        "counters": counters,
        "watch_s": watch,
        "measured_on": measured_on,
        "measured_at": parse_pair(measured_at),
    }
