import csv
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from dvfsmodel.catalogue.entries import add_gpu, catalogue, read_entry
from dvfsmodel.catalogue.entry import check_possible, gpu_from_dict, gpu_to_dict
from dvfsmodel.catalogue.lookup import find_gpu, get_gpu, nearest_clocks, snap_clock
from dvfsmodel.catalogue.possible import impossible
from dvfsmodel.errors import DvfsError

DATA_SHEET_GB_S = {"v100": 900, "p100": 732, "a100": 2039, "h100": 3350, "h200": 4800}


def test_every_entry_has_sources_is_possible_supports_its_default_and_round_trips():
    for gpu in catalogue():
        assert set(gpu.sources) == {"hardware", "clocks", "power"}
        assert gpu.default_clocks in gpu.clock_pairs, gpu.name
        assert gpu_from_dict(gpu_to_dict(gpu)) == gpu
        check_possible(gpu)


def test_no_name_stands_for_two_cards():
    for gpu in catalogue():
        assert {get_gpu(name).name for name in (gpu.name, gpu.title, *gpu.aliases)} == {gpu.name}


@pytest.mark.parametrize(("name", "gb_s"), DATA_SHEET_GB_S.items())
def test_bus_and_memory_clock_give_the_data_sheet_bandwidth(name, gb_s):
    gpu = get_gpu(name)
    assert gpu.dram_bytes_per_cycle * gpu.default_mem_mhz / 1e3 == pytest.approx(gb_s, rel=0.01)


@pytest.mark.parametrize(("name", "file"), [("h100", "supported-clocks"), ("h200", "supported-clocks-h200")])
def test_hopper_clocks_are_those_that_the_driver_lists(exports, name, file):
    _, *rows = csv.reader((exports / "h100" / f"{file}.csv").read_text().splitlines())
    mems, cores = ({int(cell.split()[0]) for cell in column} for column in zip(*rows, strict=True))
    gpu = get_gpu(name)
    assert cores == set(gpu.core_clocks_mhz)
    assert mems == {*gpu.mem_clocks_mhz, *gpu.deferred_mem_clocks_mhz}
    assert {pair.mem_mhz for pair in gpu.clock_pairs} == {max(mems)}


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("V100", "v100"), ("Tesla V100-PCIE-32GB", "v100"), ("GTX 980", "gtx980"), ("titan-x", "titanx")],
)
def test_names_are_found_however_they_are_spelt(spelling, name):
    assert get_gpu(spelling).name == name


@pytest.mark.parametrize(
    "variant",
    [
        "NVIDIA GeForce RTX 4090 Laptop GPU",
        "NVIDIA A100-SXM4-40GB MIG 1g.5gb",
        "GeForce GTX TITAN X",
    ],
)
def test_a_variant_is_never_passed_off_as_its_sibling(variant):
    assert find_gpu(variant) is None
    with pytest.raises(DvfsError, match="not in the catalogue"):
        get_gpu(variant)


def test_readings_snap_only_to_a_clock_that_is_near():
    clocks = get_gpu("h100").core_clocks_mhz
    assert snap_clock(1990, clocks) == 1980
    assert snap_clock(2100, clocks) == 2100
    assert nearest_clocks(1000, clocks) == [990, 1005]


