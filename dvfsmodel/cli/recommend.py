"""`dvfsmodel recommend`."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dvfsmodel.cli.clock_options import parse_slowdown
from dvfsmodel.cli.display import print_notes, print_table, with_longest
from dvfsmodel.cli.flag_groups import with_flags
from dvfsmodel.cli.input_options import GpuOption, ModelOption, PlotOption, WholeProgramOption, input_keywords
from dvfsmodel.cli.output import ForceOption, Format, Record, note, print_records
from dvfsmodel.drafts import check_replaceable
from dvfsmodel.errors import DvfsError

if TYPE_CHECKING:
    from dvfsmodel.answers.subjects import Subject
    from dvfsmodel.catalogue.gpu import Gpu
    from dvfsmodel.curves.choice import Goal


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
        typer.Option(metavar="5%", help="Against the input's own setting, else the GPU's default."),
    ] = None,
    power_cap: Annotated[
        float | None, typer.Option(metavar="W", help="The most that the GPU may draw.")
    ] = None,
    knob: Annotated[
        Knob, typer.Option(help="What to set: the clocks, or a limit for nvidia-smi -pl.")
    ] = Knob.clocks,
    whole_program: WholeProgramOption = False,
    static_power: Annotated[float, typer.Option(metavar="W", help="The rest of the node's draw.")] = 0.0,
    host_time: Annotated[float, typer.Option(metavar="S", help="Time that no GPU clock changes.")] = 0.0,
    pareto: Annotated[
        bool, typer.Option("--pareto", help="Print the front of time against energy instead.")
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

    records: list[Record] = []
    as_ones = [whole_program or as_commands or (form is Form.table and each.is_program) for each in subjects]
    for subject, as_one in zip(subjects, as_ones, strict=True):
        answer = (pareto_fronts if pareto else recommendations)(subject, goal, knob.value, as_one)
        leads = form is Form.table and subject.is_program and not pareto
        records += _with_kernels(subject, answer[0], goal, knob, whole_program) if leads else answer
    print_notes(profile for subject in subjects for profile in subject.profiles)
    if as_commands:
        _print_commands(records, subjects[0].model.gpu, form, knob)
    elif form is Form.table:
        print_table(records, with_intervals=not pareto, with_limits=knob is Knob.power_limit)
        if any(as_ones) and not whole_program and not pareto:
            print(
                "The first row is the setting to apply. Under it is what each kernel would choose by itself."
            )
    else:
        print_records(records, Format(form.value))
    for subject, as_one in zip(subjects, as_ones, strict=True):
        for text in advice(subject, goal, knob.value, as_one or subject.is_program):
            note(text)
    if not static_power:
        note("Energy is the GPU's alone: --static-power W adds the rest of the node.")
    if plot:
        from dvfsmodel.plots.answers import recommendation_figure
        from dvfsmodel.plots.figures import save_figure

        figure = recommendation_figure(subjects, goal, whole_program or as_commands)
        save_figure(figure, plot, "recommend", force)
    if not all(record.get("limits_met", True) for record in records):
        raise typer.Exit(1)


def _with_kernels(
    subject: "Subject", whole: Record, goal: "Goal", knob: Knob, whole_program: bool
) -> list[Record]:
    """A program's table: the whole, then its longest kernels at that setting or at their own best."""
    from dvfsmodel.answers.predictions import kernel_predictions
    from dvfsmodel.answers.recommendations import recommendations
    from dvfsmodel.curves.choice import Setting

    if not whole_program:
        return with_longest(whole, recommendations(subject, goal, knob.value, whole_program=False))
    limit_w = whole["power_limit_w"] if knob is Knob.power_limit else None
    return with_longest(
        whole, kernel_predictions(subject, [Setting(whole["core_mhz"], whole["mem_mhz"], limit_w)])
    )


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
        core_mhz = nearest_clocks(record["core_mhz"], gpu.core_clocks_mhz)
        commands = words(
            gpu,
            ClockPair(
                record["core_mhz"] if record["core_mhz"] in core_mhz else core_mhz[-1], record["mem_mhz"]
            ),
        )
    print(*commands.lines, sep="\n")
    saving = "" if record["energy_saving"] is None else f", energy saving {record['energy_saving']:+z.1%}"
    note(f"On the {gpu.name}: slowdown {record['slowdown']:+z.1%}{saving} ({record['basis']}).")
    for text in commands.notes:
        note(text)
