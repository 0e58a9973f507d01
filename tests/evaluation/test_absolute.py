"""The published figures of absolute time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.manifest import read_manifest
from dvfsmodel.emulator.source import profile_source
from dvfsmodel.evaluation.absolute import score_absolute, score_counts, score_retargeting, score_shipped
from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.prior import Prior, shipped_prior
from dvfsmodel.model.settings import Settings
from dvfsmodel.readers.read import read_profiles

ROOT = Path(__file__).parents[2]
KERNELS = ROOT / "benchmarks" / "kernels"
FROZEN = (ROOT / "data" / "frozen.txt").read_text().split()
H100, H200, V100 = map(get_gpu, ("h100", "h200", "v100"))
NOT_IN_THE_PAPER = (
    "binomialOptions eigenvalues stereoDisparity reduction matrixMulGlobal quasirandomGenerator"
)


def measured(gpu, *names):
    return read_profiles([ROOT / "data" / gpu.name / f"{name}.csv" for name in names])


def means(scores, method):
    return scores[scores["method"] == method].mean(numeric_only=True)


def test_the_interpreter_counts_what_the_profiler_counts():
    real = measured(H100, "real", "real-emulated")
    errors = score_counts(real).set_index("kernel").loc[FROZEN]
    medians = errors.median()
    assert medians["warp_instructions"] < 10
    # Where the data stays in L2, the counter reads a few stray bytes that the interpreter calls none.
    past_l2 = [
        each.kernel for each in real if each.kernel in FROZEN and each.time_ms and each.dram_bytes > 5e6
    ]
    assert errors.loc[past_l2, "dram_bytes"].median() < 10
    assert medians.drop(["warp_instructions", "dram_bytes"]).max() < 2


def test_time_from_source_on_kernels_that_set_nothing_in_the_model():
    workloads = measured(H100, "held-out/real", "held-out/real-emulated")
    scores = score_shipped(workloads, H100)
    assert (scores["method"] == "gbdt from source").sum() == 40
    assert means(scores, "gbdt from source")["mape_percent"] < 9
    assert means(scores, "gbdt from source")["coverage_percent"] >= 85


def test_the_learner_improves_on_the_physics_for_real_families_that_it_has_not_seen():
    scores = score_shipped(measured(H100, "applied", "applied-emulated"), H100)
    learnt, physical = (means(scores, f"{method} from source") for method in ("gbdt", "physics alone"))
    assert learnt["mape_percent"] < physical["mape_percent"]


def test_h100_measurements_predict_the_h200():
    scores = score_retargeting(measured(H100, "real"), H100, measured(H200, "real"), H200)
    assert means(scores, "retargeted")["mape_percent"] < 4.7 < means(scores, "no change")["mape_percent"]
    assert means(scores, "retargeted")["coverage_percent"] >= 85
    assert means(scores, "retargeted from a bare time")["coverage_percent"] >= 85


def test_counts_help_to_move_matrix_products_between_generations(public_data):
    profiles = read_profiles([public_data / "tidy" / "gemm-five-cards.csv"])
    here, there = ([each for each in profiles if each.gpu == gpu.name][::5] for gpu in (V100, H100))
    errors = score_retargeting(here, V100, there, H100).groupby("method")["mape_percent"].mean()
    assert errors["retargeted"] < errors[["retargeted from a bare time", "ratio of peak rates"]].min()


@pytest.mark.parametrize("algo", ["gbdt", "svr"])
@pytest.mark.parametrize(
    ("name", "real", "floor"),
    [("gtx980", "real-small-workload", 16.6), ("titanx", "real", 22.9), ("p100", "real", 22.1)],
)
def test_time_from_public_counters_beats_the_paper(public_data, name, real, floor, algo):
    files = [public_data / "wang-chu" / f"{name}-{kind}-Performance.csv" for kind in ("synthetic", real)]
    scores = score_absolute(
        read_profiles(files), get_gpu(name), Settings(algo=algo, synthetic="only"), jobs=1
    )
    scores = scores[~scores["kernel"].isin(NOT_IN_THE_PAPER.split())]
    assert (scores["method"] == algo).sum() == 24
    assert means(scores, algo)["mape_percent"] < floor


def test_kernels_that_a_cards_costs_came_from_do_not_count_twice(public_data):
    gpu, workloads = get_gpu("p100"), read_profiles([public_data / "wang-chu" / "p100-real-Performance.csv"])
    fresh = Settings(priors={"base_time": Prior(shipped_prior("base_time").shared)})
    again, once = (BaseTime.fit(workloads, gpu, each).from_counters.costs for each in (Settings(), fresh))
    assert again == pytest.approx(once)


def test_the_prior_is_left_out_where_it_has_seen_the_scored_kernels():
    everything = BaseTime.fit([], H100, Settings()).from_source.costs
    for name, is_seen in ("mixed_000", True), ("dot_product", True), ("saxpy", False):
        costs = BaseTime.fit([], H100, Settings(held_out=(name,))).from_source.costs
        assert np.array_equal(costs, everything) != is_seen


def test_a_scored_kernels_own_time_never_reaches_its_model(public_data):
    workloads = read_profiles([public_data / "wang-chu" / "p100-real-Performance.csv"])[:8]
    doubled = [replace(workloads[0], time_ms=2 * workloads[0].time_ms), *workloads[1:]]

    def error(kernels):
        scores = score_absolute(kernels, get_gpu("p100"), Settings(), jobs=1)
        return scores.set_index(["kernel", "method"]).loc[(kernels[0].kernel, "gbdt"), "mape_percent"] / 100

    assert 2 * (1 - error(doubled)) in [pytest.approx(1 + sign * error(workloads)) for sign in (1, -1)]


def test_our_source_of_the_public_kernels_takes_as_long_as_they_did_on_the_v100(public_data):
    """The interpreter has met no V100, but these three are the same computations as public kernels."""
    workloads = read_profiles([public_data / "wang-chu" / "v100-dvfs-real-Performance.csv"])
    requests = {request.label: request for request in read_manifest(KERNELS)}
    twins = {
        "vectorAdd": replace(
            requests["saxpy"], grid=(1 << 18, 1, 1), args={"n": 1 << 26, "a": 1.0}, buffer_bytes={}
        ),
        "matrixMulShared": replace(
            requests["matmul_tiled"], grid=(64, 64, 1), args={"n": 2048}, buffer_bytes={}
        ),
        "transpose": requests["transpose_tiled"],
    }
    times_ms = {workload.kernel: workload.time_ms for workload in workloads}
    others = [
        each for each in workloads if not each.kernel.startswith(("vectorAdd", "matrixMul", "transpose"))
    ]
    profiles = [profile for request in twins.values() for profile in profile_source(request, V100)]
    timed, _ = BaseTime.fit(others, V100, Settings()).estimate(profiles, V100)
    assert np.array([each.time_ms for each in timed]) == pytest.approx(
        [times_ms[name] for name in twins], rel=0.2
    )
