"""A table's columns that are not ours. They are named once, and some tell workloads of one name apart."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import permutations
from math import inf

from dvfsmodel.profiles.groups import grouped
from dvfsmodel.profiles.names import listed
from dvfsmodel.readers.rows import Row, add_note, setting
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.source import NOT_UTF8, split

log = logging.getLogger(__name__)

SLACK = 1.3  # how much more two times of one workload may differ than their clocks do
MOST_SETTINGS = 200  # that are compared with each other
_BOOKKEEPING = ("device_id", "build_id", "found_core_mhz", "found_mem_mhz")  # what `collect` needs to resume
_SIZE = re.compile(
    r"[nmkbhwd]|n[xyz]|bs|(?:.*_)?(?:size|batch|len|length|dims?|shape|width|height|elements|dtype|precision)"
    r"|batchsize|seqlen|seq|input|dataset|model|config|optimi[sz]er|layers|heads"
)
_NEVER_A_SIZE = re.compile(
    r"(?:.*_)?(?:run|rep|repeat|repetition|iter|iteration|trial|sample|step|epoch|seed|id|index|launch|call"
    r"|time|timestamp|date|temp|temperature|energy|power|std|stdev|stddev|min|max|note|comment|remark)(?:[_.].*)?"
)


def other_columns(header: list[str], used: Collection[str]) -> list[str]:
    return [name for name in header if name not in (*used, *_BOOKKEEPING, "") and header.count(name) == 1]


def part_by_other_columns(rows: list[Row], sheet: Sheet, names: list[str]) -> None:
    """A column that is named like a size parts the rows always, and any other where the times show it."""
    names = [name for name in names if any(sheet.cells[name])]
    parting = [name for name in names if _SIZE.fullmatch(name)]
    cells = {name: sheet.text(name) for name in names if name in parting or not _NEVER_A_SIZE.fullmatch(name)}
    used = set(parting)
    for indices in grouped(range(len(rows)), lambda index: rows[index]["kernel"]).values() if cells else ():
        chosen = parting + _explaining(rows, indices, cells, parting)
        labels = [", ".join(_label(name, cells[name][index]) for name in chosen) for index in indices]
        used.update(chosen)
        is_parted = len(set(labels)) > 1
        for index, label in zip(indices, labels, strict=True) if chosen else ():
            if label.strip(", "):
                rows[index]["variant"] = f"{rows[index].get('variant', '')} {label}".strip()
                if is_parted:
                    add_note(rows[index], f"Rows of this name are different workloads: this one has {label}.")
    _name_unused(sheet, [name for name in sheet.source.header if name in names and name not in used])


def _label(name: str, cell: str) -> str:
    return f"{name}={cell.removesuffix('.0')}" if cell else ""


def _explaining(
    rows: list[Row], indices: list[int], cells: dict[str, list[str]], parting: list[str]
) -> list[str]:
    """The first column, if one is needed, that parts a kernel's rows into workloads that are possible."""

    def parts_well(names: Sequence[str]) -> bool:
        parts = grouped(indices, lambda index: tuple(cells[name][index] for name in names)).values()
        # A column that differs in every row explains anything.
        return (len(parts) < max(3, len(indices)) or names is parting) and all(
            _is_one_workload(rows[index] for index in part) for part in parts
        )

    varying = [name for name in cells if name not in parting and len({cells[name][i] for i in indices}) > 1]
    if not varying or parts_well(parting):
        return []
    return [name for name in varying if parts_well([*parting, name])][:1]


def _is_one_workload(rows: Iterable[Row]) -> bool:
    timed = grouped((row for row in rows if "time_ms" in row and "throttle_reasons" not in row), setting)
    spans = [
        (min(times), max(times), core_mhz or inf, mem_mhz or inf, limit_w)
        for (core_mhz, mem_mhz, limit_w), alike in list(timed.items())[:MOST_SETTINGS]
        if (times := [row["time_ms"] for row in alike])
    ]
    return all(most <= SLACK * least for least, most, *_ in spans) and all(
        slow[1] <= SLACK * fast[0] * max(1, fast[2] / slow[2], fast[3] / slow[3])
        for fast, slow in permutations(spans, 2)
        if fast[4] == slow[4]
    )


def _name_unused(sheet: Sheet, names: list[str]) -> None:
    source = sheet.source
    written = dict(zip(source.header, split(source.text, source.separator), strict=True))
    if names:
        damaged = " A name with a \ufffd in it was not saved as UTF-8." * (NOT_UTF8 in "".join(names))
        log.warning(
            f"{source.name}: not used, as dvfsmodel has no such column or has it under another name too: "
            f"{listed([written[name].strip() for name in names])}.{damaged}"
        )
