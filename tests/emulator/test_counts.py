from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.emulator.emulate import buffer_sizes, emulate
from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles
from tests.emulator.harness import H100, cuda_launch, exact_profile, module, ptx_launch

MIB = 1 << 20


def profile(kernel, grid, block, **args):
    return emulate(cuda_launch(kernel, grid, block, **args), H100)


@pytest.mark.parametrize(
    ("kernel", "grid", "args"),
    [("triad", 1 << 18, {"n": 1 << 26}), ("fma_chain", 16384, {"k": 2000}), ("rotate", 16384, {"k": 100})],
)
def test_counts_agree_with_nsight_compute(exports, kernel, grid, args):
    [measured] = [p for p in read_profiles([exports / "h100/full-raw.csv"]) if p.kernel.startswith(kernel)]
    counted = profile(kernel, grid, 256, path=exports / "h100/sample.cu", **args)
    for name in (
        "global_load_sectors",
        "global_store_sectors",
        "shared_wavefronts",
        "l2_read_bytes",
        "dram_bytes",
    ):
        assert getattr(counted, name) == approx(getattr(measured, name), 0.02), name
    assert counted.fp32_flops == approx(measured.fp32_flops, 0.02)
    assert counted.warp_instructions == approx(measured.warp_instructions, 0.05)
    assert not counted.notes


@pytest.mark.parametrize(
    ("stride", "sectors", "lines"), [(0, 1, 1), (4, 4, 1), (8, 8, 2), (32, 32, 8), (256, 32, 32)]
)
def test_sectors_of_a_strided_load(stride, sectors, lines):
    body = f"mad.lo.u64 %rd1, %index, {stride}, %base; ld.global.u32 %r1, [%rd1];"
    counted = emulate(ptx_launch(module(body)), H100)
    assert (counted.global_load_sectors, counted.emulation.l1_tag_lookups) == (sectors, lines)


@pytest.mark.parametrize(
    ("load", "stride", "wavefronts"),
    [
        ("u32 %r2", 0, 1),
        ("u32 %r2", 4, 1),
        ("u32 %r2", 8, 2),
        ("u32 %r2", 128, 32),
        ("u32 %r2", 132, 1),
        ("u8 %r2", 1, 1),
        ("u64 %rd2", 8, 2),
        ("u64 %rd2", 0, 1),
        ("v4.u32 {%r2, %r3, %r4, %r5}", 0, 2),
        ("v4.u32 {%r2, %r3, %r4, %r5}", 16, 4),
        ("v4.u32 {%r2, %r3, %r4, %r5}", 128, 32),
    ],
)
def test_bank_conflicts(load, stride, wavefronts):
    body = f"mul.lo.u32 %r1, %tid_x, {stride}; ld.shared.{load}, [%r1];"
    assert emulate(ptx_launch(module(body)), H100).shared_wavefronts == wavefronts


@pytest.mark.parametrize(("stride", "instructions"), [(16, 1), (8, 2), (4, 4)])
def test_shared_loads_merge_as_far_as_they_are_aligned(stride, instructions):
    loads = "".join(f"ld.shared.u32 %r{2 + i}, [%r1+{4 * i}];" for i in range(4))
    counted = emulate(ptx_launch(module(f"mul.lo.u32 %r1, %tid_x, {stride}; {loads}")), H100)
    assert counted.shared_instructions == instructions


def test_a_wide_store_goes_by_quarter_warps_even_to_one_address():
    body = "st.shared.v4.u32 [tile], {%r2, %r3, %r4, %r5};"
    assert emulate(ptx_launch(module(body)), H100).shared_wavefronts == 4


def test_a_bulk_copy_moves_its_bytes():
    copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%base], 4000, [tile];"
    counted = emulate(ptx_launch(module(f"setp.eq.u32 %p1, %tid_x, 5; @%p1 {copy}")), H100)
    assert (counted.l2_read_bytes, counted.notes) == (4000, ())


def test_a_product_and_a_sum_fuse_unless_rounded_apart():
    fused, apart = (
        emulate(ptx_launch(module(f"mul{mode}.f32 %r1, %r2, %r2; add{mode}.f32 %r3, %r1, %r2;")), H100)
        for mode in ("", ".rn")
    )
    assert (fused.fp32_instructions, apart.fp32_instructions) == (1, 2)
    assert fused.fp32_flops == apart.fp32_flops == 64


