from dataclasses import replace
from unittest.mock import patch

import pytest

import dvfsmodel
from dvfsmodel.evaluation.clocks import score_clocks
from dvfsmodel.evaluation.folds import family_folds
from dvfsmodel.evaluation.protocols import PROTOCOLS, Answer, beside_baselines, whole_programs
from dvfsmodel.evaluation.summary import summarise
from dvfsmodel.model.settings import ALGORITHMS, Settings
from dvfsmodel.profiles.columns import Columns
from dvfsmodel.training.cross_validation import cross_validated_error
from dvfsmodel.training.data import load_training_data
from tests.model.response.cards import FMA, STREAM, V100, suite, swept
from tests.sweeps import made_up_sweep

# The file; then 1 / clock, the paper's GBDT, and the most accepted from one profile and from three rows.
PUBLISHED = [
    ("gtx980-high-dvfs-real-small-workload-Performance-Power.csv", 11.2, 5.06, 3.7, 1.3),
    ("titanx-dvfs-real-Performance.csv", 7.9, 2.82, 2.3, 0.7),
    ("p100-dvfs-real-Performance-Power.csv", 15.7, 6.53, 4.8, 1.1),
    ("v100-dvfs-real-Performance-Power.csv", 13.2, None, 2.4, 1.0),
]


def quickly(protocol, data, **settings):
    """In five folds: a harder test than leaving out one family, and a quicker one."""
    scores = score_clocks(protocol, data.workloads, data.gpu, Settings(**settings), jobs=1, max_folds=0)
    return summarise(scores).set_index("method")


def without_the_papers_learners(fold, gpu):
    """They would take most of the time."""
    with patch("dvfsmodel.evaluation.protocols.ALGORITHMS", ()):
        return list(beside_baselines(fold, gpu))


@pytest.mark.parametrize(("file", "inverse", "paper", "most", "timed_most"), PUBLISHED)
def test_the_error_on_the_public_sweeps(public_data, file, inverse, paper, most, timed_most):
    summary = quickly(without_the_papers_learners, load_training_data([public_data / "wang-chu" / file]))
    errors = summary["paper_kernels_mape_percent"]
    assert errors["1/clock"] == pytest.approx(inverse, abs=0.06)
    assert errors["gbdt"] < min(most, paper or most) and errors["gbdt + corner timings"] < timed_most
    assert 80 <= summary.loc["gbdt", "coverage_percent"] <= 97  # 30 kernels tell it no more closely


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_the_floor_from_synthetic_kernels_only(public_data, algo):
    data = load_training_data([public_data / "dso"])
    summary = quickly(beside_baselines, data, algo=algo, synthetic="only")
    assert summary.loc[algo, "kernels"] == 20 and summary.loc[algo, "mape_percent"] < 3.7


@pytest.mark.parametrize("max_folds", [0, 40])
def test_a_family_is_never_on_both_sides(max_folds):
    names = ["matrixMulShared", "dgemm", "gemm/input01", "vectorAdd", "stream", "mine"]
    folds = family_folds([replace(FMA, kernel=name) for name in names], Settings(), max_folds)
    assert sorted(each.kernel for fold in folds for each in fold.scored) == sorted(names)
    [fold] = [fold for fold in folds if "matmul" in fold.settings.held_out]
    assert {each.kernel for each in fold.scored} >= set(names[:3])
    assert not {each.kernel for each in fold.training} & set(names[:3])


def test_the_model_sees_nothing_of_the_scored_kernel_but_its_first_row():
    def answer(scored):
        [fold] = [
            fold for fold in family_folds([*suite(900, 2), scored], Settings()) if scored in fold.scored
        ]
        return next(beside_baselines(fold, V100)).time_ms.tolist()

    other = swept(replace(STREAM, kernel="renamed", dram_bytes=0.0), 1e4)
    assert answer(swept(STREAM, 600)) == answer(
        replace(STREAM, kernel="renamed", other_clocks=other.other_clocks)
    )


def test_the_scores_are_the_defined_means():
    def ten_percent_high_at_one_row(fold, gpu):
        for sweep in fold.scored:
            rows = Columns(sweep.rows)
            yield Answer("test", sweep, rows.time_ms * [1, 1.1, 1, 1, 1], rows.time_ms * 0 + 0.05)

    scores = score_clocks(ten_percent_high_at_one_row, suite(900, 1), V100, Settings(), jobs=1)
    means = scores[["mape_percent", "unseen_mape_percent", "coverage_percent"]].mean()
    assert means.tolist() == pytest.approx([2, 2.5, 75])


@pytest.mark.parametrize("name", PROTOCOLS)
def test_each_protocol_on_a_card_outside_the_catalogue(name):
    gpu = replace(V100, name="mine")
    scores = score_clocks(PROTOCOLS[name], suite(900, 2), gpu, Settings(), jobs=1, max_folds=0)
    summary = summarise(scores)
    assert scores["kernel"].nunique() == 4 and summary["mape_percent"].notna().all()
    assert summary["mape_percent"].min() < 10


@pytest.mark.parametrize(
    ("file", "floor"), [("a100-pcie-transformers.csv", 8), ("rtx-pro-6000-programs.csv", 9)]
)
def test_the_floors_on_whole_programs(public_data, file, floor):
    errors = quickly(whole_programs, load_training_data([public_data / "tidy" / file]))["unseen_mape_percent"]
    assert errors["two rows"] < errors["one row"] < floor


@pytest.mark.parametrize(("gpu", "mem_mhz"), [("v100", 877), ("my card", 4500)])  # the Titan X's clock
def test_evaluate_scores_what_train_and_predict_do(gpu, mem_mhz, tmp_path):
    sweep = made_up_sweep(4, gpu=None, mem_mhz=mem_mhz)
    scores = dvfsmodel.evaluate(sweep, gpu=gpu, protocol="time", jobs=1).set_index(["kernel", "method"])
    dvfsmodel.train(sweep.query("kernel != 'k2'"), gpu=gpu).save(tmp_path)
    rows = sweep.query("kernel == 'k2'")
    answers = dvfsmodel.predict(
        rows.query("core_mhz == 1380"), model=tmp_path, core_mhz=rows["core_mhz"].tolist()
    )
    error = 100 * abs([each["time_ms"] for each in answers] / rows["time_ms"] - 1).mean()
    assert error == pytest.approx(scores.loc[("k2", "gbdt"), "mape_percent"], rel=1e-6)


def test_provenance_has_the_error_and_the_coverage():
    errors = cross_validated_error(suite(900, 3), V100, Settings())
    assert 0 < errors["time_mape_percent"] < 3 and 60 < errors["coverage_percent"] <= 100
