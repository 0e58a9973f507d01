from pathlib import Path

import pytest

from dvfsmodel.answers.cards import add_gpus
from dvfsmodel.catalogue.driver import read_smi_query
from dvfsmodel.catalogue.entries import user_gpus
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.errors import DvfsError

MILLIWATTS = Path(__file__).with_name("faults") / "milliwatts.toml"


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("DVFSMODEL_HOME", str(tmp_path / "home"))


def written(tmp_path, text, name="card.toml"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("", ""), "power_limit_w is wrong: .* 250000 W .*milliwatts"),
        (("250000", "0.25"), "kilowatts"),
        (("250000", "250\nmin_power_limit_w = 300"), "between"),
        (("250000\ndefault_core_mhz = 1597", "250\ndefault_core_mhz = 15970"), "default_core_mhz is wrong"),
        (("6144\nbus_bits = 4096\npower_limit_w = 250000", "6291456\nbus_bits = 4096"), "l2_kib is"),
        (("7.0", "70"), "compute_capability is"),
    ],
)
def test_impossible_figures_are_refused(tmp_path, edit, cause):
    with pytest.raises(DvfsError, match=cause):
        add_gpus(written(tmp_path, MILLIWATTS.read_text().replace(*edit)))
    assert not user_gpus()


def test_only_force_replaces_another_entry(tmp_path):
    first, second = (MILLIWATTS.read_text().replace("250000", watts) for watts in ("250", "240"))
    add_gpus(written(tmp_path, first))
    add_gpus(written(tmp_path, first))
    with pytest.raises(DvfsError, match="--force"):
        add_gpus(written(tmp_path, second))
    assert get_gpu("v100s").power_limit_w == 250
    add_gpus(written(tmp_path, second), force=True)
    assert get_gpu("v100s").power_limit_w == 240


@pytest.mark.parametrize("file", ["*a100-sxm4*", "*rtx-3090*", "*tesla-t4*", "smi-q-x.xml"])
def test_the_shipped_entries_are_what_nvidia_smi_says(exports, file):
    [gpu] = read_smi_query(next(exports.glob(f"*/{file}")))
    assert gpu == get_gpu(gpu.name)


def test_an_unlisted_card_is_added_from_nvidia_smi(exports, tmp_path):
    text = next(exports.glob("*/*rtx-3090*")).read_text().replace("RTX 3090", "RTX 3090 Special")
    add_gpus(written(tmp_path, text, "query.txt"))
    gpu = get_gpu("RTX 3090 Special")
    assert (gpu.generation, gpu.default_clocks, gpu.power_limit_range_w) == (
        "Ampere",
        (1920, 9501),
        (100, 375),
    )
    assert {"sms", "bus_bits"} <= set(gpu.guessed)


@pytest.mark.parametrize("text", ["<nvidia_smi_log><gpu>", "<nvidia_smi_log/>", "\0", ""])
def test_a_broken_file_is_refused(tmp_path, text):
    with pytest.raises(DvfsError, match=r"card\.toml"):
        add_gpus(written(tmp_path, text))
