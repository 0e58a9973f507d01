import json

import pandas as pd
import pytest

import dvfsmodel
from dvfsmodel import DvfsError
from dvfsmodel.training.data import load_cards, load_training_data
from dvfsmodel.training.train import check_replaces_nothing
from tests.sweeps import CORES_MHZ, made_up_sweep


@pytest.fixture(scope="module")
def model():
    return dvfsmodel.train(made_up_sweep(3))


def test_same_data_and_seed_give_the_same_model_wherever_the_data_lies(tmp_path, algo="svr"):
    for place in "ab":
        (tmp_path / place).mkdir()
        made_up_sweep(3).to_csv(tmp_path / place / "sweep.csv", index=False)
        dvfsmodel.train(tmp_path / place / "sweep.csv", algo=algo, seed=3).save(tmp_path / place / "model")
    first, second = ((tmp_path / place / "model" / "model.json").read_text() for place in "ab")
    assert first == second
    stored = json.loads(first)
    assert stored["format_version"] == 2
    provenance = stored["provenance"]
    assert provenance["data"][0]["name"] == "sweep.csv"
    assert len(provenance["data"][0]["sha256"]) == 64
    assert provenance["core_range_mhz"] == [802, 1380]
    assert (provenance["settings"]["algo"], provenance["settings"]["seed"]) == (algo, 3)
    assert 0 < provenance["cross_validated_error"]["time_mape_percent"] < 15


def test_a_saved_model_answers_as_it_did_before(model, tmp_path):
    profiles = dvfsmodel.profile(made_up_sweep().query("core_mhz == 1380"))
    model.save(tmp_path / "model")
    before, after = (each.curves(profiles) for each in (model, dvfsmodel.load(tmp_path / "model")))
    assert after.energy_mj(900, 877) == pytest.approx(before.energy_mj(900, 877))


def test_saving_replaces_a_model_and_nothing_else(model, tmp_path):
    model.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    model.save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"model.json", "notes.txt"}


@pytest.mark.parametrize("name", ["thesis.tex", "model.json"])
def test_a_folder_that_is_not_a_model_is_left_alone(model, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(DvfsError, match="not a model"):
        model.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": 1}']


def test_a_failed_write_keeps_the_old_model(model, tmp_path, monkeypatch):
    model.save(tmp_path)
    before = (tmp_path / "model.json").read_bytes()

    def fill_the_disk(path, text, **_):
        path.write_bytes(text[:100].encode())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(tmp_path), "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: text.replace('"response"', '"lost"'), "damaged"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 99', 1), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model, tmp_path, damage, cause):
    model.save(tmp_path)
    path = tmp_path / "model.json"
    path.write_text(damage(path.read_text()))
    with pytest.raises(DvfsError, match=cause):
        dvfsmodel.load(tmp_path)


def test_one_kernel_is_refused():
    with pytest.raises(DvfsError, match="only 'k0'"):
        dvfsmodel.train(made_up_sweep(kernels=1))


def test_synthetic_only_needs_synthetic_kernels():
    with pytest.raises(DvfsError, match="no synthetic kernel"):
        dvfsmodel.train(made_up_sweep(), synthetic="only")


def test_mixed_gpus_are_refused_until_one_is_named():
    mixed = pd.concat([made_up_sweep(), made_up_sweep(3, gpu="p100", mem_mhz=715)])
    with pytest.raises(DvfsError, match="mixes GPUs"):
        load_training_data([mixed])
    assert len(load_training_data([mixed], "p100").workloads) == 3
    with pytest.raises(DvfsError, match="h100"):
        load_training_data([mixed], "h100")


@pytest.mark.parametrize("time_ms", [-1.0, 0.0, None])
def test_a_bad_time_is_refused_with_its_row(time_ms):
    sweep = made_up_sweep()
    sweep.loc[6, "time_ms"] = time_ms
    with pytest.raises(DvfsError, match=r"line 8.*time"):
        dvfsmodel.train(sweep)


def test_duplicate_rows_count_once():
    workloads = load_training_data([pd.concat([made_up_sweep()] * 2)]).workloads
    assert [len(workload.rows) for workload in workloads] == [len(CORES_MHZ)] * 8


def test_a_card_outside_the_catalogue_chooses_among_its_training_pairs():
    sweep = made_up_sweep(3, gpu=None, mem_mhz=1107)
    model = dvfsmodel.train(sweep, gpu="my card")
    assert model.pairs == tuple((core_mhz, 1107) for core_mhz in CORES_MHZ)
    [record] = dvfsmodel.recommend(sweep.query("kernel == 'k2' and core_mhz == 1380"), model=model)
    assert record["gpu"] == "my card"
    assert record["core_mhz"] in CORES_MHZ[:-1]


def test_the_size_of_an_unknown_card_is_read_from_its_counters(public_data):
    sweep = pd.read_csv(public_data / "wang-chu" / "titanx-dvfs-real-Performance.csv")
    card = load_training_data([sweep], "unlisted").gpu
    assert card.sms == pytest.approx(28, rel=0.2)
    assert (card.bus_bits, card.compute_capability) == (384, 6.1)


def test_several_cards_train_into_one_folder(tmp_path):
    v100, p100 = made_up_sweep(3), made_up_sweep(2, gpu="p100", mem_mhz=715)
    dvfsmodel.train(p100, v100).save(tmp_path)
    model = dvfsmodel.load(tmp_path)
    assert (model.gpu.name, model.of_gpu("p100").gpu.name, model.of_gpu("h100")) == ("v100", "p100", model)
    assert (model.of_gpu("p100").response.parameters == dvfsmodel.train(p100).response.parameters).all()


def test_the_order_of_files_and_rows_moves_no_model(tmp_path):
    sweep, paths = made_up_sweep(3), [tmp_path / "a.csv", tmp_path / "b.csv"]
    sweep[:10].to_csv(paths[0], index=False)
    sweep[10:].to_csv(paths[1], index=False)
    profiles = dvfsmodel.profile(sweep.query("core_mhz == 1380"))
    models = dvfsmodel.train(paths), dvfsmodel.train(paths[::-1]), dvfsmodel.train(sweep[::-1])
    first, *others = (each.curves(profiles).energy_mj(900, 877) for each in models)
    assert others == [pytest.approx(first, rel=1e-4)] * 2


def test_a_model_of_bare_times_prices_no_counts():
    bare = made_up_sweep(3, gpu=None).drop(columns=["dram_bytes", "warp_instructions"])
    model = dvfsmodel.train(bare, gpu="my card")
    for counts in {}, {"gpu": "h100", "time_ms": 1.0, "core_mhz": 1980, "mem_mhz": 2619}:
        with pytest.raises(DvfsError, match="SM count is not known"):
            model.curve(dvfsmodel.Profile(kernel="k", dram_bytes=1e9, warp_instructions=1e8, **counts))


def test_train_replaces_no_model_of_another_card_or_of_other_data(tmp_path):
    def check(sweep, was_asked_for):
        sweep.to_csv(path := tmp_path / f"{len(sweep)}.csv", index=False)
        check_replaces_nothing(tmp_path / "model", load_cards([path]), was_asked_for=was_asked_for)
        return path

    dvfsmodel.train(check(made_up_sweep(3), False)).save(tmp_path / "model")
    check(made_up_sweep(3), False)
    check(made_up_sweep(4), True)
    with pytest.raises(DvfsError, match=r"other data.*--force"):
        check(made_up_sweep(4), False)
    with pytest.raises(DvfsError, match=r"another GPU, v100.*--force"):
        check(made_up_sweep(3, gpu="p100", mem_mhz=715), True)
