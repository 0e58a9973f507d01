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
from dvfsmodel.evaluation.protocols import SECOND_ROW_SHARE
from dvfsmodel.folders import shipped
from dvfsmodel.model.power.readings import with_readings
from dvfsmodel.model.power.views import in_each_view
from dvfsmodel.model.prior import Prior
from dvfsmodel.model.settings import ALGORITHMS, Settings
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.training.data import load_training_data
from dvfsmodel.training.folds import Fold, family_folds
from dvfsmodel.training.priors.building import without_card
from dvfsmodel.training.priors.sources import measured, public

SWEEPS = [("wang-chu", f"{card}-*-Power.csv") for card in ("gtx980-high", "gtx980-low", "p100", "v100")]
PROGRAMS = ("a100-pcie-transformers.csv", "rtx-pro-6000-programs.csv", "h200-programs.csv")
LIMITS = ("a40-training-limits.csv", "v100-training-limits.csv", "rtx4000-ada-limits.csv", PROGRAMS[1])
HOPPER = ("h100/real.csv", "h100/held-out/real.csv", "h100/unstudied.csv", "h200/real.csv")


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
            model = Model.fit(training, source.gpu, fold.settings, absolute_time=False)
            rows += [row for sweep in scored_sweeps(fold.scored) for row in _program_scores(model, sweep)]
        yield pd.DataFrame(rows).assign(data=name)


def _program_scores(model, sweep):
    def set_mhz(row):
        return row.requested_core_mhz or row.core_mhz

    top, *others = sorted((replace(row, other_clocks=()) for row in sweep.rows), key=set_mhz, reverse=True)
    second = min(others, key=lambda row: abs(row.core_mhz - SECOND_ROW_SHARE * set_mhz(top)))
    for method, given in ("one row", ()), ("two rows", (second,)):
        rows = Columns([row for row in others if row not in given])
        at = model.curve(replace(top, other_clocks=given)).predict(rows.core_mhz, rows.mem_mhz)
        yield {"method": method, **_power_scores(at, rows.power_w).mean()}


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
        read_w = {each.kernel: each.power_w for each in workloads}
        counted = profile(shipped("data") / name.replace(".csv", "-emulated.csv"))
        from_source = [
            replace(each, power_w=read_w[each.kernel]) for each in counted if each.kernel in read_w
        ]
        yield _estimate_scores(model, from_source).assign(data=name, method="source, no time")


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
    return _power_scores(curves.predict(*curves.reference), read_w)


def _power_scores(at, read_w):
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
