"""Join each traced kernel to its counters: python benchmarks/traces/tabulate_kernels.py H100 H200

Each argument is a folder that record.py wrote.
The operators' kernels train the learner, and the networks' kernels score it.
"""

import json
import sys
from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import pandas as pd
from recordings import counters, notes

from dvfsmodel.catalogue.gpu import L2_BYTES_PER_SM_CYCLE
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.profiles.names import source_name
from dvfsmodel.readers.files import opened
from dvfsmodel.readers.traces.events import COPY, COPY_TO_HOST
from dvfsmodel.readers.traces.pytorch import traced_gpus

ROOT = Path(__file__).parents[2]
GPU = get_gpu("h100")


def traced_kernels(path):
    """A row for each launch, in order."""
    with opened(path) as file:
        [(_, events, _, _)] = traced_gpus(file)
    rows = []
    for index in np.argsort(events.start_ms):
        if (work := events.works[events.work[index]]) not in (COPY, COPY_TO_HOST):
            operation = work.operation._asdict() if work.operation else {}
            launch = {shape: "x".join(map(str, getattr(work, shape))) for shape in ("grid", "block")}
            rows.append(
                {"correlation": events.correlation[index], "kernel": source_name(work.name), **launch}
                | {"registers": work.registers, "shared_bytes": work.shared_bytes}
                | {"time_ms": events.duration_ms[index], "operator": operation.pop("name", None), **operation}
            )
    return pd.DataFrame(rows)


def last_calls(path):
    """For each operator of the suite, the correlations of what its last call launched."""
    with opened(path) as file:
        events = json.load(file.stream)["traceEvents"]
    spans = sorted(
        (e["ts"], e["ts"] + e["dur"], e["name"]) for e in events if e.get("cat") == "user_annotation"
    )
    spans = {name: (start, end) for start, end, name in spans if not name.startswith("Optimizer")}
    calls = pd.DataFrame(
        [
            (e["ts"], e["args"]["correlation"])
            for e in events
            if e.get("cat") in ("cuda_runtime", "cuda_driver")
        ]
    )
    return {name: calls[1][calls[0].between(*span)] for name, span in spans.items()}


def shares(launches):
    """Each unit's share of its peak, as Nsight Compute saw it."""
    sm_cycles, dram_bytes = launches.cycles * GPU.sms, launches.dram_read_bytes + launches.dram_write_bytes
    return pd.DataFrame(
        {
            "dram": launches.dram_utilisation,
            "tensor": launches.tensor_utilisation,
            "issue": launches.warp_instructions / sm_cycles / GPU.sm.issue_slots,
            "shared": launches.shared_wavefronts / sm_cycles,
            "l2": (launches.l2_read_bytes + launches.l2_write_bytes) / sm_cycles / L2_BYTES_PER_SM_CYCLE,
            "active": launches.active_cycles / launches.cycles,
            "occupancy": launches.occupancy,
            "clock": (launches.core_mhz / GPU.default_core_mhz).clip(upper=1),
            "writes": launches.dram_write_bytes / dram_bytes.clip(lower=1),
        }
    ).round(3)


def joined(case, traced, counted):
    """The two runs launch the same grids in the same order, but for a kernel or two."""
    grids = counted.grid.str.strip("()").str.replace(", ", "x")
    runs = SequenceMatcher(None, list(traced.grid), list(grids), autojunk=False).get_matching_blocks()
    ours, theirs = ([run[side] + step for run in runs for step in range(run.size)] for side in (0, 1))
    halves = traced.iloc[ours].drop(columns="correlation"), shares(counted.iloc[theirs])
    table = pd.concat([half.reset_index(drop=True) for half in halves], axis=1)
    table.insert(0, "case", case)
    return table


def operator_kernels(folder):
    path = folder / "operators.json.gz"
    traced = traced_kernels(path)
    return {case: traced[traced.correlation.isin(calls)] for case, calls in last_calls(path).items()}


def main(folder, h200_folder):
    traced, on_h200, tables = operator_kernels(folder), operator_kernels(h200_folder), defaultdict(list)
    for case, counted in counters(folder / "operator-counters.csv").groupby("case"):
        own, there = traced[case], on_h200[case]
        h200_time_ms = there.time_ms.to_numpy() if list(there.kernel) == list(own.kernel) else np.nan
        table = joined(case, own.assign(h200_time_ms=h200_time_ms), counted)
        tables["data/h100/traces/operator-kernels.csv.gz"].append(table)
    steps = {
        note["name"]: note["steps"] for note in notes(folder, "networks") if note.get("mode") == "shallow"
    }
    for case, counted in counters(folder / "network-counters.csv").groupby("case"):
        traced = traced_kernels(folder / f"{case}.shallow.json.gz")
        last_step = traced[-(len(traced) // steps[case]) :]
        tables["benchmarks/traces/recorded/network-kernels.csv.gz"].append(joined(case, last_step, counted))
    for name, parts in tables.items():
        compression = {"method": "gzip", "mtime": 0}
        pd.concat(parts).to_csv(ROOT / name, index=False, float_format="%.6g", compression=compression)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
