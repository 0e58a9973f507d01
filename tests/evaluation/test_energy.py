from dataclasses import replace

import pandas as pd
import pytest

from dvfsmodel.evaluation.energy import SCORES, score_baselines, score_energy, score_fold
from dvfsmodel.evaluation.folds import Fold, family_folds
from dvfsmodel.model.settings import Settings
from dvfsmodel.training.data import load_training_data
from tests.model.power.test_power_model import V100, suite

# Floors of regret and of power error: the best single pair's, and one mean curve's.
FLOORS = {"gtx980-high": (5.5, 4.4), "gtx980-low": (6.1, 4.9), "p100": (0.8, 7.0), "v100": (2.3, 7.6)}


def means(scores):
    return scores.groupby("method")[list(SCORES)].mean()


@pytest.fixture(scope="module")
def public_scores(public_data):
    loaded = {
        name: load_training_data(list(public_data.glob(f"wang-chu/{name}-*-Power.csv"))) for name in FLOORS
    }

    def scores(data):
        folds = family_folds(data.workloads, Settings(), max_folds=0)
        return means(pd.DataFrame([row for fold in folds for row in score_fold(fold, data.gpu)]))

    return {name: scores(data) for name, data in loaded.items()}


@pytest.mark.parametrize("name", FLOORS)
def test_regret_and_power_reach_their_floors(public_scores, name):
    ours = public_scores[name].loc["gbdt"]
    assert ours["regret_percent"] <= FLOORS[name][0]
    assert ours["power_mape_percent"] <= FLOORS[name][1]


@pytest.mark.parametrize("name", FLOORS)
def test_one_mean_curve_scores_as_published(public_data, name):
    data = load_training_data(list(public_data.glob(f"wang-chu/{name}-*-Power.csv")))
    rows = [row for fold in family_folds(data.workloads, Settings()) for row in score_baselines(fold)]
    errors = pd.DataFrame(rows).groupby("method")["power_mape_percent"].mean()
    assert errors["one mean power curve"] == pytest.approx(FLOORS[name][1], abs=0.1)


def test_the_slowdown_limit_is_kept_and_still_saves(public_scores):
    overall = sum(public_scores.values()) / len(public_scores)
    assert overall.loc["gbdt", "limit_broken_percent"] <= 5
    assert overall.loc["gbdt", "saving_percent"] >= 0.5 * overall.loc["oracle", "saving_percent"]


def test_microbenchmarks_alone_predict_the_power_of_real_kernels(public_data):
    data = load_training_data(list(public_data.glob("dso/*.csv")))
    synthetic, real = (
        [each for each in data.workloads if each.synthetic is wanted] for wanted in (True, False)
    )
    records = score_fold(Fold(synthetic, real, Settings(synthetic="only")), data.gpu)
    errors = [record["power_mape_percent"] for record in records if record["method"] == "gbdt"]
    assert len(errors) == 20
    assert sum(errors) / len(errors) <= 7.3


def test_the_model_sees_only_a_scored_kernels_base_row():
    scored, *training = suite()
    hotter = replace(
        scored, other_clocks=tuple(replace(row, power_w=2 * row.power_w) for row in scored.other_clocks)
    )
    [honest, *_], [doubled, *_] = (
        score_fold(Fold(training, [each], Settings()), V100) for each in (scored, hotter)
    )
    assert honest["power_mape_percent"] < 4
    assert doubled["power_mape_percent"] == pytest.approx(50 * 7 / 8, abs=3)


def test_one_pair_scores_only_the_estimate_and_no_power_scores_nothing():
    one_pair = [replace(workload, other_clocks=()) for workload in suite()[:6]]
    scores = score_energy(one_pair, V100, Settings(), jobs=1)
    assert set(scores["method"]) == {"gbdt, power estimated"}
    assert scores["regret_percent"].isna().all()
    assert score_energy([replace(each, power_w=None) for each in one_pair], V100, Settings()).empty
