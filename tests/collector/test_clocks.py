"""Changing clocks through the real command, against the fake."""

import json
import os
import signal

import pytest

from tests.fake_gpu.fake_machine import AMPERE, H100, PASCAL, RTX_4090, wait_until

TIMES_ONLY = ("--no-energy", "--counts", "none")


def clocks(machine, *columns):
    return [tuple(row[column] for column in columns or ("core_mhz", "mem_mhz")) for row in machine.rows()]


def test_a_sweep_trains_a_model_that_knows_what_limits_each_kernel(fake_machine):
    machine = fake_machine(AMPERE)
    suite = machine.suite("compute", "compute_again", "stream", "stream_again")
    assert machine.run("collect", suite, "--sweep", "--no-energy").returncode == 0
    assert machine.is_unlocked
    rows = machine.rows()
    assert len(rows) == 4 * 16
    assert clocks(machine) == clocks(machine, "requested_core_mhz", "requested_mem_mhz")
    assert not any(row["throttle_reasons"] for row in rows)
    counted = [(row["core_mhz"], row["mem_mhz"]) for row in rows if row["warp_instructions"]]
    assert counted == [("1800", "5000")] * 4

    trained = machine.run("train", "--algo", "gbdt", "-o", "model")  # bare: what collect last wrote
    assert trained.returncode == 0, trained.stderr
    asked = ("--model", "model", "--core", "1000", "--mem", "3000", "--format", "json")
    predicted = json.loads(machine.run("predict", "measurements.csv", *asked).stdout)
    times_ms = {row["kernel"]: row["time_ms"] for row in predicted}
    assert times_ms["compute"] == pytest.approx(0.4, rel=0.05)
    assert times_ms["stream"] == pytest.approx(0.2 / 3, rel=0.05)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_clocks_come_back_after_a_signal_to_the_whole_group(fake_machine, ending):
    machine = fake_machine(AMPERE)
    words = ("collect", machine.suite("hang"), "--core", "600", "--mem", "3000", "--power-limit", "150")
    words += ("--timeout", "500")
    with machine.start("-m", "dvfsmodel", *words) as collector:
        wait_until(lambda: machine.card["mem_lock"] and machine.workers)
        assert machine.card["core_lock"] == 600
        if ending == signal.SIGKILL:
            for command in (("collect", "suite"), ("clocks", "reset")):
                assert "Another dvfsmodel is measuring" in machine.run(*command).stderr
        os.killpg(collector.pid, ending)
        assert collector.wait() != 0
        assert "Traceback" not in collector.stderr.read()
    wait_until(lambda: machine.is_unlocked and machine.card["power_limit_w"] == 300 and not machine.workers)


def test_clocks_come_back_after_an_exception(fake_machine):
    machine = fake_machine(AMPERE)
    (machine.folder / "broken.cu").write_text("__global__ void broken() { nonsense }")
    result = machine.run("collect", "broken.cu", "--core", "600")
    assert result.returncode == 1
    assert "nonsense" in result.stderr
    assert machine.state["attempts"] == ["SetGpuLockedClocks", "ResetGpuLockedClocks"]


def test_a_run_that_set_nothing_resets_nothing(fake_machine):
    machine = fake_machine(AMPERE | {"core_lock": 900})  # an administrator's
    result = machine.run("collect", machine.suite("compute"), "--no-energy")
    assert "--sweep" in result.stderr
    assert machine.state["attempts"] == []
    assert clocks(machine, "core_mhz", "requested_core_mhz") == [("900", "")]


@pytest.mark.parametrize(
    ("quirk", "rows"),
    [
        (
            {"ignores_locks": True},
            [("1700", "1800", "clock_not_reached"), ("600", "1800", "clock_not_reached")],
        ),
        ({"power_capped_mhz": 1500}, [("1700", "1500", "power_cap"), ("600", "600", "")]),
    ],
)
def test_a_row_has_the_clock_it_ran_at_and_a_deliberate_low_clock_is_not_throttling(
    fake_machine, quirk, rows
):
    machine = fake_machine(AMPERE | quirk)
    result = machine.run("collect", machine.suite("compute"), "--core", "600,1700", *TIMES_ONLY)
    assert clocks(machine, "requested_core_mhz", "core_mhz", "throttle_reasons") == rows
    assert rows[0][2] in result.stderr
    for row in machine.rows():  # the fake takes 60 ms of work to reach a new clock
        assert float(row["time_ms"]) == pytest.approx(400 / float(row["core_mhz"]), rel=0.003)


def test_no_row_is_written_when_every_sample_is_rejected(fake_machine):
    machine = fake_machine(AMPERE | {"swinging_clock": True})
    result = machine.run("collect", machine.suite("compute"), "--core", "1500", *TIMES_ONLY)
    assert result.returncode == 1
    assert "Every sample was rejected" in result.stderr
    assert not (machine.folder / "measurements.csv").exists()
    assert machine.is_unlocked


@pytest.mark.parametrize("code", [3, 13, 26])
def test_each_way_of_lacking_application_clocks_is_one_message(fake_machine, code):
    machine = fake_machine(PASCAL | {"errors": {"SetApplicationsClocks": code}})
    result = machine.run("collect", machine.suite("compute"), "--core", "600")
    assert result.returncode == 1
    assert "cannot set the application clocks" in result.stderr
    assert machine.state["attempts"] == ["SetApplicationsClocks"]


