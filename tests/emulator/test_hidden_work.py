"""Counts that sampling gets wrong unless it looks ahead. Each right value is worked out by hand."""

from dataclasses import replace
from math import exp, log, pi
from pathlib import Path

import pytest
from pytest import approx

import dvfsmodel
from dvfsmodel.emulator.emulate import emulate
from tests.emulator.harness import H100, cuda_launch, module, ptx_launch

FAULTS = Path(__file__).with_name("faults")
PEAK_BYTES_A_MS = 3.353e9


def profile(kernel, grid, block, file="hidden_work.cu", **args):
    return emulate(cuda_launch(kernel, grid, block, path=FAULTS / file, **args), H100)


def time_ms(counted):
    return dvfsmodel.load("h100").curve(counted).time_ms(1980, 2619)


@pytest.mark.parametrize(
    ("kernel", "threads"),
    [
        ("region", 64**2),
        ("one_block", 256),
        ("one_thread", 1),
        ("sliver", 9),
        ("diagonal", 253 * 256),
        ("disc", pi * 60**2),
    ],
)
def test_work_in_a_few_blocks(kernel, threads):
    counted = profile(kernel, (256, 256), (16, 16), n=100_000)
    assert counted.fp32_flops == approx(2e5 * threads, 0.05)
    assert counted.dram_read_bytes == approx(4 * 4096**2, 0.05)  # the other blocks are not idle
    assert time_ms(counted) > 4 * 1e5 / 1980e3  # a chain of FMAs takes four cycles for each


def test_work_in_a_few_rounds_of_a_grid_stride_loop():
    assert profile("strided_band", 1056, 256, count=1 << 24, n=10**6).fp32_flops == approx(2e9, 0.01)


@pytest.mark.parametrize(
    ("kernel", "every", "times"),
    [
        ("remainder_of", 50_000, 2),
        ("remainder_of", 1000, 100),
        ("once", 31_234, 1),
        ("masked", 0, 13),
        ("counted_up", 45_000, 2),
        ("counted_up", 100, 1000),
        ("counted_down", 45_000, 2),
        ("scheduled", 45_000, 2),
    ],
)
def test_work_in_a_few_iterations(kernel, every, times):
    counted = profile(kernel, 1, 32, steps=100_000, every=every, n=10**6)
    assert counted.fp32_flops == approx(2 * 32 * (100_000 + times * 1e6), 0.03)


@pytest.mark.parametrize(
    ("kernel", "bound", "iterations"),
    [("fading", 1e-30, log(1e-30) / log(0.99999)), ("capped", 1e-30, log(1e-30) / log(0.99999))],
)
def test_a_loop_that_converges_slowly(kernel, bound, iterations):
    counted = profile(kernel, 1, 32, bound=bound)
    assert counted.fp32_flops == approx(32 * iterations, 0.02)
    assert "hidden_work.cu:" in counted.notes[0]
    assert "extrapolated" in counted.notes[0]


def test_a_series_that_converges_by_a_power():
    short, long = (profile("series", 1, 32, bound=bound).warp_instructions for bound in (0.05, 0.0005))
    assert long / short == approx(10_000, 0.05)


def test_a_count_that_cannot_be_known_lies_in_the_interval():
    by_chance = profile("by_chance", 1, 32, steps=10**6, every=0, n=400_000)
    assert by_chance.fp32_flops * exp(by_chance.emulation.count_log_error) > 2 * 32 * (1e6 + 10 * 400_000)
    search = profile("search", 1, 32, n=10**8)  # the key may lie anywhere
    assert search.global_load_instructions / exp(search.emulation.count_log_error) < 1e5
    assert all("interval is wider" in each.notes[-1] for each in (by_chance, search))


@pytest.mark.parametrize(
    ("kernel", "args"), [("nap", {}), ("spin", {"cycles": 198e6}), ("watch", {"ns": 1e8})]
)
def test_waiting_takes_its_time(kernel, args):
    assert time_ms(profile(kernel, 1, 32, **args)) == approx(100, 0.15)


def test_a_block_knows_its_place_in_its_cluster():
    counted = profile("clustered", 4096, 256, n=10_000)
    assert counted.fp32_flops == approx(4096 * 256 * (4 + 2e4 / 4), 0.03)
    assert counted.shared_wavefronts == 4096 * 8 * 5


def test_a_cluster_size_from_the_host():
    body = "mov.u32 %r1, %cluster_ctarank; setp.eq.u32 %p1, %r1, 0; @%p1 st.global.u32 [%base], %r1;"
    launch = replace(ptx_launch(module(body)), grid=(8, 1, 1), cluster=(4, 1, 1))
    assert emulate(launch, H100).global_store_instructions == 2


def test_a_warpgroups_product_runs_at_the_data_sheets_rate():
    held = ", ".join(f"%r{word}" for word in range(32))
    product = f"wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {{{held}}}, %rd1, %rd2, 1, 1, 1, 0, 0;"
    loop = f"again: {product * 8} add.u32 %r39, %r39, 1; setp.lt.u32 %p1, %r39, 10000; @%p1 bra again;"
    counted = emulate(replace(ptx_launch(module(loop), 512), grid=(528, 1, 1)), H100)
    assert not counted.notes
    assert 600e9 < counted.tensor_flops / time_ms(counted) < 1071e9


@pytest.mark.parametrize(
    ("kernel", "file", "grid", "block", "args", "moved_bytes"),
    [
        *(
            (kernel, "stride64.cu", grid, 256, {"count": 1 << 24}, 8 << 24)
            for kernel in ("twice_int", "twice_i64", "twice_size")
            for grid in (1056, 40_000)
        ),
        ("tma_read", "tma_read.cu", 1024, 128, {}, 1 << 30),
        ("texels", "hidden_work.cu", (256, 256), (16, 16), {}, 20 << 24),
    ],
)
def test_no_kernel_moves_its_data_faster_than_dram_can(kernel, file, grid, block, args, moved_bytes):
    counted = profile(kernel, grid, block, file, **args)
    assert counted.emulation.footprint_bytes == approx(moved_bytes, 0.03)
    assert 0.6 * PEAK_BYTES_A_MS < moved_bytes / time_ms(counted) < PEAK_BYTES_A_MS


def test_tiles_that_blocks_share_are_fetched_once():
    copy = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
    body = f"""setp.eq.u32 %p1, %tid_x, 0; mov.u32 %r1, %ctaid.y; shl.b32 %r1, %r1, 6;
        @%p1 {copy} [tile], [%base, {{%r2, %r1}}], [tile];
        @%p1 mbarrier.arrive.expect_tx.shared.b64 _, [tile], 8192;"""
    counted = emulate(replace(ptx_launch(module(body)), grid=(16, 100, 1)), H100)
    assert counted.l2_read_bytes == 1600 * 8192
    assert counted.dram_read_bytes == approx(100 * 8192, 0.05)


def test_no_stored_launch_is_predicted_beyond_a_peak():
    data = Path(__file__).parents[2] / "data" / "h100"
    tables = *data.glob("*-emulated.csv"), data / "held-out" / "real-emulated.csv"
    for record in dvfsmodel.explain(list(tables)):
        past_l2_bytes = record["footprint_bytes"] - 1024 * H100.l2_kib
        assert past_l2_bytes / record["predicted_time_ms"] < PEAK_BYTES_A_MS, record["kernel"]
        assert max(record["dram_share_of_peak"], record["flops_share_of_peak"]) <= 1.001, record["kernel"]
