"""dvfsmodel collect"""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dvfsmodel.cli.clock_options import parse_clocks
from dvfsmodel.cli.device_options import DeviceOption
from dvfsmodel.cli.flag_groups import with_flags
from dvfsmodel.cli.launch_options import launch_keywords
from dvfsmodel.cli.output import Format, FormatOption, note, print_records
from dvfsmodel.device.options import AS_FOUND, Cache, Counts, Method
from dvfsmodel.errors import DvfsError

if TYPE_CHECKING:
    from dvfsmodel.collector.collect import OnProgress
    from dvfsmodel.collector.plan import Plan


def _clock_option(*names: str, **more: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Changing clocks (needs root)", show_default=False, **more)


@with_flags(launch_keywords)
def collect(
    launch: dict[str, Any],
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(help="Source files, or folders with a manifest. Default: the synthetic suite."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="A .csv file, or a folder for it. Default: measurements.csv."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="The small suite of about 40 kernels.")] = False,
    sweep: Annotated[bool, _clock_option("--sweep", help="An even grid of supported clock pairs.")] = False,
    core: Annotated[str | None, _clock_option(metavar="MHZ[,MHZ…]", help="These core clocks.")] = None,
    mem: Annotated[str | None, _clock_option(metavar="MHZ[,MHZ…]", help="These memory clocks.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan and its duration.")] = False,
    device: DeviceOption = 0,
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="Every Nth kernel from K (from 0).")
    ] = None,
    cache: Annotated[Cache, typer.Option(help="cold flushes L2 before each launch.")] = Cache.warm,
    energy: Annotated[bool, typer.Option(help="Measure power, at 0.3 s a row.")] = True,
    counts: Annotated[
        Counts,
        typer.Option(help="Counters from Nsight Compute (all, quick), counts from the source, or none."),
    ] = Counts.all,
    timeout: Annotated[
        float, typer.Option(min=0.01, max=3600, help="Seconds after which a launch counts as hung.")
    ] = Method.timeout_s,
    share_gpu: Annotated[
        bool, typer.Option("--share-gpu", help="Go on while another process is on the GPU.")
    ] = False,
    form: FormatOption = Format.table,
) -> None:
    """Measure kernels on this machine's GPU, and write the table that `train` learns from.

    Clocks change only with --sweep, --core or --mem, and always come back. The same command resumes.

    Example: dvfsmodel collect --quick -o quick.csv
    """
    from dvfsmodel.collector.inputs import kernels_to_collect
    from dvfsmodel.collector.plan import Plan, parse_shard, plan_clocks
    from dvfsmodel.device.local import runnable_gpu

    cores, mems = parse_clocks(core, "core"), parse_clocks(mem, "mem")
    own_shard = None if shard is None else parse_shard(shard)
    local = runnable_gpu(device)
    plan = Plan(
        local=local,
        clocks=plan_clocks(local, sweep=sweep, cores=cores, mems=mems),
        requests=kernels_to_collect(inputs or [], launch, local.gpu, quick=quick),
        method=Method(cache=cache, energy=energy, counts=counts, timeout_s=timeout),
        output=output or Path("measurements" if own_shard else "measurements.csv"),
        shard=own_shard,
        share_gpu=share_gpu,
    )
    if dry_run:
        _print_plan(plan, form)
    else:
        _run(plan, form)


def _print_plan(plan: "Plan", form: Format) -> None:
    from dvfsmodel.device.control import likely_obstacle

    kernels = len(plan.own_requests)
    print_records([request._asdict() | {"kernels": kernels} for request in plan.clocks], form)
    duration = timedelta(seconds=round(plan.duration_s))
    note(f"This would write {plan.table_path} on the {plan.local.name}, in about {duration} (h:mm:ss).")
    if plan.clocks != [AS_FOUND] and (obstacle := likely_obstacle(plan.local)):
        note(obstacle)


def _run(plan: "Plan", form: Format) -> None:
    from dvfsmodel.collector.collect import collect, failures_path

    if plan.clocks == [AS_FOUND]:
        note("Measuring at the clocks as found. To learn how time moves with them, add --sweep (needs root).")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with _progress_bar() as on_progress:
        done = collect(plan, on_progress)
    if done.failures:
        note(f"{len(done.failures)} failed, as listed in {failures_path(done.path)}.")
        if not done.rows:
            raise DvfsError("No kernel could be measured, for the reasons above.")
    summary = {"rows": done.rows, "new_rows": done.new_rows, "failures": len(done.failures)}
    print_records([{"path": str(done.path), "gpu": plan.local.gpu.name} | summary], form)


@contextmanager
def _progress_bar() -> Iterator["OnProgress"]:
    """A bar on a terminal; in a batch job's log, a line for each new activity."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(
        console=console, transient=True, speed_estimate_period=600, disable=not console.is_terminal
    )
    task = bar.add_task("")

    def show(activity: str, done_s: float, left_s: float) -> None:
        if bar.disable and activity != bar.tasks[0].description:
            note(f"{activity}; about {timedelta(seconds=round(left_s))} left.")
        bar.update(task, description=activity, completed=done_s, total=done_s + left_s)

    with bar:
        for handler in logging.root.handlers:
            if type(handler) is logging.StreamHandler:
                handler.setStream(sys.stderr)  # which now prints above the bar
        yield show
