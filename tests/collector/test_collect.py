"""Collecting at the clocks as found, through the real command against the fake."""

import csv
import json
import os
import resource
import signal
import subprocess

import pytest

from dvfsmodel.readers.read import read_profiles
from tests.fake_gpu.fake_machine import AMPERE, H100, HERE, ROOT, skip_where_a_real_driver_exists, wait_until

TIMES_ONLY = ("--no-energy", "--counts", "none")


def kernels(machine, name="measurements.csv"):
    return [row["kernel"] for row in machine.rows(name)]


def test_a_table_has_our_times_and_power_with_the_profilers_counts(fake_machine):
    machine = fake_machine(H100)
    result = machine.run("collect", machine.suite("compute", "stream"), "--format", "json")
    summary = {"path": "measurements.csv", "gpu": "h100", "rows": 2, "new_rows": 2, "failures": 0}
    assert json.loads(result.stdout) == [summary]
    compute, stream = read_profiles([machine.folder / "measurements.csv"])
    assert (compute.gpu, compute.core_mhz, compute.mem_mhz, compute.cache) == ("h100", 1980, 2619, "warm")
    assert compute.time_ms == pytest.approx(400 / 1980, rel=0.003)  # the fake ncu reads a quarter more
    assert 0 < compute.time_ci_ms < 0.002 * compute.time_ms
    assert compute.power_w == pytest.approx(248, rel=0.06)
    assert (compute.dram_bytes, stream.dram_bytes, stream.warps) == (1e6, 2e8, 8)
    assert (compute.warp_efficiency, compute.occupancy, compute.ipc) == (1, 0.75, 2)
    settings = ("clock_control", "print_units", "locale", "cache_control")
    assert {tuple(map(run.get, settings)) for run in machine.state["ncu_runs"]} == {
        ("none", "base", "C", "none")
    }


def test_own_kernels_take_the_launch_flags_and_a_cold_cache(fake_machine):
    machine = fake_machine(H100)
    launch = ("--kernel", "tiny", "--grid", "3,2", "--block", "32", "--arg", "n=96")
    machine.run(
        "collect", HERE / "kernels.cu", *launch, "--cache", "cold", "--no-energy", "-o", "out/own.csv"
    )
    [row] = machine.rows("out/own.csv")
    assert (row["kernel"], row["grid"], row["block"], row["cache"]) == ("tiny", "3x2x1", "32x1x1", "cold")
    assert float(row["time_ms"]) == pytest.approx(0.003, rel=0.02)  # without the 30 µs of each flush
    assert machine.state["ncu_runs"][0]["cache_control"] == "all"


def test_every_kernel_that_is_named_is_measured_or_missed_aloud(fake_machine):
    machine = fake_machine(H100)
    (machine.folder / "more.cu").write_text("__global__ void extra(float *data, int n) { data[n] = 1; }")
    words = (
        "collect",
        HERE / "kernels.cu",
        "more.cu",
        "--grid",
        "1",
        "--block",
        "32",
        "--arg",
        "n=32",
        *TIMES_ONLY,
    )
    assert "has a kernel 'typo'" in machine.run(*words, "--kernel", "extra", "--kernel", "typo").stderr
    machine.run(*words, "--kernel", "tiny", "--kernel", "extra", "--kernel", "stream")
    assert sorted(kernels(machine)) == ["extra", "stream", "tiny"]


def test_faults_and_hangs_are_recorded_and_the_rest_goes_on(fake_machine):
    machine = fake_machine(AMPERE)
    suite = machine.suite("fault", "compute", "hang", "absent", "stream")
    result = machine.run("collect", suite, "--timeout", "1", "--core", "600,1200", *TIMES_ONLY)
    assert result.returncode == 0
    assert kernels(machine) == ["compute", "stream"] * 2
    lines = (machine.folder / "measurements.failures.jsonl").read_text().splitlines()
    absent, fault, hang = (json.loads(line)["cause"] for line in lines)
    assert "absent" in absent
    assert "illegal memory access" in fault
    assert "hang hangs" in hang


