"""Running a study, or reading one that was run before."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
import tomli_w
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dvfsmodel.catalogue.entries import add_gpu
from dvfsmodel.catalogue.entry import gpu_to_dict
from dvfsmodel.catalogue.lookup import canonical_name, find_gpu, get_gpu
from dvfsmodel.device.local import local_gpus, runnable_gpu
from dvfsmodel.device.lock import exclusive
from dvfsmodel.drafts import check_replaceable, output_file
from dvfsmodel.errors import DvfsError
from dvfsmodel.folders import shipped
from dvfsmodel.plots.figures import save_figure
from dvfsmodel.studies import bandwidth, reduction, timers
from dvfsmodel.studies.bench import Bench

log = logging.getLogger(__name__)

FIGURE_INCHES = (8, 5.5)


class Study(Protocol):
    """What each study's module holds."""

    NUMBERS: Sequence[str]  # the columns of its table that hold numbers
    LABELS: Mapping[str, Iterable[str]]  # those that hold text, and the values that must occur

    def measure(self, bench: Bench) -> Iterator[dict[str, Any]]: ...
    def results(self, table: pd.DataFrame) -> pd.DataFrame: ...
    def summary(self, table: pd.DataFrame) -> pd.DataFrame: ...
    def plot(self, table: pd.DataFrame, axis: Axes) -> None: ...


STUDIES: dict[str, Study] = {"bandwidth": bandwidth, "reduction": reduction, "timers": timers}


def get_study(name: str) -> Study:
    if name not in STUDIES:
        raise DvfsError(f"There is no study '{name}'. Name one of {', '.join(STUDIES)}.")
    return STUDIES[name]


def report_study(
    name: str,
    *,
    source: str | None,
    device: int,
    output: Path | None,
    plot: Path | None,
    entry: Path | None,
    force: bool = False,
) -> tuple[list[dict[Any, Any]], list[dict[Any, Any]]]:
    """Run or read a study and save the files asked for. Gives every result, and a summary of them."""
    study, command = get_study(name), f"study {name}"
    if entry and name != "bandwidth":
        raise DvfsError("Only `study bandwidth` makes a catalogue entry. Leave --entry out.")
    paths = [path for path in (output, plot, entry) if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise DvfsError("-o, --plot and --entry each need a file of their own.")
    for path in paths:
        check_replaceable(path, command, force)
    table = run_study(name, device) if source is None else read_study(name, source)
    if output:
        # A measurement cannot be made again, unless it is a copy of ours.
        is_ours = source is not None and not Path(source).is_file()
        with output_file(output, command, force, repeatable=is_ours) as draft:
            table.to_csv(draft, index=False, float_format="%.8g")
    if entry:
        gpu = bandwidth.catalogue_entry(table, get_gpu(table["gpu"].iloc[0]))
        with output_file(entry, command, force) as draft:
            draft.write_text(tomli_w.dumps(gpu_to_dict(gpu)), encoding="utf-8")
    table = study.results(table)
    if plot:
        figure = Figure(figsize=FIGURE_INCHES, layout="constrained")
        study.plot(table, figure.add_subplot())
        save_figure(figure, plot, command, force)
    return table.to_dict("records"), study.summary(table).to_dict("records")


def run_study(name: str, device: int = 0) -> pd.DataFrame:
    """The measurements, at the clocks as found. `bandwidth` adds a card that the catalogue lacks."""
    study = get_study(name)
    if not local_gpus():
        raise DvfsError(
            f"No NVIDIA GPU is visible on this machine. To see our results instead, pass --from with "
            f"{' or '.join(_shipped_results(name))}."
        )
    local = runnable_gpu(device)
    log.info("Measuring on the %s, which takes some seconds.", local.name)
    with exclusive(local):
        table = pd.DataFrame({"gpu": local.gpu.name} | row for row in study.measure(Bench(local)))
    if name == "bandwidth" and find_gpu(local.name) is None:
        log.info(
            "Added the %s to your catalogue: %s",
            local.name,
            add_gpu(bandwidth.catalogue_entry(table, local.gpu)),
        )
    return table


def read_study(name: str, source: str | Path) -> pd.DataFrame:
    """The measurements in a CSV file that a run wrote, or ours of the GPU with this name."""
    study, ours = get_study(name), _shipped_results(name)
    path = Path(source) if Path(source).is_file() else ours.get(canonical_name(str(source)))
    if path is None:
        raise DvfsError(f"{source} is neither a file nor a GPU that we ran {name} on ({', '.join(ours)}).")
    remedy = f"Write one with `dvfsmodel study {name} -o FILE`."
    try:
        table = pd.read_csv(path, dtype={"gpu": str})
    except ValueError as error:
        raise DvfsError(f"{path} is not a CSV file: {error}. {remedy}") from error
    if fault := _fault(study, table):
        raise DvfsError(f"{path} {fault}. {remedy}")
    return table


def _fault(study: Study, table: pd.DataFrame) -> str | None:
    columns = ["gpu", *study.LABELS, *study.NUMBERS]
    if table.empty or not set(columns) <= set(table.columns):
        return f"needs rows with the columns {', '.join(columns)}"
    for column in study.NUMBERS:
        if pd.to_numeric(table[column], errors="coerce").isna().any():
            return f"has a {column} that is not a number"
    for column, values in study.LABELS.items():
        if missing := set(values) - set(table[column]):
            return f"has no rows with {column} {min(missing)}"
    return None


def _shipped_results(name: str) -> dict[str, Path]:
    return {path.parent.parent.name: path for path in sorted(shipped("data").glob(f"*/studies/{name}.csv"))}
