"""`dvfsmodel profile`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dvfsmodel.cli.clock_options import CoreOption, MemOption, parse_clocks
from dvfsmodel.cli.display import print_notes
from dvfsmodel.cli.flag_groups import with_flags
from dvfsmodel.cli.input_options import GpuOption, PlotOption, input_keywords
from dvfsmodel.cli.output import ForceOption, Format, FormatOption, note, print_records
from dvfsmodel.drafts import check_replaceable


@with_flags(input_keywords)
def profile(
    inputs: dict[str, Any],
    gpu: GpuOption = None,
    core: CoreOption = None,
    mem: MemOption = None,
    counts: Annotated[bool, typer.Option("--counts", help="Also list the raw counts.")] = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Also write a measurements table.")
    ] = None,
    plot: PlotOption = None,
    force: ForceOption = False,
    form: FormatOption = Format.table,
) -> None:
    """How fast each kernel is, what limits it, and what each fix would save. --plot draws the roofline.

    Example: dvfsmodel profile examples/matmul.cu --gpu v100 --arg n=1024
    """
    from dvfsmodel.answers.explanations import analysed_twins, clock_pairs, profile_records
    from dvfsmodel.answers.overview import overview
    from dvfsmodel.answers.saving import check_table_path, save_profiles
    from dvfsmodel.cli.explanation_display import print_counts, print_overview
    from dvfsmodel.inputs.gather import profile as read

    mems_mhz = parse_clocks(mem, "mem")
    pairs = clock_pairs(parse_clocks(core, "core"), mems_mhz)
    if output:
        check_table_path(output, inputs["inputs"], force)
    if plot:
        check_replaceable(plot, "profile", force)
    profiles = read(gpu=gpu, mem_mhz=mems_mhz, **inputs)
    print_notes(profiles)
    if output:
        save_profiles(profiles, output, force)
        note(f"Wrote {output}.")
    twins = analysed_twins(profiles, **inputs)
    shown = overview(profiles, pairs, twins) if plot or form is Format.table else None
    if shown and form is Format.table:
        print_overview(shown)
        if counts:
            print_counts([each.profile for each, *_ in shown.kernels])
    else:
        print_records(profile_records(profiles, pairs, twins), form)
    if shown and plot:
        from dvfsmodel.plots.figures import save_figure
        from dvfsmodel.plots.roofline import roofline_figure

        save_figure(roofline_figure(shown.kernels), plot, "profile", force)
