import pytest

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles

HEADER = "#Entity   SMACT  DRAMA  POWER  TOTEC  SMCLK  MMCLK\nID  W mJ\n"
IDLE = "GPU 0  0.000  0.000  100.0  {}  210  1593\n"
BUSY = "GPU 0  0.900  0.400  300.0  {}  1410  1593\n"
LOG = HEADER + IDLE.format(0) + BUSY.format(20000) + HEADER + BUSY.format(40000) + IDLE.format(60000)


def test_idle_samples_are_left_out_and_energy_gives_the_interval(read):
    [profile] = read({"train.log": LOG})
    assert (profile.kernel, profile.gpu, profile.core_mhz, profile.mem_mhz) == ("train", "a100", 1410, 1593)
    assert (profile.sm_activity, profile.dram_utilisation, profile.power_w) == (0.9, 0.4, 300)
    assert (profile.time_ms, profile.dram_bytes) == (200, None)


def test_each_busy_gpu_is_a_workload_and_an_assumed_interval_is_noted(read):
    busy = BUSY.format("N/A")
    profiles = read(
        {"job": HEADER + busy + busy.replace("GPU 0", "GPU 1") + IDLE.format(0).replace("U 0", "U 2")}
    )
    assert [(profile.kernel, profile.time_ms) for profile in profiles] == [
        ("job/GPU 0", 1000),
        ("job/GPU 1", 1000),
    ]
    assert "assumes a sample a second" in profiles[0].notes[1]


def test_logs_of_one_program_at_two_clocks_are_one_workload(exports):
    [profile] = read_profiles(sorted((exports / "public").glob("dcgmi-*")), measured_on="a100")
    fast, slow = profile.rows
    assert (fast.core_mhz, slow.core_mhz, fast.mem_mhz) == (1410, 510, 1593)
    assert fast.time_ms < slow.time_ms < fast.time_ms * 1410 / 510
    assert fast.power_w > 120  # the idle samples draw under 80


@pytest.mark.parametrize(
    ("text", "message"),
    [(HEADER + IDLE.format(0), "no sample in which"), (LOG.replace("0.900", ""), "line 4 has 5 values")],
)
def test_an_idle_or_damaged_log_is_refused(read, text, message):
    with pytest.raises(DvfsError, match=message):
        read(text)


def test_a_log_that_was_stopped_in_the_middle_of_a_line_is_read(read):
    assert read(LOG + BUSY[:14]) == read(LOG)


def test_a_field_that_is_not_watched_is_unknown(read):
    [profile] = read("#Entity  GRACT  SMACT  DRAMA\nID\n" + "GPU 0  N/W  0.810  N/W\n" * 3)
    assert (profile.sm_activity, profile.dram_utilisation) == (0.81, None)


def test_mig_slices_are_never_taken_for_cards(read):
    slices = "GPU-I 0  0.950  0.800\nGPU-I 1  0.900  0.100\n"
    [card] = read("#Entity  SMACT  DRAMA\nGPU 0  0.500  0.400\n" + slices)
    assert card.sm_activity == 0.5
    with pytest.raises(DvfsError, match="only MIG slices"):
        read("#Entity  SMACT  DRAMA\n" + slices)
