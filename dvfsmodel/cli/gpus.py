"""`dvfsmodel gpus`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dvfsmodel.cli.output import Format, FormatOption, note, print_records


def gpus(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="List only these cards."),
    ] = None,
    add: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Add your own card, from `nvidia-smi -q -x` or a TOML entry."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace your earlier entry of that name.")] = False,
    form: FormatOption = Format.table,
) -> None:
    """The known GPUs, and what each one's model rests on.

    Example: dvfsmodel gpus "RTX 4090" --format json
    """
    from dvfsmodel.answers.cards import add_gpus, gpu_records

    added = add_gpus(add, force) if add else {}
    for path, gpu in added.items():
        note(f"Wrote {path}.")
        if gpu.guessed:
            note(f"{gpu.sources.get('guessed', '')}. Correct them there, and take them out of `guessed`.")
    records = gpu_records(names or [gpu.name for gpu in added.values()])
    print_records(records, form, [_row(record) for record in records])


def _row(record: dict[str, Any]) -> dict[str, Any]:
    limits = "{min_power_limit_w:g} to {max_power_limit_w:g}" if record["min_power_limit_w"] else ""
    return {
        "gpu": record["gpu"],
        "card": record["title"],
        "core MHz": "{min_core_mhz:g} to {max_core_mhz:g}".format(**record),
        "memory MHz": f"{record['default_mem_mhz']:g}",
        "limit W": limits.format(**record),
        "measured": record["measured"],
    }
