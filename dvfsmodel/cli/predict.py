"""`dvfsmodel predict`."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dvfsmodel.cli.clock_options import CoreOption, MemOption, parse_clocks, parse_watts
from dvfsmodel.cli.display import MOST_DETAILED, longest, print_notes, print_table
from dvfsmodel.cli.flag_groups import with_flags
from dvfsmodel.cli.input_options import GpuOption, ModelOption, PlotOption, WholeProgramOption, input_keywords
from dvfsmodel.cli.output import ForceOption, Format, FormatOption, Record, note, print_records
from dvfsmodel.drafts import check_replaceable
from dvfsmodel.tables.names import short_name

if TYPE_CHECKING:
    from dvfsmodel.answers.subjects import Subject
    from dvfsmodel.curves.choice import Setting


@with_flags(input_keywords)
def predict(
    inputs: dict[str, Any],
    core: CoreOption = None,
    mem: MemOption = None,
    power_limit: Annotated[
        str | None,
        typer.Option(
            metavar="W[,W…]",
            help="Power limits, as nvidia-smi -pl sets them. Default: the input's own, else the GPU's.",
        ),
    ] = None,
    whole_program: WholeProgramOption = False,
    gpu: GpuOption = None,
    model: ModelOption = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Also name the clock pair most worth measuring next.")
    ] = False,
    plot: PlotOption = None,
    force: ForceOption = False,
    form: FormatOption = Format.table,
) -> None:
    """Time, power and energy at any clocks and power limit.

    Example: dvfsmodel predict examples/saxpy.cu --core 900,1200 --mem 877
    """
    from dvfsmodel.answers.predictions import Asked, kernel_predictions, program_predictions
    from dvfsmodel.answers.subjects import find_subjects

    asked = Asked(
        parse_clocks(core, "core"), parse_clocks(mem, "mem"), parse_watts(power_limit, "--power-limit")
    )
    if plot:
        check_replaceable(plot, "predict", force)
    subjects = find_subjects(gpu=gpu, model=model, mem_mhz=asked.mems_mhz, **inputs)
    print_notes(profile for subject in subjects for profile in subject.profiles)
    if form is Format.table:
        _print_table(subjects, asked.settings(), whole_program)
    else:
        answer = program_predictions if whole_program else kernel_predictions
        print_records([record for subject in subjects for record in answer(subject, asked.settings())], form)
    if any(
        (each.is_program or whole_program) and not each.timeline and len(each.profiles) > 1
        for each in subjects
    ):
        note("The input has no timeline, so the time between its kernels is not included.")
    if suggest:
        for curve in (curve for subject in subjects for curve in subject.curves):
            pair = curve.next_clocks()
            note(f"{short_name(curve.kernel)}: measure next at {pair.core_mhz:g}/{pair.mem_mhz:g} MHz.")
    if plot:
        from dvfsmodel.plots.answers import prediction_figure
        from dvfsmodel.plots.figures import save_figure

        save_figure(prediction_figure(subjects, asked, whole_program), plot, "predict", force)


def _print_table(subjects: Sequence["Subject"], settings: Sequence["Setting"], whole_program: bool) -> None:
    """A program leads with the whole, and its longest kernels follow."""
    from dvfsmodel.answers.predictions import kernel_predictions, program_predictions

    records: list[Record] = []
    for subject in subjects:
        answer = program_predictions if whole_program or subject.is_program else kernel_predictions
        records += answer(subject, settings)
    programs = [] if whole_program and len(settings) > 1 else [each for each in subjects if each.is_program]
    parts = (
        longest(kernel_predictions(each, [setting]))
        for each in programs[:MOST_DETAILED]
        for setting in settings
    )
    print_table(records, list(chain(*parts)), with_limits=any(each.power_limit_w for each in settings))
