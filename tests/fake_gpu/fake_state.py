"""The fake machine's state: one JSON file, shared by every process of a test.

This folder goes first on PYTHONPATH and its bin/ first on PATH, so that production code finds a fake NVML,
CUDA driver, CuPy, ncu and nvidia-smi under their own names, in subprocesses and the watchdog too.
"""

import fcntl
import json
import os
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

IDLE_W = 50
UNSET = {"core_lock": None, "mem_lock": None, "application": None}

load = SimpleNamespace(is_here=False, since_s=None)  # what this process itself runs


def state_path():
    return Path(os.environ["FAKE_GPU_STATE"])


def read_state(path=None):
    return json.loads((path or state_path()).read_text())


@contextmanager
def changing_state(path=None):
    path = path or state_path()
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = read_state(path)
        yield state
        path.with_suffix(".new").write_text(json.dumps(state))
        path.with_suffix(".new").replace(path)


def visible_cards():
    """As CUDA sees them. NVML sees them all."""
    cards = read_state()["cards"]
    wanted = os.environ.get("CUDA_VISIBLE_DEVICES")
    if wanted is None:
        return cards
    names = [[str(index), card["uuid"], card.get("mig_uuid")] for index, card in enumerate(cards)]
    return [
        card for word in wanted.split(",") for card, known in zip(cards, names, strict=True) if word in known
    ]


def gpu_processes(card, path=None):
    """How many processes have opened the fake CuPy on this card and still live."""
    return living(card["uuid"], path)


def mark_process(name):
    state_path().with_name(f"{name}.{os.getpid()}").touch()


def living(name, path=None):
    """How many of the processes that left this mark are neither gone nor zombies."""
    count = 0
    for mark in (path or state_path()).parent.glob(f"{name}.*"):
        with suppress(OSError):
            count += ") Z" not in Path("/proc", mark.suffix[1:], "stat").read_text()
    return count


def is_busy(card):
    return bool(card.get("other_processes") or gpu_processes(card))


def allowed_clocks(card):
    """Before the power limit acts. A GeForce card stops at its boost, and under CUDA is in state P2."""
    core, mem = card["application"] or card["default"]
    if not card.get("ignores_locks"):
        core, mem = card["core_lock"] or core, card["mem_lock"] or mem
    return min(core, card.get("boost_mhz", core)), min(mem, card.get("p2_mem_mhz", mem))


def running_clocks(card):
    """The limit lets a load through for `limit_lag_s`, and never holds back a card that only spins."""
    core, mem = allowed_clocks(card)
    if load.is_here:
        is_limited = load.since_s and time.monotonic() - load.since_s >= card.get("limit_lag_s", 0)
    else:
        is_limited = gpu_processes(card)
    if is_limited:
        core = min(core, max(300, int((0.99 * card["power_limit_w"] - IDLE_W) / _watts_a_mhz(card))))
    return min(core, card.get("power_capped_mhz", core)), mem


def work_ns(kernel, core_mhz, mem_mhz):
    """A kernel whose name says "stream" is bound by memory, any other by the core. "tiny" takes 2 µs."""
    if "tiny" in kernel:
        return 2e3
    core_cycles, mem_cycles = (2e4, 2e5) if "stream" in kernel else (4e5, 1e4)
    return 1e3 * max(core_cycles / core_mhz, mem_cycles / mem_mhz)


def power_w(card):
    return IDLE_W + _watts_a_mhz(card) * running_clocks(card)[0]


def _watts_a_mhz(card):
    return card.get("watts_a_mhz", 0.1)
