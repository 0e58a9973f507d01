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
