from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import dvfsmodel
from dvfsmodel import DvfsError
from dvfsmodel.catalogue.entries import add_gpu
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.requests import launch_request
from dvfsmodel.tables.records import to_record
from tests.sweeps import made_up_sweep

EXAMPLES = Path(__file__).parents[2] / "examples"


def from_source(name, **options):
    return dvfsmodel.predict(EXAMPLES / name, static=True, **options)


def one_timing(**columns):
    return pd.DataFrame([{"kernel": "k", "core_mhz": 1200, "mem_mhz": 877, "time_ms": 2.0} | columns])


def test_on_a_v100_streaming_is_nearly_flat_and_arithmetic_nearly_inverse():
    [streaming] = from_source("saxpy.cu", gpu="v100", core_mhz=1005)
    [arithmetic] = from_source("logistic.cu", gpu="v100", core_mhz=1005, args={"steps": 2000})
    assert 0 <= streaming["slowdown"] < 0.05
    assert 1 + arithmetic["slowdown"] == pytest.approx(1380 / 1005, rel=0.04)


@pytest.mark.parametrize(
    ("name", "work", "size"), [("saxpy.cu", "n", 1 << 25), ("logistic.cu", "steps", 2000)]
)
@pytest.mark.parametrize("gpu", ["v100", "h100"])
def test_twice_the_work_takes_twice_the_time(gpu, name, work, size):
    [once], [twice] = (from_source(name, gpu=gpu, args={work: times * size}) for times in (1, 2))
    assert twice["time_ms"] / once["time_ms"] == pytest.approx(2, rel=0.07)


@pytest.mark.parametrize(("mem_mhz", "gpu"), [(877, "v100"), (715, "p100"), (3201, "h200")])
def test_the_memory_clock_chooses_the_card(mem_mhz, gpu):
    assert from_source("saxpy.cu", mem_mhz=mem_mhz)[0]["gpu"] == gpu


def test_omitted_clocks_are_the_inputs_own_on_its_card_and_the_default_on_another():
    [own] = dvfsmodel.predict(one_timing())
    assert (own["gpu"], own["core_mhz"], own["slowdown"]) == ("v100", 1200, 0)
    assert own["time_ms"] == pytest.approx(2.0)
    [moved] = dvfsmodel.predict(one_timing(gpu="v100"), gpu="h100")
    assert (moved["gpu"], moved["core_mhz"], moved["mem_mhz"]) == ("h100", 1980, 2619)
    assert moved["time_ms"] < 1.5
    assert "measurement on v100" in moved["basis"]


@pytest.mark.parametrize(
    ("columns", "core_mhz", "words"),
    [
        ({}, 1200, "measurement; clocks inside the training data"),
        ({"gpu": "gtx980", "mem_mhz": 400}, 1100, "beyond the training data"),
        ({}, 300, "beyond the training data"),
        ({}, 1203, "what-if: the v100 does not support a core clock of 1203 MHz (nearest: 1200 and 1207)"),
        ({"gpu": "h100", "mem_mhz": 2619}, 900, "carried over"),
    ],
)
def test_the_basis_says_what_a_figure_rests_on(columns, core_mhz, words):
    assert words in dvfsmodel.predict(one_timing(**columns), core_mhz=core_mhz)[0]["basis"]


def test_each_kernel_is_answered_for_its_own_card():
    both = pd.concat([one_timing(gpu="v100"), one_timing(gpu="p100", mem_mhz=715)])
    assert [record["gpu"] for record in dvfsmodel.predict(both)] == ["v100", "p100"]


def test_a_card_that_nothing_points_to_is_asked_about():
    with pytest.raises(DvfsError, match="--measured-on"):
        dvfsmodel.predict(one_timing(mem_mhz=2222))
    with pytest.raises(DvfsError, match="h1000' is not in the catalogue"):
        dvfsmodel.predict(one_timing(), gpu="h1000")


@pytest.mark.parametrize("named", [{}, {"gpu": "RTX 4090 Laptop GPU"}])
def test_an_unlisted_card_is_answered_for_under_its_own_name(named):
    timing = one_timing(
        gpu="RTX 4090 Laptop GPU", core_mhz=2040, mem_mhz=9001, dram_utilisation=0.05, power_w=120
    )
    [record] = dvfsmodel.predict(timing, core_mhz=1020, **named)
    assert record["gpu"] == "RTX 4090 Laptop GPU"
    assert record["time_ms"] == pytest.approx(4.0, rel=0.12)
    assert 20 < record["power_w"] < 90
    assert "carried over" in record["basis"]
    [best] = dvfsmodel.recommend(timing, **named)
    assert best["core_mhz"] < 2040


def test_a_users_card_answers_with_a_carried_over_model(tmp_path, monkeypatch):
    monkeypatch.setenv("DVFSMODEL_HOME", str(tmp_path))
    faster_memory = {"default_mem_mhz": 1107, "mem_clocks_mhz": (1107,)}
    add_gpu(replace(get_gpu("v100"), name="myv100", title="My V100", aliases=(), **faster_memory))
    [theirs], [sibling] = (
        from_source("saxpy.cu", gpu=gpu, args={"n": 1 << 26}) for gpu in ("myv100", "v100")
    )
    assert "carried over" in theirs["basis"]
    assert theirs["time_ms"] < sibling["time_ms"]


def test_an_export_gives_shares_of_the_total(exports):
    records = dvfsmodel.predict(exports / "h100" / "full-raw.csv")
    assert [record["launches"] for record in records] == [2, 1, 1]
    assert records[0]["total_time_ms"] == pytest.approx(2 * 0.29 + 0.31 + 0.21, rel=0.03)
    assert sum(record["share"] for record in records) == pytest.approx(1)


def test_the_rest_of_the_node_argues_for_higher_clocks():
    sweep = made_up_sweep(kernels=3)
    [alone], [in_a_node] = (
        dvfsmodel.recommend(sweep, whole_program=True, static_power_w=watts) for watts in (0, 500)
    )
    assert alone["core_mhz"] < in_a_node["core_mhz"]


def test_one_macro_or_folder_need_not_be_in_a_list():
    request = launch_request(Path("k.cu"), defines="TILE=16", include_dirs="include")
    assert (request.defines, request.include_dirs) == (("TILE=16",), (Path("include"),))


def test_launch_flags_on_a_table_are_refused_not_ignored():
    with pytest.raises(DvfsError, match="only to source files"):
        dvfsmodel.profile(one_timing(), grid=64)


def test_a_program_with_uncounted_work_is_not_called_whole():
    [profile] = dvfsmodel.profile(Path(__file__).parent.parent / "stored/1/collected.csv", kernel="saxpy")
    table = pd.DataFrame([to_record(profile) | {"left_out": "cublasSgemm"}])
    [record] = dvfsmodel.predict(table, whole_program=True)
    assert (record["kernel"], record["launches"]) == ("(part of the program)", None)
    assert record["basis"].endswith("not counted: cublasSgemm")
