"""`dvfsmodel study`."""

from pathlib import Path
from typing import Annotated

import typer

from dvfsmodel.cli.device_options import DeviceOption
from dvfsmodel.cli.input_options import PlotOption
from dvfsmodel.cli.output import ForceOption, Format, FormatOption, print_records


def study(
    name: Annotated[str, typer.Argument(metavar="NAME", help="bandwidth, reduction or timers.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="GPU|FILE", help="Run nothing: show our h100 or h200 results, or a file of -o."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Save the measurements as CSV.")
    ] = None,
    plot: PlotOption = None,
    entry: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For bandwidth: save the card's catalogue entry.")
    ] = None,
    force: ForceOption = False,
    device: DeviceOption = 0,
    form: FormatOption = Format.table,
) -> None:
    """Measure a GPU's memory levels, five sum kernels, or the timers themselves. Changes no setting.

    `bandwidth` adds the card to your catalogue if it is not there.

    Example: dvfsmodel study bandwidth --from h100 --plot bandwidth.png
    """
    from dvfsmodel.studies.study import report_study

    records, summary = report_study(
        name, source=source, device=device, output=output, plot=plot, entry=entry, force=force
    )
    print_records(records, form, summary)
