import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvfsmodel.profiles.emulation import Emulation
from dvfsmodel.profiles.operation import Operation
from dvfsmodel.profiles.profile import NUMERIC_FIELDS, Profile
from dvfsmodel.readers.read import read_profiles
from dvfsmodel.tables.csv_text import write_csv
from dvfsmodel.tables.records import to_record
from dvfsmodel.tables.table import write_table

AT = {"gpu": "v100", "core_mhz": 1380.0, "mem_mhz": 877.0}
AWKWARD = [
    "=cmd|'/C calc'!A0",
    "+1",
    "-x",
    "@SUM(A1)",
    "\t=1",
    "'=1",
    "'",
    "1e5",
    "007",
    "TRUE",
    " k ",
    "#k",
    "n/a",
]
AWKWARD += ['a"b', "k<1, 2>", "a;=1+1", "two\nlines", "one\rline", "==PROF== k", "kernel", "naïve", "Total"]
# As release 0.1 wrote it. Every later release must read it so.
STORED = """kernel,gpu,core_mhz,mem_mhz,time_ms,power_w,launches,synthetic,grid,block,cache,dram_bytes,\
dram_utilisation,footprint_bytes,notes,variant,a_later_column
'=k,v100,1380,877,0.5,180.5,3,True,64x2x1,128x1x1,warm,4000000,0.01,4096,one | two,1,x
'=k,v100,945,877,0.6,,3,True,64x2x1,128x1x1,warm,,,,,1,x
'=k,v100,1380,877,0.52,,1,False,64x2x1,128x1x1,warm,,,,,2,x
"""


def round_trip(profiles, folder):
    write_table(profiles, folder / "table.csv")
    return read_profiles([folder / "table.csv"])


def test_every_field_reads_back(tmp_path, caplog):
    numbers = {name: 0.1 + index / 997 for index, name in enumerate(NUMERIC_FIELDS)} | AT
    numbers |= {
        "power_w": 140.0,
        "power_limit_w": 150.0,
        "requested_core_mhz": 1530.0,
        "requested_mem_mhz": 877.0,
    }
    slower = Profile(kernel="k", time_ms=2.0, core_is_cap=True, grid=(2, 3, 4), **AT | {"core_mhz": 945.0})
    profile = Profile(
        kernel="k",
        launches=7,
        synthetic=True,
        launches_unknown=True,
        repeats=4,
        cycle_share=0.9,
        operation=Operation("aten::mm", "2×3 3×4", 2, product_flops=48.0),
        file="kernels/k.cu",
        launch_from="main",
        grid=(2, 3, 4),
        throttle_reasons="power cap",
        emulation=Emulation(footprint_bytes=1e9),
        notes=("first, and", "second"),
        other_clocks=(slower,),
        **numbers,
    )
    assert round_trip([profile], tmp_path) == [profile]
    assert not caplog.text


def test_workloads_of_one_name_and_shape_stay_apart(tmp_path):
    profiles = [Profile(kernel="k", time_ms=time_ms, **AT) for time_ms in (1.0, 1.01)]
    assert round_trip(profiles, tmp_path) == profiles


def test_a_table_of_the_first_release_still_opens(tmp_path):
    (tmp_path / "old.csv").write_text(STORED)
    first, second = read_profiles([tmp_path / "old.csv"])
    assert (first.kernel, first.launches, first.synthetic, first.grid) == ("=k", 3, True, (64, 2, 1))
    assert (first.emulation.footprint_bytes, first.notes) == (4096, ("one", "two"))
    assert [row.time_ms for row in (*first.rows, second)] == [0.5, 0.6, 0.52]


def test_awkward_names_read_back_unchanged(tmp_path):
    profiles = [Profile(kernel=name, time_ms=1.0, **AT) for name in AWKWARD]
    assert [profile.kernel for profile in round_trip(profiles, tmp_path)] == AWKWARD


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text("'\"=+-@#,;| \t\r\n1.ekTé", min_size=1, max_size=6))
def test_any_name_reads_back_unchanged(tmp_path_factory, name):
    [profile] = round_trip([Profile(kernel=name, time_ms=1.0, **AT)], tmp_path_factory.getbasetemp())
    assert profile.kernel == name


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_it(separator):
    text = io.StringIO(newline="")
    write_csv([{"kernel": name} for name in AWKWARD], text)
    text.seek(0)
    cells = [cell for row in csv.reader(text, delimiter=separator) for cell in row]
    assert len(cells) == len(AWKWARD) + 1
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@\t")) or cell[0].isdigit()]


def test_numbers_stay_numbers_and_unknowns_empty():
    text = io.StringIO()
    write_csv([{"slowdown": -0.25, "power_w": None}, {"basis": "measured"}], text)
    assert text.getvalue() == "slowdown,power_w,basis\n-0.25,,\n,,measured\n"
    record = to_record(Profile(kernel="k", fp64_flops=0.0, power_w=float("nan")))
    assert (record["fp64_flops"], record["fp32_flops"], record["power_w"]) == (0, None, None)


def test_a_failed_write_leaves_the_old_table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(UnicodeEncodeError):
        write_table([Profile(kernel="\ud800")], path, force=True)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
