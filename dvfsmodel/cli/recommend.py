"""`dvfsmodel recommend`."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dvfsmodel.cli.clock_options import parse_slowdown
from dvfsmodel.cli.display import MOST_DETAILED, longest, print_notes, print_table
from dvfsmodel.cli.flag_groups import with_flags
from dvfsmodel.cli.input_options import GpuOption, ModelOption, PlotOption, WholeProgramOption, input_keywords
from dvfsmodel.cli.output import ForceOption, Format, Record, note, print_records
from dvfsmodel.drafts import check_replaceable
from dvfsmodel.errors import DvfsError

if TYPE_CHECKING:
    from dvfsmodel.answers.subjects import Subject
    from dvfsmodel.catalogue.gpu import Gpu


class Knob(StrEnum):
    clocks = "clocks"
    power_limit = "power-limit"


class Objective(StrEnum):
    energy = "energy"
    edp = "edp"
    time = "time"


class Form(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    slurm = "slurm"
    smi = "nvidia-smi"


@with_flags(input_keywords)
def recommend(
    inputs: dict[str, Any],
    objective: Annotated[
        Objective, typer.Option(help="What to minimise: energy, energy-delay product or time.")
    ] = Objective.energy,
    max_slowdown: Annotated[
        str | None,
        typer.Option(
            metavar="5%",
            help="The most slowdown to allow, against the input's own setting, else the GPU's default.",
        ),
    ] = None,
    power_cap: Annotated[
        float | None, typer.Option(metavar="W", help="The most that the GPU may draw.")
    ] = None,
    knob: Annotated[
        Knob, typer.Option(help="What to set: the clocks, or a limit for nvidia-smi -pl.")
    ] = Knob.clocks,
    whole_program: WholeProgramOption = False,
    static_power: Annotated[
        float, typer.Option(metavar="W", help="Add the power that the rest of the node draws.")
    ] = 0.0,
    host_time: Annotated[
        float, typer.Option(metavar="S", help="Add seconds of host work that no GPU clock changes.")
    ] = 0.0,
    pareto: Annotated[
        bool, typer.Option("--pareto", help="Print the Pareto front of time and energy.")
    ] = False,
    gpu: GpuOption = None,
    model: ModelOption = None,
    plot: PlotOption = None,
    force: ForceOption = False,
    form: Annotated[
        Form,
        typer.Option("--format", help="slurm and nvidia-smi print how to apply one setting for all kernels."),
    ] = Form.table,
) -> None:
    """The clocks or the power limit that save the most energy, within your limits. Nothing is applied.

    Example: dvfsmodel recommend examples/saxpy.cu --gpu v100 --max-slowdown 5%
    """
    from dvfsmodel.answers.next_run import advice
    from dvfsmodel.answers.recommendations import pareto_fronts, recommendations
    from dvfsmodel.answers.subjects import find_subjects
    from dvfsmodel.curves.choice import Goal

    goal = Goal.of(objective.value, parse_slowdown(max_slowdown), power_cap, static_power, host_time)
    if plot:
        check_replaceable(plot, "recommend", force)
    as_commands = form in (Form.slurm, Form.smi)
    subjects = find_subjects(gpu=gpu, model=model, **inputs)
    if as_commands and (pareto or len({subject.model.gpu.name for subject in subjects}) > 1):
        raise DvfsError(
            f"--format {form} prints one setting for one GPU. Leave out --pareto, and name one --gpu."
        )

    answer = pareto_fronts if pareto else recommendations
    as_one = whole_program or as_commands
    records = [
        record
        for subject in subjects
        for record in answer(subject, goal, knob.value, as_one or (form is Form.table and subject.is_program))
    ]
    print_notes(profile for subject in subjects for profile in subject.profiles)
    if as_commands:
        _print_commands(records, subjects[0].model.gpu, form, knob)
    elif form is Form.table:
        wholes = (record for record in records if "gpu_time_ms" in record)
        programs = zip((each for each in subjects if as_one or each.is_program), wholes, strict=False)
        detailed = [] if pareto else [pair for pair in programs if pair[0].is_program][:MOST_DETAILED]
        parts = [row for subject, whole in detailed for row in _parts(subject, whole, knob)]
        heading = "The kernels that take the most time, at that setting:"
        print_table(records, parts, heading, with_intervals=not pareto, with_limits=knob is Knob.power_limit)
    else:
        print_records(records, Format(form.value))
    for subject in subjects[:MOST_DETAILED]:
        for text in advice(subject, goal, knob.value, as_one or subject.is_program):
            note(text)
    if not static_power:
        note("Energy is the GPU's alone: --static-power W adds the rest of the node.")
    if plot:
        from dvfsmodel.plots.answers import recommendation_figure
        from dvfsmodel.plots.figures import save_figure

        figure = recommendation_figure(subjects, goal, as_one)
        save_figure(figure, plot, "recommend", force)
    if not all(record.get("limits_met", True) for record in records):
        raise typer.Exit(1)


def _parts(subject: "Subject", whole: Record, knob: Knob) -> list[Record]:
    from dvfsmodel.answers.predictions import kernel_predictions
    from dvfsmodel.curves.choice import Setting

    limit_w = whole["power_limit_w"] if knob is Knob.power_limit else None
    return longest(kernel_predictions(subject, [Setting(whole["core_mhz"], whole["mem_mhz"], limit_w)]))


def _print_commands(records: Sequence[Record], gpu: "Gpu", form: Form, knob: Knob) -> None:
    """Of a program's several GPUs, the one that needs the highest setting decides."""
    from dvfsmodel.catalogue.gpu import ClockPair
    from dvfsmodel.catalogue.lookup import nearest_clocks
    from dvfsmodel.device.commands import slurm_commands, smi_commands

    if not all(record["limits_met"] for record in records):
        return  # a script would apply whatever is printed
    record = max(records, key=lambda each: (each["power_limit_w"] or 0, each["core_mhz"], each["mem_mhz"]))
    words = slurm_commands if form is Form.slurm else smi_commands
    if knob is Knob.power_limit:
        commands = words(gpu, power_limit_w=record["power_limit_w"])
    else:  # the input's own clock may be one that was observed, and that cannot be set
        nearest = nearest_clocks(record["core_mhz"], gpu.core_clocks_mhz)
        core_mhz = record["core_mhz"] if record["core_mhz"] in nearest else nearest[-1]
        commands = words(gpu, ClockPair(core_mhz, record["mem_mhz"]))
    print(*commands.lines, sep="\n")
    saving = "" if record["energy_saving"] is None else f", energy saving {record['energy_saving']:+z.1%}"
    note(f"On the {gpu.name}: slowdown {record['slowdown']:+z.1%}{saving} ({record['basis']}).")
    for text in commands.notes:
        note(text)
