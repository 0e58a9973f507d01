import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import dvfsmodel
from dvfsmodel.datasets.families import family
from dvfsmodel.datasets.public import (
    DataSet,
    data_set,
    data_sets,
    fetch,
    fetch_tidy,
    public_files,
    tidy_sources,
)
from dvfsmodel.datasets.tidy import CONVERSIONS
from dvfsmodel.errors import DvfsError

CONTENT = b"kernel,time\n"
FILES = {"sweep.csv": {"path": "csvs/up.csv", "sha256": hashlib.sha256(CONTENT).hexdigest()}}
SET = DataSet("set", "its authors", "MIT", "owner/name", "c0ffee", FILES)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback stand-in for GitHub: its address, and a function that puts a file on it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(wanted, name, content):
        path = tmp_path / "served" / wanted.repository / wanted.commit / wanted.files[name]["path"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    ) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http.server_port}", publish
        http.shutdown()


def test_a_file_is_fetched_once_and_again_when_damaged(server, tmp_path):
    url, publish = server
    upstream = publish(SET, "sweep.csv", CONTENT)
    [path] = fetch(SET, tmp_path / "kept", url)
    path.write_bytes(b"damaged")
    assert fetch(SET, tmp_path / "kept", url)[0].read_bytes() == CONTENT
    upstream.unlink()
    assert fetch(SET, tmp_path / "kept", url)[0].read_bytes() == CONTENT


def test_a_missing_or_changed_file_is_refused_and_not_kept(server, tmp_path):
    url, publish = server
    with pytest.raises(DvfsError, match="HTTP 404"):
        fetch(SET, tmp_path / "kept", url)
    publish(SET, "sweep.csv", b"changed")
    with pytest.raises(DvfsError, match="does not have the hash"):
        fetch(SET, tmp_path / "kept", url)
    assert not list((tmp_path / "kept").iterdir())


def test_the_command_fetches_what_public_files_then_finds(server, public_data, cli, tmp_path, monkeypatch):
    url, publish = server
    monkeypatch.setenv("DVFSMODEL_DATA", str(tmp_path / "kept"))
    with pytest.raises(DvfsError, match="dvfsmodel data fetch dso"):
        public_files("dso")
    for name in data_set("dso").files:
        publish(data_set("dso"), name, (public_data / "dso" / name).read_bytes())
    run = cli("data", "fetch", "dso", "--mirror", url)
    assert run.returncode == 0, run.stderr
    assert [path.name for path in public_files("dso")] == sorted(data_set("dso").files)


def test_the_manifest_holds_the_hashes_of_the_files_that_we_trained_on(public_data):
    for wanted in data_sets().values():
        hashes = {
            path.name: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in (public_data / wanted.name).iterdir()
        }
        assert hashes == {name: file["sha256"] for name, file in wanted.files.items()}


@pytest.mark.parametrize(("name", "message"), [("rtx3080ti", "transcription"), ("other", "one of wang-chu")])
def test_a_set_that_cannot_be_fetched(name, message):
    with pytest.raises(DvfsError, match=message):
        data_set(name)


def test_families_span_names_inputs_and_letter_case():
    assert family("matrixMulShared") == family("dgemm") == family("2mm/mm2_kernel1") == "matmul"
    assert family("cachebench/input00") == family("cachebench/input01") != family("shmembench/input00")
    assert family("LavaMD") == family("lavamd/kernel_gpu_cuda")


def test_a_source_is_rewritten_as_a_table_that_reads_and_is_then_left_alone(server, tmp_path):
    url, publish = server
    header = b"dataset,network,batch_size,optimizer,power_limit,time_per_epoch,average_power\n"
    content = header + b"d,n,8,adam,150,2.5,140\n"
    files = {"in/power_a40.csv": {"path": "in/power_a40.csv", "sha256": hashlib.sha256(content).hexdigest()}}
    source = DataSet("a40-training-limits", "its authors", "MIT", "owner/name", "c0ffee", files)
    publish(source, "in/power_a40.csv", content)
    [table] = fetch_tidy(source, tmp_path / "tidy", url)
    [row] = dvfsmodel.profile(table)
    assert (row.kernel, row.gpu, row.time_ms, row.power_w, row.power_limit_w) == (
        "d/n/8/adam",
        "a40",
        2500,
        140,
        150,
    )
    table.write_text("edited")
    assert fetch_tidy(source, tmp_path / "tidy", url)[0].read_text() == "edited"


def test_every_tidy_table_has_a_source_and_a_conversion():
    assert tidy_sources().keys() == CONVERSIONS.keys()