def test_the_same_command_resumes_after_a_crash_and_a_cut_off_row(fake_machine):
    machine = fake_machine(H100)
    words = ("collect", machine.suite("compute", "stream", "hang"), "--no-energy")
    table = machine.folder / "measurements.csv"
    with machine.start("-m", "dvfsmodel", *words, "--timeout", "500") as collector:
        wait_until(lambda: table.exists() and table.read_text().count("\n") == 3)
        os.killpg(collector.pid, signal.SIGKILL)
    wait_until(lambda: not machine.workers)
    first_time_ms = machine.rows()[0]["time_ms"]
    table.write_bytes(table.read_bytes()[:-9])
    result = machine.run(*words, "--timeout", "1", "--format", "json")
    assert json.loads(result.stdout)[0]["new_rows"] == 1
    assert [(row["kernel"], row["warp_instructions"]) for row in machine.rows()] == [
        ("compute", "400000"),
        ("stream", "400000"),
    ]
    assert machine.rows()[0]["time_ms"] == first_time_ms


def test_a_full_disk_keeps_whole_rows_and_resumes(fake_machine):
    machine = fake_machine(AMPERE)
    words = ("collect", machine.suite("compute"), "--sweep", *TIMES_ONLY)
    machine.run(*words[:2], *TIMES_ONLY, "-o", "sizing.csv")  # also fills the compiler's cache
    room = (machine.folder / "sizing.csv").stat().st_size + 1000
    result = machine.run(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert result.returncode == 1
    assert "The disk is full" in result.stderr
    assert machine.is_unlocked
    kept = machine.rows()
    assert 1 < len(kept) < 16
    assert machine.run(*words).returncode == 0
    assert machine.rows()[: len(kept)] == kept
    assert len(machine.rows()) == 16


def test_rows_of_another_gpu_or_suite_are_not_mixed_in(fake_machine):
    machine = fake_machine(H100, H100)
    machine.run("collect", machine.suite("compute"), *TIMES_ONLY)
    before = machine.rows()
    assert "another GPU" in machine.run("collect", "suite", "--device", "1").stderr
    assert "another suite" in machine.run("collect", machine.suite("stream", name="other")).stderr
    assert machine.rows() == before
    machine.run("collect", "other", "--force", *TIMES_ONLY)
    assert kernels(machine) == ["stream"]


def test_a_rerun_adds_what_is_missing_and_says_so_when_nothing_is(fake_machine):
    machine = fake_machine(H100)
    words = ("collect", machine.suite("compute"), "--counts", "quick")
    machine.run(*words, "--no-energy")
    machine.run(*words)
    [row] = machine.rows()
    assert float(row["power_w"]) == pytest.approx(248, rel=0.06)
    assert row["warp_instructions"] == "400000"
    machine.change(core_lock=1200)  # by hand, or by Slurm's --gpu-freq
    machine.run(*words, "--no-energy")
    assert [row["core_mhz"] for row in machine.rows()] == ["1980", "1200"]
    assert "has all of these rows already" in machine.run(*words, "--no-energy").stderr


def test_an_rtx_50_card_is_asked_for_its_own_dram_counters(fake_machine):
    machine = fake_machine(AMPERE | {"capability": [12, 0]})
    machine.run("collect", machine.suite("stream"), "--no-energy", "--counts", "quick")
    assert machine.rows()[0]["dram_bytes"] == "200000000"


def test_another_process_on_the_gpu_stops_the_collection_or_marks_its_rows(fake_machine):
    machine = fake_machine(H100 | {"other_processes": 1})
    assert "Another process" in machine.run("collect", machine.suite("compute")).stderr
    machine.run("collect", "suite", "--share-gpu", *TIMES_ONLY)
    assert machine.rows()[0]["throttle_reasons"] == "other_process"


def test_a_process_that_arrives_later_is_noticed(fake_machine):
    machine = fake_machine(H100)
    with machine.start("-m", "dvfsmodel", "collect", machine.suite("compute", "stream")) as collector:
        wait_until(lambda: machine.workers)
        machine.change(other_processes=1)
        assert "Another process" in collector.communicate()[1]
    assert not (machine.folder / "measurements.csv").exists()


def test_forbidden_counters_are_said_once_and_the_source_is_counted(fake_machine):
    machine = fake_machine(H100 | {"counters_forbidden": True})
    result = machine.run("collect", machine.suite("compute", "stream"), "--no-energy")
    assert result.stderr.count("ERR_NVGPUCTRPERM") == 1
    assert [(row["fp32_flops"], bool(row["time_ms"])) for row in machine.rows()] == [("512", True)] * 2


def test_a_kernel_that_fails_under_the_profiler_does_not_shift_the_others_counts(fake_machine):
    machine = fake_machine(H100)
    result = machine.run("collect", machine.suite("unprofilable", "stream"), "--no-energy")
    assert "failed on unprofilable" in result.stderr
    unprofilable, stream = machine.rows()
    assert (unprofilable["fp32_flops"], stream["dram_bytes"]) == ("512", "200000000")


def test_quick_counts_take_one_run_and_a_capped_card_is_marked(fake_machine):
    machine = fake_machine(H100 | {"power_capped_mhz": 1500})
    machine.run("collect", machine.suite("stream"), "--no-energy", "--counts", "quick")
    [row] = machine.rows()
    assert (row["core_mhz"], row["throttle_reasons"], row["dram_bytes"]) == ("1500", "power_cap", "200000000")
    assert len(machine.state["ncu_runs"]) == 1


def test_a_mig_instance_has_no_energy(fake_machine):
    machine = fake_machine(AMPERE | {"mig_uuid": "MIG-11111111-2222-3333-4444-666666666666"})
    machine.run("collect", machine.suite("compute"), "--counts", "none")
    [row] = machine.rows()
    assert (row["gpu"], row["power_w"]) == ("NVIDIA Fake A1 MIG 1g.5gb", "")


def test_the_batch_script_shares_the_kernels_among_shards(fake_machine):
    machine = fake_machine(H100, H100)
    suite = machine.suite("compute", "stream", "tiny")
    for task in "01":
        job = {"SLURM_ARRAY_TASK_ID": task, "SLURM_ARRAY_TASK_COUNT": "2", "CUDA_VISIBLE_DEVICES": task}
        command = ["bash", ROOT / "examples/collect.sbatch", suite, *TIMES_ONLY]
        subprocess.run(command, cwd=machine.folder, env=machine.environment | job, check=True)
    assert kernels(machine, "measurements/shard-0-of-2.csv") == ["compute", "tiny"]
    last = machine.python("-c", "from dvfsmodel.collector.last import *; print(last_collection(), end='')")
    assert last.stdout == str(machine.folder / "measurements")
    profiles = read_profiles([machine.folder / "measurements"])
    assert {profile.kernel for profile in profiles} == {"compute", "stream", "tiny"}


def test_without_a_gpu_it_names_what_does_work(cli):
    skip_where_a_real_driver_exists()
    result = cli("collect")
    assert result.returncode == 1
    assert "No NVIDIA GPU" in result.stderr
    assert "dvfsmodel predict" in result.stderr


def test_a_half_done_collection_goes_on_after_an_upgrade(fake_machine):
    machine = fake_machine(AMPERE)
    words = ("collect", machine.suite("compute", "stream", "tiny"), "--core", "600,900,1200", *TIMES_ONLY)
    machine.run(*words[:3], "900,1200", *TIMES_ONLY)
    # As the first release left it: other hashes, fewer columns, and a `stream` that did other work.
    earlier = machine.rows()[:-1]
    for row in earlier:
        row |= {"launch_id": "h" + row["kernel"]}
        row |= {"time_ms": str(2 * float(row["time_ms"]))} if row["kernel"] == "stream" else {}
        del row["build_id"], row["found_core_mhz"], row["found_mem_mhz"]
    with (machine.folder / "measurements.csv").open("w", newline="") as table:
        csv.writer(table).writerows([earlier[0], *(row.values() for row in earlier)])

    result = machine.run(*words, "--format", "json")
    assert json.loads(result.stdout)[0]["new_rows"] == 1 + 3 + 2
    assert "stream now takes another time" in result.stderr
    assert [row["time_ms"] for row in machine.rows()[:5]] == [row["time_ms"] for row in earlier]
    workloads = read_profiles([machine.folder / "measurements.csv"])
    assert [(each.kernel, len(each.rows)) for each in workloads] == [
        ("compute", 3),
        ("stream", 2),
        ("stream", 3),
        ("tiny", 3),
    ]
    assert json.loads(machine.run(*words, "--format", "json").stdout)[0]["new_rows"] == 0
    assert "another suite" in machine.run("collect", machine.suite("hang", name="other")).stderr
