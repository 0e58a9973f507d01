"""Prints the figures of docs/accuracy.md: `python benchmarks/clock_accuracy.py [SECTION...]`.

It needs the public sweeps (`dvfsmodel data fetch`). All sections together take about ten minutes of one core.
"""

import sys

import pandas as pd

from dvfsmodel.datasets.public import data_folder
from dvfsmodel.evaluation.clocks import score_clocks
from dvfsmodel.evaluation.protocols import PROTOCOLS
from dvfsmodel.evaluation.summary import summarise
from dvfsmodel.model.settings import Settings
from dvfsmodel.training.data import load_training_data
from dvfsmodel.training.folds import MAX_FOLDS

KERNELS = {
    "GTX 980": "wang-chu/gtx980-high-*",
    "Titan X": "wang-chu/titanx-dvfs-*",
    "P100": "wang-chu/p100-dvfs-*",
    "V100": "wang-chu/v100-dvfs-*-Power.csv",
}
PROGRAMS = {"A100 PCIe": "tidy/a100-pcie-transformers.csv", "RTX PRO 6000": "tidy/rtx-pro-6000-*"}
APPLICATIONS = {"A100": "a100-dcgm/*.csv"}
CHECKS = {"H200": "tidy/h200-programs.csv"}
IN_FIFTHS = 0  # a fifth of the families is held out at a time, which is quicker and a little harder

# The protocol, its data, the most folds, and the settings.
SECTIONS = {
    "programs": ("programs", PROGRAMS | APPLICATIONS | CHECKS, MAX_FOLDS, Settings()),
    "synthetic": ("time", {"V100": "dso/*.csv"}, MAX_FOLDS, Settings(synthetic="only")),
    "levels": ("levels", KERNELS, IN_FIFTHS, Settings()),
    "ablation": ("ablation", KERNELS | PROGRAMS | APPLICATIONS, IN_FIFTHS, Settings()),
    "time": ("time", KERNELS, MAX_FOLDS, Settings()),
    "carried-over": ("carried-over", KERNELS | PROGRAMS, IN_FIFTHS, Settings()),
    "low-clocks": ("low-clocks", KERNELS, IN_FIFTHS, Settings()),
}


def report(section):
    protocol, data_sets, max_folds, settings = SECTIONS[section]
    for card, pattern in data_sets.items():
        if not (files := sorted(data_folder().glob(pattern))):
            print(f"\n{section}, {card}: {pattern} is not in {data_folder()}")
            continue
        data = load_training_data(files)
        # The H200's matrix product is held at a limit that its table does not state.
        workloads = [each for each in data.workloads if each.kernel != "dgemm63488"]
        scores = score_clocks(PROTOCOLS[protocol], workloads, data.gpu, settings, 1, max_folds)
        table = summarise(scores).rename(columns=lambda name: name.removesuffix("_percent"))
        by_method = scores.groupby("method", sort=False)
        table["coverage_standard_error"] = by_method["coverage_percent"].sem().to_numpy()
        print(f"\n{section}, {card}\n{table.round(2).to_string(index=False)}", flush=True)


if __name__ == "__main__":
    pd.options.display.width = 200
    for name in sys.argv[1:] or SECTIONS:
        report(name)
