"""Runs stay what they were: saved to a table, or given beside another program's."""

import csv
from pathlib import Path

import pytest

import dvfsmodel
from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles
from dvfsmodel.tables.table import write_table

TRACE = Path(__file__).parent.parent.parent / "examples/trace.json"
ASKED = {"core_mhz": [900, 1500], "power_limit_w": 400, "measured_on": "h100"}


def summary(**times_ms):
    rows = "".join(f"{time_ms * 1e7:.0f},10,{name}\n" for name, time_ms in times_ms.items())
    return "Total Time (ns),Instances,Name\n" + rows


def log(core_mhz):
    return "utilization.gpu [%], clocks.sm [MHz], power.draw [W]\n" + f"80 %, {core_mhz} MHz, 300 W\n" * 5


def saved(folder, *inputs):
    write_table(dvfsmodel.profile(inputs, measured_on="h100"), folder / "saved.csv", force=True)
    return folder / "saved.csv"


def edit(table, change):
    with table.open(newline="") as file:
        header, *rows = csv.reader(file)
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([header, *change(rows)])


def files(folder, **texts):
    for name, text in texts.items():
        (folder / name).write_text(text)
    return [folder / name for name in texts]


@pytest.mark.parametrize("whole_program", [False, True])
@pytest.mark.parametrize("names", [["trace"], ["a"], ["a", "log"], ["trace", "a", "b"]])
def test_a_saved_table_answers_as_its_inputs_did(tmp_path, names, whole_program):
    files(tmp_path, a=summary(sgemm=2, mine=1), b=summary(sgemm=2.2, other=3), log=log(1500))
    inputs = [TRACE if name == "trace" else tmp_path / name for name in names]
    direct, again = (
        dvfsmodel.predict(each, whole_program=whole_program, **ASKED)
        for each in (inputs, saved(tmp_path, *inputs))
    )
    assert len(direct) == len(again)
    for one, other in zip(direct, again, strict=True):
        figures = {name: value for name, value in one.items() if isinstance(value, float)}
        assert other == one | {name: pytest.approx(each, 1e-4, 1e-6) for name, each in figures.items()}


def test_a_timeline_survives_sorting_but_not_a_missing_row(tmp_path, caplog):
    table = saved(tmp_path, TRACE)
    [before] = dvfsmodel.predict(table, whole_program=True)
    edit(table, reversed)
    assert dvfsmodel.predict(table, whole_program=True) == [before]
    edit(table, lambda rows: rows[1:])
    assert not any(each.timeline for each in read_profiles([table]))
    assert "the timeline is not used" in caplog.text
    edit(table, lambda rows: [[*row[:-1], row[-1][:9]] for row in rows])
    with pytest.raises(DvfsError, match="line 2: timeline"):
        read_profiles([table])


@pytest.mark.parametrize("second", [{"sgemm": 2.2, "other": 3}, {"sgemm": 2.6, "mine": 1.3}, {"sgemm": 2}])
def test_summaries_of_different_programs_or_inputs_keep_their_own_kernels(tmp_path, second):
    inputs = files(tmp_path, a=summary(sgemm=2, mine=1), b=summary(**second))
    wholes = dvfsmodel.predict(inputs, whole_program=True, measured_on="h100")
    assert [(each["gpu_time_ms"], each["launches"]) for each in wholes] == [
        (pytest.approx(30, rel=0.01), 20),
        (pytest.approx(10 * sum(second.values()), rel=0.01), 10 * len(second)),
    ]


def test_the_summaries_of_one_file_are_told_apart_by_their_lines(read):
    profiles = read({"notes.txt": summary(a=2) + "Processing\n" + summary(a=200)}, measured_on="h100")
    assert [each.timeline.device.rpartition(", ")[2] for each in profiles] == ["line 2:0", "line 5:0"]


def test_summaries_of_one_program_are_repeats_or_refine_each_other(read):
    first, again, slower = summary(a=2, b=1), summary(a=2.1, b=1), summary(a=3, b=1.2)
    assert [each.time_ms for each in read(first, again)] == pytest.approx([2.05, 1])
    refined = read(first, slower, log(1980), log(1200), measured_on="h100")
    assert [[row.time_ms for row in each.rows] for each in refined] == [[2, 3], [1, 1.2]]


def test_counters_go_to_the_program_that_has_their_kernels(read):
    header = '"Device","Kernel","Invocations","Metric Name","Avg"\n'
    metrics = header + "".join(f'"Tesla V100-SXM2-16GB (0)","{name}",10,"ipc",1.5\n' for name in "ac")
    profiles = read(summary(a=2, b=1), summary(a=2, c=1), metrics)
    assert [(each.kernel, each.ipc) for each in profiles] == [
        ("a", None),
        ("a", 1.5),
        ("b", None),
        ("c", 1.5),
    ]


def test_nsight_compute_exports_of_different_programs_stay_apart(read):
    def export(*kernels):
        rows = "".join(f'"{name}","(8, 1, 1)","(32, 1, 1)",{time_ns}\n' for name, time_ns in kernels)
        return '"Kernel Name","Grid Size","Block Size","gpu__time_duration.sum"\n"","","","ns"\n' + rows

    both, other = export(("a", 2000000), ("b", 1000000)), export(("a", 2400000), ("c", 1000000))
    assert [each.time_ms for each in read(both, other) if each.kernel == "a"] == [2, 2.4]
    assert [each.time_ms for each in read(both, export(("a", 2400000)))] == [2.2, 1]
