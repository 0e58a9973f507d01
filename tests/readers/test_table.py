import pandas as pd
import pytest

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles

HEADER = "kernel,core_mhz,mem_mhz,time_ms\n"
CLEAN = HEADER + "saxpy,945,877,1520.5\nsaxpy,1380,877,1.234\nfma,1380,877,0.25\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1520", "1.520").replace("1380", "1.380"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1520", "1\u202f520"),
        CLEAN.replace("1520.5", '"1,520.5"'),
        "Kernel, time and clocks\n,,,\n" + CLEAN.replace("\nfma", "\n\n,,,\n# again\n" + HEADER + "fma"),
        CLEAN.replace(HEADER, "KERNEL,Core (MHz),Memory clock [MHz],Time (ms)\n"),
        CLEAN.replace("\n", ",n/a,x\n").replace("time_ms,n/a,x", "time_ms,power_w,remark"),
        CLEAN.replace("0.25", "250 us"),
        CLEAN.replace(HEADER, "kernel,core,mem,time\n,MHz,MHz,[ms]\n"),
        CLEAN + "Total,3705,2631,1521.984\n",
        "time_us,mem_ghz,core_mhz,kernel\n1520500,0.877,945,saxpy\n1234,0.877,1380,saxpy\n250,0.877,1380,fma\n",
    ],
)
def test_a_table_as_really_saved_reads_like_the_clean_one(read, text):
    assert read(text) == read(CLEAN)


def test_rows_of_one_kernel_are_one_workload_with_the_default_pair_first(read):
    saxpy, fma = read(CLEAN)
    assert [(row.core_mhz, row.time_ms) for row in saxpy.rows] == [(1380, 1.234), (945, 1520.5)]
    assert (fma.kernel, fma.gpu, fma.dram_bytes, fma.other_clocks) == ("fma", "v100", None, ())


def test_the_row_that_knows_most_comes_first(read):
    [profile] = read("kernel,core_mhz,mem_mhz,time_ms,dram_bytes\nk,1380,877,1,\nk,945,877,1.2,4e8\n")
    assert profile.core_mhz == 945
    assert profile.dram_utilisation == pytest.approx(4e8 / 1.2e-3 / 898.048e9)


@pytest.mark.parametrize(
    ("text", "time_ms"),
    [
        (HEADER + "k,945,877,1.234\n", 1.234),
        (HEADER.replace(",", ";") + "k;945;877;1,234\n", 1.234),
        (HEADER.replace(",", ";") + "k;1380;877;1.234\n", 1.234),
        (HEADER.replace(",", ";") + "k;1.380;877;1.234\n", 1234),
        (HEADER + 'k,"1,380",877,"1,234"\n', 1234),
        (HEADER + 'k,1380,877,"1,234"\nj,1380,877,"0,5"\n', 1.234),
        (HEADER + 'k,1380,877,"12,34,567.5"\n', 1234567.5),
    ],
)
def test_the_rest_of_the_file_settles_a_lone_mark(read, text, time_ms):
    assert read(text)[0].time_ms == time_ms


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("k,1380,877,1\nk,945,877,-1\n", "line 3: time_ms of k is -1"),
        ("k,1380,877,0\n", "line 2: time_ms of k is 0"),
        ("k,1380,877,1\n\nk,945,877,\n", "line 4: time_ms of k is empty"),
        ("k,1380,877,n/a\n", "line 2: time_ms of k is empty"),
        ("k,1380,877,1e999\n", "line 2: time_ms is '1e999', which is too large"),
        ("k,1380,877,fast\n", "line 2: time_ms is 'fast', which is not a number"),
        ("k,1380,877,3 W\n", "not a number"),
        ('k,1380,877,"1,2,3"\n', "not a number"),
        ('k,1380,877,"89,728"\n', "line 2: time_ms is '89,728', which could mean 89.728 or 89728"),
        ("k,1.38,877,1\n", "line 2: core_mhz of k is 1.38.*MHz"),
        ("k,1380,877,1\nk,,877,2\n", "line 3: core_mhz of k is empty"),
        (",1380,877,1\n", "line 2: the kernel's name is empty"),
        ("k,1380,877,1,5\n", "line 2 .* 5 cells"),
        ("k,1380,877,1\nk;945;877;2\n", "line 3 .*separators"),
        ('"k,1380,877,1\nj,1380,877,1\n', "line 2 .*quotes"),
        ("k,1380,877,1\nk,945", "cut off: it ends in the middle of line 3"),
        ("k,1380,877,1\nk,945,877,2\nk,945,877,20\n", r"2 ms \(.*line 3\) and 20 ms \(.*line 4\)"),
        ("", "ends at its header"),
    ],
)
def test_a_bad_row_is_refused_with_its_line_and_cause(read, rows, message):
    with pytest.raises(DvfsError, match=message):
        read(HEADER + rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kernel,core_mhz,time_ms\nk,1380,1\n", "line 1: the header has no mem_mhz"),
        ("kernel,core,mem,time\nk,1380,877,1\n", "no stated unit"),
        ("kernel,core,mem,time_ms,time_ms\nk,1380,877,1,2\n", "two columns are called time_ms"),
        ("kernel,core,mem,time_ms,occupancy\nk,1380,877,1,76\n", "fraction from 0 to 1"),
        ("kernel,core,mem,time_ms,dram_bytes\nk,1380,877,1,-5\n", "cannot be negative"),
        ("kernel,core,mem,time_ms,grid\nk,1380,877,1,big\n", "grid is 'big'"),
        (HEADER.replace(",", ";") + "k;945;877;1.234\n", "could mean 1.234 or 1234"),
    ],
)
def test_a_bad_column_is_refused(read, text, message):
    with pytest.raises(DvfsError, match=message):
        read(text)


