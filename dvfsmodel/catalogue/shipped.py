"""The cards that ship. They stand in one CSV table, which reads ten times as fast as TOML.

A list is written `a;b`, a ladder of clocks `lowest:highest:step`. Of the cards that fit an input equally
well, the first is taken.
"""

import csv
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from dvfsmodel.catalogue.gpu import Gpu, clock_ladder

# The first rows are the cards that an input meant before there were others, and still means.
USUAL_CARDS = ("v100", "a100", "h100", "h200", "p100", "gtx980", "titanx")


@cache
def shipped_gpus() -> tuple[Gpu, ...]:
    with Path(__file__).with_name("gpus.csv").open(encoding="utf-8", newline="") as table:
        header, *rows = csv.reader(table)
    return tuple(
        Gpu(**{key: _value(key, cell) for key, cell in zip(header, row, strict=True) if cell}) for row in rows
    )


@cache
def _value(key: str, cell: str) -> Any:
    if key in ("name", "title", "clocks_from"):
        return cell
    items = cell.split(";")
    if key == "aliases":
        return tuple(items)
    if key == "sources":
        return {topic: texts[item] for (topic, texts), item in zip(_sources().items(), items, strict=True)}
    if key == "rates":
        return {name: int(rate) for name, rate in (item.split("=") for item in items)}
    if key.endswith("clocks_mhz"):
        return clock_ladder(*map(float, cell.split(":"))) if ":" in cell else tuple(map(int, items))
    return float(cell) if "." in cell else int(cell)


@cache
def _sources() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("sources.toml").read_text(encoding="utf-8"))
