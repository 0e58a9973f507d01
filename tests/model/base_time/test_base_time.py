import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dvfsmodel.catalogue.entries import catalogue
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.errors import DvfsError
from dvfsmodel.model.base_time.base_time import BaseTime
from dvfsmodel.model.base_time.version_1 import upgraded
from dvfsmodel.model.settings import Settings
from dvfsmodel.profiles.emulation import Emulation
from dvfsmodel.profiles.profile import Profile

# Without the V100's own data, so that these tests see what their own kernels teach.
V100 = replace(get_gpu("v100"), name="mine")


def counted(blocks=100_000, *, dram_bytes_per_warp=0, fp32_per_warp=0, special_per_warp=0, **fields):
    warps = 8 * blocks
    return Profile(
        **{
            "kernel": "k",
            "grid": (blocks, 1, 1),
            "block": (256, 1, 1),
            "warp_instructions": warps * (10 + fp32_per_warp + special_per_warp),
            "fp32_instructions": warps * fp32_per_warp,
            "special_instructions": warps * special_per_warp,
            "shared_wavefronts": 0,
            "l2_read_bytes": warps * dram_bytes_per_warp,
            "dram_read_bytes": warps * dram_bytes_per_warp,
            "dram_bytes": warps * dram_bytes_per_warp,
        }
        | fields
    )


def interpreted(profile, **seen):
    return replace(profile, emulation=Emulation(**{"warm_dram_read_bytes": profile.dram_bytes} | seen))


def untrained(gpu=V100):
    return BaseTime.fit([], gpu, Settings())


def time_ms(profile, gpu=V100, model=None):
    [timed], _ = (model or untrained(gpu)).estimate([profile], gpu)
    return timed.time_ms


def slow_memory_suite(synthetic, slowdown):
    kernels = [counted(20_000 + 999 * i, dram_bytes_per_warp=1024, fp32_per_warp=4 * i) for i in range(30)]
    return [
        replace(kernel, kernel=f"k{i}", synthetic=synthetic, time_ms=slowdown * time_ms(kernel))
        for i, kernel in enumerate(kernels)
    ]


@pytest.mark.parametrize("kind", [lambda profile: profile, interpreted], ids=["counted", "interpreted"])
def test_pure_kernels_run_near_the_data_sheet_rates_and_never_beat_them(kind):
    stream, loop = counted(dram_bytes_per_warp=2048), counted(fp32_per_warp=5000)
    doubles = counted(fp64_instructions=8e8, warp_instructions=8.1e8)
    for gpu in {(gpu.sm, gpu.bus_bits): gpu for gpu in catalogue()}.values():
        cycles_a_ms = gpu.sms * gpu.default_core_mhz * 1e3
        peaks_ms = [
            stream.dram_bytes / (gpu.dram_bytes_per_cycle * gpu.default_mem_mhz * 1e3),
            loop.fp32_instructions * 32 / (gpu.sm.fp32_lanes * cycles_a_ms),
            doubles.fp64_instructions * 32 / (gpu.sm.fp64_lanes * cycles_a_ms),
        ]
        timed, _ = untrained(gpu).estimate(list(map(kind, (stream, loop, doubles))), gpu)
        ratios = np.array([each.time_ms for each in timed]) / peaks_ms
        assert ((ratios > 0.999) & (ratios < 1.45)).all(), (gpu.name, ratios)


def test_a_sleeping_block_takes_its_sleep_once_a_wave():
    one, two_waves = (interpreted(counted(blocks), path_wait_ms=100) for blocks in (1, 2 * 80 * 8))
    assert (time_ms(one), time_ms(two_waves)) == pytest.approx((100, 200), rel=0.001)


def test_a_launch_from_a_main_takes_as_much_longer_as_launches_in_a_stream_did():
    in_graph, h100 = interpreted(counted(100, fp32_per_warp=10)), get_gpu("h100")
    extra_ms = time_ms(replace(in_graph, launch_from="main"), h100) - time_ms(in_graph, h100)
    assert extra_ms == pytest.approx(0.0009, abs=0.0001)


def test_what_the_interpreter_could_not_count_widens_the_interval():
    kernel = counted(fp32_per_warp=100)
    _, [sure, unsure] = untrained().estimate(
        [interpreted(kernel), interpreted(kernel, count_log_error=2)], V100
    )
    assert unsure == pytest.approx(np.hypot(sure, 2))


def test_a_card_without_data_or_without_an_entry_has_a_wider_interval():
    kernel, h100 = interpreted(counted(fp32_per_warp=2000)), get_gpu("h100")
    cards = h100, get_gpu("rtx4090"), replace(get_gpu("rtx4090"), guessed=("sms",))
    measured, listed, guessed = (untrained(gpu).estimate([kernel], gpu)[1][0] for gpu in cards)
    assert measured < listed < guessed


def test_the_interval_widens_from_a_stream_to_a_kernel_that_waits_to_one_that_l2_limits():
    stream, chase = counted(dram_bytes_per_warp=2048), counted(1, dram_bytes_per_warp=128_000)
    others = [interpreted(chase, path_dram_trips=1000), interpreted(stream, warm_dram_read_bytes=0)]
    h100 = get_gpu("h100")
    _, [sure, waiting, cached] = untrained(h100).estimate([interpreted(stream), *others], h100)
    assert sure < waiting < cached
    assert 2 * sure < cached


@pytest.mark.parametrize("algo", ["gbdt", "svr"])
def test_a_model_of_the_first_release_prices_kernels_as_it_did(algo):
    """The file holds what that release answered, with learners trained on the H100's synthetic suite."""
    stored = json.loads((Path(__file__).parent / f"first-release-{algo}.json").read_text())
    gpu = get_gpu("h100")
    model = BaseTime.from_dict(upgraded(stored["base_time"], gpu))
    kernels = [counted(3000, dram_bytes_per_warp=size, fp32_per_warp=work) for size, work in stored["mixes"]]
    timed, _ = model.estimate([*kernels, *map(interpreted, kernels)], gpu)
    assert [each.time_ms for each in timed] == pytest.approx(stored["times_ms"], rel=0.001)


