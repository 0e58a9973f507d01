"""Finding the GPUs, and saying what they allow."""

import json
import os
import shutil

import pytest

from dvfsmodel.compiler.cuda.toolchain import cuda_files
from tests.fake_gpu.fake_machine import AMPERE, H100, PASCAL, skip_where_a_real_driver_exists

FIRST = "GPU-00000000-0000-0000-0000-0000000000aa"
INSTANCE = "MIG-00000000-0000-0000-0000-0000000000bb"
LISTING = """
from dvfsmodel.device.local import local_gpus
result = [[each.gpu.name, each.is_mig, len(each.gpu.mem_clocks_mhz)] for each in local_gpus()]
"""


def findings(result):
    return {row["ability"]: (row["available"], row["detail"]) for row in json.loads(result.stdout)}


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("1,0", [["NVIDIA Fake P1", False, 1], ["h100", False, 1]]),
        (FIRST, [["h100", False, 1]]),
        (INSTANCE, [["NVIDIA H100 80GB HBM3 MIG 1g.5gb", True, 1]]),
        ("", []),
    ],
)
def test_devices_are_those_that_cuda_sees(fake_machine, visible, expected):
    machine = fake_machine(H100 | {"uuid": FIRST}, PASCAL, H100 | {"mig_uuid": INSTANCE})
    assert machine.evaluate(LISTING, env={"CUDA_VISIBLE_DEVICES": visible}) == expected


def test_a_device_that_is_not_there_gets_the_list(fake_machine):
    assert "0 (NVIDIA Fake A1)" in fake_machine(AMPERE).run("doctor", "--device", "3").stderr


def test_doctor_tries_the_counters_but_never_a_setter(fake_machine):
    machine = fake_machine(AMPERE | {"counters_forbidden": True})
    found = findings(machine.run("doctor", "--format", "json"))
    assert [name for name, (available, _) in found.items() if available][:5] == [
        "compiler",
        "gpu",
        "running kernels",
        "tracing programs",
        "energy",
    ]
    assert "NVreg_RestrictProfilingToAdminUsers" in found["counters"][1]
    assert found["clock control"][0] == (os.geteuid() == 0)
    assert machine.state["attempts"] == []


def test_clock_control_is_inferred_from_user_and_architecture(fake_machine):
    obstacle, abilities = fake_machine(AMPERE, H100, PASCAL).evaluate("""
import os
from dvfsmodel.device import control, doctor, local
os.getresuid = lambda: (1000, 1000, 1000)
obstacle = control.likely_obstacle(local.local_gpu())
os.getresuid = lambda: (0, 0, 0)
result = obstacle, [doctor._clock_control(each).detail for each in local.local_gpus()]
""")
    assert "needs root" in obstacle
    assert abilities[0].startswith("Core and memory, and a power limit from 100 to 350 W")
    assert abilities[1].startswith("Core only")
    assert "as application clocks" in abilities[2]


def test_a_missing_ncu_is_said_once_and_the_source_is_counted(fake_machine):
    machine = fake_machine(H100)
    folders = machine.environment["PATH"].split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if not shutil.which("ncu", path=folder))
    words = ("collect", machine.suite("compute", "stream"), "--no-energy")
    result = machine.run(*words, env={"PATH": path, "CUDA_HOME": str(machine.folder)})
    assert result.stderr.count("no ncu") == 1
    assert all(row["warp_instructions"] and row["time_ms"] for row in machine.rows())


def test_doctor_without_a_gpu(cli):
    skip_where_a_real_driver_exists()
    found = findings(cli("doctor", "--format", "json"))
    assert [name for name, (available, _) in found.items() if available] == ["compiler"]


@pytest.mark.parametrize(("card", "dram", "tensor"), [(H100, 0.55, 0.4), (AMPERE, 0.51, None)])
def test_watching_reads_what_runs_and_changes_nothing(fake_machine, card, dram, tensor):
    machine = fake_machine(card | {"other_processes": 1}, AMPERE)
    [row] = json.loads(machine.run("profile", "--watch", "0.5", "--format", "json").stdout)
    assert (row["core_mhz"], row["mem_mhz"]) == tuple(card["default"])
    assert row["power_w"] == pytest.approx(50 + row["core_mhz"] / 10)
    assert (row["dram_utilisation"], row["tensor_utilisation"]) == (pytest.approx(dram), tensor)
    assert machine.state["attempts"] == []


def test_watching_an_idle_gpu_says_so(fake_machine):
    assert "No visible GPU was busy" in fake_machine(H100).run("predict", "--watch", "0.25").stderr


@pytest.mark.parametrize("old", [{"driver_cuda": 12040}, {"capability": [7, 0]}], ids=["driver", "card"])
def test_an_old_driver_or_card_is_never_given_machine_code_that_it_cannot_load(fake_machine, old):
    machine = fake_machine(AMPERE | old)
    result = machine.run("collect", machine.suite("compute"), "--no-energy", "--counts", "none")
    if any("cuda_nvcc" in path.parts for path in cuda_files("bin/ptxas")):
        assert result.returncode == 0
    else:
        assert "pip install 'dvfsmodel[cuda12]'" in result.stderr.splitlines()[-1]


def test_cupy_for_cuda_12_gets_nvrtc_12_before_it_can_find_13(fake_machine):
    machine = fake_machine(AMPERE)
    (about := machine.folder / "cupy_cuda12x-14.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: cupy-cuda12x\n")
    (library := machine.folder / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12").parent.mkdir(parents=True)
    library.touch()
    assert machine.evaluate("""
import ctypes, sys
result = []
ctypes.CDLL = lambda name: result.append([name, "cupy" in sys.modules])
import dvfsmodel.device.matched_cupy
""") == [[str(library), False]]
