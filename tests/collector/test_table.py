import shutil
from pathlib import Path

import pytest

from dvfsmodel.collector.table import GrowingTable, open_table
from dvfsmodel.collector.workloads import short_hash
from dvfsmodel.device.options import AS_FOUND, Setting
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.read import read_profiles


def row(kernel):
    return Profile(kernel=kernel, gpu="h100", core_mhz=1980, mem_mhz=2619, time_ms=0.5)


def started(path, *kernels):
    table = GrowingTable(path, "card")
    table.resume([])
    for kernel in kernels:
        table.add(short_hash(kernel), row(kernel))
    return table


def test_a_cut_anywhere_in_the_last_row_loses_that_row_alone(tmp_path):
    path = tmp_path / "table.csv"
    started(path, "first")
    kept = path.read_bytes()
    started(whole := tmp_path / "whole.csv", "first", "secönd<a, b>")
    for length in range(len(kept), whole.stat().st_size, 3):
        path.write_bytes(whole.read_bytes()[:length])
        GrowingTable(path, "card").add(short_hash("secönd<a, b>"), row("secönd<a, b>"))
        assert path.read_bytes() == whole.read_bytes()


def test_names_survive_being_resumed_and_filled_in(tmp_path):
    path, names = tmp_path / "table.csv", ["=1+1", "a;=b", 'k<"x", 4>']
    started(path, *names)
    resumed = GrowingTable(path, "card")
    resumed.fill_in(
        AS_FOUND,
        {short_hash(name): Profile(kernel="mangled", warp_instructions=7, time_ms=9) for name in names},
    )
    assert [(each.kernel, each.time_ms, each.warp_instructions) for each in read_profiles([path])] == [
        (name, 0.5, 7) for name in names
    ]
    assert "\n'=1+1," in path.read_text()


@pytest.mark.parametrize(
    "text", ["kernel,time_ms\nmine,1\n", "a thesis with no line end", "x" * 200_000 + "\n"]
)
def test_another_file_is_never_overwritten(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text)
    with pytest.raises(DvfsError, match="-o"):
        GrowingTable(path, "card")
    assert path.read_text() == text


def test_two_collectors_cannot_write_one_table(tmp_path):
    path = tmp_path / "table.csv"
    with (
        open_table(path, "card"),
        pytest.raises(DvfsError, match="Another collector"),
        open_table(path, "other"),
    ):
        pass
    assert not list(tmp_path.iterdir())


def test_a_table_of_the_first_release_is_resumed_whole(tmp_path):
    path = Path(shutil.copy(Path(__file__).parent.parent / "stored/1/collected.csv", tmp_path))
    before = read_profiles([path])
    table = GrowingTable(path, "hbace691b604e")
    table.found = Setting(1980, 2619)
    assert table.has("hec11dc9cd13a", AS_FOUND, power=True)
    table.add(short_hash("new"), row("new"))
    assert read_profiles([path])[:2] == before


def test_starting_anew_keeps_the_old_file_until_there_is_a_row(tmp_path):
    (path := tmp_path / "table.csv").write_text("mine")
    table = GrowingTable(path, "card", anew=True)
    table.resume([])
    assert path.read_text() == "mine"
    table.add(short_hash("new"), row("new"))
    assert [each.kernel for each in read_profiles([path])] == ["new"]
