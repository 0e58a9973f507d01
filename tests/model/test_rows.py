import logging
from dataclasses import replace
from pathlib import Path

import pytest

import dvfsmodel
from dvfsmodel import DvfsError
from dvfsmodel.model.model import Model
from dvfsmodel.model.rows import is_disturbed, sound_profiles
from dvfsmodel.model.settings import Settings
from tests.model.response.cards import FMA, STREAM, V100, suite

FAULTS = Path(__file__).parent / "faults"


def workload(times_by_core, **fields):
    first, *others = (replace(FMA, core_mhz=core, time_ms=ms, **fields) for core, ms in times_by_core.items())
    return replace(first, other_clocks=tuple(others))


def kept_cores(profile):
    [sound], _ = sound_profiles([profile], V100)
    return [row.core_mhz for row in sound.rows]


def predicted(name, **options):
    return dvfsmodel.predict(FAULTS / name, **options)[0]


def test_a_typo_is_named_by_line_and_bends_nothing(caplog):
    with caplog.at_level(logging.WARNING):
        assert predicted("one-typo.csv", core_mhz=1275)["slowdown"] == pytest.approx(0.08, abs=0.01)
    assert "line 4: 'k' took 23 ms" in caplog.text
    [choice] = dvfsmodel.recommend(FAULTS / "one-typo.csv", max_slowdown=0.05)
    assert choice["core_mhz"] > 1300


def test_a_marked_row_is_set_aside_with_a_note(caplog):
    with caplog.at_level(logging.WARNING):
        assert predicted("throttled.csv", core_mhz=1200)["time_ms"] == pytest.approx(2.2, rel=0.01)
    assert "line 2: 'k' is marked hw_slowdown" in caplog.text
    [choice] = dvfsmodel.recommend(FAULTS / "other-process.csv", max_slowdown=0.05)
    assert choice["energy_saving"] < 0.05 and choice["time_ms"] < 3.4 * 1.05


def test_of_two_rows_that_contradict_each_other_neither_is_believed():
    with pytest.raises(DvfsError, match=r"line 2.*line 3"):
        predicted("one-row-in-seconds.csv")


def test_a_workload_with_only_marked_rows_is_refused_but_does_not_stop_training():
    marked = replace(FMA, throttle_reasons="other_process", origin="a.csv, line 7")
    with pytest.raises(DvfsError, match="line 7: 'fma' is marked other_process"):
        dvfsmodel.load("v100").curve(marked)
    assert sound_profiles([marked, STREAM], V100, drop_unsound=True)[0] == [STREAM]


@pytest.mark.parametrize(
    "reasons", ["power_cap", "SW Power Cap", "sw_power_cap", "clock_not_reached", "0x0004"]
)
def test_a_row_under_the_power_limit_is_good(reasons):
    assert not is_disturbed(reasons)
    assert is_disturbed(f"{reasons} hardware_thermal")


@pytest.mark.parametrize(
    ("times", "kept"),
    [
        ({1400: 1.0, 1000: 1.4, 700: 2.0, 350: 7.0}, [1400, 1000, 700]),
        ({1400: 1.0, 1000: 1.4, 700: 2.0, 500: 1.0}, [1400, 1000, 700]),  # its clock never moved
        ({1400: 1000.0, 1000: 1.4, 700: 2.0}, [1000, 700]),
        ({1400: 1.0, 700: 0.8}, [1400, 700]),  # a noisy job
    ],
)
def test_the_row_in_most_quarrels_goes(times, kept):
    assert kept_cores(workload(times)) == kept


def test_a_lower_limit_explains_a_slower_row_and_a_higher_one_does_not():
    def under(times_by_limit):
        rows = (
            replace(FMA, core_mhz=None, power_limit_w=watts, time_ms=ms)
            for watts, ms in times_by_limit.items()
        )
        first, *others = rows
        return len(kept_cores(replace(first, other_clocks=tuple(others))))

    assert under({250: 1.0, 150: 1.4, 100: 3.0}) == 3
    assert under({250: 1.0, 200: 11.0, 150: 1.4, 100: 3.0}) == 3


def test_the_row_that_takes_the_first_ones_place_keeps_its_counts():
    good = dvfsmodel.Profile(kernel="fma", core_mhz=900, mem_mhz=877, time_ms=1.5)
    marked = replace(FMA, throttle_reasons="hardware_thermal", launches=7, other_clocks=(good,))
    [sound], _ = sound_profiles([marked], V100)
    assert (sound.time_ms, sound.warp_instructions, sound.launches) == (1.5, FMA.warp_instructions, 7)


def test_bad_rows_change_no_model():
    def spoilt(each):
        marked = replace(each.rows[1], core_mhz=1300.0, time_ms=1.04, throttle_reasons="other_process")
        stalled = replace(each.rows[1], core_mhz=400.0, time_ms=7.0)
        return replace(each, other_clocks=(*each.other_clocks, marked, stalled))

    clean, dirty = (
        Model.fit(each, V100, Settings()) for each in (suite(900, 3), [*map(spoilt, suite(900, 3))])
    )
    assert (dirty.response.parameters == clean.response.parameters).all()


@pytest.mark.parametrize(
    "wrong",
    [
        {"dram_utilisation": 60},
        {"power_w": 170000},
        {"power_w": 0.17},
        {"core_mhz": 1.38},
        {"core_mhz": 13800},
    ],
)
def test_impossible_values_from_a_program_are_refused(wrong):
    model = dvfsmodel.load("v100")
    with pytest.raises(DvfsError, match=next(iter(wrong))):
        model.curve(replace(FMA, **wrong))


@pytest.mark.parametrize("card", ["RTX 4090", "Some Future Card"])
def test_a_streaming_kernel_hardly_slows_on_a_card_with_no_sweep(card):
    assert predicted("ncu-rtx4090-stream.txt", measured_on=card, core_mhz=1450)["slowdown"] < 0.1


def test_decoding_hardly_slows_and_prefill_does():
    assert predicted("l40s-decode.csv", core_mhz=1800)["slowdown"] < 0.06
    decode, prefill = dvfsmodel.predict(FAULTS / "h100-serving.csv", power_limit_w=450)
    assert decode["slowdown"] < 0.03 and prefill["slowdown"] > 0.15


def test_a_sweep_of_one_job_is_met():
    assert predicted("rtx3090-sweep.csv", core_mhz=1500)["time_ms"] == pytest.approx(24.5, rel=0.01)
