import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers import files, sheet
from dvfsmodel.readers.files import MOST_FILE_BYTES
from dvfsmodel.readers.read import read_profiles

TABLE = "kernel,core_mhz,mem_mhz,time_ms\nk,1380,877,1.5\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\x89PNG\0\0\0", "binary file"),
        (gzip.compress(TABLE.encode(), mtime=0)[:-12], "cut off or damaged"),
        (TABLE.encode("utf-16"), "Save it as UTF-8"),
        (TABLE.replace("k,", "é,").encode("latin-1"), "line 2.*not UTF-8"),
        (b"NVIDIA Tegra Profiler Report 2\n\0", "nsys export --type sqlite"),
        (b"Name  Self CPU %  Self CPU  Self CUDA  # of Calls\n", "export_chrome_trace"),
        (b"one,two\n1,2\n", "no format that dvfsmodel reads"),
        (b"hello\n==ERROR== ERR_NVGPUCTRPERM - no permission\n", "line 2 says '==ERROR== ERR_NVGPUCTRPERM"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, message):
    with pytest.raises(DvfsError, match=message):
        read(content)


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(DvfsError, match="no file"):
        read_profiles([tmp_path / "absent.csv"])
    with pytest.raises(DvfsError, match=r"holds no \.csv"):
        read_profiles([tmp_path])


def test_a_folder_is_its_shards(tmp_path):
    (tmp_path / "0.csv").write_text(TABLE)
    (tmp_path / "1.csv").write_text(TABLE.replace("1380", "945"))
    (tmp_path / "1.failures.jsonl").write_text("{}")
    assert [len(profile.rows) for profile in read_profiles([tmp_path])] == [2]


def test_input_past_a_limit_is_refused(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(MOST_FILE_BYTES + 1)
    with pytest.raises(DvfsError, match="the limit is 4 GB"):
        read_profiles([tmp_path / "huge.csv"])
    monkeypatch.setattr(sheet, "MOST_ROWS", 2)
    with pytest.raises(DvfsError, match="launches or rows, which is the limit"):
        read(TABLE + "j,1380,877,1\n" * 2)


def test_a_gzipped_file_is_read_up_to_the_same_limit(read, monkeypatch):
    assert read(gzip.compress(TABLE.encode(), mtime=0)) == read(TABLE)
    monkeypatch.setattr(files, "MOST_FILE_BYTES", 100_000)
    with pytest.raises(DvfsError, match="holds too much"):
        read(gzip.compress(b"x" * 500_000))


def test_a_file_and_its_folder_are_read_once(tmp_path):
    (tmp_path / "0.csv").write_text(TABLE)
    assert read_profiles([tmp_path, tmp_path / "0.csv"])[0].repeats == 1


def test_a_pipe_is_read_without_importing_pandas():
    code = (
        "import sys; from dvfsmodel.readers.read import read_profiles;"
        "print(read_profiles(['/dev/stdin'])[0].time_ms, 'pandas' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], input=TABLE, capture_output=True, text=True)
    assert run.stdout == "1.5 False\n"


def test_a_trace_may_unpack_to_more_than_other_files(read, monkeypatch):
    trace = Path(__file__).parent.parent.parent / "examples/trace.json"
    monkeypatch.setattr(files, "MOST_FILE_BYTES", 70_000)
    assert trace.stat().st_size > 2 * 70_000
    assert read({"trace.json.gz": gzip.compress(trace.read_bytes())})
