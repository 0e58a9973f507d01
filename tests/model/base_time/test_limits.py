from pathlib import Path

import pytest

import dvfsmodel
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.model.base_time.limits import Limit, limits_of
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.read import read_profiles

V100 = get_gpu("v100")


def limit_of(profile, gpu):
    [limit] = limits_of([profile], gpu)
    return limit


def test_the_sample_kernels(exports):
    profiles = {profile.kernel: profile for profile in read_profiles([exports / "h100" / "full-raw.csv"])}
    assert limit_of(profiles["triad"], get_gpu("h100")).limited_by == "DRAM bandwidth"
    assert limit_of(profiles["fma_chain"], get_gpu("h100")).limited_by in (
        "FP32 arithmetic",
        "instruction issue",
    )


def test_the_crossover_is_where_the_sms_need_as_long_as_dram():
    profile = Profile(kernel="k", time_ms=10, core_mhz=1380, dram_utilisation=0.92, fp64_utilisation=0.5)
    limit = limit_of(profile, V100)
    assert limit == Limit("DRAM bandwidth", 690, "FP64 arithmetic")
    assert str(limit) == "Limited by DRAM bandwidth; below about 690 MHz, by FP64 arithmetic."


def test_a_kernel_measured_at_a_low_clock_changes_limit_above_it():
    profile = Profile(kernel="k", time_ms=10, core_mhz=600, dram_utilisation=0.455, fp32_utilisation=1.0)
    assert (
        str(limit_of(profile, V100)) == "Limited by FP32 arithmetic; above about 1200 MHz, by DRAM bandwidth."
    )


@pytest.mark.parametrize(
    ("fields", "limited_by"),
    [
        ({"time_ms": 1, "dram_utilisation": 0.02, "ipc": 0.1}, "latency"),
        ({"time_ms": 0.0012, "dram_bytes": 1000, "warp_instructions": 100}, "launch overhead"),
        ({"time_ms": 1, "dram_utilisation": 0.1, "sm_utilisation": 0.9}, "the SMs"),
        ({"time_ms": 1}, None),
        ({"time_ms": 1, "dram_utilisation": 0.3}, "something other than DRAM"),
        ({"time_ms": 1, "dram_utilisation": 0.3, "power_w": 199, "power_limit_w": 200}, "the power limit"),
    ],
)
def test_limits_that_no_supported_clock_changes(fields, limited_by):
    assert limit_of(Profile(kernel="k", **fields), V100) == Limit(limited_by)


def test_a_traces_small_launches_are_limited_by_latency():
    profiles = dvfsmodel.profile(Path(__file__).parents[3] / "examples" / "trace.json")
    limits = {
        (each.grid, round(1e3 * each.time_ms)): limit.limited_by
        for each, limit in zip(profiles, limits_of(profiles, get_gpu("h100")), strict=True)
    }
    assert limits[(4, 12, 1), 6] == "latency"  # at a third of DRAM's peak
    assert limits[(2, 64, 1), 14] == "DRAM bandwidth"
