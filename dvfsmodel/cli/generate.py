"""`dvfsmodel generate`."""

from pathlib import Path
from typing import Annotated

import typer

from dvfsmodel.cli.output import ForceOption, Format, FormatOption, note, print_records


def generate(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="The folder for the .cu files and manifest.")
    ] = Path("suite"),
    gpu: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The card to size for: else the local one, or h100."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="About 40 kernels: a few of each family.")] = False,
    mix: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS=WEIGHT,...",
            help="Write one kernel. Classes: fp32, fp64, fp16, integer, special, tensor, shuffle, math, "
            "shared, l1, l2, dram, shared_store, l2_store, dram_store, shared_atomic, global_atomic.",
        ),
    ] = None,
    knobs: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KNOB=VALUE,...",
            help="For --mix: occupancy, ilp, writes, width, stride, gather, dependent_loads, bank_conflicts, "
            "divergence, barriers, block, waves, time_us and the others in docs/generator.md.",
        ),
    ] = None,
    suite: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own suite, in TOML.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed draws other kernels.")] = 0,
    force: ForceOption = False,
    form: FormatOption = Format.table,
) -> None:
    """Write synthetic kernels with controlled instruction mixes, for `collect` to measure.

    Example: dvfsmodel generate --mix fp32=8,dram=1 --set occupancy=0.5 -o one_mix
    """
    from dvfsmodel.generator.request import chosen_families, chosen_gpu
    from dvfsmodel.generator.suite import plan_record, plan_suite, write_plans

    card = chosen_gpu(gpu)
    plans = plan_suite(chosen_families(mix, knobs or [], suite), card, quick=quick, seed=seed)
    write_plans(output, plans, force=force)
    print_records([plan_record(plan) for plan in plans], form)
    kernels = "1 kernel" if len(plans) == 1 else f"{len(plans)} kernels"
    note(f"Wrote {kernels} for the {card.name} to {output}. To measure: dvfsmodel collect {output}")
