"""Results as a person would rather read them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from dvfsmodel.cli.output import Record, note, print_columns, printable
from dvfsmodel.tables.names import short_name, short_names
from dvfsmodel.units import energy_text, time_range_text, time_text

if TYPE_CHECKING:
    from dvfsmodel.profiles.profile import Profile

KERNELS_NAMED_IN_A_NOTE = 3
KERNELS_OF_A_PROGRAM = 8
MOST_DETAILED = 2  # programs whose kernels are listed: the GPUs of one job mostly run the same
OPERATOR_WIDTH = 36
_TEXT_COLUMNS = ("kernel", "file", "device", "operator", "grid", "block", "gpu", "limits", "basis")
Cells = dict[str, Callable[[Record], str]]


def print_notes(profiles: Iterable["Profile"]) -> None:
    """Each note once, after the kernels that it is about."""
    kernels_by_note: dict[str, dict[str, None]] = defaultdict(dict)
    for profile in profiles:
        for text in profile.notes:
            kernels_by_note[text][profile.kernel] = None
    for text, kernels in kernels_by_note.items():
        few = len(kernels) <= KERNELS_NAMED_IN_A_NOTE
        note(f"{', '.join(map(short_name, kernels)) if few else f'{len(kernels)} kernels'}: {text}")


def longest(kernels: Sequence[Record]) -> list[Record]:
    """The records of the few kernels that matter in a program, with their shares of its GPU time."""
    busy_ms = [record["time_ms"] * (record["launches"] or 1) for record in kernels]
    total_ms = sum(busy_ms)
    ranked = sorted(range(len(kernels)), key=lambda index: -busy_ms[index])
    rows = [{**kernels[at], "share": busy_ms[at] / total_ms} for at in ranked[:KERNELS_OF_A_PROGRAM]]
    if rest := ranked[KERNELS_OF_A_PROGRAM:]:
        launches = sum(kernels[at]["launches"] or 1 for at in rest)
        share = sum(busy_ms[at] for at in rest) / total_ms
        rows.append({"kernel": f"({len(rest)} more)", "launches": launches, "share": share})
    return list(rows)


def print_table(
    records: Sequence[Record],
    parts: Sequence[Record] = (),
    parts_heading: str = "The kernels that take the most time:",
    *,
    with_intervals: bool = False,
    with_limits: bool = False,
) -> None:
    """Answers, with only the columns that say something. `parts` are the longest kernels of programs."""
    bases = {basis: number for number, basis in enumerate(dict.fromkeys(row["basis"] for row in records), 1)}
    cells = _launch_cells(records) | {"gpu": partial(_text, "gpu")} | _setting_cells(records, with_limits)
    cells |= _figure_cells(records, with_intervals)
    if any(row["launches"] != 1 for row in records):
        cells["launches"] = _launches
    if not all(row.get("limits_met", True) for row in records):
        cells["limits"] = lambda row: "" if row.get("limits_met", True) else "not met"
    if len(bases) > 1:
        cells["basis"] = lambda row: f"[{bases[row['basis']]}]"
    print_columns(_columns(records, cells), flush_left=_TEXT_COLUMNS)
    if len(records) == 1 and records[0]["device"] is not None and "gpu_time_ms" in records[0]:
        print(f"Its kernels take {time_text(records[0]['gpu_time_ms'])} in all.")
    if any(record["power_from"] == "estimate" for record in records):
        print("~ marks power that was estimated, with its 90% interval.")
    for basis, number in bases.items():
        print(printable(f"[{number}] {basis}" if len(bases) > 1 else f"basis: {basis}"))
    if parts:
        print(f"\n{parts_heading}")
        _print_parts(parts, with_limits)


def _print_parts(parts: Sequence[Record], with_limits: bool) -> None:
    full = [row for row in parts if "basis" in row]
    cells = _launch_cells(full) | _setting_cells(full, with_limits) | _figure_cells(full, False)
    cells["power"] = lambda row: _power(row).partition(" (")[0]
    for name in (
        "90% interval",
        "ratio",
        "energy",
        *["mem_mhz"] * (len({row["mem_mhz"] for row in full}) == 1),
    ):
        cells.pop(name, None)
    columns = _columns(parts, cells)
    columns |= {"launches": list(map(_launches, parts)), "share": [f"{row['share']:.1%}" for row in parts]}
    print_columns(columns, flush_left=_TEXT_COLUMNS)


def _columns(records: Sequence[Record], cells: Cells) -> dict[str, list[str]]:
    names = short_names(record["kernel"] for record in records)
    columns = {name: [cell(row) if "basis" in row else "" for row in records] for name, cell in cells.items()}
    return {"kernel": [names[record["kernel"]] for record in records]} | columns


def _cut(text: str) -> str:
    return text if len(text) <= OPERATOR_WIDTH else text[: OPERATOR_WIDTH - 1] + "…"


def _launches(row: Record) -> str:
    return str(row["launches"] or "?")


def _launch_cells(records: Sequence[Record]) -> Cells:
    """What tells the rows apart."""
    shown = [name for name in ("file", "device") if len({record[name] for record in records} - {None}) > 1]
    launches = {(row["kernel"], row["file"], row["grid"], row["block"]) for row in records}
    cells: Cells = {name: partial(_text, name) for name in shown}
    if any(row["operator"] for row in records):
        cells["operator"] = lambda row: _cut(row["operator"] or "")
    elif len({launch[:2] for launch in launches}) < len(launches):
        cells |= {name: partial(_text, name) for name in ("grid", "block")}
    return cells


def _setting_cells(records: Sequence[Record], with_limits: bool) -> Cells:
    cells: Cells = {name: partial(_text, name) for name in ("core_mhz", "mem_mhz")}
    is_held = any(row["running_core_mhz"] < row["core_mhz"] for row in records)
    if with_limits or is_held:
        cells["limit"] = lambda row: f"{row['power_limit_w']:.0f} W" if row["power_limit_w"] else "-"
    if is_held:
        cells["runs at"] = lambda row: f"{row['running_core_mhz']:.0f} MHz"
    return cells


def _figure_cells(records: Sequence[Record], with_intervals: bool) -> Cells:
    def percent(name: str, row: Record) -> str:
        if row[name] is None:
            return "-"
        interval = f" ({row[name + '_low']:z.1%} to {row[name + '_high']:z.1%})" if with_intervals else ""
        return f"{row[name]:+z.1%}{interval}"

    cells: Cells = {
        "time": lambda row: time_text(row["time_ms"]),
        "90% interval": lambda row: time_range_text(row["time_low_ms"], row["time_high_ms"]),
    }
    kernels = [row for row in records if "gpu_time_ms" not in row]
    if all(row["file"] for row in kernels) and any(row.get("time_ratio", 1) != 1 for row in kernels):
        cells["ratio"] = lambda row: f"{row['time_ratio']:.2f}×" if "time_ratio" in row else ""
    cells["slowdown"] = partial(percent, "slowdown")
    if any(row["power_w"] is not None for row in records):
        cells["power"] = _power
        cells["energy"] = lambda row: "-" if row["energy_mj"] is None else energy_text(row["energy_mj"])
        cells["saving"] = partial(percent, "energy_saving")
    return cells


def _power(row: Record) -> str:
    if row["power_from"] == "estimate":
        return f"~{row['power_w']:.0f} W ({row['power_low_w']:.0f} to {row['power_high_w']:.0f})"
    return "-" if row["power_w"] is None else f"{row['power_w']:.0f} W"


def _text(name: str, row: Record) -> str:
    return f"{row[name]:.5g}" if isinstance(row[name], float) else str(row[name] or "")