@pytest.mark.parametrize("mix", [{"dram_bytes_per_warp": 512}, {"fp32_per_warp": 900}])
def test_twice_the_work_takes_twice_the_time(mix):
    once, twice = (time_ms(interpreted(counted(blocks, **mix))) for blocks in (100_000, 200_000))
    assert twice / once == pytest.approx(2, rel=0.02)


def test_a_grid_smaller_than_the_card_uses_only_some_sms():
    one, one_each, one_more = (time_ms(counted(blocks, fp32_per_warp=1e6)) for blocks in (1, 80, 81))
    assert one == pytest.approx(one_each)
    assert one_more > 1.3 * one_each


def test_dependent_loads_wait_for_memory():
    chase = interpreted(counted(1, dram_bytes_per_warp=128_000), path_dram_trips=1000)
    assert 0.2 < time_ms(chase) < 0.6


def test_a_repeated_launch_finds_its_data_in_l2():
    fitting = interpreted(counted(20_000, dram_bytes_per_warp=1024), warm_dram_read_bytes=0)
    [warm, cold], _ = untrained().estimate([fitting, replace(fitting, cache="cold")], V100)
    assert warm.dram_utilisation == 0 < cold.dram_utilisation
    assert warm.time_ms < 0.8 * cold.time_ms


def test_estimates_keep_their_order_and_carry_their_activity():
    profiles = [interpreted(counted(dram_bytes_per_warp=2048)), counted(fp32_per_warp=5000)]
    [stream, loop], _ = untrained().estimate(profiles, V100)
    assert (stream.gpu, stream.core_mhz, stream.mem_mhz) == ("mine", 1380, 877)
    assert stream.dram_utilisation > 0.75 > 0.1 > stream.fp32_utilisation
    assert loop.fp32_utilisation > 0.75 > 0.1 > loop.dram_utilisation
    assert 1.5 < loop.ipc <= 2.1


def test_less_knowledge_widens_the_interval():
    full = counted(dram_bytes_per_warp=512)
    sparse = Profile(kernel="k", dram_bytes=1e9, fp32_flops=1e9)
    profiles = [full, sparse, interpreted(full), interpreted(full, data_dependence=1)]
    timed, log_error = untrained().estimate(profiles, V100)
    assert log_error[1] > 1.5 * log_error[0]
    assert log_error[3] > 1.3 * log_error[2]
    assert 1.1 < timed[1].time_ms < 1.5


def test_a_profile_with_nothing_to_go_on_is_refused():
    with pytest.raises(DvfsError, match="'bare' has no time"):
        untrained().estimate([counted(), Profile(kernel="bare", ipc=1.0)], V100)


@pytest.mark.parametrize("algo", ["gbdt", "svr"])
def test_training_learns_the_card_and_leaves_unseen_pipes_alone(algo):
    model = BaseTime.fit(slow_memory_suite(True, 1.2), V100, Settings(algo=algo))
    stream, special = counted(dram_bytes_per_warp=1024), counted(special_per_warp=2000)
    assert time_ms(stream, model=model) / time_ms(stream) == pytest.approx(1.2, abs=0.04)
    assert time_ms(special, model=model) / time_ms(special) == pytest.approx(1, abs=0.08)
    assert time_ms(interpreted(stream), model=model) > 1.1 * time_ms(interpreted(stream))

    restored = BaseTime.from_dict(json.loads(json.dumps(model.to_dict())))
    assert time_ms(stream, model=restored) == time_ms(stream, model=model)
    assert restored.verified == model.verified != untrained().verified


def test_real_kernels_count_unless_training_is_synthetic_only():
    workloads = slow_memory_suite(True, 1.0)[::3] + slow_memory_suite(False, 1.2)
    stream = counted(dram_bytes_per_warp=1024)
    only, mixed, pretrain = (
        time_ms(stream, model=BaseTime.fit(workloads, V100, Settings(synthetic=mode))) / time_ms(stream)
        for mode in ("only", "mixed", "pretrain")
    )
    assert only == pytest.approx(1, abs=0.01)
    assert 1.1 < mixed < pretrain


def test_the_interpreters_rows_take_the_time_of_the_same_launch():
    timed = slow_memory_suite(True, 1.0)
    untimed = [replace(interpreted(kernel), time_ms=None) for kernel in timed]
    other_launch = replace(untimed[0], grid=(7, 1, 1))
    model = BaseTime.fit([*timed[:20], *untimed, other_launch], V100, Settings())
    assert (model.counted_kernels, model.interpreted_kernels) == (20, 20)


def test_timings_at_another_clock_are_not_taken_for_a_slow_card():
    loops = [counted(20_000 + i, fp32_per_warp=2000, synthetic=True) for i in range(30)]
    halved = [replace(kernel, core_mhz=690, time_ms=2 * time_ms(kernel)) for kernel in loops]
    model = BaseTime.fit(halved, V100, Settings())
    assert time_ms(loops[0], model=model) == pytest.approx(time_ms(loops[0]), rel=0.02)


def test_nothing_derived_from_time_is_an_input():
    kernel = counted(dram_bytes_per_warp=512, fp32_per_warp=100)
    leaks = dict.fromkeys(["time_ms", "ipc", "eligible_warps", "sm_activity", "dram_utilisation"], 0.123)
    assert np.isclose(time_ms(replace(kernel, **leaks)), time_ms(kernel))
