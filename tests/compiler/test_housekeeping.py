"""Nothing is left behind: no compiler, no temporary folder, and no more in the cache than its bound."""

import os
import signal
import subprocess
import sys
import time

import pytest

from dvfsmodel.compiler import cache
from dvfsmodel.compiler.cuda.frontend import Source
from dvfsmodel.compiler.cuda.outline import Outline


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:  # noqa: PTH123
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_an_interrupt_ends_every_compiler_and_removes_their_folders(nvcc, tmp_path):
    # A host compiler that never finishes: one each for the kernels, main and the stand-in for CUDA.
    compiler, started, temporary = tmp_path / "g++", tmp_path / "started", tmp_path / "temporary"
    compiler.write_text(f"#!/bin/sh\necho $$ >> {started}\nexec sleep 600\n")
    compiler.chmod(0o755)
    temporary.mkdir()
    (tmp_path / "k.cu").write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n")
    with subprocess.Popen(
        [sys.executable, "-m", "dvfsmodel", "profile", tmp_path / "k.cu", "--static", "--gpu", "h100"],
        env=os.environ | {"NVCC_CCBIN": str(compiler), "TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        wait_until(lambda: started.exists() and len(started.read_text().split()) == 3)
        command.send_signal(signal.SIGINT)
        assert b"Traceback" not in command.communicate(timeout=30)[1]
    wait_until(lambda: not any(map(is_running, started.read_text().split())))
    assert command.returncode != 0
    assert not list(temporary.iterdir())


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("DVFSMODEL_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "LARGEST_BYTES", 35_000)
    for age, key in enumerate("abc"):
        cache.store(key, "x" * 10_000, {})
        os.utime(tmp_path / "source" / f"{key}.json", (age, age))
    assert cache.load("a")
    cache.store("d", "x" * 10_000, {})
    assert [key for key in "abcd" if cache.load(key)] == ["a", "c", "d"]


def test_the_outline_takes_work_in_proportion_to_the_file():
    def tokens_read(declarations):
        class Counting(list):
            def __getitem__(self, index):
                found = super().__getitem__(index)
                counts.append(len(found) if isinstance(index, slice) else 1)
                return found

        counts = []
        text = '#line 1 "k.cu"\n' + "using alias = const long*;\n" * declarations
        outline = Outline(Source(text=text, user_files=frozenset({"k.cu"}), missing_headers=()))
        outline._tokens = Counting(outline._tokens)
        outline._scope(0, len(outline._tokens), None, "")
        return sum(counts)

    assert tokens_read(1000) == pytest.approx(10 * tokens_read(100), rel=0.01)
