from dataclasses import replace

import pytest

import dvfsmodel
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.evaluation.power_limits import limit_sweep, score_fold
from dvfsmodel.model.settings import Settings
from dvfsmodel.training.folds import Fold, family_folds
from dvfsmodel.training.priors.sources import public
from tests.model.power.test_running import job

A40 = get_gpu("a40")


def sweep(*limits_w, **which):
    first, *others = (job(limit_w, **which) for limit_w in limits_w)
    return replace(first, other_clocks=tuple(others))


def test_the_row_at_the_highest_limit_is_given_and_limits_under_its_power_are_scored():
    scored = limit_sweep(sweep(150, 275, 300, 200))
    assert [row.power_limit_w for row in scored.rows] == [300, 150, 200]
    assert limit_sweep(sweep(300, 275)) is None


def test_the_model_sees_no_row_at_a_lower_limit():
    honest = sweep(300, 200, 150)
    doubled = replace(
        honest, other_clocks=tuple(replace(row, time_ms=2 * row.time_ms) for row in honest.other_clocks)
    )
    [ours, unchanged], [fooled, _] = (
        score_fold(Fold([], [each], Settings()), A40) for each in (honest, doubled)
    )
    assert ours["mape_percent"] < 12 < unchanged["mape_percent"]
    assert fooled["mape_percent"] > 40


@pytest.mark.parametrize("name", ["a40-training", "v100-training", "rtx4000-ada", "rtx-pro-6000"])
def test_held_out_jobs_are_missed_by_half_as_much_as_by_no_change(name, public_data, monkeypatch):
    monkeypatch.setenv("DVFSMODEL_DATA", str(public_data))
    source = public("tidy", f"{name}-*")
    folds = family_folds(source.workloads, Settings())
    rows = [row for fold in folds for row in score_fold(fold._replace(training=[]), source.gpu)]
    ours, unchanged = (sum(row["mape_percent"] for row in rows[at::2]) for at in (0, 1))
    assert ours < 0.5 * unchanged


def test_data_with_limits_and_no_clocks_is_scored_on_them_by_default(tmp_path):
    rows = [job(limit_w, index, 150.0 + 20 * index) for index in range(2) for limit_w in (300, 180, 140)]
    lines = "".join(f"{row.kernel},a40,{row.power_limit_w},{row.time_ms},{row.power_w}\n" for row in rows)
    (tmp_path / "limits.csv").write_text("kernel,gpu,power_limit_w,time_ms,power_w\n" + lines)
    scores = dvfsmodel.evaluate(tmp_path / "limits.csv", jobs=1)
    assert set(scores["method"]) == {"gbdt", "no change"}
    assert len(scores) == 4
