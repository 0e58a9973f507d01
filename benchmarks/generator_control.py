"""How closely Nsight Compute's counts of the default suite agree with what each kernel asked for.

    python benchmarks/generator_control.py                  # score the committed H100 counts
    python benchmarks/generator_control.py --measure FILE   # count on the local GPU whatever FILE lacks

Instructions are counted by machine opcode. Loops and addresses use the same opcodes as the integer class, so
a kernel with that class has a twin without it, and the twin's integer instructions are set aside. A closing
block sum is set aside in the same way, by a twin without the mix. Traffic is that of `dvfsmodel collect`.
"""

import argparse
import io
import pickle
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.collector.workloads import prepare_all, short_hash
from dvfsmodel.device.children import child_environment, python_module
from dvfsmodel.device.local import runnable_gpu
from dvfsmodel.device.ncu import run_ncu
from dvfsmodel.generator.mix import shares
from dvfsmodel.generator.source import render
from dvfsmodel.generator.suite import default_families, plan_suite, write_plans
from dvfsmodel.profiles.profile import SECTOR_BYTES

DATA = Path(__file__).parent.parent / "data" / "h100"
METRIC = "sass__inst_executed_per_opcode"
OPTIONS = "--page raw --print-metric-instances details --profile-from-start off --cache-control none"
MOST_SHARE_GAP, LEAST_SERVED, LEAST_OF_SUITE = 0.05, 0.9, 0.95
TWIN = "_twin"
OPCODES = {
    "fp32": "FFMA FADD FMUL",
    "fp64": "DFMA DADD DMUL",
    "fp16": "HFMA2 HADD2 HMUL2",
    "integer": "IMAD IADD3 VIADD LOP3 SHF LEA",
    "special": "MUFU",
    "tensor": "HMMA",
    "shuffle": "SHFL",
    "shared": "LDS",
    "shared_store": "STS",
    "global_load": "LDG",
    "global_store": "STG",
    "shared_atomic": "ATOMS",
    "global_atomic": "RED REDG ATOMG",
}
# One opcode serves every level; the traffic tells the levels apart.
COUNTED_AS = dict.fromkeys(["l1", "l2", "dram"], "global_load") | dict.fromkeys(
    ["l2_store", "dram_store"], "global_store"
)


def twin(plan):
    if plan.recipe.reduction != "none":
        # One instruction stays, or the compiler would see that it sums zeros.
        return replace(plan, name=plan.name + TWIN, counts=Counter(integer=1), streams={})
    if plan.counts["integer"]:
        without = Counter({kind: count for kind, count in plan.counts.items() if kind != "integer"})
        return replace(plan, name=plan.name + TWIN, counts=without)
    return None


def with_twins(plans):
    return [*plans, *filter(None, map(twin, plans))]


def by_class(cell):
    opcodes = Counter({name: int(count) for name, count in re.findall(r"(\w+): (\d+)", cell)})
    return pd.Series({kind: sum(opcodes[name] for name in names.split()) for kind, names in OPCODES.items()})


def measure(path):
    local = runnable_gpu()
    plans = with_twins(plan_suite(default_families(), local.gpu))
    sources = pd.Series({plan.name: short_hash(render(plan)) for plan in plans}, name="source")
    table = pd.read_csv(path, index_col="kernel") if path.exists() else pd.DataFrame(columns=["source"])
    table = table[table["source"].isin(sources)].drop(columns="source")
    if missing := [plan for plan in plans if plan.name not in table.index]:
        table = pd.concat([table, count_instructions(missing, local)])
    sources.to_frame().join(table, how="inner").to_csv(path, index_label="kernel")


def count_instructions(plans, local):
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
        pickle.dump([launch for [launch] in prepare_all(write_plans(Path(folder), plans), local)], file)
        file.flush()
        run = run_ncu(
            [METRIC],
            OPTIONS.split(),
            python_module("dvfsmodel.device.replay", file.name),
            environment=child_environment(local.uuid),
            stdin=subprocess.PIPE,
        )
    lines = [line for line in run.log.splitlines() if line.startswith('"')]
    if not lines:
        raise run.refusal()
    counts = pd.read_csv(io.StringIO("\n".join(lines)), skiprows=[1], index_col="Kernel Name")[METRIC]
    return counts.apply(by_class)[counts.index.isin([plan.name for plan in plans])]


def share_gap(plan, table):
    """The largest difference between a class's share as asked and as counted."""
    asked = Counter()
    for kind, share in shares(plan.recipe.mix, plan.recipe.writes).items():
        asked[COUNTED_AS.get(kind, kind)] += share
    counted = table.loc[plan.name, list(OPCODES)].astype(float)
    if twin(plan):
        aside = list(OPCODES) if plan.recipe.reduction != "none" else ["integer"]
        counted[aside] -= table.loc[plan.name + TWIN, aside].astype(float)
    # Where they were not asked for, these are all overhead: ptxas loads constants with an FP16 instruction.
    counted[[kind for kind in ("integer", "fp16") if not asked[kind]]] = 0
    return counted.div(counted.sum()).sub(pd.Series(asked), fill_value=0).abs().max()


def served_share(plan, row):
    """The least share of the traffic meant for a level that it served; 1 where none is meant for any."""
    l1 = SECTOR_BYTES * (row["global_load_sectors"] + row["global_store_sectors"])
    l2, dram = row["l2_read_bytes"] + row["l2_write_bytes"], row["dram_bytes"]
    served = {"l1": l1 - l2, "l2": l2 - dram, "dram": dram}
    return np.min([1, *(served[level] / meant for level, meant in plan.traffic_bytes.items())])


def scores():
    table = pd.read_csv(DATA / "studies" / "generator_control.csv", index_col="kernel")
    collected = pd.read_csv(DATA / "synthetic.csv", index_col="kernel")
    plans = plan_suite(default_families(), get_gpu("h100"))
    for plan in with_twins(plans):
        if table["source"].get(plan.name) != short_hash(render(plan)):
            raise ValueError(f"{plan.name} has changed since it was counted. Measure the suite again.")
    scored = pd.DataFrame(
        [(plan.name, share_gap(plan, table), served_share(plan, collected.loc[plan.name])) for plan in plans],
        columns=["kernel", "share_gap", "served_share"],
    )
    return scored.assign(
        mix_holds=scored["share_gap"] <= MOST_SHARE_GAP, level_holds=scored["served_share"] >= LEAST_SERVED
    )


def report():
    scored = scores()
    both = scored["mix_holds"] & scored["level_holds"]
    print(scored[~both].to_string(index=False, float_format="{:.2f}".format))
    for words, holds in (
        ("Every class within 5 points", scored["mix_holds"]),
        ("90% of each level's traffic served by it", scored["level_holds"]),
        ("Both", both),
    ):
        print(f"{words}: {holds.sum()} of {len(holds)} kernels, {holds.mean():.1%}")
    print(f"Target: {LEAST_OF_SUITE:.0%}")
    print(f"Median of a kernel's largest gap: {100 * scored['share_gap'].median():.2f} points")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--measure", metavar="FILE", type=Path)
    path = parser.parse_args().measure
    measure(path) if path else report()