def test_atomics_on_one_address_pass_one_by_one():
    spread, same = (
        emulate(
            ptx_launch(module(f"mad.lo.u64 %rd1, %index, {n}, %base; red.global.add.f32 [%rd1], %r1;")), H100
        )
        for n in (4, 0)
    )
    assert (spread.emulation.global_atomic_passes, spread.emulation.same_address_atomics) == (4, 1)
    assert (same.emulation.global_atomic_passes, same.emulation.same_address_atomics) == (32, 32)
    assert same.emulation.float_atomic_passes == 32


def test_tensor_products_are_counted():
    assert profile("wmma_tile", 10, 32).tensor_flops == 10 * 2 * 16**3


def test_textures_are_counted():
    counted = profile("textured", 64, 32)
    assert (counted.emulation.texture_instructions, counted.global_load_sectors) == (64, 0)
    assert counted.dram_read_bytes == approx(64 * 32 * 4, 0.3)


@pytest.mark.parametrize("n", [8, 1000, 123_456, (1 << 24) - 8])
def test_a_grid_larger_than_the_data(n):
    launch = cuda_launch("copy", 1 << 16, 256, n=n, shift=0)
    counted = emulate(launch, H100)
    assert counted.global_store_sectors == approx(n / 8)
    assert counted.emulation.footprint_bytes == approx(8 * n, 0.01)
    assert 4 * n <= buffer_sizes(launch, H100)["out"] <= 4 * n + 256


@pytest.mark.parametrize("grid", [(63, 125), (100, 200)])
def test_ragged_edges_in_two_dimensions(grid):
    counted = profile("stencil", grid, (32, 16), n=2000)
    assert counted.fp32_flops == approx(3 * 1998**2, 0.01)
    assert counted.dram_read_bytes == approx(4 * 2000**2, 0.05)


def test_a_grid_stride_loop_covers_its_whole_buffer():
    n = 5_000_000_000
    launch = cuda_launch("grid_stride", 1000, 256, n=n)
    counted = emulate(launch, H100)
    assert counted.global_load_sectors == approx(n / 8, 0.001)
    assert counted.dram_bytes == approx(8 * n, 0.01)
    assert buffer_sizes(launch, H100)["in"] >= 4 * n - MIB


def test_nested_loops_with_moving_bounds():
    assert profile("triangle", 1, 32, n=20_000).fp32_flops == approx(32 * 20_000**2, 0.01)


def test_each_thread_has_its_own_trip_count():
    counted = profile("own_count", 2, 64, scale=10_000)
    assert counted.fp32_flops == approx(2 * 10_000 * np.arange(128).sum(), 0.001)
    assert counted.emulation.block_imbalance == approx(127 / 95, 0.02)


def test_sampling_agrees_with_running_everything():
    launch = cuda_launch("collatz", 1500, 32)
    sampled, exact = emulate(launch, H100), exact_profile(launch)
    assert sampled.warp_instructions == approx(exact.warp_instructions, 0.04)
    assert sampled.warp_efficiency == approx(exact.warp_efficiency, 0.04)


def test_a_loop_round_a_small_ring_stays_in_l1():
    launch = cuda_launch("ring", 528, 256, steps=1_000_000, mask=4095)
    counted = emulate(launch, H100)
    assert counted.global_load_sectors == approx(528 * 32 * 1_000_000)
    assert counted.dram_read_bytes == approx(4 * 4096, 0.1)
    assert counted.l2_read_bytes == approx(H100.sms * 4 * 4096, 0.1)
    assert 4 * 4096 <= buffer_sizes(launch, H100)["in"] <= 8 * 4096


def test_a_ring_larger_than_l2_streams_from_dram():
    counted = profile("conditional_ring", 132, 256, steps=100_000, n=100_000_000)
    assert counted.dram_read_bytes == approx(4 * 132 * 256 * 100_000, 0.02)


def test_a_long_chain_of_pointers_misses_all_along():
    counted = profile("chase", 1, 1, steps=500_000, next=np.arange(32, 32 + 16_000_000, dtype=np.int32))
    assert counted.emulation.path_cold_dram_trips > 400_000


