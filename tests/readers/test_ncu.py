import csv
import io
import stat

import pytest

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.merge import merge_launches
from dvfsmodel.readers.ncu import read_ncu_csv
from dvfsmodel.readers.ncu_metrics import METRICS, known_metric
from dvfsmodel.readers.read import read_profiles

FORMS = [
    "default-details.txt",
    "default-details.csv",
    "chosen-metrics.csv",
    "chosen-metrics-german-locale.csv",
    "full-details.csv",
    "full-raw.csv",
    "full-raw-base-units.csv",
]
HEADER = (
    '"ID","Process ID","Kernel Name","Block Size","Grid Size","Device","CC",'
    '"Section Name","Metric Name","Metric Unit","Metric Value"\n'
)
TIME, CORE, MEM = "gpu__time_duration.sum", "SM Frequency", "DRAM Frequency"


def details(*launches, grid=64, process=7):
    """Each launch is a list of (metric, unit, value)."""
    return HEADER + "".join(
        f'"{number}","{process}","void ns::k<float, 4>(T1 *)","(256, 1, 1)","({grid}, 1, 1)","0","9.0","S",'
        f'"{metric}","{unit}","{value}"\n'
        for number, metrics in enumerate(launches)
        for metric, unit, value in metrics
    )


def timed(microseconds, instructions=1000):
    return [(TIME, "us", microseconds), ("smsp__inst_executed.sum", "inst", instructions)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_run_gives_the_same_profiles(exports, form):
    profiles = read_profiles([exports / "h100" / form])
    assert [(p.kernel, p.launches, round(p.time_ms, 2)) for p in profiles] == [
        ("triad", 2, 0.29),
        ("fma_chain", 1, 0.31),
        ("rotate<256, float>", 1, 0.21),
    ]
    assert {(p.gpu, p.core_mhz, p.mem_mhz) for p in profiles} == {("h100", 1980, 2619)}
    assert profiles[0].dram_bytes == pytest.approx(0.795e9, rel=0.002)
    assert (profiles[0].grid, profiles[0].block) == ((262144, 1, 1), (256, 1, 1))


def test_all_forms_together_are_one_run(exports):
    profiles = read_profiles([exports / "h100" / form for form in FORMS])
    assert [(profile.launches, len(profile.rows)) for profile in profiles] == [(2, 1), (1, 1), (1, 1)]


def test_counts_agree_with_the_source_and_fractions_are_fractions(exports):
    triad, fma, rotate = read_profiles([exports / "h100/full-raw.csv"])
    assert (triad.global_load_sectors, triad.global_store_sectors) == (2**24, 2**23)
    assert fma.fp32_flops == pytest.approx(16384 * 256 * 2000 * 2, rel=1e-6)
    assert (triad.shared_wavefronts, rotate.shared_wavefronts) == (0, 13_134_676 + 13_238_272)
    assert (rotate.shared_bytes, rotate.occupancy, rotate.ipc) == pytest.approx(
        (1024, 0.9722, 1.3807), rel=1e-4
    )
    assert rotate.eligible_warps == pytest.approx(4 * 1.051884)


def test_what_a_form_lacks_is_unknown(exports):
    triad = read_profiles([exports / "h100/default-details.txt"])[0]
    assert (triad.warp_instructions, triad.fp32_flops, triad.shared_wavefronts) == (None, None, None)


@pytest.mark.parametrize("form", ["chosen-metrics.csv", "full-raw.csv"])
@pytest.mark.parametrize("reverse_columns", [False, True])
def test_a_spreadsheet_may_save_it_again(exports, read, form, reverse_columns):
    text, saved = (exports / "h100" / form).read_text(), io.StringIO()
    rows = [row[::-1] if reverse_columns else row for row in csv.reader(io.StringIO(text))]
    csv.writer(saved, delimiter=";").writerows([["A title"], [], *rows, ["", ""]])
    assert read("\ufeff" + saved.getvalue()) == read(text)


def test_summaries_of_separate_runs_are_joined(exports):
    _, kernel_a = read_profiles(sorted((exports / "public").glob("ncu-*")))
    assert (kernel_a.launches, kernel_a.gpu, kernel_a.core_mhz) == (100, None, None)
    assert kernel_a.time_ms == pytest.approx(0.07695296)
    assert kernel_a.dram_bytes == pytest.approx((806_261.76 + 15_106.6) * 32)


@pytest.mark.parametrize(
    ("unit", "value"),
    [
        ("ns", "89,728"),
        ("nsecond", "89.728"),
        ("ns", "89\u202f728"),
        ("ns", "89’728"),
        ("usecond", "89,7280"),
        ("us", "89.728000"),
        ("ms", "0,089728"),
        ("second", "8.9728e-5"),
    ],
)
def test_any_locale_and_unit(read, unit, value):
    assert read(details([(TIME, unit, value)]))[0].time_ms == pytest.approx(0.089728)


def test_other_metrics_settle_an_ambiguous_number_or_it_is_refused(read):
    german = [(TIME, "us", "89.728"), ("Achieved Occupancy", "%", "76,40")]
    assert read(details(german))[0].time_ms == 89.728
    with pytest.raises(DvfsError, match=r"line 2.*could mean 89\.728 or 89728"):
        read(details(german[:1]))


def test_units_may_change_from_launch_to_launch_and_cells_may_be_missing(read):
    first = [(TIME, "usecond", "990.00"), (CORE, "cycle/nsecond", "1.41"), ("dram__bytes.sum", "", "n/a")]
    second = [(TIME, "msecond", "1.01"), (CORE, "cycle/usecond", "1,410.00"), ("dram__bytes.sum", "", "n/a")]
    [profile] = read(details(first, second))
    assert (profile.time_ms, profile.core_mhz, profile.dram_bytes) == (1, 1410, None)
    assert profile.kernel == "ns::k<float, 4>"


def test_a_unit_of_another_kind_is_refused(read):
    with pytest.raises(DvfsError, match=r"line 2: gpu__time_duration\.sum is in 'byte'"):
        read(details([(TIME, "byte", 5)]))


def test_launches_merge_only_where_the_work_agrees(read):
    text = details(timed(10), timed(14), timed(100, 10_000))
    expected = [(2, pytest.approx(0.012)), (1, 0.1)]
    assert [(p.launches, p.time_ms) for p in read(text)] == expected
    assert [(p.launches, p.time_ms) for p in merge_launches(read_ncu_csv(text))] == expected


def test_without_counts_the_time_tells_work_apart(read):
    profiles = read(details(*([(TIME, "us", time)] for time in (100, 400, 104))))
    assert [profile.launches for profile in profiles] == [2, 1]


def test_short_launches_take_the_clocks_of_the_run(read):
    long = [*timed(300, 10**6), (CORE, "Ghz", "1.99"), (MEM, "Ghz", "2.62")]
    short = [*timed(2), (CORE, "Ghz", "1.71"), (MEM, "Ghz", "2.31")]
    profiles = read(details(short, short, long))
    assert [(p.gpu, p.core_mhz, p.mem_mhz) for p in profiles] == [("h100", 1980, 2619)] * 2


def test_no_launch_runs_above_the_top_clock_but_one_may_run_below_the_others(read):
    readings = [(300, 10**6, "2.04"), (900, 10**7, "1.97")]
    text = details(
        *([*timed(us, work), (CORE, "Ghz", ghz), (MEM, "Ghz", "2.62")] for us, work, ghz in readings)
    )
    assert {profile.core_mhz for profile in read(text)} == {1980}
    slower = details([*timed(200), (CORE, "Ghz", "1.81"), (MEM, "Ghz", "2.62")], grid=8).splitlines(True)[1:]
    assert read(text + "".join(slower).replace('"0","7"', '"3","7"'))[-1].core_mhz == 1815


def test_runs_in_one_file_are_clock_pairs_of_one_workload(read):
    runs = [[*timed(time), (CORE, "Ghz", core), (MEM, "Ghz", "2.62")] for time, core in [(3, 1.98), (5, 1.2)]]
    [profile] = read("".join(details(run, run) for run in runs))
    assert [(row.core_mhz, row.launches) for row in profile.rows] == [(1980, 2), (1200, 2)]


def test_lines_may_be_sorted_by_metric(read):
    text = details(timed(10), timed(12))
    lines = text.splitlines(keepends=True)
    assert read("".join(lines[index] for index in (0, 1, 3, 2, 4))) == read(text)


def test_timings_in_a_table_refine_an_export(exports, read):
    table = "kernel,core_mhz,mem_mhz,time_ms\ntriad,1200,2619,0.33\n"
    triad = read((exports / "h100/full-details.csv").read_text(), table)[0]
    assert [(row.core_mhz, row.grid) for row in triad.rows] == [(1980, (262144, 1, 1)), (1200, None)]


def test_a_time_at_unknown_clocks_is_not_joined_to_known_ones(read):
    texts = details(timed(300)), 'kernel,core_mhz,mem_mhz,time_ms\n"ns::k<float, 4>",1200,2619,0.33\n'
    with pytest.raises(DvfsError, match="--measured-at"):
        read(*texts)
    assert len(read(*texts, measured_at=ClockPair(1980, 2619))[0].rows) == 2


def test_program_output_may_look_like_a_header(read):
    text = details(timed(10))
    assert read(b'kernel, time (ms)\ncaf\xe9 {"\n[0] rank@node\n' + text.encode() + b"done") == read(text)


@pytest.mark.parametrize(
    ("form", "length"),
    [("chosen-metrics.csv", 9000), ("full-raw.csv", 190_000), ("default-details.txt", 6900)],
)
def test_a_file_cut_inside_a_line_says_where(exports, read, form, length):
    text = (exports / "h100" / form).read_text()[:length]
    with pytest.raises(DvfsError, match=f"cut off.* line {len(text.splitlines())}"):
        read(text)


def test_a_launch_cut_between_lines_is_left_out(read, caplog):
    [profile] = read(details(timed(10), timed(10), timed(10)[:1]))
    assert profile.launches == 2
    assert "cut off: its metrics end at line 6" in caplog.text


def test_text_of_a_summary_and_of_an_old_version(read):
    summary = (
        "[31]  @127.0.0.1\n  k(int) (4, 1, 1)x(32, 1, 1), Device 0, CC 8.6, Invocations 12\n"
        "    ----------- ----------- ------- ------- -------\n"
        "    Metric Name Metric Unit Minimum Maximum Average\n"
        "    ----------- ----------- ------- ------- -------\n"
        "    Duration             us    1.00    3.00    2.50\n"
    )
    old = (
        "  k(int), 2021-Mar-02 10:11:12, Context 1, Stream 7\n"
        "    ------------ ---------- ----------\n"
        "    Duration        usecond       2,50\n"
    )
    assert [(p.kernel, p.launches, p.time_ms) for p in read(summary) + read(old)] == [
        ("k", 12, 0.0025),
        ("k", 1, 0.0025),
    ]


def test_a_report_is_opened_by_ncu(read, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(DvfsError, match="no ncu to open it"):
        read(b"NVR\0\1\2")
    ncu = tmp_path / "ncu"
    ncu.write_text(f"#!/bin/sh\n[ \"$1$LC_ALL\" = --importC ] && printf '%s' '{details(timed(10))}'\n")
    ncu.chmod(stat.S_IRWXU)
    assert read(b"NVR\0\1\2")[0].time_ms == 0.01


def test_every_metric_that_is_asked_for_is_read():
    assert [known_metric(metric) for metric in METRICS] == list(METRICS)
    assert known_metric("Duration (gpu__time_duration.sum)") == TIME


@pytest.mark.parametrize("reading", ["(!) nan", "nan", "n/a", "0"])
def test_a_failed_launch_is_left_out_with_a_warning(read, caplog, reading):
    failed = [(metric, unit, reading) for metric, unit, _ in timed(0)]
    [profile] = read("==ERROR== LaunchFailed\n" + details(timed(2000), failed))
    assert (profile.time_ms, profile.launches) == (2, 1)
    assert "ncu measured nothing for it" in caplog.text
