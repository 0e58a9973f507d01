"""Nothing in a table is dropped or misread in silence."""

import pytest

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles
from dvfsmodel.tables.table import write_table

HEADER = "kernel,core_mhz,mem_mhz,time_ms"


@pytest.mark.parametrize(
    ("column", "cell", "field", "value"),
    [
        ("dram_utilization", "0.85", "dram_utilisation", 0.85),
        ("DRAM util (%)", "85", "dram_utilisation", 0.85),
        ("tensor_active", "0.5", "tensor_utilisation", 0.5),
        ("power.draw [W]", "222 W", "power_w", 222),
        ("Avg power (mW)", "180000", "power_w", 180),
        ("power_kW", "0.18", "power_w", 180),
        ("energy_J", "0.4", "power_w", 200),
        ("power.limit [W]", "150", "power_limit_w", 150),
        ("gpu_name", "Tesla V100-SXM2-16GB", "gpu", "v100-sxm2"),
        ("name", "Tesla V100-SXM2-16GB", "gpu", "v100-sxm2"),
        ("utilization.memory [%]", "80 %", "dram_utilisation", 0.68),
        ("throttle_reasons", "0x0000000000000000", "throttle_reasons", None),
        ("gpu", "0", "gpu", "v100"),
    ],
)
def test_a_column_under_another_name_is_read(read, caplog, column, cell, field, value):
    [profile] = read(f"{HEADER},{column}\nk,1380,877,2,{cell}\n")
    assert getattr(profile, field) == pytest.approx(value)
    assert "not used" not in caplog.text


def test_the_clocks_may_be_headed_as_nvidia_smi_does(read):
    [profile] = read("kernel,clocks.current.sm [MHz],clocks.mem,Elapsed (seconds)\nk,1380 MHz,877,0.002\n")
    assert (profile.core_mhz, profile.mem_mhz, profile.time_ms) == (1380, 877, 2)


def test_columns_that_are_not_used_are_named_once(read, caplog):
    read(f"{HEADER},Temp (C),fan,device_id\nk,1380,877,2,60,1,a\nk,945,877,2.5,55,2,a\n")
    [warning] = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert warning.endswith("Temp (C), fan.")


def test_a_header_that_is_not_utf8_is_never_read_as_another_unit(read, caplog):
    with pytest.raises(DvfsError, match="line 1: the header is not UTF-8"):
        read("kernel,core_mhz,mem_mhz,Time (µs)\na,1380,877,250\n".encode("cp1252"))
    [profile] = read(f"{HEADER},Power (µW)\na,1380,877,250,200\n".encode("cp1252"))
    assert profile.power_w is None
    assert "not saved as UTF-8" in caplog.text


@pytest.mark.parametrize(
    ("column", "rows", "workloads"),
    [
        ("n", ["1380,877,1,1024", "802,877,13.6,2048"], 2),
        ("batch_size", ["1380,877,1,8", "802,877,1.5,9"], 2),
        ("flavour", ["1380,877,1,a", "802,877,13.6,b"], 2),
        ("flavour", ["1380,877,1,a", "802,877,1.5,a", "1380,877,4,b", "802,877,6,b"], 2),
        ("flavour", ["1380,877,1,a", "802,877,1.5,b"], 1),
        ("fan", ["1380,877,1,50", "1200,877,11,48", "802,877,1.5,40"], 1),
        ("trial", ["1380,877,1,1", "1380,877,1.4,2", "802,877,1.5,1", "802,877,1.5,2"], 1),
    ],
)
def test_another_column_parts_workloads_where_it_is_a_size(read, column, rows, workloads):
    profiles = read(f"{HEADER},{column}\n" + "".join(f"gemm,{row}\n" for row in rows))
    assert [profile.kernel for profile in profiles] == ["gemm"] * workloads
    assert all((f"{column}=" in "".join(profile.notes)) == (workloads > 1) for profile in profiles)


