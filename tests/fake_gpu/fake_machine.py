"""What a test holds: a machine with fake cards, on which it runs the real command."""

import atexit
import csv
import ctypes
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

from dvfsmodel.compiler.cuda.toolchain import cuda_files
from tests.fake_gpu.fake_state import UNSET, changing_state, gpu_processes, read_state

HERE = Path(__file__).parent
ROOT = HERE.parent.parent

# Outside the catalogue, with two memory clocks that can be locked and an idle one.
AMPERE = {
    "name": "NVIDIA Fake A1",
    "capability": [8, 6],
    "sms": 4,
    "default": [1800, 5000],
    "supported": {"5000": list(range(1800, 200, -100)), "3000": list(range(1800, 200, -100)), "405": [300]},
}
PASCAL = AMPERE | {"name": "NVIDIA Fake P1", "capability": [6, 1]}
H100 = {
    "name": "NVIDIA H100 80GB HBM3",
    "capability": [9, 0],
    "sms": 132,
    "default": [1980, 2619],
    "supported": {mem: list(range(1980, 344, -15)) for mem in ("2619", "1593")},
    "limits_w": [200, 700, 700],
}
# It lists clocks that it never runs CUDA at.
RTX_4090 = {
    "name": "NVIDIA GeForce RTX 4090",
    "capability": [8, 9],
    "sms": 128,
    "default": [3105, 10501],
    "supported": {mem: list(range(3105, 209, -15)) for mem in ("10501", "10251", "5001")} | {"405": [210]},
    "boost_mhz": 2640,
    "p2_mem_mhz": 10251,
    "limits_w": [150, 450, 600],
}
_USUAL = UNSET | {"errors": {}, "persistent": True, "limits_w": [100, 300, 350], "driver_cuda": 13000}


def skip_where_a_real_driver_exists():
    for library in ("libnvidia-ml.so.1", "libcuda.so.1"):
        try:
            ctypes.CDLL(library)
        except OSError:
            continue
        pytest.skip("clock control is tested against a fake only, and this machine has a real driver")


class FakeMachine:
    def __init__(self, folder, *cards):
        skip_where_a_real_driver_exists()
        self.folder, self._state_path = folder, folder / "machine" / "state.json"
        self._state_path.parent.mkdir()
        self._python = sys.executable
        # A zero byte leads, where a UUID read as a C string would end.
        cards = [_USUAL | {"uuid": f"GPU-00{str(uuid.uuid4())[2:]}"} | card for card in cards]
        cards = [{"power_limit_w": card["limits_w"][1]} | card for card in cards]
        self._state_path.write_text(json.dumps({"cards": cards, "attempts": [], "ncu_runs": []}))
        dropped = "CUDA_VISIBLE_DEVICES", "PYTHONDONTWRITEBYTECODE"  # a test starts many Pythons
        self.environment = {name: value for name, value in os.environ.items() if name not in dropped}
        self.environment |= {
            "FAKE_GPU_STATE": str(self._state_path),
            "PYTHONPATH": os.pathsep.join(map(str, (HERE, ROOT))),
            "PATH": os.pathsep.join(
                map(str, (HERE / "bin", Path(sys.executable).parent, os.environ["PATH"]))
            ),
            "DVFSMODEL_HOME": str(folder / "home"),
            "DVFSMODEL_NO_CLOCK_CHANGES": "0",
        }

    @property
    def state(self):
        return read_state(self._state_path)

    @property
    def card(self):
        return self.state["cards"][0]

    @property
    def is_unlocked(self):
        return not any(self.card[setting] for setting in UNSET)

    @property
    def workers(self):
        return gpu_processes(self.card, self._state_path)

    def change(self, **settings):
        with changing_state(self._state_path) as state:
            state["cards"][0] |= settings

    def for_sudo(self, python=sys.executable):
        """Moves to where the fake sudo's caller, `nobody`, can read and write."""
        if os.geteuid():
            pytest.skip("sudo runs as root")
        self._python = python
        self.environment["PYTHONPATH"] += os.pathsep + sysconfig.get_path("purelib")
        earlier, self.folder = self.folder, Path(tempfile.mkdtemp(prefix="dvfsmodel-test-"))
        atexit.register(shutil.rmtree, self.folder)
        shutil.move(earlier / "machine", self.folder)
        self._state_path = self.folder / "machine" / "state.json"
        self.environment |= {"FAKE_GPU_STATE": str(self._state_path)}
        self.environment |= {
            f"DVFSMODEL_{name.upper()}": str(self.folder / name) for name in ("home", "cache")
        }
        for folder in (self.folder, self._state_path.parent):
            folder.chmod(0o777)
        return self

    def children(self, pid):
        return map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())

    def with_cupti(self):
        """Lets the fake CuPy's programs be traced, by the real tracer."""
        self.environment["FAKE_CUPTI"] = str(shutil.copy(_fake_cupti(), self.folder / "machine"))
        return self

    def start(self, *words, env=None, through=(), **keywords):
        """Python with these arguments, in a process group of its own."""
        return subprocess.Popen(
            [*through, self._python, *map(str, words)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            umask=0,  # two users may share the machine's state
            **keywords,
        )

    def python(self, *words, **keywords):
        with self.start(*words, **keywords) as process:
            stdout, stderr = process.communicate(timeout=600)
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def evaluate(self, script, **keywords):
        """What a script leaves in `result`, through JSON."""
        done = self.python("-c", f"{script}\nimport json; print(json.dumps(result))", **keywords)
        return json.loads(done.stdout)

    def run(self, *words, **keywords):
        return self.python("-m", "dvfsmodel", *words, **keywords)

    def rows(self, name="measurements.csv"):
        with (self.folder / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def suite(self, *kernels, name="suite"):
        """A folder with a manifest, of kernels from kernels.cu."""
        launch = {"grid": 4, "block": 64, "args": {"n": 256}, "buffer_bytes": {"data": 1024}}
        entries = [{"file": str(HERE / "kernels.cu"), "kernel": kernel} | launch for kernel in kernels]
        (self.folder / name).mkdir(exist_ok=True)
        (self.folder / name / "manifest.json").write_text(json.dumps({"kernels": entries}))
        return name


@cache
def _fake_cupti():
    library = Path(os.environ["DVFSMODEL_CACHE"], "libcupti.so.13")
    includes = [f"-I{folder}" for folder in cuda_files("include")]
    words = ["g++", "-shared", "-fPIC", "-w", *includes, HERE / "cupti.cpp", f"-Wl,-soname,{library.name}"]
    subprocess.run([*words, "-o", library], check=True)
    return library


def anyones_python():
    """One that `nobody` can run this checkout with. Ours may be in root's home."""
    code = f"open('{__file__}'), open('{pytest.__file__}'), open(__import__('os').__file__)"
    for python in (sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info)):
        with suppress(OSError):
            if not subprocess.run([python, "-c", code], user=65534, cwd="/", capture_output=True).returncode:
                return python
    pytest.skip("it takes root, and a checkout and a Python that any user can read")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


@pytest.fixture
def fake_machine(tmp_path):
    """Call it with cards, such as `AMPERE | {"power_capped_mhz": 1500}`."""
    return lambda *cards: FakeMachine(tmp_path, *cards)
