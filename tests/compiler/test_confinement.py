"""What a file's main can and cannot do, tried on a folder, sockets and a process that the test makes."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.compiler.program import recording
from dvfsmodel.compiler.requests import launch_request

PROGRAM = Path(__file__).with_name("programs") / "confined.cu"
pytestmark = pytest.mark.usefixtures("nvcc")


def run(*main_args):
    [launch] = prepare_launches(launch_request(PROGRAM, main_args=main_args), get_gpu("h100"))
    return launch


def replace_module(monkeypatch, folder, name, text):
    """In the process that confines itself, which takes its import path from this one."""
    folder.mkdir()
    (folder / f"{name}.py").write_text(text)
    monkeypatch.setattr(sys, "path", [str(folder), *sys.path])


@pytest.mark.parametrize("has_landlock", [True, False])
def test_it_reads_and_logs_but_changes_nothing(tmp_path, monkeypatch, integers, has_landlock):
    if not has_landlock:
        text = "class LandlockError(Exception): pass\ndef Ruleset(): raise LandlockError\n"
        replace_module(monkeypatch, tmp_path / "modules", "landlock", text)
    monkeypatch.setenv("DVFSMODEL_TEST_SECRET", "1")
    kept = tmp_path / "files" / "kept.txt"
    kept.parent.mkdir()
    kept.write_text("kept")
    before = kept.stat()
    with (
        socket.create_server(("127.0.0.1", 0)) as stream,
        socket.socket(type=socket.SOCK_DGRAM) as datagrams,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other,
    ):
        datagrams.bind(stream.getsockname())
        launch = run("try", kept.parent, stream.getsockname()[1], other.pid)
        assert other.poll() is None
        for listener, receive in (stream, stream.accept), (datagrams, lambda: datagrams.recv(1)):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()
    assert (launch.launch_from, integers(launch)) == ("main", {"allowed": 0b11111, "forbidden": 0})
    assert (list(kept.parent.iterdir()), kept.read_text()) == ([kept], "kept")
    assert (kept.stat().st_mode, kept.stat().st_mtime_ns) == (before.st_mode, before.st_mtime_ns)


def test_where_it_cannot_be_confined_it_is_not_run(tmp_path, monkeypatch, caplog):
    replace_module(monkeypatch, tmp_path / "modules", "pyseccomp", "raise RuntimeError('no libseccomp')")
    assert run("allocate").launch_from == "assumed"
    assert "cannot be confined on this machine (RuntimeError: no libseccomp)" in caplog.text


def test_its_memory_is_capped(caplog):
    assert run("allocate").launch_from == "assumed"
    assert "status 9" in caplog.text


@pytest.mark.parametrize(("limit", "seconds"), [("WALL_LIMIT_S", 0.5), ("PROCESSOR_LIMIT_S", 1)])
def test_its_time_is_capped(monkeypatch, caplog, limit, seconds):
    monkeypatch.setattr(recording, limit, seconds)
    assert run("spin").launch_from == "assumed"
    assert f"was stopped after {seconds} s" in caplog.text
