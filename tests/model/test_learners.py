import json

import numpy as np
import pytest
import xgboost
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from dvfsmodel.errors import DvfsError
from dvfsmodel.model.learners import fit_learner, learner_from_dict
from dvfsmodel.model.settings import ALGORITHMS, Settings

each_algorithm = pytest.mark.parametrize("algo", ALGORITHMS)


def sample(rows, seed, unknown=0.0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, 4)).round(1)  # rounded, so that values fall on thresholds
    targets = np.sin(features[:, 0]) + features[:, 1] * (features[:, 2] > 0)
    features[random.random(features.shape) < unknown] = np.nan
    return features, targets


@pytest.mark.parametrize("depth", [1, 3, 4, 6])
def test_trees_predict_what_xgboost_does(depth):
    training = sample(2000, 0, unknown=0.1)
    learner = fit_learner("gbdt", *training, gbdt={"max_depth": depth, "trees": 20})
    parameters = {"max_depth": depth, "learning_rate": 0.05, "nthread": 1}
    booster = xgboost.train(parameters, xgboost.DMatrix(*training), num_boost_round=20)
    features, _ = sample(2500, 1, unknown=0.1)
    assert learner.predict(features) == pytest.approx(booster.inplace_predict(features), abs=1e-5)


def test_support_vectors_predict_what_scikit_learn_does():
    training, (features, _) = sample(300, 0), sample(2500, 1)
    parameters = {"C": 3.0, "epsilon": 0.05, "gamma": 0.3, "tol": 1e-8}
    expected = make_pipeline(StandardScaler(), SVR(**parameters)).fit(*training).predict(features)
    assert fit_learner("svr", *training, svr=parameters).predict(features) == pytest.approx(
        expected, abs=1e-4
    )


@each_algorithm
def test_learns_and_comes_back_from_json(algo):
    learner = fit_learner(algo, *sample(600, 0, unknown=0.02))
    features, targets = sample(200, 1)
    assert np.abs(learner.predict(features) - targets).mean() < 0.4 * np.abs(targets).mean()
    stored = json.loads(json.dumps(learner.to_dict(), allow_nan=False))
    assert learner_from_dict(stored).predict(features) == pytest.approx(learner.predict(features), abs=1e-12)


@each_algorithm
def test_same_data_and_seed_give_the_same_learner(algo):
    first, second = (fit_learner(algo, *sample(200, 0), seed=3, gbdt={"subsample": 0.5}) for _ in range(2))
    assert first.to_dict() == second.to_dict()


@each_algorithm
def test_constant_targets_and_useless_features(algo):
    features = np.column_stack([np.arange(5.0), np.ones(5), np.full(5, np.nan)])
    learner = learner_from_dict(fit_learner(algo, features, np.full(5, 2.0)).to_dict())
    assert learner.predict(np.array([[1.0, 7.0, 3.0], [np.nan] * 3])) == pytest.approx([2, 2], abs=0.03)
    assert learner.predict(np.empty((0, 3))).shape == (0,)


@pytest.mark.parametrize("choice", [{"algo": "forest"}, {"synthetic": "never"}])
def test_unknown_settings_are_refused_by_name(choice):
    with pytest.raises(DvfsError, match=next(iter(choice.values()))):
        Settings(**choice)
