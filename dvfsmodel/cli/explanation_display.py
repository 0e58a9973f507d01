"""The table and the sentences of `profile`."""

import shutil
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import PurePath

import typer

from dvfsmodel.answers.explanations import Explanation
from dvfsmodel.answers.overview import Overview
from dvfsmodel.answers.rates import Rate
from dvfsmodel.cli.output import Format, note, print_columns, print_records, printable
from dvfsmodel.profiles.emulation import EMULATION_COLUMNS
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.tables.names import short_name, short_names
from dvfsmodel.tables.records import to_record
from dvfsmodel.units import time_text

_WIDEST_TEXT = 110
_TEXT_COLUMNS = "kernel", "file", "grid", "block", "gpu", "limited by"
_LITTLE_BYTES = 1 << 15
_IN_L2 = 0.1  # of its footprint: a launch that fetches less than this from DRAM finds the rest in L2


def print_overview(overview: Overview) -> None:
    rows = [each for own in overview.kernels for each in own]
    names = short_names(each.profile.kernel for each in rows)
    columns = {"kernel": [names[each.profile.kernel] for each in rows]}
    columns |= {title: list(map(cell, rows)) for title, cell in _cells(rows).items()}
    if overview.other_kernels or any(each.profile.launches > 1 for each in rows):
        columns["launches"] = [
            "?" if each.profile.launches_unknown else str(each.profile.launches) for each in rows
        ]
        shares = zip(overview.shares, overview.kernels, strict=True)
        columns["share"] = [f"{share:.1%}" for share, own in shares for _ in own]
    columns["limited by"] = [each.limit.limited_by or "-" for each in rows]
    columns = {title: cells for title, cells in columns.items() if set(cells) != {"-"}}
    if overview.other_kernels:
        rest = {"kernel": f"({overview.other_kernels} more)", "launches": str(overview.other_launches)}
        rest["share"] = f"{1 - sum(overview.shares):z.1%}"
        columns = {title: [*cells, rest.get(title, "")] for title, cells in columns.items()}
    print_columns(columns, flush_left=_TEXT_COLUMNS)
    if any("%)" in cell for cells in columns.values() for cell in cells):
        print("Percentages in brackets are of the card's peak at these clocks.")
    if any(each.timing.interval_ms for each in rows):
        print("~ marks a predicted time; `dvfsmodel predict` gives its interval.")
    for first, *_ in overview.kernels:
        _print_reasons(first, names[first.profile.kernel])
    if not any(each.limit.limited_by for each in rows):
        knows_card = any(each.gpu or each.profile.sms for each in rows)
        note(
            "No counters tell what limits these kernels. Give their source, or run them with --counters."
            if knows_card
            else "Peaks and limits need a card of the catalogue. Name one with --measured-on NAME."
        )
    if overview.other_kernels:
        note("--kernel NAME explains any other kernel, and --format csv lists all.")


def print_counts(profiles: Sequence[Profile]) -> None:
    defaults = {field.name: field.default for field in fields(Profile)}
    records = [to_record(each) for each in profiles]
    # Trailing spaces keep apart the columns of two launches of one kernel.
    titles = [short_name(each.kernel) + " " * index for index, each in enumerate(profiles)]
    rows = [
        {"": field} | {title: record[field] for title, record in zip(titles, records, strict=True)}
        for field in records[0]
        if field not in ("kernel", "notes", *EMULATION_COLUMNS)
        and any(record[field] not in (None, defaults.get(field)) for record in records)
    ]
    print()
    print_records(rows, Format.table)


def _cells(rows: Sequence[Explanation]) -> dict[str, Callable[[Explanation], str]]:
    """Those that say something of these rows."""
    cells: dict[str, Callable[[Explanation], str]] = {}
    files = {each.profile.file for each in rows} - {None}
    if len(files) > 1:
        is_short = len({PurePath(file or "").name for file in files}) == len(files)
        cells["file"] = lambda each: (
            PurePath(each.profile.file or "-").name if is_short else each.profile.file or "-"
        )
    launches = {(each.profile.kernel, each.profile.file, each.profile.grid) for each in rows}
    if len({launch[:2] for launch in launches}) < len(launches):
        cells["grid"] = lambda each: _shape(each.profile.grid)
    cells["gpu"] = lambda each: each.profile.gpu or "-"
    cells["MHz"] = lambda each: "/".join(f"{mhz:.0f}" if mhz else "?" for mhz in each.timing[:2]).replace(
        "?/?", "-"
    )
    cells["time"] = lambda each: (
        "~" * bool(each.timing.interval_ms) + time_text(each.timing.time_ms) if each.timing.time_ms else "-"
    )
    times_ms = [each.timing.time_ms or 0 for each in rows]
    if len(rows) > 1 and all(times_ms) and all(each.profile.file for each in rows):
        cells["ratio"] = lambda each: f"{(each.timing.time_ms or 0) / min(times_ms):.2f}×"
    cells["power"] = lambda each: (
        f"{each.profile.power_w:.0f} W" if each.profile.power_w and not each.timing.interval_ms else "-"
    )
    cells["DRAM"] = lambda each: _rate(each.rates.dram, "B/s")
    cells["L2"] = lambda each: _rate(each.rates.l2._replace(share=None), "B/s")
    cells["arithmetic"] = lambda each: _arithmetic(each.rates.arithmetic)
    return cells


def _arithmetic(rate: Rate) -> str:
    if not (rate.per_s or rate.share):
        return "-" if rate.amount is None and rate.share is None else "none"
    return f"{rate.name} {_rate(rate, 'FLOP/s')}"


def _rate(rate: Rate, unit: str) -> str:
    if rate.per_s is None:
        return "-" if rate.share is None else f"({rate.share:.0%})"
    prefix, size = ("T", 1e12) if rate.per_s >= 0.9995e12 else ("G", 1e9)
    value = rate.per_s / size
    amount = f"{value:.3g}" if 1 <= value < 999.5 else f"{value:.{0 if value > 1 or value < 0.005 else 2}f}"
    return f"{amount} {prefix}{unit}" + (f" ({rate.share:.0%})" if rate.share is not None else "")


def _shape(shape: tuple[int, ...] | None) -> str:
    return "×".join(map(str, shape or ["-"])).removesuffix("×1").removesuffix("×1")


def _print_reasons(explanation: Explanation, name: str) -> None:
    profile, limit, seen = explanation.profile, explanation.limit, explanation.profile.emulation
    footprint_bytes = seen.footprint_bytes if seen else 0
    is_in_l2 = max(explanation.rates.dram.amount or 0, _LITTLE_BYTES) < _IN_L2 * footprint_bytes
    if not (limit.then_limited_by or explanation.causes or is_in_l2):  # the table has said it all
        return
    launch = (
        f", grid {_shape(profile.grid)}, block {_shape(profile.block)}"
        if profile.grid and profile.block
        else ""
    )
    typer.secho("\n" + printable(name + launch), bold=True)
    sentences = [str(limit)] if limit.limited_by else []
    if is_in_l2:
        sentences.append("Its data stays in L2 from one launch to the next.")
    width = min(shutil.get_terminal_size((_WIDEST_TEXT, 0)).columns, _WIDEST_TEXT)
    for start, text in [("  ", " ".join(sentences)), *(("  - ", str(cause)) for cause in explanation.causes)]:
        indent = " " * len(start)
        for line in textwrap.wrap(
            printable(text), width, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
        ):
            print(line)