@pytest.mark.parametrize("found", [None, [1200, 3000]])
def test_application_clocks_go_back_to_what_they_were(fake_machine, found):
    machine = fake_machine(PASCAL | {"application": found})
    script = """
from dvfsmodel.device import control, nvml, local, lock, options
gpu = local.local_gpu()
with lock.exclusive(gpu) as held, control.Control(gpu, held) as held_control:
    for core in (600, 700):
        held_control.apply(options.Setting(core, 5000))
        print(*nvml.NvmlDevice(gpu.uuid).clocks())
"""
    assert machine.python("-c", script).stdout == "600 5000\n700 5000\n"
    assert machine.card["application"] == found


def test_a_refused_memory_lock_leaves_the_core_axis(fake_machine):
    machine = fake_machine(AMPERE | {"errors": {"SetMemoryLockedClocks": 3}})
    asked = ("--core", "600,1200", "--mem", "3000,5000")
    result = machine.run("collect", machine.suite("compute"), *asked, *TIMES_ONLY)
    assert "Going on with the core clock alone" in result.stderr
    assert clocks(machine, "core_mhz", "requested_mem_mhz") == [("1200", ""), ("600", "")]
    assert "ResetMemoryLockedClocks" not in machine.state["attempts"]
    assert machine.is_unlocked


def test_no_permission_is_one_message_before_any_compiling(fake_machine):
    machine = fake_machine(AMPERE | {"errors": {"SetGpuLockedClocks": 4}})
    cache = machine.folder / "cache"
    result = machine.run("collect", machine.suite("compute"), "--sweep", env={"DVFSMODEL_CACHE": str(cache)})
    card, message = result.stderr.splitlines()
    assert machine.card["uuid"] in card
    assert "needs root" in message
    assert not cache.exists()
    assert machine.state["attempts"] == ["SetGpuLockedClocks"]


@pytest.mark.parametrize("command", [("collect", "suite", "--sweep"), ("clocks", "reset")])
@pytest.mark.parametrize("cause", ["DVFSMODEL_NO_CLOCK_CHANGES", "MIG"])
def test_the_guard_and_mig_refuse_every_change(fake_machine, command, cause):
    instance = {"mig_uuid": "MIG-11111111-2222-3333-4444-555555555555"} if cause == "MIG" else {}
    machine = fake_machine(AMPERE | instance)
    machine.suite("compute")
    result = machine.run(*command, env={cause: "1"})
    assert result.returncode == 1
    assert cause in result.stderr
    assert machine.state["attempts"] == []


def test_reset_mends_what_the_watchdog_missed(fake_machine):
    machine = fake_machine(H100 | {"core_lock": 600, "errors": {"ResetApplicationsClocks": 26}})
    result = machine.run("clocks", "reset", "--format", "json")
    assert json.loads(result.stdout) == [{"gpu": "h100", "reset": "core clock lock"}]
    assert machine.is_unlocked


def test_clocks_are_set_on_the_card_that_cuda_means(fake_machine):
    machine = fake_machine(AMPERE | {"errors": {"SetGpuLockedClocks": 999}}, H100)
    words = ("collect", machine.suite("compute"), "--core", "600", *TIMES_ONLY)
    assert machine.run(*words, env={"CUDA_VISIBLE_DEVICES": "1,0"}).returncode == 0
    assert clocks(machine, "gpu", "core_mhz") == [("h100", "600")]


@pytest.mark.parametrize(
    "lock", [{"core_lock": 1800}, {"core_lock": 900, "hides_locks": True}, {"mem_lock": 3000}]
)
def test_a_sweep_stops_short_of_erasing_someone_elses_lock(fake_machine, lock):
    machine = fake_machine(AMPERE | lock)
    result = machine.run("collect", machine.suite("compute"), "--sweep")
    assert "Someone else's" in result.stderr
    assert "--erase-locks" in result.stderr
    assert machine.state["attempts"] == []


def test_a_geforce_sweep_keeps_to_what_cuda_reaches_and_loses_no_row(fake_machine):
    machine = fake_machine(RTX_4090 | {"persistent": False})
    machine.run("collect", machine.suite("compute"), "--sweep", *TIMES_ONLY)
    rows = clocks(machine, "core_mhz", "mem_mhz", "throttle_reasons")
    assert rows[0] == ("2640", "10251", "")  # this card boosts less than its catalogue entry
    assert len(set(rows)) == 16
    assert {(mem, reasons) for _, mem, reasons in rows} == {("10251", ""), ("5001", "")}
    attempts = machine.state["attempts"]
    assert (
        attempts.count("SetMemoryLockedClocks") == 2
    )  # as a trial and for 5001 MHz, never for the top clock


def test_a_login_node_plans_for_a_named_card(cli):
    result = cli(
        "collect", "--quick", "--power-limit", "250,400", "--dry-run", "--gpu", "h100", "--format", "json"
    )
    assert [row["power_limit_w"] for row in json.loads(result.stdout)] == [400, 250]
    assert "H100" in result.stderr


def test_a_dry_run_prints_the_plan_and_touches_nothing(fake_machine):
    machine = fake_machine(H100)
    result = machine.run("collect", "--quick", "--sweep", "--dry-run", "--format", "json")
    plan = json.loads(result.stdout)
    assert [(row["core_mhz"], row["mem_mhz"]) for row in plan[::7]] == [(1980, None), (600, None)]
    assert 30 <= plan[0]["kernels"] <= 60
    assert "in about 0:0" in result.stderr
    assert machine.state["attempts"] == []
    assert [path.name for path in machine.folder.iterdir()] == ["machine"]
