from dataclasses import replace

import numpy as np
import pytest

from dvfsmodel.catalogue.entries import catalogue
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.card import card_of
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.readers.read import read_profiles

H100, H200, V100 = map(get_gpu, ("h100", "h200", "v100"))
BANDWIDTH_RATIO = 5120 * 2619 / (6016 * 3201)
retarget = BaseTime.fit([], H200, Settings()).retarget


@pytest.mark.parametrize("name", ["default-details.csv", "chosen-metrics.csv", "full-raw.csv"])
def test_only_the_streaming_kernel_gains_from_the_h200(exports, name):
    profiles = read_profiles([exports / "h100" / name], measured_on="h100")
    moved, log_error = retarget(profiles, H100, H200)
    ratios = {new.kernel: new.time_ms / old.time_ms for old, new in zip(profiles, moved, strict=True)}
    assert BANDWIDTH_RATIO < ratios["triad"] < 0.85
    assert ratios["fma_chain"] == pytest.approx(1, abs=0.02)
    assert {(new.gpu, new.core_mhz, new.mem_mhz, new.power_w) for new in moved} == {
        ("h200", 1980, 3201, None)
    }
    assert max(log_error) < 0.25


def test_a_bare_time_gets_an_interval_that_holds_both_extremes():
    [moved], [log_error] = retarget([Profile(kernel="k", time_ms=1.0)], H100, H200)
    assert moved.time_ms * np.exp(-log_error) <= BANDWIDTH_RATIO + 0.06
    assert moved.time_ms * np.exp(log_error) >= 1
    assert moved.dram_utilisation is None


def test_a_bare_time_too_short_to_stream_from_dram_hardly_gains_from_more_bandwidth():
    [short, long], errors = retarget([Profile(kernel="k", time_ms=each) for each in (0.003, 1.0)], H100, H200)
    assert 0 < 1 - short.time_ms / 0.003 < (1 - long.time_ms) / 4
    assert errors[0] < 0.05


def test_the_source_clocks_are_allowed_for():
    at_default = Profile(kernel="k", time_ms=1.0, core_mhz=1980, mem_mhz=2619, dram_utilisation=0.01)
    at_half = replace(at_default, time_ms=2.0, core_mhz=990, dram_utilisation=0.005)
    [first, second], _ = retarget([at_default, at_half], H100, H200)
    assert second.time_ms == pytest.approx(first.time_ms, rel=0.01)


def test_fp64_work_slows_on_a_card_with_few_fp64_units():
    counts = {"warp_instructions": 1.1e8, "fp64_instructions": 1e8, "dram_bytes": 1e6}
    [moved], _ = retarget([Profile(kernel="k", time_ms=1.0, **counts)], V100, get_gpu("titanx"))
    assert moved.time_ms == pytest.approx((80 * 32 * 1380) / (28 * 4 * 1800), rel=0.25)


def test_every_card_gives_a_time_and_unlike_cards_a_wider_interval():
    profiles = [
        Profile(kernel="k", time_ms=1.0),
        Profile(kernel="k", time_ms=1.0, dram_utilisation=0.5, ipc=1.0),
    ]
    _, alike = retarget(profiles, H100, H200)
    for gpu in catalogue():
        (there, log_error), (back, _) = retarget(profiles, H100, gpu), retarget(profiles, gpu, H100)
        assert all(0.02 < profile.time_ms < 50 for profile in there + back), gpu.name
        assert gpu.generation == "Hopper" or all(log_error > alike)


def test_a_moved_time_never_beats_the_targets_peaks():
    small = get_gpu("l4")
    fields = {"fp32_flops": 4e10, "dram_bytes": 1e9, "sm_utilisation": 0.99}
    [moved], _ = retarget([Profile(kernel="k", time_ms=1.0, **fields)], H100, small)
    assert moved.time_ms >= 1e9 / (small.dram_bytes_per_cycle * small.default_mem_mhz * 1e3)


def test_operations_alone_tell_that_issue_slots_limit_a_wide_sm():
    """A V100 has slots to spare beside its FP32 lanes. An H100 has none, so it gains less than its peak."""
    gemm = Profile(kernel="k", time_ms=1.0, core_mhz=1380, mem_mhz=877, fp32_flops=1.3e10, dram_bytes=3e7)
    [moved], _ = retarget([gemm], V100, H100)
    assert 1.15 < moved.time_ms * (132 * 128 * 1980) / (80 * 64 * 1380) < 1.45


def test_some_of_a_matrix_products_slowness_stays_behind_on_an_unlike_card():
    gemm = Profile(kernel="k", time_ms=1.0, core_mhz=1380, mem_mhz=877, fp32_flops=1.2e10, dram_bytes=3e7)
    both = [gemm, replace(gemm, time_ms=2.0)]
    for target, low, high in (H100, 1.4, 1.9), (get_gpu("v100s"), 1.9, 2.1):
        [quick, slow], _ = retarget(both, V100, target)
        assert low < slow.time_ms / quick.time_ms < high


def test_a_time_moves_from_an_unlisted_card_with_a_wider_interval():
    facts = {"core_mhz": 2730, "mem_mhz": 10251, "compute_capability": 8.9, "sms": 128}
    stream = [Profile(kernel="k", time_ms=1.0, dram_utilisation=0.9, sm_utilisation=0.1, **facts)]
    ([listed], narrow), ([guessed], wide) = (
        retarget(stream, card_of(name, stream), H100) for name in ("rtx4090", "mine")
    )
    assert guessed.time_ms == pytest.approx(listed.time_ms, rel=0.01)
    assert listed.time_ms == pytest.approx(984 / 3352, rel=0.15)
    assert wide > narrow


def test_a_collective_takes_as_long_on_a_faster_card():
    waiting = Profile(kernel="ncclDevKernel_AllReduce_Sum_f32_RING_LL", time_ms=5.0, dram_utilisation=0.3)
    assert retarget([waiting], V100, H200)[0][0].time_ms == pytest.approx(5)


def test_arithmetic_that_a_power_limit_held_is_taken_to_have_filled_its_pipe():
    t4 = get_gpu("t4")
    facts = {"core_mhz": 1400, "mem_mhz": 5001, "fp32_flops": 4.5e9, "dram_bytes": 1e7}
    observed = Profile(kernel="k", time_ms=1.0, **facts)
    shipped = BaseTime.fit([], V100, Settings()).retargeting
    unblended = replace(shipped, split=shipped.split._replace(counted_weight=0))
    [slow, held], _ = unblended.moved([observed, replace(observed, requested_core_mhz=1590)], t4, V100)
    assert held.time_ms < 0.75 * slow.time_ms
    assert held.time_ms == pytest.approx(4.5e9 / (2 * 80 * 64 * 1380e3), rel=0.15)
