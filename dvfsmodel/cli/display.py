"""Results as a person would rather read them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from dvfsmodel.cli.output import Format, Quantity, Record, note, print_records
from dvfsmodel.tables.names import short_name
from dvfsmodel.units import energy_text, time_range_text, time_text

if TYPE_CHECKING:
    from dvfsmodel.profiles.profile import Profile

KERNELS_NAMED_IN_A_NOTE = 3
KERNELS_OF_A_PROGRAM = 8
INDENT = "  "


def print_notes(profiles: Iterable["Profile"]) -> None:
    """Each note once, after the kernels that it is about."""
    kernels_by_note: dict[str, dict[str, None]] = defaultdict(dict)
    for profile in profiles:
        for text in profile.notes:
            kernels_by_note[text][profile.kernel] = None
    for text, kernels in kernels_by_note.items():
        few = len(kernels) <= KERNELS_NAMED_IN_A_NOTE
        note(f"{', '.join(map(short_name, kernels)) if few else f'{len(kernels)} kernels'}: {text}")


def with_longest(whole: Record, kernels: Sequence[Record]) -> list[Record]:
    """A program's record, then those of the few kernels that matter, with their shares of the GPU time."""
    busy_ms = [record["time_ms"] * (record["launches"] or 1) for record in kernels]
    ranked = sorted(zip(busy_ms, kernels, strict=True), key=lambda pair: -pair[0])
    total_ms = sum(busy_ms)
    rows = [
        {**record, "share": ms / total_ms, "is_part": True} for ms, record in ranked[:KERNELS_OF_A_PROGRAM]
    ]
    if rest := ranked[KERNELS_OF_A_PROGRAM:]:
        launches, share = (
            sum(record["launches"] or 1 for _, record in rest),
            sum(ms for ms, _ in rest) / total_ms,
        )
        rows.append({"kernel": f"({len(rest)} more)", "launches": launches, "share": share, "is_part": True})
    return [whole, *rows]


def print_table(
    records: Sequence[Record], *, with_intervals: bool = False, with_limits: bool = False
) -> None:
    """Answers, with only the columns that say something. Each basis stands once."""
    full = [record for record in records if "basis" in record]
    bases = {basis: number for number, basis in enumerate(dict.fromkeys(row["basis"] for row in full), 1)}
    shown = _columns_shown(full, with_limits) | ({"basis"} if len(bases) > 1 else set())
    rows = []
    for record in records:
        cells: dict[str, Any] = {"kernel": INDENT * record.get("is_part", 0) + short_name(record["kernel"])}
        if "basis" in record:
            cells |= (
                _setting(record) | _figures(record, with_intervals) | {"basis": f"[{bases[record['basis']]}]"}
            )
        cells["launches"] = Quantity(record["launches"] or "?")
        cells["share"] = Quantity(f"{record['share']:.1%}" if "share" in record else "")
        rows.append({name: cells.get(name, Quantity()) for name in _COLUMNS if name in shown})
    print_records(rows, Format.table)
    programs = [record for record in full if record["device"] is not None and "gpu_time_ms" in record]
    if len(programs) == 1:
        busy_ms, wall_ms = programs[0]["gpu_time_ms"], programs[0]["time_ms"]
        print(f"The program's kernels take {time_text(busy_ms)} together, in a run of {time_text(wall_ms)}.")
    if any(record["power_from"] == "estimate" for record in full):
        print("~ marks power that was estimated, with its 90% interval. A reading of power_w narrows it.")
    for basis, number in bases.items():
        print(f"[{number}] {basis}" if len(bases) > 1 else f"basis: {basis}")


_ALWAYS = {"kernel", "gpu", "core_mhz", "mem_mhz", "time", "90% interval", "slowdown"}
_COLUMNS = (
    "kernel", "file", "grid", "block", "gpu", "device", "core_mhz", "mem_mhz", "limit", "runs at", "time",
    "90% interval", "ratio", "slowdown", "power", "energy", "saving", "launches", "share", "limits", "basis",
)  # fmt: skip


def _columns_shown(records: Sequence[Record], with_limits: bool) -> set[str]:
    def several(name: str) -> bool:
        return len({record[name] for record in records} - {None}) > 1

    launches = {(row["kernel"], row["file"], row["grid"], row["block"]) for row in records}
    namesakes = Counter(launch[:2] for launch in launches)
    is_held = any(row["running_core_mhz"] < row["core_mhz"] for row in records)
    is_mix = any(row["launches"] != 1 or row.get("is_part") for row in records)
    kernels = [row for row in records if "gpu_time_ms" not in row]
    wanted = {
        ("file",): several("file"),
        ("device",): several("device"),
        ("grid", "block"): max(namesakes.values()) > 1 and not any(row["device"] for row in records),
        ("limit",): with_limits or is_held,
        ("runs at",): is_held,
        ("ratio",): len(kernels) > 1
        and len(launches) > 1
        and all(row["file"] and "time_ratio" in row for row in kernels),
        ("power", "energy", "saving"): any(row["power_w"] is not None for row in records),
        ("launches",): is_mix,
        ("share",): is_mix and any("share" in row for row in records),
        ("limits",): not all(row.get("limits_met", True) for row in records),
    }
    return _ALWAYS | {name for names, is_wanted in wanted.items() if is_wanted for name in names}


def _setting(record: Record) -> dict[str, Any]:
    cells = {
        name: record[name] or "" for name in ("file", "grid", "block", "gpu", "device", "core_mhz", "mem_mhz")
    }
    return cells | {
        "limit": Quantity(f"{record['power_limit_w']:.0f} W" if record["power_limit_w"] else "-"),
        "runs at": Quantity(f"{record['running_core_mhz']:.0f} MHz"),
        "limits": "" if record.get("limits_met", True) else "not met",
    }


def _figures(record: Record, with_intervals: bool) -> dict[str, Any]:
    def percent(name: str) -> str:
        interval = (
            f" ({record[name + '_low']:z.1%} to {record[name + '_high']:z.1%})" if with_intervals else ""
        )
        return f"{record[name]:+z.1%}{interval}"

    cells = {
        "time": time_text(record["time_ms"]),
        "90% interval": time_range_text(record["time_low_ms"], record["time_high_ms"]),
        "ratio": f"{record['time_ratio']:.2f}×" if "time_ratio" in record else "",
        "slowdown": percent("slowdown"),
    }
    if record["power_w"] is not None:
        power = f"{record['power_w']:.0f} W"
        if record["power_from"] == "estimate":
            power = f"~{power} ({record['power_low_w']:.0f} to {record['power_high_w']:.0f})"
        cells |= {
            "power": power,
            "energy": energy_text(record["energy_mj"]),
            "saving": percent("energy_saving"),
        }
    return {name: Quantity(text) for name, text in cells.items()}