def test_a_kernel_may_be_called_sum_or_nan(read):
    profiles = read(HEADER + "nan,1380,877,1\n007,1380,877,1\nsum,1380,877,2\n")
    assert [profile.kernel for profile in profiles] == ["nan", "007", "sum"]


def test_rows_at_one_pair_are_launches_in_one_file_and_repeats_across_files(read):
    rows = ["k,1380,877,1.0\n", "k,1380,877,1.1\n", "k,1380,877,1.5\n"]
    [launched], [repeated] = read(HEADER + "".join(rows)), read(*(HEADER + row for row in rows))
    assert (launched.time_ms, launched.launches, launched.repeats) == (pytest.approx(1.2), 3, 3)
    assert (repeated.time_ms, repeated.launches, repeated.repeats) == (1.1, 1, 3)
    assert repeated.time_ci_ms == pytest.approx(4.303 * 0.2646 / 3**0.5, rel=0.04)


def test_rows_that_state_their_launches_are_repeats_as_they_always_were(read):
    [profile] = read("kernel,core_mhz,mem_mhz,time_ms,launches\n" + "k,1380,877,1,5\n" * 3)
    assert (profile.launches, profile.repeats) == (5, 3)


def test_an_odd_launch_keeps_its_time_and_an_odd_repeat_is_named(read, caplog):
    rows = "k,1380,877,1.0\nk,1380,877,1.1\nk,1380,877,9\n"
    assert [(each.launches, each.time_ms) for each in read(HEADER + rows)] == [(2, 1.05), (1, 9)]
    [swept] = read(HEADER + rows + "k,945,877,2\n")
    assert (swept.time_ms, swept.launches, len(swept.rows)) == (1.05, 3, 2)
    assert "9 ms" in caplog.text
    assert "line 4" in caplog.text


def test_a_throttled_repeat_gives_way_but_keeps_its_counts(read):
    header = HEADER.replace("\n", ",throttle_reasons,fp32_flops\n")
    [profile] = read(header + "k,1200,877,1.2,power cap,64\nk,1200,877,1.0,,\n")
    assert (profile.time_ms, profile.throttle_reasons, profile.fp32_flops) == (1, None, 64)


def test_other_cards_shapes_and_work_are_other_workloads(read):
    profiles = read(
        "kernel,gpu,grid,core_mhz,mem_mhz,time_ms,warp_instructions\n"
        "k,Tesla V100-PCIE-16GB,8,1380,877,1,1e6\nk,v100,8,945,877,1.4,\n"
        "k,v100,16,1380,877,2,2e6\nk,v100,16,945,877,30,2e7\nk,Tesla V100S,8,1380,1107,0.9,1e6\n"
    )
    assert [(p.gpu, p.grid[0], len(p.rows)) for p in profiles] == [
        ("v100", 8, 2),
        ("v100", 16, 1),
        ("v100", 16, 1),
        ("v100s", 8, 1),
    ]


def test_counts_from_the_source_complete_a_bare_timing_but_not_a_counted_one(read):
    source = "kernel,core_mhz,mem_mhz,time_ms,warp_instructions,footprint_bytes\nk,,,,1000,64\n"
    [joined] = read(source, HEADER + "k,1380,877,1\n")
    assert (joined.time_ms, joined.warp_instructions) == (1, 1000)
    apart = read(source, HEADER.replace("\n", ",warp_instructions\n") + "k,1380,877,1,1010\n")
    assert [profile.warp_instructions for profile in apart] == [1000, 1010]


@pytest.mark.parametrize(
    ("clocks", "options", "gpu"),
    [
        ("1328,715", {}, "p100"),
        ("1530,877", {}, "v100-sxm2"),  # above what the V100 PCIe can do
        ("1500,1215", {}, None),
        ("1500,1215", {"measured_on": "mine"}, "mine"),
        ("1328,715", {"expected": get_gpu("v100")}, "p100"),
        ("1500,1215", {"expected": get_gpu("v100")}, None),
        (",", {"expected": get_gpu("v100")}, "v100"),
        (",", {"measured_at": ClockPair(1980, 3201)}, "h200"),
    ],
)
def test_the_card_is_named_only_where_it_follows(read, clocks, options, gpu):
    assert read(f"{HEADER}k,{clocks},1\n", **options)[0].gpu == gpu


def test_a_card_that_the_file_contradicts_is_refused(read):
    with pytest.raises(DvfsError, match="memory clock of 715"):
        read(HEADER + "k,1328,715,1\n", measured_on="v100")


def test_an_observed_clock_is_snapped_and_a_stated_one_is_not(read):
    [profile] = read(HEADER + "k,1379.2,876.8,1\nk,1000,877,1.2\n")
    assert [(row.core_mhz, row.mem_mhz) for row in profile.rows] == [(1380, 877), (1000, 877)]


def test_a_dataframe_reads_like_its_file(read, tmp_path):
    profiles = read(CLEAN)
    frame = pd.read_csv(tmp_path / "file0.csv")
    assert read_profiles([frame]) == read_profiles([frame.set_index("kernel")]) == profiles
