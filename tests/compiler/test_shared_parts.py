"""The small pieces that other packages use too."""

import json
from pathlib import Path

import numpy as np
import pytest

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.launch import LaunchRequest, dim3
from dvfsmodel.compiler.manifest import read_manifest, write_manifest
from dvfsmodel.compiler.occupancy import resident_blocks
from dvfsmodel.compiler.seeded import seeded_values
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import source_name


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("_Z6rotateILi256EfEvPT0_i", "rotate<256, float>"),
        ("void rotate<(int)256, float>(T2 *, int)", "rotate<256, float>"),
        ("_ZN2ns1kILj4ELb1EEEvPf", "ns::k<4, true>"),
        ("_ZN12_GLOBAL__N_11kEPi", "k"),
        ("void <unnamed>::k<A<B<int> > >(void (*)(int))", "k<A<B<int>>>"),
        ("triad", "triad"),
        ("_Zebra", "_Zebra"),
        ("=SUM(A1)", "=SUM(A1)"),
        ("scan (large)", "scan (large)"),
    ],
)
def test_source_name(name, expected):
    assert source_name(name) == expected


@pytest.mark.parametrize(
    ("gpu", "threads", "registers", "shared_bytes", "blocks"),
    [
        ("v100", 256, 32, 0, 8),  # warps
        ("v100", 32, 16, 0, 32),  # blocks
        ("v100", 256, 33, 0, 6),  # 33 registers are allocated as 40
        ("v100", 1024, 65, 0, 0),
        ("v100", 128, 32, 32 * 1024, 3),
        ("a100", 128, 32, 41 * 1024, 3),  # four would fit but for the driver's 1 KiB each
        ("h100", 128, 32, 227 * 1024, 1),
        ("gtx980", 128, 32, 49 * 1024, 0),
    ],
)
def test_resident_blocks(gpu, threads, registers, shared_bytes, blocks):
    assert resident_blocks(get_gpu(gpu), threads, registers, shared_bytes) == blocks


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("f2", 1e-9, 1 - 1e-9),
        ("f4", 1e-9, 1 - 1e-9),
        ("f8", 1e-9, 1 - 1e-9),
        ("i1", 0, 127),
        ("u8", 0, 255),
        ("?", 0, 1),
    ],
)
def test_seeded_values_are_spread_and_depend_only_on_seed_and_index(dtype, low, high):
    values = seeded_values(dtype, 3, np.arange(20_000))
    assert values.dtype == dtype
    assert low <= float(values.min()) and float(values.max()) <= high
    assert values.astype(float).mean() == pytest.approx(high / 2, rel=0.03)
    picked = np.array([[19_999, 5], [5, 0]])
    assert np.array_equal(seeded_values(dtype, 3, picked), values[picked])
    assert not np.array_equal(seeded_values(dtype, 4, np.arange(20_000)), values)


def test_dim3():
    assert [dim3(value, "grid") for value in (7, "4,5", (1, 2, 3), None)] == [
        (7, 1, 1),
        (4, 5, 1),
        (1, 2, 3),
        None,
    ]
    for value in 0, -1, 1.5, "a", "", (), (1, 2, 3, 4):
        with pytest.raises(DvfsError, match="The grid must be"):
            dim3(value, "grid")


def test_a_manifest_reads_back_from_wherever_its_folder_is(tmp_path):
    def request(folder):
        return LaunchRequest(
            path=folder / "a.cu",
            label="a",
            kernel="k<4>",
            grid=(2, 3, 1),
            block=(32, 1, 1),
            shared_bytes=0,
            args={"n": 5, "idx": folder / "in" / "idx.npy"},
            buffer_bytes={"out": 64},
            defines=("N=1",),
            synthetic=True,
            runs_main=False,
        )

    (tmp_path / "old").mkdir()
    write_manifest(tmp_path / "old", [request(tmp_path / "old")], [{"note": "ignored"}])
    moved = Path.rename(tmp_path / "old", tmp_path / "new")
    assert read_manifest(moved) == [request(moved)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "has no manifest.json"),
        ("{", "is not JSON"),
        ("[]", "must hold"),
        (json.dumps({"kernels": [{"file": "a.cu"}, {}]}), 'kernel 2: it needs a "file"'),
        (json.dumps({"kernels": [{"file": "a.cu", "args": []}]}), '"args" must be of type dict'),
        (json.dumps({"kernels": []}), "with a launch or more"),
        (json.dumps({"kernels": [{"file": "a.cu", "block": 0}]}), "kernel 1: The block must be"),
    ],
)
def test_a_bad_manifest_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "manifest.json").write_text(content)
    with pytest.raises(DvfsError, match=message):
        read_manifest(tmp_path)
