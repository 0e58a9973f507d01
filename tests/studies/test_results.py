"""The committed results, through the real command."""

import csv
import io

import pytest

from dvfsmodel.catalogue.entries import read_entry
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.device.local import local_gpus
from dvfsmodel.errors import DvfsError
from dvfsmodel.studies import bandwidth, reduction, timers
from dvfsmodel.studies.study import read_study, run_study

both_cards = pytest.mark.parametrize("name", ["h100", "h200"])


@both_cards
def test_bandwidth_agrees_with_the_data_sheet(name):
    gpu, levels = get_gpu(name), bandwidth.summary(read_study("bandwidth", name)).set_index("level")
    assert levels["read_gb_per_s"].is_monotonic_decreasing
    assert levels.loc["L1", "holds_kib"] == pytest.approx(gpu.sm.l1_kib, rel=0.15)
    assert levels.loc["L2", "holds_kib"] == pytest.approx(gpu.l2_kib, rel=0.15)
    peak_gb_per_s = gpu.dram_bytes_per_cycle * gpu.default_mem_mhz / 1000
    assert 0.85 < levels.loc["DRAM", "read_gb_per_s"] / peak_gb_per_s < 1


@both_cards
def test_the_prediction_ranks_the_sums_rightly(name):
    pairs = reduction.ranked_pairs(reduction.results(read_study("reduction", name)))
    assert len(pairs) > 100
    assert pairs[~pairs["right"]].to_numpy().tolist() == []


@both_cards
def test_the_collectors_timer_reads_a_known_length_and_an_event_pair_does_not(name):
    readings = timers.summary(read_study("timers", name)).set_index("method")["spin 10 µs"]
    assert 10 < readings["graph_batch"] < 11
    assert readings["event_pair"] > 15


def test_the_command_saves_what_it_can_show_again(cli, tmp_path):
    words = "study bandwidth --from h100 -o copy.csv --entry new/entry.toml --plot plot.svg"
    first = cli(*words.split(), cwd=tmp_path)
    assert first.stdout.splitlines()[-1].startswith("DRAM")
    assert "L1 holds 256 KiB" in (tmp_path / "plot.svg").read_text()
    assert "holds 256 KiB" in read_entry(tmp_path / "new" / "entry.toml").sources["measured_l1"]
    again = cli("study", "bandwidth", "--from", "copy.csv", "--format", "csv", cwd=tmp_path)
    assert len(list(csv.DictReader(io.StringIO(again.stdout)))) == len(read_study("bandwidth", "h100"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("speed", "", "Name one of bandwidth, reduction, timers"),
        ("timers", "", "not a CSV file"),
        ("timers", "gpu,elements,kernel,time_ms\nh100,1,cpu,1", "with the columns gpu, kernel, method"),
        ("reduction", "gpu,elements,kernel,time_ms\nh100,1,cpu,fast", "not a number"),
        ("reduction", "gpu,elements,kernel,time_ms\nh100,1,cpu,1", "no rows with kernel atomic_each"),
    ],
)
def test_a_file_that_is_not_this_studys_is_refused(tmp_path, name, text, message):
    (tmp_path / "results.csv").write_text(text)
    with pytest.raises(DvfsError, match=message):
        read_study(name, tmp_path / "results.csv")


@pytest.mark.skipif(bool(local_gpus()), reason="this machine has a GPU")
def test_without_a_gpu_the_message_names_our_results():
    with pytest.raises(DvfsError, match="--from with h100 or h200"):
        run_study("timers")


def test_a_study_replaces_no_file_of_the_users_unless_forced(cli, tmp_path):
    (mine := tmp_path / "mine.csv").write_text("my measurements")
    words = ("study", "timers", "--from", "h100", "-o", mine)
    assert "--force" in cli(*words).stderr
    assert mine.read_text() == "my measurements"
    assert cli(*words, "--force").returncode == 0
    assert len(read_study("timers", mine)) == len(read_study("timers", "h100"))
