"""The figures of docs/power.md. No scored kernel's family is in what its model learnt from.

    dvfsmodel data fetch
    python benchmarks/power_accuracy.py [sweeps synthetic programs limits estimates learner no-data]

Errors are mean absolute percentages, averaged over kernels.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from dvfsmodel import Model, load, profile
from dvfsmodel.datasets.public import public_files
from dvfsmodel.evaluation import energy, power_limits
from dvfsmodel.evaluation.clocks import scored_sweeps
from dvfsmodel.evaluation.protocols import whole_programs
from dvfsmodel.folders import shipped
from dvfsmodel.model.power.readings import with_readings
from dvfsmodel.model.power.views import in_each_view
from dvfsmodel.model.prior import Prior
from dvfsmodel.model.settings import ALGORITHMS, Settings
from dvfsmodel.training.data import load_training_data
from dvfsmodel.training.folds import Fold, family_folds
from dvfsmodel.training.priors.building import without_card
from dvfsmodel.training.priors.sources import measured, public

SWEEPS = [("wang-chu", f"{card}-*-Power.csv") for card in ("gtx980-high", "gtx980-low", "p100", "v100")]
PROGRAMS = ("a100-pcie-transformers.csv", "rtx-pro-6000-programs.csv", "h200-programs.csv")
LIMITS = ("a40-training-limits.csv", "v100-training-limits.csv", "rtx4000-ada-limits.csv", PROGRAMS[1])
HOPPER = ("h100/real.csv", "h100/held-out/real.csv", "h200/real.csv")


def sweeps():
    """Power, regret and the slowdown limit, from time, power and counters at the base pair."""
    for source in *(public(*each) for each in SWEEPS), public("a100-dcgm"):
        scores = energy.score_energy(source.workloads, source.gpu, Settings(), jobs=1)
        yield scores.assign(data=source.name)


def synthetic():
    """The same on DSO's real kernels, trained on its microbenchmarks alone."""
    source = public("dso")
    training, real = ([each for each in source.workloads if each.synthetic is kind] for kind in (True, False))
    scores = energy.score_fold(Fold(training, real, Settings(synthetic="only")), source.gpu)
    yield pd.DataFrame(scores).assign(data=source.name)


def programs(folds=family_folds):
    """Power of whole programs at the clocks that were not given."""
    for name in PROGRAMS:
        # The H200's rows cannot be fetched, and train nothing. Its DGEMM ran under an unstated limit.
        if not (path := public_files("tidy")[0].with_name(name)).exists():
            continue
        source, rows = load_training_data([path]), []
        workloads = [each for each in source.workloads if not each.kernel.startswith("dgemm")]
        for fold in folds(workloads, Settings()):
            training = [] if source.gpu.name == "h200" else fold.training
            for answer in whole_programs(
                Fold(training, scored_sweeps(fold.scored), fold.settings), source.gpu
            ):
                if answer.power_w is not None:
                    misses = answer.power_w / [row.power_w for row in answer.sweep.rows] - 1
                    error = 100 * abs(np.delete(misses, answer.given)).mean()
                    rows.append({"data": name, "method": answer.method, "power_mape_percent": error})
        yield pd.DataFrame(rows)


def limits(folds=family_folds):
    """Time and power under each limit below the power of the row at the highest."""
    for name in LIMITS:
        source = public("tidy", name)
        scores = (power_limits.score_fold(fold, source.gpu) for fold in folds(source.workloads, Settings()))
        yield pd.DataFrame([row for rows in scores for row in rows]).assign(data=name)


def no_data():
    """Whole programs and limits again, with all of the card's own data left out. This takes minutes."""

    def folds(workloads, settings):
        for fold in family_folds(workloads, settings):
            yield Fold([], fold.scored, without_card(workloads[0].gpu, fold.settings, ["response", "power"]))

    yield from programs(folds)
    yield from limits(folds)


def estimates():
    """Power of our real kernels with no reading, by what else the profile has."""
    for name in HOPPER:
        model, workloads = load(name[:4]), with_readings(profile(shipped("data") / name))
        for view, profiles in in_each_view(workloads, model.gpu):
            yield _estimate_scores(model, profiles).assign(data=name, method=view)


def learner():
    """The same from counters: the physics alone, the shipped learner, and each trained on the card alone."""
    for name in HOPPER:
        model, workloads = load(name[:4]), with_readings(profile(shipped("data") / name))
        models = {"physics": replace(model, power=replace(model.power, learners=())), "shipped": model}
        if model.gpu.name == "h100":
            training = measured("h100", "synthetic.csv").workloads
            for algo in ALGORITHMS:
                settings = Settings(algo=algo, priors={"power": Prior({})})
                models[f"own {algo}"] = Model.fit(training, model.gpu, settings, absolute_time=False)
        yield from (
            _estimate_scores(each, workloads).assign(data=name, method=how) for how, each in models.items()
        )


def _estimate_scores(model, profiles):
    read_w = np.array([each.power_w for each in profiles])
    curves = model.curves(replace(each, power_w=None) for each in profiles)
    at = curves.predict(*curves.reference)
    covered = (at.power_low_w <= read_w) & (read_w <= at.power_high_w)
    return pd.DataFrame({"power_mape_percent": 100 * abs(at.power_w / read_w - 1), "coverage": 100 * covered})


STUDIES = {
    each.__name__.replace("_", "-"): each
    for each in (sweeps, synthetic, programs, limits, estimates, learner, no_data)
}

if __name__ == "__main__":
    for study in map(STUDIES.__getitem__, sys.argv[1:] or STUDIES):
        means = pd.concat(study()).groupby(["data", "method"], sort=False).mean(numeric_only=True)
        print(f"\n{study.__doc__}\n{means.round(2).to_string(na_rep='')}", flush=True)
