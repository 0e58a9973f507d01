"""What users stored with a release must open, whole, in every later one. Never remake these files.

Each folder is named for a format version. Its models were trained on the made-up sweep of tests/sweeps.py.
"""

import csv
import json
from pathlib import Path

import pytest

import dvfsmodel
from dvfsmodel.tables.records import to_record

FIRST = Path(__file__).parent / "1"
PROFILE = dvfsmodel.Profile(
    kernel="k", core_mhz=1380, mem_mhz=877, time_ms=1, power_w=170, dram_bytes=7e8, warp_instructions=1e8
)
COLLECTORS_OWN = {"variant", "device_id", "launch_id"}


@pytest.mark.parametrize(("algo", "energy_mj"), [("gbdt", 131.7309), ("svr", 132.6839)])
def test_a_stored_model_opens_whole_and_answers_as_it_did(algo, energy_mj, tmp_path):
    model = dvfsmodel.load(FIRST / algo)
    assert model.curve(PROFILE).energy_mj(900, 877) == pytest.approx(energy_mj, rel=0.05)
    model.save(tmp_path)
    assert dvfsmodel.load(tmp_path).curve(PROFILE) == model.curve(PROFILE)
    assert model.provenance == json.loads((FIRST / algo / "model.json").read_text())["provenance"]


@pytest.mark.parametrize("name", ["collected.csv", "profiled.csv"])
def test_a_stored_table_opens_whole(name):
    rows = csv.DictReader((FIRST / name).read_text().splitlines())
    for row, profile in zip(rows, dvfsmodel.profile(FIRST / name), strict=True):
        record = to_record(profile)
        for column, cell in row.items():
            if cell and column not in COLLECTORS_OWN:
                read = record[column]
                assert str(read) == cell or read == pytest.approx(float(cell)), column


@pytest.mark.parametrize("case", json.loads((FIRST / "times.json").read_text()))
def test_a_stored_model_gives_the_time_and_interval_that_it_gave_for_each_kind_of_profile(case):
    profile = dvfsmodel.Profile(core_mhz=1380, mem_mhz=877, **case["profile"])
    at = dvfsmodel.load(FIRST / case["model"]).curve(profile).predict(800, 700)
    assert [at.time_ms, at.time_low_ms, at.time_high_ms] == pytest.approx(case["times_ms"], rel=0.02)


def test_a_stored_model_and_its_stored_curve_take_a_second_timing_as_they_did():
    profile = dvfsmodel.Profile(
        kernel="k", core_mhz=1380, mem_mhz=877, time_ms=1, dram_utilisation=0.5, sm_activity=0.9
    )
    curve = dvfsmodel.load(FIRST / "gbdt").curve(profile)
    document = json.loads(curve.to_json())
    del document["time"]["prior"][1][4:]  # the first release stored four errors
    for each in curve, dvfsmodel.Curve.from_json(json.dumps(document)):
        times_ms = each.refined(900, 877, 1.15).time_ms([500, 1380], [877, 600])
        assert times_ms == pytest.approx([1.4954, 1.3232], rel=0.005)
