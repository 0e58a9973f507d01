"""Workloads that are the same computation under different names, which scoring must keep on one side."""

import csv
from functools import cache

from dvfsmodel.folders import shipped


def family(kernel: str) -> str:
    """The family in data/families.csv, or the workload's own name. `name/input` belongs with `name`."""
    return _family_of(kernel.partition("/")[0].casefold())


@cache
def _family_of(workload: str) -> str:
    for pattern, name in _families().items():
        if workload.startswith(pattern[:-1]) if pattern.endswith("*") else workload == pattern:
            return name
    return workload


@cache
def _families() -> dict[str, str]:
    with (shipped("data") / "families.csv").open(encoding="utf-8", newline="") as stream:
        return {row["workload"].casefold(): row["family"] for row in csv.DictReader(stream)}
