"""The tables of docs/absolute-time.md. Name any of the functions below to get only those.

It needs no GPU. `counters`, `generations` and `gemm` need the public data.
"""

import sys
from itertools import permutations
from pathlib import Path

import pandas as pd

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.datasets.public import data_folder
from dvfsmodel.evaluation.absolute import score_absolute, score_retargeting, score_shipped
from dvfsmodel.model.settings import Settings
from dvfsmodel.readers.read import read_profiles

DATA = Path(__file__).parents[1] / "data"
FROZEN = (DATA / "frozen.txt").read_text().split()
H100, H200 = get_gpu("h100"), get_gpu("h200")
NOT_IN_THE_PAPER = (
    "binomialOptions eigenvalues stereoDisparity reduction matrixMulGlobal quasirandomGenerator"
)


def ours(card, pattern):
    return read_profiles(sorted((DATA / card).glob(pattern)))


def summary(tables):
    scores = pd.concat(tables, names=["set", "row"]).groupby(["set", "method"], sort=False)
    error = "mape_percent"
    return scores.agg(
        kernels=(error, "size"),
        mean=(error, "mean"),
        median=(error, "median"),
        coverage=("coverage_percent", "mean"),
    )


def halves(workloads):
    return ([each for each in workloads if (each.kernel in FROZEN) == wanted] for wanted in (True, False))


def hopper():
    held_out, synthetic = ours("h100", "held-out/real*.csv"), ours("h100", "synthetic*.csv")
    tables = {"h100 held-out": score_shipped(held_out, H100)}
    for gpu in H100, H200:
        frozen, others = halves(ours(gpu.name, "real*.csv"))
        tables[f"{gpu.name} frozen"] = score_shipped(frozen, gpu)
        tables[f"{gpu.name} open"] = score_shipped(others, gpu)
    for name in "unstudied", "applied":
        tables[f"h100 {name}"] = score_shipped(ours("h100", f"{name}*.csv"), H100)
    tables["h100 synthetic"] = score_shipped(synthetic, H100)
    frozen, _ = halves(ours("h100", "real*.csv"))
    for name, real in ("held-out", held_out), ("frozen", frozen):
        tables[f"h100 {name}, synthetic only"] = score_absolute(
            synthetic + real, H100, Settings(synthetic="only"), 1
        )
    return summary(tables)


def counters():
    tables = {}
    for card in "gtx980", "titanx", "p100":
        files = (data_folder() / "wang-chu").glob(f"{card}-[rs]*-Performance.csv")
        workloads = read_profiles(sorted(files))
        real = [workload for workload in workloads if not workload.synthetic]
        for name, data, settings in (
            ("synthetic only", workloads, Settings(synthetic="only")),
            ("synthetic only, svr", workloads, Settings(synthetic="only", algo="svr")),
            ("real only", real, Settings()),
            ("synthetic, then real", workloads, Settings(synthetic="pretrain")),
            ("both", workloads, Settings()),
        ):
            scores = score_absolute(data, get_gpu(card), settings, jobs=1)
            tables[f"{card} {name}"] = scores[~scores["kernel"].isin(NOT_IN_THE_PAPER.split())]
    return summary(tables)


def moved():
    tables = {}
    for here, there in (H100, H200), (H200, H100):
        for name, half in zip(("frozen", "open"), halves(ours(here.name, "real.csv")), strict=True):
            scores = score_retargeting(half, here, ours(there.name, "real.csv"), there)
            tables[f"{here.name} to {there.name}, {name}"] = scores[scores["method"] != "ratio of peak rates"]
    scores = score_retargeting(ours("h100", "applied.csv"), H100, ours("h200", "applied.csv"), H200)
    return summary(tables | {"h100 to h200, applied": scores[scores["method"] != "ratio of peak rates"]})


def generations():
    files = {"titanx": "titanx-real", "p100": "p100-real", "v100": "v100-dvfs-real"}
    cards = {
        card: read_profiles([data_folder() / "wang-chu" / f"{name}-Performance.csv"])
        for card, name in files.items()
    }
    return summary(
        {
            f"{one} to {other}": score_retargeting(cards[one], get_gpu(one), cards[other], get_gpu(other))
            for one, other in (("titanx", "p100"), ("p100", "v100"), ("v100", "titanx"))
        }
    )


def gemm():
    profiles = read_profiles([data_folder() / "tidy" / "gemm-five-cards.csv"])
    cards = {
        name: [each for each in profiles if each.gpu == name] for name in {each.gpu for each in profiles}
    }
    scores = summary(
        {
            f"{one} to {other}": score_retargeting(cards[one], get_gpu(one), cards[other], get_gpu(other))
            for one, other in permutations(sorted(cards), 2)
        }
    )
    table = scores["mean"].unstack(sort=False).drop(columns="no change")
    table["coverage"] = scores["coverage"].xs("retargeted", level="method")
    table.loc["mean"] = table.mean()
    return table


if __name__ == "__main__":
    for name in sys.argv[1:] or ("hopper", "counters", "moved", "generations", "gemm"):
        print(f"\n{name}\n{globals()[name]().round(1).to_string()}")
