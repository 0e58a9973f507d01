import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sweeps import made_up_sweep

EXAMPLES = Path(__file__).parents[2] / "examples"
FIXED_FIELDS = {
    *("kernel", "gpu", "core_mhz", "mem_mhz", "time_ms", "time_low_ms", "time_high_ms", "power_w"),
    *("energy_mj", "slowdown", "energy_saving", "launches", "basis"),
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "base.csv"
    made_up_sweep(kernels=3).query("core_mhz == 1380").to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def records(cli):
    def run(*words):
        result = cli(*words, "--format", "json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


def test_the_main_command_answers_for_a_v100_and_says_what_it_assumed(cli):
    result = cli("predict", EXAMPLES / "saxpy.cu", "--core", 1200, "--mem", 877, "--static")
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[1].split()[:4] == ["saxpy", "v100", "1200", "877"]
    assert "source only" in result.stdout
    assert all(flag in result.stderr for flag in ("--grid", "--block", "--arg n="))


def test_a_file_with_host_code_and_a_template_gives_a_row_for_each_kernel(records, exports):
    rows = records("predict", exports / "h100" / "sample.cu", "--core", 1200, "--mem", 877, "--static")
    assert [row["kernel"] for row in rows] == ["triad", "fma_chain", "rotate<256, float>"]
    assert all(row["time_low_ms"] < row["time_ms"] < row["time_high_ms"] for row in rows)


def test_a_table_gives_every_kernel_at_every_pair_alike_in_json_and_csv(cli, records, table):
    words = ("predict", table, "--core", "900,1200", "--mem", "877,800")
    rows = records(*words)
    assert len({(row["kernel"], row["core_mhz"], row["mem_mhz"]) for row in rows}) == len(rows) == 12
    assert set(rows[0]) >= FIXED_FIELDS
    as_csv = list(csv.DictReader(io.StringIO(cli(*words, "--format", "csv").stdout)))
    assert list(as_csv[0]) == list(rows[0])
    assert [float(row["time_ms"]) for row in as_csv] == [row["time_ms"] for row in rows]


def test_a_table_needs_no_cuda_and_no_training_library(table):
    program = (
        f"import sys, dvfsmodel; dvfsmodel.predict({str(table)!r}, core_mhz=1200);"
        "print(*{'cupy', 'pynvml', 'xgboost', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.split() == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent.cu"], "no file absent.cu"),
        (["broken.cu"], "broken.cu(2)"),
        (["host.cu"], "kernel"),
        (["host.cu", "--gpu", "v1000"], "not in the catalogue"),
        (["host.cu", "--core", "0"], "MHz"),
        (["host.cu", "--core", "1.2"], "in GHz, pass 1200"),
        (["host.cu", "--core", "1200000000"], "in Hz, pass 1200"),
        (["host.cu", "--mem", "nan"], "--mem"),
        (["host.cu", "--grid", "0"], "grid"),
        (["host.cu", "--arg", "n"], "NAME=VALUE"),
        (["host.cu", "--model", "./nowhere"], "not a model"),
        (["host.cu", "--plot", "out.xyz"], "PNG"),
        ([], "Give an input"),
    ],
)
def test_a_slip_gets_one_clear_message(cli, tmp_path, words, cause):
    (tmp_path / "broken.cu").write_text("__global__ void k(float* a) {\n  a[0] = 1 +;\n}\n")
    (tmp_path / "host.cu").write_text("int main() { return 0; }\n")
    result = cli("predict", *words, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("error: ")
    assert cause.lower() in result.stderr.lower()


def test_recommend_keeps_the_limit_at_a_supported_clock(records, table):
    from dvfsmodel.catalogue.lookup import get_gpu

    rows = records("recommend", table, "--max-slowdown", "5%")
    assert all(row["slowdown_high"] <= 0.05 + 1e-9 for row in rows)
    assert all(row["core_mhz"] in get_gpu("v100").core_clocks_mhz for row in rows)
    assert rows[-1]["energy_saving"] > 0.03


def test_slurm_and_smi_forms_print_the_pair_of_the_whole_program(cli, records, table):
    [row] = records("recommend", table, "--whole-program")
    core = row["core_mhz"]
    assert cli("recommend", table, "--format", "slurm").stdout == f"--gpu-freq={core},memory=877\n"
    commands = cli("recommend", table, "--format", "nvidia-smi").stdout
    assert f"--lock-gpu-clocks={core},{core}" in commands
    assert "--reset-gpu-clocks" in commands


def test_the_power_limit_knob_prints_the_line_that_applies_it(cli, records, table):
    words = ("recommend", table, "--knob", "power-limit", "--max-slowdown", "20%")
    [row] = records(*words, "--whole-program")
    assert f"--power-limit={row['power_limit_w']}\n" in cli(*words, "--format", "nvidia-smi").stdout


def test_a_programs_table_leads_with_the_whole_and_says_which_run_would_help(cli, tmp_path):
    rows = (f"kernel_{number},v100,1380,877,{number},1000" for number in range(1, 21))
    (tmp_path / "program.csv").write_text("\n".join(["kernel,gpu,core_mhz,mem_mhz,time_ms,launches", *rows]))
    result = cli("recommend", tmp_path / "program.csv", "--max-slowdown", "5%")
    (_, whole, *_), (_, _, longest, *others) = map(str.splitlines, result.stdout.split("\n\n"))
    assert whole.startswith("(whole program)")
    assert " s " in whole
    assert "~" in whole
    assert longest.split()[0] == "kernel_20"
    assert others[7].split()[:3] == ["(12", "more)", "12000"]
    assert re.search(r"one more run, at \d+/877 MHz.* to as much as", result.stderr)


def test_files_compare_side_by_side(cli):
    shown = cli("predict", EXAMPLES / "heat.cu", EXAMPLES / "saxpy.cu", "--static", "--gpu", "v100").stdout
    assert {"file", "ratio"} <= set(shown.splitlines()[0].split())
    assert "1.00×" in shown


def test_a_limit_that_cannot_be_met_fails_and_prints_nothing_to_apply(cli, table):
    result = cli("recommend", table, "--power-cap", 5, "--format", "slurm")
    assert (result.returncode, result.stdout) == (1, "")
    assert "5 W" in result.stderr


def test_a_saved_profile_predicts_as_its_source_does(cli, records, tmp_path):
    source = [EXAMPLES / "heat.cu", "--gpu", "v100", "--static"]
    shown = cli("profile", *source, "-o", tmp_path / "heat.csv")
    assert "Limited by" in shown.stdout
    direct, saved = (records("predict", *given, "--core", 900) for given in (source, [tmp_path / "heat.csv"]))
    assert [row["time_ms"] for row in saved] == pytest.approx([row["time_ms"] for row in direct])


def test_profile_does_not_overwrite_its_input(cli, table):
    before = table.read_bytes()
    assert cli("profile", table, "-o", table).returncode == 1
    assert table.read_bytes() == before


@pytest.mark.parametrize("command", ["predict", "recommend"])
def test_plots_are_written(cli, table, tmp_path, command):
    assert cli(command, table, "--plot", tmp_path / "plot.svg").returncode == 0
    assert "<svg" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("slowdown", "cap_w", "advice"),
    [
        ("1%", 150, "unlikely to find a setting within the limits"),
        ("3%", 400, "show that the limits can be kept"),
    ],
)
def test_no_saving_is_promised_where_the_limits_are_not_kept(cli, tmp_path, slowdown, cap_w, advice):
    (tmp_path / "job.csv").write_text(
        "kernel,gpu,core_mhz,mem_mhz,time_ms,power_w\ndecode,h100,1980,2619,8,480"
    )
    result = cli("recommend", tmp_path / "job.csv", "--max-slowdown", slowdown, "--power-cap", cap_w)
    assert advice in result.stderr
    assert "raise the saving" not in result.stderr
