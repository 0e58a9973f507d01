"""`dvfsmodel data`."""

from pathlib import Path
from typing import Annotated

import typer

from dvfsmodel.cli.command import Command
from dvfsmodel.cli.output import Format, FormatOption, note, print_records

app = typer.Typer(
    no_args_is_help=True, help="The public clock sweeps.\n\nExample: dvfsmodel data fetch wang-chu"
)


@app.command(cls=Command)
def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="SET", help="wang-chu, dso, a100-dcgm, a100-voltage or tidy. Default: all."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="DIR", help="Default: $DVFSMODEL_DATA, or the cache."),
    ] = None,
    mirror: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A server with OWNER/REPOSITORY/COMMIT/PATH, in place of GitHub."),
    ] = None,
    form: FormatOption = Format.table,
) -> None:
    """Download public clock sweeps from their pinned commits, check their hashes, and keep them.

    Example: dvfsmodel data fetch wang-chu dso -o public
    """
    from dvfsmodel.datasets import public

    wanted_sets = [
        (name, each)
        for name in names or (*public.data_sets(), public.TIDY)
        for each in (public.tidy_sources().values() if name == public.TIDY else [public.data_set(name)])
    ]
    records = []
    for name, wanted in wanted_sets:
        folder = (output or public.data_folder()) / name
        note(f"{wanted.name}: by {wanted.credit}, from {wanted.repository}")
        paths = (public.fetch_tidy if name == public.TIDY else public.fetch)(
            wanted, folder, mirror or public.GITHUB
        )
        records.append(
            {"set": wanted.name, "files": len(paths), "licence": wanted.licence, "folder": str(folder)}
        )
    print_records(records, form)