def test_a_users_card_joins_the_catalogue(tmp_path, monkeypatch):
    monkeypatch.setenv("DVFSMODEL_HOME", str(tmp_path))
    card = replace(get_gpu("v100"), name="../v100s", title="V100S", aliases=(), default_mem_mhz=1107)
    assert add_gpu(card).parent == tmp_path / "gpus"
    assert get_gpu("V100S") == card


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("sms = 80", "sms = -1"), "sms must be a positive number"),
        (("sms = 80", 'sms = "many"'), "sms must be a positive number"),
        (("sms = 80", ""), "lacks sms"),
        (("sms = 80", "cores = 80"), "unknown key cores"),
        (("sms = 80", "sms = "), "line"),
        (("= 7.0", "= 3.5"), "too old"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(tmp_path, monkeypatch, edit, cause):
    monkeypatch.setenv("DVFSMODEL_HOME", str(tmp_path))
    path = add_gpu(get_gpu("v100"))
    path.write_text(path.read_text().replace(*edit))
    with pytest.raises(DvfsError, match=cause):
        read_entry(path)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("RTX 4090", "rtx4090"),
        ("NVIDIA GeForce RTX 4090", "rtx4090"),
        ("l40s", "l40s"),
        ("NVIDIA L40", "l40"),
        ("Tesla T4", "t4"),
        ("NVIDIA A10G", "a10g"),
        ("Tesla V100-SXM2-32GB", "v100-sxm2"),
        ("NVIDIA A100 80GB PCIe", "a100-pcie-80gb"),
        ("NVIDIA H100 PCIe", "h100-pcie"),
        ("NVIDIA GH200 480GB", "gh200"),
        ("NVIDIA B300 SXM6 AC", "b300"),
        ("NVIDIA RTX 6000 Ada Generation", "rtx6000-ada"),
        ("Quadro RTX 6000", "quadro-rtx6000"),
        ("NVIDIA RTX A6000", "rtx-a6000"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "rtx-pro-6000"),
    ],
)
def test_cards_are_found_by_what_drivers_print(spelling, name):
    assert get_gpu(spelling).name == name


def test_a_misspelt_name_is_refused_with_the_nearest_ones():
    with pytest.raises(DvfsError, match=r"nearest: .*rtx4090"):
        get_gpu("RTX 4900")


def test_rates_differ_within_a_compute_capability():
    for card, sibling in ("a40", "rtx3090"), ("l40s", "rtx4090"):
        assert get_gpu(card).sm.tensor_flops == 2 * get_gpu(sibling).sm.tensor_flops
    assert get_gpu("b200").sm.fp64_lanes == 32 * get_gpu("b300").sm.fp64_lanes


def test_a_geforce_offers_only_what_cuda_reaches():
    gpu = get_gpu("rtx4090")
    assert max(gpu.clock_pairs) == (2730, 10251)
    assert 405 not in gpu.mem_clocks_mhz


def test_a_range_and_a_step_stand_for_a_list():
    entry = gpu_to_dict(get_gpu("v100"))
    clocks = entry.pop("core_clocks_mhz")
    gpu = gpu_from_dict(entry | {"core_range_mhz": [135, 1380, 7.5], "rates": {"fp64_lanes": 2}})
    assert (list(gpu.core_clocks_mhz), gpu.clocks_from, gpu.sm.fp64_lanes) == (clocks, "range", 2)
    assert clocks[:3] == [135, 142, 150]


def test_an_entry_of_the_first_release_opens_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("DVFSMODEL_HOME", str(tmp_path))
    (tmp_path / "gpus").mkdir()
    shutil.copy(Path(__file__).with_name("first-release.toml"), tmp_path / "gpus")
    stored = tomllib.loads(Path(__file__).with_name("first-release.toml").read_text())
    gpu = get_gpu("NVIDIA GeForce RTX 3090")  # the user's entry wins a name that now ships
    assert stored.pop("overclocked") and gpu.clocks_from == "measurements"
    assert {key: value for key, value in stored.items() if value}.items() <= gpu_to_dict(gpu).items()


@pytest.mark.parametrize(
    ("quantity", "value", "card", "reason"),
    [
        ("core_mhz", 13800, "v100", "no v100 has a core clock of 13800 MHz"),
        ("core_mhz", 2600, "v100", "no v100"),
        ("core_mhz", 1.2, None, "in GHz"),
        ("power_w", 180000, "v100", "milliwatts"),
        ("power_w", 0.18, None, "kilowatts"),
        ("mem_mhz", 8770, "v100", "memory clock"),
        ("core_mhz", 3105, "rtx4090", None),
        ("power_w", 827, "h100", None),
    ],
)
def test_what_is_possible(quantity, value, card, reason):
    found = impossible(quantity, value, card and get_gpu(card))
    assert reason in found if reason else found is None
