import pytest

from dvfsmodel.readers.read import read_profiles
from dvfsmodel.tables.table import write_table

SWEEPS = [
    ("wang-chu/gtx980-high-dvfs-real-small-workload-Performance-Power.csv", "gtx980", 30, 25, (1100, 3600)),
    ("wang-chu/titanx-dvfs-real-Performance.csv", "titanx", 30, 20, (1800, 4500)),
    ("wang-chu/p100-dvfs-real-Performance-Power.csv", "p100", 30, 5, (1328, 715)),
    ("wang-chu/v100-dvfs-real-Performance.csv", "v100", 29, 9, (1380, 877)),
    ("wang-chu/gtx980-synthetic-Performance.csv", "gtx980", 191, 1, (1100, 3600)),
    ("dso/v100-dvfs-real.csv", "v100", 20, 7, (1380, 877)),
    ("dso/v100-dvfs-microbenchmark.csv", "v100", 138, 7, (1380, 877)),
    ("a100-dcgm/GA100-dvfs-GROMACS-dcgm.csv", "a100", 1, 61, (1410, 1593)),
]


def by_name(*paths):
    return {profile.kernel: profile for profile in read_profiles(paths)}


@pytest.mark.parametrize(("file", "gpu", "workloads", "pairs", "base"), SWEEPS)
def test_a_sweep_is_read_by_its_content(public_data, read, tmp_path, file, gpu, workloads, pairs, base):
    profiles = read_profiles([public_data / file])
    assert len(profiles) == workloads
    assert {(p.gpu, len(p.rows), p.core_mhz, p.mem_mhz) for p in profiles} == {(gpu, pairs, *base)}
    assert {p.synthetic for p in profiles} == {"synthetic" in file or "micro" in file}
    renamed = read((public_data / file).read_text())
    assert [(each.kernel, each.gpu, each.time_ms, each.synthetic) for each in renamed] == [
        (each.kernel, each.gpu, each.time_ms, each.synthetic) for each in profiles
    ]
    write_table(profiles, tmp_path / "ours.csv")
    assert read_profiles([tmp_path / "ours.csv"]) == profiles


def test_a_card_outside_the_catalogue_keeps_its_name(public_data, read):
    text = (public_data / "wang-chu/titanx-real-Performance.csv").read_text()
    assert read({"gtx1080ti-real-Performance.csv": text})[0].gpu == "gtx1080ti"


def test_the_input_is_in_the_name_only_where_there_are_several(public_data):
    assert "vectorAdd" in by_name(public_data / "dso/v100-dvfs-real.csv")
    assert "shmembench/input000" in by_name(public_data / "dso/v100-dvfs-microbenchmark.csv")


@pytest.mark.parametrize("file", [file for file, *_ in SWEEPS[:4]])
def test_counts_mean_the_same_on_every_card(public_data, file):
    profiles = by_name(public_data / file)
    add = profiles["vectorAdd"]  # a thread loads two floats, adds them and stores one
    per_warp = [
        add.global_load_sectors,
        add.global_store_sectors,
        add.global_load_instructions,
        add.fp32_instructions,
    ]
    assert [count / add.warps for count in per_warp] == pytest.approx([8, 4, 2, 1])
    assert add.dram_bytes == pytest.approx(add.warps * 32 * 12, rel=0.05)
    gaussian = profiles["gaussian"]  # blocks of 16 threads
    assert gaussian.warps == gaussian.grid[0] * gaussian.grid[1]


def test_two_studies_of_one_card_stay_apart_and_files_of_one_join(public_data):
    files = [*public_data.glob("wang-chu/v100-*"), public_data / "dso/v100-dvfs-real.csv"]
    adds = [profile for profile in read_profiles(files) if profile.kernel == "vectorAdd"]
    assert [len(profile.rows) for profile in adds] == [9, 7]


def test_whole_applications_are_timed_in_seconds(public_data):
    profiles = by_name(public_data / "a100-dcgm")
    assert len(profiles) == 25
    assert all(500 < profile.time_ms < 100_000 for profile in profiles.values())
    assert profiles["dgemm"].core_mhz == profiles["dgemm"].requested_core_mhz == 1410


def test_rtx3080ti_counters_join_their_times_at_the_clocks_that_ran(public_data):
    profiles = by_name(public_data / "rtx3080ti")
    assert (
        len(profiles),
        sum(p.ipc is not None or p.warp_instructions is not None for p in profiles.values()),
    ) == (65, 12)
    rows = profiles["2dconv/convolution2D_kernel"].rows
    assert {row.mem_mhz for row in rows} == {405, 810, 5001, 9251}
    assert {row.core_mhz for row in rows[1:]} == {245, 630, 1050, 1470, 1890}
