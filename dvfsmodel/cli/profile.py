"""`dvfsmodel profile`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dvfsmodel.cli.display import print_notes
from dvfsmodel.cli.flag_groups import with_flags
from dvfsmodel.cli.input_options import GpuOption, input_keywords
from dvfsmodel.cli.output import Format, FormatOption, note, print_records, printable
from dvfsmodel.tables.names import short_name

if TYPE_CHECKING:
    from dvfsmodel.profiles.profile import Profile

KERNELS_SIDE_BY_SIDE = 4
OVERVIEW = (
    "gpu",
    "core_mhz",
    "mem_mhz",
    "time_ms",
    "launches",
    "warp_instructions",
    "dram_bytes",
    "fp32_flops",
)


@with_flags(input_keywords)
def profile(
    inputs: dict[str, Any],
    gpu: GpuOption = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Also write a measurements table.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that cannot be made again.")] = False,
    form: FormatOption = Format.table,
) -> None:
    """What is known of each kernel: its counts, and what limits it.

    Example: dvfsmodel profile examples/matmul.cu --gpu v100 --arg n=1024
    """
    from dvfsmodel.answers.explanations import check_table_path, profile_records, save_profiles
    from dvfsmodel.inputs.gather import profile as read

    if output:
        check_table_path(output, inputs["inputs"], force)
    profiles = read(gpu=gpu, **inputs)
    print_notes(profiles)
    if output:
        save_profiles(profiles, output, force)
        note(f"Wrote {output}.")
    if form is not Format.table:
        print_records(profile_records(profiles), form)
    elif len(profiles) <= KERNELS_SIDE_BY_SIDE:
        _print_in_full(profiles)
    else:
        _print_overview(profiles)


def _print_in_full(profiles: Sequence["Profile"]) -> None:
    from dvfsmodel.answers.explanations import limits_of
    from dvfsmodel.tables.records import EMULATION_COLUMNS, to_record

    records = [to_record(each) for each in profiles]
    # Trailing spaces keep apart the columns of two launches of one kernel.
    titles = [short_name(each.kernel) + " " * index for index, each in enumerate(profiles)]
    hidden = {"kernel", "notes", "synthetic", *EMULATION_COLUMNS}
    rows = [
        {"": field} | {title: record[field] for title, record in zip(titles, records, strict=True)}
        for field in records[0]
        if field not in hidden and any(record[field] is not None for record in records)
    ]
    print_records(rows, Format.table)
    print()
    for each, limit in zip(profiles, limits_of(profiles), strict=True):
        print(printable(f"{short_name(each.kernel)}: {limit}"))


def _print_overview(profiles: Sequence["Profile"]) -> None:
    from dvfsmodel.answers.explanations import limits_of

    rows = [
        {"kernel": short_name(each.kernel)}
        | {field: getattr(each, field) for field in OVERVIEW}
        | {"limited_by": limit.limited_by}
        for each, limit in zip(profiles, limits_of(profiles), strict=True)
    ]
    print_records(rows, Format.table)
    note("--kernel NAME shows one kernel in full, and --format csv every field of all.")
