import json

import pytest

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles

KEYS = ["block_size_x", "tile", "nvml_gr_clock"]
ENTRIES = [
    {"block_size_x": 128, "tile": 2, "nvml_gr_clock": 1410, "time": 1.0, "core_freq": 1305.0},
    {"block_size_x": 128, "tile": 2, "nvml_gr_clock": 705, "time": 1.8, "core_freq": 704.6},
    {"block_size_x": 256, "tile": 2, "nvml_gr_clock": 705, "time": 1.5, "nvml_power": 99.0},
    {"block_size_x": 2048, "tile": 2, "nvml_gr_clock": 705, "time": "InvalidConfig"},
]
CACHE = json.dumps(
    {
        "device_name": "NVIDIA A100-SXM4-80GB",
        "kernel_name": "conv",
        "tune_params_keys": KEYS,
        "cache": dict(enumerate(ENTRIES)),
    },
    indent=0,
)


def test_configurations_are_workloads_and_rows_carry_the_clock_that_was_seen(read):
    small, large = read(CACHE)
    assert (small.kernel, large.kernel) == ("conv/block_size_x=128", "conv/block_size_x=256")
    assert [(row.core_mhz, row.requested_core_mhz) for row in small.rows] == [(1305, 1410), (705, 705)]
    assert (large.gpu, large.mem_mhz, large.power_w, large.block) == ("a100", 1593, 99, (256, 1, 1))


def test_an_unfinished_cache_is_read_and_a_cut_one_says_where_it_ends(read, caplog):
    assert read(CACHE.removesuffix("\n}\n}") + ",") == read(CACHE)
    assert "unfinished" in caplog.text
    with pytest.raises(DvfsError, match=r"cut off.* line 20"):
        read(CACHE[: CACHE.index("705") - 5])


def test_a_real_cache(exports):
    [profile] = read_profiles([exports / "public/kerneltuner-cache-a100.json"])
    assert (profile.kernel, profile.gpu, len(profile.rows)) == ("fp32_kernel", "a100-pcie-40gb", 10)
    assert (profile.core_mhz, round(profile.time_ms, 2), profile.power_w) == (1410, 196.24, 153.408)
