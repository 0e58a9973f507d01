"""dvfsmodel collect"""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dvfsmodel.cli.clock_options import parse_clocks, parse_watts
from dvfsmodel.cli.device_options import DeviceOption
from dvfsmodel.cli.flag_groups import with_flags
from dvfsmodel.cli.launch_options import launch_keywords
from dvfsmodel.cli.output import Format, FormatOption, note, print_records
from dvfsmodel.device.options import Cache, Counts, Method
from dvfsmodel.errors import DvfsError

if TYPE_CHECKING:
    from dvfsmodel.collector.plan import Plan
    from dvfsmodel.collector.session import Collection
    from dvfsmodel.compiler.launch import LaunchRequest
    from dvfsmodel.device.local import LocalGpu


@with_flags(launch_keywords)
def collect(
    launch: dict[str, Any],
    context: typer.Context,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT",
            help="Source files, folders with a manifest, or -- and a program. Default: the synthetic suite.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="PATH",
            help="A .csv file, or a folder for it. Default: measurements.csv.",
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Discard the existing table and start again.")
    ] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Measure the small suite of about 40 kernels.")
    ] = False,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Measure at an even grid of supported clock pairs.")
    ] = False,
    core: Annotated[
        str | None, typer.Option(metavar="MHZ[,MHZ…]", help="Measure at these core clocks.")
    ] = None,
    mem: Annotated[
        str | None, typer.Option(metavar="MHZ[,MHZ…]", help="Measure at these memory clocks.")
    ] = None,
    power_limit: Annotated[
        str | None, typer.Option(metavar="W[,W…]", help="Measure under these power limits.")
    ] = None,
    erase_locks: Annotated[
        bool, typer.Option("--erase-locks", help="Sweep even if that erases someone else's clock lock.")
    ] = False,
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run as this user. Default: sudo's caller.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and its duration.")] = False,
    gpu: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --dry-run: plan for this card.")
    ] = None,
    device: DeviceOption = 0,
    shard: Annotated[
        str | None,
        typer.Option(metavar="K/N", help="Measure every Nth kernel, starting at number K (from 0)."),
    ] = None,
    cache: Annotated[Cache, typer.Option(help="With cold, L2 is flushed before each launch.")] = Cache.warm,
    energy: Annotated[bool, typer.Option(help="Measure power, at 0.3 s a row.")] = True,
    counts: Annotated[
        Counts,
        typer.Option(
            help="Take counts from Nsight Compute (all, or the quick few), from the source, or not at all."
        ),
    ] = Counts.all,
    timeout: Annotated[
        float,
        typer.Option(min=0.01, max=3600, metavar="S", help="A launch that takes longer counts as hung."),
    ] = Method.timeout_s,
    share_gpu: Annotated[
        bool, typer.Option("--share-gpu", help="Go on while another process is on the GPU.")
    ] = False,
    form: FormatOption = Format.table,
) -> None:
    """Measure kernels or a program on this machine's GPU, and write the table that `train` learns from.

    Settings change only with --sweep, --core, --mem or --power-limit, and always come back. The same command
    resumes.

    Example: dvfsmodel collect --quick -o quick.csv
    """
    from dvfsmodel.catalogue.lookup import get_gpu
    from dvfsmodel.collector.inputs import kernels_to_collect
    from dvfsmodel.collector.plan import Plan, parse_shard, plan_settings
    from dvfsmodel.device.local import local_gpu, local_gpus, runnable_gpu
    from dvfsmodel.device.user import become_caller

    program: list[str] = context.obj or []
    if program and (inputs or quick or shard or any(launch.values())):
        raise DvfsError(
            "A program is measured as a whole. Leave out the files, launch flags, --quick and --shard."
        )
    if gpu and not dry_run:
        raise DvfsError("--gpu only plans, with --dry-run. Choose a GPU of this machine with --device.")
    asked = parse_clocks(core, "core"), parse_clocks(mem, "mem"), parse_watts(power_limit, "--power-limit")
    own_shard = None if shard is None else parse_shard(shard)
    become_caller(user)
    if dry_run and not gpu and not local_gpus():
        raise DvfsError("No NVIDIA GPU is visible on this machine. Name the card to plan for with --gpu.")
    local = None if gpu else (local_gpu if program or dry_run else runnable_gpu)(device)
    target = local.gpu if local else get_gpu(gpu or "")
    plan = Plan(
        settings=plan_settings(local or target, *asked, sweep=sweep),
        method=Method(cache=cache, energy=energy, counts=counts, timeout_s=timeout),
        output=output or Path("measurements" if own_shard else "measurements.csv"),
        shard=own_shard,
        share_gpu=share_gpu,
        force=force,
        erase_locks=erase_locks,
    )
    requests = (
        [] if program else plan.own_share(kernels_to_collect(inputs or [], launch, target, quick=quick))
    )
    if dry_run or local is None:
        _print_plan(plan, local, target.title, len(requests), program, form)
    else:
        done = _run(plan, local, requests, program)
        summary = {"rows": done.rows, "new_rows": done.new_rows, "failures": done.failures}
        print_records([{"path": str(done.path), "gpu": target.name} | summary], form)


def _print_plan(
    plan: "Plan", local: "LocalGpu | None", title: str, kernels: int, program: Sequence[str], form: Format
) -> None:
    from dvfsmodel.device.control import likely_obstacle

    work = {"runs": 1} if program else {"kernels": kernels}
    print_records([setting._asdict() | work for setting in plan.settings], form)
    duration = f"about {timedelta(seconds=round(plan.duration_s(kernels)))} (h:mm:ss)"
    runs = f"{len(plan.settings)} run{'s' * (len(plan.settings) > 1)} of the program"
    note(f"This would write {plan.table_path} on the {title}, in {runs if program else duration}.")
    if local and plan.changes_settings and (obstacle := likely_obstacle(local)):
        note(obstacle)


def _run(
    plan: "Plan", local: "LocalGpu", requests: Sequence["LaunchRequest"], program: Sequence[str]
) -> "Collection":
    from dvfsmodel.cli.collect_progress import progress_bar
    from dvfsmodel.collector.kernels import collect_kernels, failures_path
    from dvfsmodel.collector.program import collect_program

    if program:
        done = collect_program(plan, local, program)
    else:
        with progress_bar() as on_progress:
            done = collect_kernels(plan, local, requests, on_progress)
    if done.failures:
        note(f"{done.failures} failed, as listed in {failures_path(done.path)}.")
        if not done.rows:
            raise DvfsError("No kernel could be measured, for the reasons above.")
    elif not done.new_rows:
        note(
            f"{done.path} has all of these rows already. To measure them again, pass another -o, or --force."
        )
    return done