def test_without_machine_code_spilled_registers_go_to_local_memory():
    launch = cuda_launch("own_count", 1, 32, scale=100)
    spilling = emulate(replace(launch, kernel=replace(launch.kernel, local_bytes=8, cubin=None)), H100)
    assert emulate(launch, H100).emulation.local_instructions == 0
    assert spilling.l2_write_bytes == 128 + 64 * spilling.emulation.local_instructions > 128


def test_blocks_of_a_matrix_product_share_their_tiles():
    small, large = (profile("matmul", (n // 32, n // 32), (32, 32), n=n) for n in (1024, 4096))
    assert small.dram_read_bytes == approx(8 * MIB, 0.02)
    assert small.emulation.warm_dram_read_bytes == 0
    assert large.fp32_flops == approx(2 * 4096**3)
    assert large.emulation.footprint_bytes == approx(192 * MIB, 0.02)
    # Each wave of blocks reads all of b again, as it does not fit in L2.
    assert 10 * 128 * MIB < large.dram_read_bytes < large.l2_read_bytes / 3


def test_a_gather_is_as_scattered_as_its_indices():
    n = 1 << 22
    orders = np.arange(n, dtype=np.int32), np.random.default_rng(0).integers(0, 1 << 26, n, dtype=np.int32)
    ordered, scattered = (profile("gather", n // 256, 256, index=index) for index in orders)
    assert ordered.global_load_sectors == n / 4
    assert ordered.dram_read_bytes == approx(8 * n, 0.02)
    assert scattered.global_load_sectors == approx(n / 8 + n, 0.01)
    assert scattered.dram_read_bytes > 32 * n


def test_dependent_loads_are_round_trips():
    path = profile("chase", 1, 32, steps=5000).emulation
    assert path.path_l1_trips + path.path_l2_trips + path.path_dram_trips == approx(5000, 0.01)


def test_a_work_queue_is_shared_with_the_blocks_that_are_not_run():
    counted = profile("work_queue", 1000, 128, n=5_000_000, counter=np.zeros(1, np.int32))
    assert counted.global_store_instructions == approx(5_000_000 / 32, 0.05)


def test_a_run_repeats_exactly():
    assert profile("collatz", 4096, 128) == profile("collatz", 4096, 128)


def test_addresses_far_below_a_pointer_are_refused():
    assert buffer_sizes(cuda_launch("copy", 4, 256, n=1024, shift=-64), H100)["in"] == 3840
    with pytest.raises(DvfsError, match="below the start of in"):
        buffer_sizes(cuda_launch("copy", 4, 256, n=1024, shift=-MIB), H100)


@pytest.mark.parametrize(("steps", "phase"), [(1000, 0), (100_000, 0), (100_000, 99)])
def test_work_in_every_hundredth_iteration(steps, phase):
    assert profile("now_and_then", 1, 32, steps=steps, phase=phase).fp32_flops == approx(32 * steps, 0.15)


def test_work_in_the_first_iterations_only():
    counted = profile("warm_up", 1, 32, steps=100_000, first=3000)
    assert counted.fp32_flops == approx(32 * (20 * 3000 + 97_000), 0.03)


@pytest.mark.parametrize("blocks", [1024, 4096])
def test_work_in_every_sixteenth_block(blocks):
    assert profile("some_blocks", blocks, 256).fp32_flops == approx(blocks / 16 * 256 * 200, 0.3)


@pytest.mark.parametrize(("sums", "words", "steps"), [("f32", 8, 4), ("f16", 4, 2)])
def test_volta_issues_a_product_in_steps(sums, words, steps):
    held = "{" + ", ".join(f"%r{word}" for word in range(words)) + "}"
    product = (
        f"mma.sync.aligned.m8n8k4.row.col.{sums}.f16.f16.{sums} {held}, {{%r8, %r9}}, {{%r8, %r9}}, {held};"
    )
    counted = emulate(ptx_launch(module(product)), get_gpu("v100"))
    assert (counted.tensor_instructions, counted.tensor_flops) == (steps, 4 * 2 * 8 * 8 * 4)
