import json
import re
import stat

import pytest

SAXPY = "examples/saxpy.cu", "--static", "--gpu", "h100"
SWEEP = "kernel,gpu,core_mhz,mem_mhz,time_ms\nk,v100,1380,877,1.0\nk,v100,900,877,1.4\n"


@pytest.fixture
def sweep(tmp_path):
    (tmp_path / "sweep.csv").write_text(SWEEP)
    return tmp_path / "sweep.csv"


def test_a_table_never_takes_the_place_of_code_or_of_an_input(cli, sweep, tmp_path):
    (code := tmp_path / "other.cu").write_text("// mine")
    (link := tmp_path / "link.csv").symlink_to(sweep)
    assert "source file" in cli("profile", sweep, "-o", code, "--force").stderr
    assert "one of the inputs" in cli("profile", sweep, "-o", link, "--force").stderr
    assert (code.read_text(), sweep.read_text()) == ("// mine", SWEEP)


def test_a_sweep_goes_only_by_force_and_keeps_its_permissions(cli, sweep):
    sweep.chmod(0o600)
    assert "--force" in cli("profile", *SAXPY, "-o", sweep).stderr
    assert sweep.read_text() == SWEEP
    assert cli("profile", *SAXPY, "-o", sweep, "--force").returncode == 0
    assert cli("profile", *SAXPY, "-o", sweep).returncode == 0  # it can make that one again
    assert "saxpy" in sweep.read_text()
    assert stat.S_IMODE(sweep.stat().st_mode) == 0o600


def test_a_table_of_measurements_is_not_replaced_unasked(cli, sweep, tmp_path):
    assert cli("profile", sweep, "-o", tmp_path / "copy.csv").returncode == 0
    assert "--force" in cli("profile", *SAXPY, "-o", tmp_path / "copy.csv").stderr


def test_the_table_leads_with_time_and_peaks_and_the_plot_is_drawn(cli, tmp_path):
    shown = cli("profile", *SAXPY, "examples/matmul.cu", "--core", 1500, "--plot", tmp_path / "roof.svg")
    header, saxpy, *_ = shown.stdout.splitlines()
    assert header.split()[:7] == ["kernel", "file", "gpu", "MHz", "time", "ratio", "DRAM"]
    assert re.search(r"saxpy.cu +h100 +1500/2619 +~[\d.]+ µs +1.00× +[\d.]+ TB/s \(\d\d%\)", saxpy)
    assert "h100 at 1500/2619 MHz" in (tmp_path / "roof.svg").read_text()


def test_records_keep_a_predicted_time_apart_from_a_measured_one(cli):
    [record] = json.loads(cli("profile", *SAXPY, "--format", "json").stdout)
    assert (record["time_ms"], record["limited_by"]) == (None, "DRAM bandwidth")
    assert record["predicted_time_ms"] > record["dram_bytes"] / 3.35e9
