"""Which card an input is credited to, and what is answered for cards with no data or no entry."""

from dataclasses import replace
from pathlib import Path

import pytest

import dvfsmodel
from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.catalogue.guess import guess_gpu
from dvfsmodel.catalogue.inference import Clues, likely_gpus
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.profiles.card import card_of, card_to_train, other_card
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.read import read_profiles

FAULTS = Path(__file__).with_name("faults")


def row(core_mhz, mem_mhz, **fields):
    return Profile(**{"kernel": "k", "time_ms": 1.0, "core_mhz": core_mhz, "mem_mhz": mem_mhz} | fields)


@pytest.mark.parametrize(
    ("core_mhz", "mem_mhz", "hardware", "name"),
    [
        (1380, 877, (), "v100"),
        (1530, 877, (), "v100-sxm2"),
        (1410, 1593, (), "a100"),
        (1980, 2619, (), "h100"),
        (1785, 3201, (9.0, 132), "h200"),
        (1328, 715, (), "p100"),
        (1800, 4500, (), "titanx"),
        (1100, 3600, (), "gtx980"),
        (1410, 1215, (8.0, 108), "a100-sxm4-40gb"),
        (1410, 1215, (), None),  # an A100 or an A30
        (2520, 9001, (), None),
        (2700, 11500, (8.9, 128), "rtx4090"),  # its memory is overclocked
        (1755, 1593, (9.0, 114), "h100-pcie"),
        (2040, 9001, (8.9, 58), None),  # a laptop's, and no L4
    ],
)
def test_an_input_that_names_no_card(core_mhz, mem_mhz, hardware, name):
    likely = likely_gpus(Clues.of([core_mhz], [mem_mhz], *hardware))
    assert [gpu.name for gpu in likely[:1]] == ([name] if name else [])


@pytest.mark.parametrize(("sms", "name"), [(108, "a100"), (132, "h100"), (80, None)])
def test_an_sm_count_alone_tells_the_card_where_one_generation_has_it(sms, name):
    assert [gpu.name for gpu in likely_gpus(Clues.of([], [], sms=sms))[:1]] == ([name] if name else [])


def test_it_says_which_card_it_took(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("kernel,core_mhz,mem_mhz,time_ms\nk,1380,877,1\n")
    with caplog.at_level("INFO"):
        [profile] = read_profiles([tmp_path / "a.csv"])
    assert profile.gpu == "v100"
    assert "Taking the v100" in caplog.text and "v100-sxm2" in caplog.text


@pytest.mark.parametrize(
    ("expected", "name"), [("v100-sxm2", "v100-sxm2"), ("a100", "v100"), ("gtx980", "v100")]
)
def test_a_named_card_wins_unless_the_file_contradicts_it(tmp_path, expected, name):
    (tmp_path / "a.csv").write_text("kernel,core_mhz,mem_mhz,time_ms\nk,1380,877,1\n")
    assert read_profiles([tmp_path / "a.csv"], expected=get_gpu(expected))[0].gpu == name


def test_a_models_card_wins_over_a_guess_but_not_over_a_name(public_data, tmp_path):
    sweep = public_data / "wang-chu" / "titanx-dvfs-real-Performance.csv"
    mine = card_to_train("mycard", read_profiles([sweep], measured_on="mycard"))
    (tmp_path / "row.csv").write_text("".join(sweep.read_text().splitlines(keepends=True)[:2]))
    for path in sweep, tmp_path / "row.csv":
        assert {each.gpu for each in read_profiles([path], expected=mine)} == {"mycard"}
        guessed = read_profiles([path])[0]
        assert (guessed.gpu, other_card(guessed, mine)) == ("titanx", None)
    assert other_card(replace(guessed, gpu_from=None), mine) == "titanx"


@pytest.mark.parametrize(
    ("name", "known", "generation"),
    [
        ("NVIDIA GeForce RTX 4090 Laptop GPU", {}, "Ada"),
        ("NVIDIA A16", {}, "Ampere"),
        ("NVIDIA H800 PCIe", {}, "Hopper"),
        ("Tesla P40", {}, "Pascal"),
        ("NVIDIA GeForce GTX 1660 SUPER", {}, "Turing"),
        ("mine", {"compute_capability": 12.1}, "Blackwell"),
        ("mine", {"default_core_mhz": 2700, "default_mem_mhz": 10251}, "Ada"),
    ],
)
def test_an_unlisted_card_takes_after_its_generation(name, known, generation):
    gpu = guess_gpu(name, **known)
    assert (gpu.generation, gpu.is_guess) == (generation, True)
    assert gpu.default_clocks == max(gpu.clock_pairs) and len(gpu.clock_pairs) > 20


def test_a_guess_keeps_what_the_input_says():
    gpu = card_of("mine", [row(2000, 8001, sms=58, compute_capability=8.9, power_w=170)])
    assert (gpu.sms, gpu.default_clocks) == (58, (2000, 8001))
    assert gpu.power_limit_w >= 170
    assert "sms" not in gpu.guessed and "bus_bits" in gpu.guessed


def test_a_row_at_the_listed_top_memory_clock_is_not_offered_the_one_below_as_a_change():
    assert card_of("rtx4090", [row(2730, 10501)]).mem_clocks_mhz == (810, 5001, 10501)
    assert card_of("rtx4090", [row(2730, 5001)]) == get_gpu("rtx4090")


@pytest.mark.parametrize("name", ["RTX 4090", "Acme 9", None])
def test_a_dram_bound_kernel_hardly_slows_on_a_card_with_no_data(name):
    path = FAULTS / "ncu-rtx4090-stream.txt"
    [record] = dvfsmodel.predict(path, measured_on=name, core_mhz=1450)
    assert 0 <= record["slowdown"] < 0.1
    assert 100 < record["power_w"] < 450
    [best] = dvfsmodel.recommend(path, measured_on=name)
    assert best["core_mhz"] < 2000 and best["energy_saving"] > 0.03


def test_an_a100_of_40_gb_is_answered_for():
    path = FAULTS / "ncu-a100-40gb.csv"
    [record] = dvfsmodel.predict(path, measured_at=ClockPair(1095, 1215), core_mhz=900)
    assert record["gpu"] == "a100-sxm4-40gb"
    assert 0.1 <= record["time_ms"] < 0.11


def test_decoding_on_an_l40s_hardly_slows():
    [record] = dvfsmodel.predict(FAULTS / "l40s-decode.csv", core_mhz=1800)
    assert 0 <= record["slowdown"] < 0.08
    assert 150 < record["power_w"] < 280
