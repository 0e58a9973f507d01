"""`dvfsmodel predict`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dvfsmodel.cli.clock_options import parse_clocks, parse_watts
from dvfsmodel.cli.display import print_notes, print_table, with_longest
from dvfsmodel.cli.flag_groups import with_flags
from dvfsmodel.cli.input_options import GpuOption, ModelOption, PlotOption, WholeProgramOption, input_keywords
from dvfsmodel.cli.output import ForceOption, Format, FormatOption, Record, note, print_records
from dvfsmodel.drafts import check_replaceable
from dvfsmodel.tables.names import short_name

if TYPE_CHECKING:
    from dvfsmodel.answers.subjects import Subject
    from dvfsmodel.curves.choice import Setting

_CLOCKS = "MHZ[,MHZ…]"


@with_flags(input_keywords)
def predict(
    inputs: dict[str, Any],
    core: Annotated[
        str | None,
        typer.Option(metavar=_CLOCKS, help="Core clocks. Default: the input's own, else the GPU's."),
    ] = None,
    mem: Annotated[
        str | None, typer.Option(metavar=_CLOCKS, help="Memory clocks. Default: likewise.")
    ] = None,
    power_limit: Annotated[
        str | None,
        typer.Option(metavar="W[,W…]", help="Power limits, as nvidia-smi -pl sets them. Default: likewise."),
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
    answer = program_predictions if whole_program else kernel_predictions
    if form is Format.table:
        records = [
            row for subject in subjects for row in _table_rows(subject, asked.settings(), whole_program)
        ]
    else:
        records = [record for subject in subjects for record in answer(subject, asked.settings())]
    print_notes(profile for subject in subjects for profile in subject.profiles)
    print_table(records, with_limits=bool(power_limit)) if form is Format.table else print_records(
        records, form
    )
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


def _table_rows(subject: "Subject", settings: Sequence["Setting"], whole_program: bool) -> Sequence[Record]:
    """A program leads with the whole. Its kernels follow where only one setting was asked for."""
    from dvfsmodel.answers.predictions import kernel_predictions, program_predictions

    if not (whole_program or subject.is_program):
        return kernel_predictions(subject, settings)
    wholes = program_predictions(subject, settings)
    if not subject.is_program or (whole_program and len(settings) > 1):
        return wholes
    parts = (kernel_predictions(subject, [setting]) for setting in settings)
    return [row for whole, kernels in zip(wholes, parts, strict=True) for row in with_longest(whole, kernels)]