def test_sizes_part_workloads_across_files(read):
    texts = [f"{HEADER},n\ngemm,{row}\n" for row in ("1380,877,1,64", "802,877,1.5,64", "945,877,1.4,65")]
    assert [len(profile.rows) for profile in read(*texts)] == [2, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("v100,1380,877,2,180000,", "power_w of k is 180000.*milliwatts"),
        ("v100,1380,877,2,0.18,", "power_w of k is 0.18.*kilowatts"),
        ("t4,1380,5001,2,690,", "power_w of k is 690.*no t4"),
        ("v100,13800,877,2,,", "core_mhz of k is 13800"),
        ("v100,2380,877,2,,", "core_mhz of k is 2380.*no v100"),
        ("v100,1380,8770,2,,", "mem_mhz of k is 8770"),
        ("v100,,,2,,250000", "power_limit_w of k is 250000"),
    ],
)
def test_an_impossible_value_is_refused_with_its_cell(read, row, message):
    with pytest.raises(DvfsError, match=f"line 2: {message}"):
        read(f"kernel,gpu,core_mhz,mem_mhz,time_ms,power_w,power_limit_w\nk,{row}\n")


def test_a_name_that_was_never_quoted_keeps_its_commas(read):
    [profile] = read(f"{HEADER}\nrotate<256, float>,1380,877,2\n")
    assert (profile.kernel, profile.time_ms) == ("rotate<256, float>", 2)


def test_a_table_may_be_laid_out_for_reading(read):
    clean = read(f"{HEADER}\nmy kernel,1380,877,2\n")
    assert read("kernel      core_mhz  mem_mhz  time_ms\nmy kernel       1380      877      2.0\n") == clean
    assert (
        read("| kernel | core | mem | time_ms |\n|---|---|---|---|\n| my kernel | 1380 | 877 | 2 |\n")
        == clean
    )


def test_odd_lines_are_found_among_many_plain_ones(read):
    rows = [f"k{number},1380,877,1\n" for number in range(600)]
    rows[255], rows[300], rows[400] = '"two\nlines",1380,877,1\n', ",,,\n", HEADER + "\n"
    profiles = read(f"{HEADER}\n" + "".join(rows))
    assert (len(profiles), profiles[255].kernel) == (598, "two\nlines")
    assert profiles[-1].origin.endswith("file0.csv, line 602")


LIMITS = "kernel,gpu,core_mhz,mem_mhz,time_ms,power_limit_w"


def test_rows_at_several_limits_are_one_workload_with_the_highest_first(read):
    [profile] = read(f"{LIMITS}\nk,v100,,,3,100\nk,v100,,,2,250\nk,v100,,,2.2,150\n")
    assert [(row.power_limit_w, row.core_mhz) for row in profile.rows] == [
        (250, None),
        (150, None),
        (100, None),
    ]


def test_under_a_limit_a_clock_is_a_cap_unless_it_was_observed(read, tmp_path):
    [asked] = read(f"{LIMITS}\nk,v100,1380,877,3,100\nk,v100,1380,877,2,250\n")
    [followed] = read(f"{LIMITS}\nk,v100,802,877,3,100\nk,v100,1102,877,2.4,150\nk,v100,1380,877,2,250\n")
    [seen] = read(f"{LIMITS},running_core_mhz\nk,v100,1380,877,3,100,802\n")
    assert (asked.core_is_cap, followed.core_is_cap, seen.core_is_cap) == (True, False, False)
    assert (seen.core_mhz, seen.requested_core_mhz) == (802, 1380)
    for number, profile in enumerate((asked, followed, seen)):
        write_table([profile], tmp_path / f"{number}.csv")
        assert read_profiles([tmp_path / f"{number}.csv"]) == [profile]


def test_a_table_with_no_clocks_is_at_the_default_pair(read):
    [profile] = read("kernel,gpu,time_ms\nk,v100,2\n")
    assert (profile.core_mhz, profile.mem_mhz, profile.core_is_cap) == (1380, 877, True)


def test_a_guessed_card_is_still_a_guess_once_it_is_stored(read, tmp_path):
    write_table(read(f"{HEADER}\nk,1380,877,2\n"), tmp_path / "stored.csv")
    assert read_profiles([tmp_path / "stored.csv"], measured_on="v100-sxm2")[0].gpu == "v100-sxm2"


def test_every_row_of_the_tidy_tables_is_read(public_data):
    for path in sorted(public_data.glob("tidy/*.csv")):
        rows = sum(len(profile.rows) for profile in read_profiles([path]))
        assert rows == len(path.read_text().splitlines()) - 1
