"""The launch that is assumed where flags are missing, and those that the card refuses."""

from math import prod

import numpy as np
import pytest

from dvfsmodel.errors import DvfsError

CODE = """
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define J (blockIdx.y * blockDim.y + threadIdx.y)
#define K (blockIdx.z * blockDim.z + threadIdx.z)
__global__ void stream(float* a, int n) { int i = I; if (i < n) a[i] += 1; }
__global__ void pairs(float* a, int n) { int i = 2 * I; if (i < n) a[i] += a[i + 1]; }
__global__ void shifted(float* a, int n, int skip) { int i = I + skip; if (i < n) a[i] += 1; }
__global__ void strided(float* a, int n) { for (int i = I; i < n; i += gridDim.x * blockDim.x) a[i] += 1; }
__global__ void fixed_stride(float* a, int n) { for (int i = I; i < n; i += 65536) a[i] += 1; }
__global__ void passed_stride(float* a, int n, int step) { for (int i = I; i < n; i += step) a[i] += 1; }
__global__ void per_block(float* a) { a[blockIdx.x] += 1; }
__global__ void one_block(float* a, int n) { for (int i = threadIdx.x; i < n; i += blockDim.x) a[i] += 1; }
__global__ void chain(float* a, int n) {
  float x = a[I]; for (int j = 0; j < n; ++j) x = x * x + 1; a[I] = x;
}
__global__ void planes(float* a, int cells) { int i = I; a[i] = a[i + cells] + a[i + 2 * cells]; }
__global__ void image(float* a, int w, int h, int ld) {
  int x = I, y = J; if (x < w && y < h) a[y * ld + x] = 0;
}
__global__ void cube(float* a, int n) {
  int x = I, y = J, z = K; if (x < n && y < n && z < n) a[(z * n + y) * n + x] = 0;
}
__global__ void batched(float* a, int B, int T, int C) { int i = I; if (i < B * T * C) a[i] = i % C; }
__global__ void warp_rows(float* a, int rows, int width) {
  int row = I / 32;
  if (row < rows) for (int j = threadIdx.x % 32; j < width; j += 32) a[row * width + j] *= 2;
}
__global__ void thread_rows(float* a, int rows, int width) {
  int row = I;
  if (row < rows) for (int j = 0; j < width; ++j) a[row * width + j] *= 2;
}
__global__ void bodies(const float* at, float* force, int n) {
  float sum = 0;
  for (int j = 0; j < n; ++j) sum += rsqrtf(at[j] - at[I]);
  force[I] = sum;
}
__global__ void tiled(const float* a, const float* b, float* c, int M, int N, int depth) {
  __shared__ float as[32][32], bs[32][32];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
  float sum = 0;
  for (int start = 0; start < depth; start += 32) {
    as[y][x] = a[row * depth + start + x];
    bs[y][x] = b[(start + y) * N + column];
    __syncthreads();
    for (int k = 0; k < 32; ++k) sum += as[y][k] * bs[k][x];
    __syncthreads();
  }
  c[row * N + column] = sum;
}
__global__ void transpose(const float* in, float* out, int n) {
  __shared__ float tile[32][33];
  int left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int j = threadIdx.y; j < 32; j += 8) tile[j][threadIdx.x] = in[(top + j) * n + left + threadIdx.x];
  __syncthreads();
  for (int j = threadIdx.y; j < 32; j += 8) out[(left + j) * n + top + threadIdx.x] = tile[threadIdx.x][j];
}
__global__ void small_array(float* a) {
  __shared__ float s[64]; s[threadIdx.x] = a[I]; __syncthreads(); a[I] = s[0];
}
__global__ void __launch_bounds__(96) bounded(float* a) { a[blockIdx.x * 384 + threadIdx.x] = 0; }
__global__ void dynamic(double* a) {
  extern __shared__ double s[];
  s[threadIdx.x] = a[I];
  s[threadIdx.x + blockDim.x] = 1;
  __syncthreads();
  a[I] = s[2 * threadIdx.x];
}
__global__ void halo(const float* in, float* out, int r) {
  __shared__ float s[256 + 16];
  for (int j = threadIdx.x; j < 256 + 2 * r; j += 256) s[j] = in[blockIdx.x * 256 + j];
  __syncthreads();
  float sum = 0;
  for (int j = 0; j <= 2 * r; ++j) sum += s[threadIdx.x + j];
  out[blockIdx.x * 256 + threadIdx.x] = sum;
}
__global__ void from_host(float* a) { a[J * 1024 + I] = 0; }
__global__ void __maxnreg__(128) hungry(float* a) {
  float x[100];
  for (int j = 0; j < 100; ++j) x[j] = ((volatile float*)a)[j];
  for (int j = 0; j < 100; ++j) ((volatile float*)a)[j] = x[99 - j];
}
const int SIDE = 4;
void run(float* a) { dim3 threads(16 * SIDE); threads.y = SIDE; from_host<<<1, threads>>>(a); }
"""


@pytest.fixture
def assumed(launches, integers):
    def launch_of(kernel, **fields):
        launch = launches(CODE, kernel=kernel, **fields)[kernel]
        return launch, integers(launch)

    return launch_of


def threads(launch, axis=0):
    return launch.grid[axis] * launch.block[axis]


def test_every_kernel_fills_the_gpu(launches):
    found = launches(CODE)
    assert len(found) == CODE.count("__global__")
    assert all(prod(launch.grid) >= 132 for launch in found.values())


def test_assumptions_are_the_flags_that_repeat_them(assumed):
    assert assumed("planes")[0].assumptions == ("assumed --grid 65536 --block 256 --arg cells=16777216",)
    assert assumed("stream", block=128, args={"n": 1000})[0].assumptions == ("assumed --grid 8",)
    assert assumed("stream", grid=8, block=128, args={"n": 1000})[0].assumptions == ()


@pytest.mark.parametrize(("kernel", "elements"), [("stream", 1), ("pairs", 2), ("shifted", 1), ("bodies", 1)])
def test_a_size_and_the_grid_follow_each_other(assumed, kernel, elements):
    launch, scalars = assumed(kernel)
    assert scalars["n"] == elements * threads(launch)
    assert assumed(kernel, grid=1000, block=64)[1]["n"] == elements * 64000
    assert assumed(kernel, args={"n": elements * 2561})[0].grid == (11, 1, 1)


@pytest.mark.parametrize(
    ("kernel", "length", "expected"),
    [
        ("stream", 1000, {"n": 1000}),
        ("strided", 10**6, {"n": 10**6}),
        ("planes", 3072, {"cells": 1024}),
        ("thread_rows", 5 * 1024, {"rows": 5, "width": 1024}),
    ],
)
def test_sizes_follow_a_buffers_contents(assumed, kernel, length, expected):
    assert assumed(kernel, args={"a": np.zeros(length, "f4")})[1] == expected


def test_without_a_size_the_grid_follows_a_buffers_contents(assumed):
    assert assumed("small_array", args={"a": np.zeros(640, "f4")})[0].grid == (10, 1, 1)


def test_the_block_follows_a_given_grid_and_size(assumed):
    assert assumed("stream", grid=1000, args={"n": 512_000})[0].block == (512, 1, 1)
    assert assumed("pairs", grid=1000, args={"n": 128_000})[0].block == (64, 1, 1)
    assert assumed("strided", grid=1000, args={"n": 512_000})[0].block == (256, 1, 1)


def test_a_width_that_is_built_in_sets_the_grid(assumed):
    assert assumed("from_host")[0].grid == (1024 // 64, 1024 // 4, 1)
    assert assumed("from_host", block=(32, 32))[0].grid == (32, 32, 1)


def test_a_grid_stride_loop_gets_one_wave(assumed):
    assert assumed("strided", args={"n": 2**28})[0].grid == (132 * 8, 1, 1)
    assert assumed("strided", args={"n": 512})[0].grid == (2, 1, 1)


def test_a_loop_count_is_modest_and_leaves_the_grid_alone(assumed):
    launch, scalars = assumed("chain")
    assert scalars["n"] == 1024
    assert assumed("chain", args={"n": 10**6})[0].grid == launch.grid


def test_planes_of_one_buffer_do_not_overlap(assumed):
    launch, scalars = assumed("planes")
    assert scalars["cells"] == threads(launch)


def test_two_and_three_dimensions(assumed):
    launch, scalars = assumed("image", args={"w": 1000})
    assert (launch.block, launch.grid[0]) == ((16, 16, 1), 63)
    assert scalars["h"] == threads(launch, 1)
    assert 1000 <= scalars["ld"] <= 1024
    launch, scalars = assumed("cube")
    assert [threads(launch, axis) for axis in range(3)] == [scalars["n"]] * 3


@pytest.mark.parametrize(
    ("kernel", "name"), [("batched", "C"), ("image", "h"), ("warp_rows", "rows"), ("tiled", "M")]
)
def test_doubling_one_size_doubles_the_grid(assumed, kernel, name):
    small, large = (assumed(kernel, args={name: size})[0] for size in (512, 1024))
    assert prod(large.grid) == 2 * prod(small.grid)


def test_rows_by_warp_and_by_thread(assumed):
    launch, scalars = assumed("warp_rows")
    assert scalars["rows"] == threads(launch) // 32
    launch, scalars = assumed("thread_rows")
    assert scalars["rows"] == threads(launch)
    assert scalars["rows"] * scalars["width"] < 2**31


def test_a_tiled_product_without_bounds_checks(assumed):
    launch, _ = assumed("tiled", args={"M": 640, "N": 320})
    assert (launch.grid, launch.block) == ((10, 20, 1), (32, 32, 1))


@pytest.mark.parametrize(
    ("kernel", "block"),
    [
        ("transpose", (32, 8, 1)),
        ("small_array", (64, 1, 1)),
        ("bounded", (96, 1, 1)),
        ("from_host", (64, 4, 1)),
    ],
)
def test_the_block_is_the_one_that_the_kernel_was_written_for(assumed, kernel, block):
    assert assumed(kernel)[0].block == block


def test_dynamic_shared_memory_covers_what_is_used(assumed):
    launch, _ = assumed("dynamic", block=100)
    assert launch.shared_bytes == 1600
    assert "--shared 1600" in launch.assumptions[0]
    assert assumed("stream")[0].shared_bytes == 0


def test_a_radius_fits_its_tile(assumed):
    assert 1 <= assumed("halo")[1]["r"] <= 8


@pytest.mark.parametrize(
    ("kernel", "fields", "message"),
    [
        ("stream", {"block": 2048}, "at most 1024.*--block"),
        ("cube", {"block": (1, 1, 128)}, "64 threads deep"),
        ("bounded", {"block": 128}, "launch bounds allow 96"),
        ("hungry", {"block": 1024}, "registers a thread"),
        ("image", {"grid": (1, 70000)}, "the largest is 2147483647,65535,65535"),
        ("small_array", {"shared_bytes": 227 * 1024}, "256 bytes of static.*at most 232448"),
    ],
)
def test_launches_that_the_card_refuses(assumed, kernel, fields, message):
    with pytest.raises(DvfsError, match=message):
        assumed(kernel, **fields)


def test_a_launch_that_one_kernel_refuses_leaves_the_others(launches, caplog):
    found = launches(CODE, block=128)
    assert "stream" in found
    assert "bounded" not in found
    assert "Left out: bounded: A block of 128 cannot run" in caplog.text


def test_the_sample_program(launches, integers, exports):
    found = launches(exports / "h100" / "sample.cu", gpu="v100")
    assert {name: (launch.grid[0], launch.block[0], integers(launch)) for name, launch in found.items()} == {
        "triad": (65536, 256, {"n": 2**24}),
        "fma_chain": (16384, 256, {"k": 1024}),
        "rotate<256, float>": (16384, 256, {"k": 1024}),
    }


def test_the_grid_matches_a_stride_that_does_not_follow_it(assumed):
    assert threads(assumed("fixed_stride")[0]) == 65536
    assert threads(assumed("fixed_stride", block=128, args={"n": 10**7})[0]) == 65536
    assert threads(assumed("passed_stride", args={"step": 8192})[0]) == 8192
    for flags in {}, {"grid": 100}, {"args": {"n": 10**7}}:
        launch, scalars = assumed("passed_stride", **flags)
        assert scalars["step"] == threads(launch)


def test_a_walk_down_a_triangle_is_no_grid_stride(launches, integers):
    code = """__global__ void triangle(float* a, int n, int ld) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) for (int j = 0; j < i; ++j) a[j * ld + i] += 1;
    }"""
    launch = launches(code, args={"n": 5000})["triangle"]
    assert (launch.grid, integers(launch)["ld"]) == ((20, 1, 1), 8192)


def test_threads_or_blocks_that_would_repeat_each_other(assumed):
    assert assumed("per_block")[0].block == (32, 1, 1)
    assert "--grid 1." in assumed("one_block")[0].assumptions[-1]
    assert len(assumed("one_block", grid=4)[0].assumptions) == 1


CONSTANTS = """
#include <cassert>
#define I (blockIdx.x * blockDim.x + threadIdx.x)
#define J (blockIdx.y * blockDim.y + threadIdx.y)
__global__ void pitched(float* a, int n) { if (I < n && J < n) a[J * 1000 + I] += 1; }
__global__ void triangle(float* table, const float* data, int vars, int obs) {
  int p = I;
  if (p < vars - 1) for (int q = p + 1; q < vars; q++) for (int r = 0; r < obs; r++)
    table[p * 2048 + q] += data[r * 2048 + p] * data[r * 2048 + q];
}
__global__ void product(float* a, float* b, float* c, int ni, int nj, int nk) {
  int j = I, i = J;
  if (i < ni && j < nj) for (int k = 0; k < nk; k++) c[i * 512 + j] += a[i * 300 + k] * b[k * 512 + j];
}
__global__ void window(const float* a, float* out, int len, int taps) {
  if (I < len) for (int j = 0; j < taps; j++) out[I] += a[I + j];
}
__global__ void slabs(float* cube) {
  __shared__ float slab[64][4];
  int at = threadIdx.y * 4096 + blockIdx.y * 64 + I;
  slab[threadIdx.y][threadIdx.x] = cube[at];
  __syncthreads();
  cube[at] = slab[0][threadIdx.x];
}
__global__ void ring(float* dst, const float* src, int src_pitch, int dst_pitch, int rows) {
  extern __shared__ float slots[];
  int from = blockIdx.x * src_pitch, to = blockIdx.x * dst_pitch, slot = 0;
#pragma unroll 1
  for (int r = blockIdx.x; r < rows; r += gridDim.x) {
    slots[slot * 256 + threadIdx.x] = src[from + threadIdx.x];
    __syncthreads();
    dst[to + threadIdx.x] = slots[slot * 256 + 255 - threadIdx.x];
    slot = slot + 1 < 2 ? slot + 1 : 0, from += gridDim.x * src_pitch, to += gridDim.x * dst_pitch;
  }
}
template <int THREADS> __global__ void row_total(const float* m, float* out, int cols) {
  for (int c = threadIdx.x; c < cols; c += THREADS) atomicAdd(out + blockIdx.x, m[blockIdx.x * cols + c]);
}
void run(float* m) { row_total<32><<<9, 32>>>(m, m, 9); row_total<1024><<<9, 1024>>>(m, m, 9); }
__global__ void scalar_copy(const float* in, float* out) { out[I] = in[I]; }
__global__ void vector_copy(const float4* in, float4* out) { out[I] = in[I]; }
__global__ void scalar_add(float* a, int count) { if (I < count) a[I] += 1; }
__global__ void vector_add(float4* a, int count) { if (I < count / 4) a[I].x += 1; }
__global__ void square_add(float* a, int count) { if (I < count && J < count) a[J * count + I] += 1; }
__global__ void insistent(float* rows) { assert(blockDim.x == 48); rows[J * 48 + threadIdx.x] = 0; }
__global__ void __cluster_dims__(7) clustered(float* wide) { wide[I] = 0; }
"""


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("pitched", {"n": 1000}),
        ("triangle", {"vars": 2048}),
        ("product", {"nj": 512, "nk": 300}),
        ("window", {"len": 1 << 22, "taps": 1024}),
        ("ring", {"src_pitch": 256, "dst_pitch": 256}),
    ],
)
def test_sizes_keep_to_the_kernels_constants(launches, integers, kernel, expected):
    assert expected.items() <= integers(launches(CONSTANTS, kernel=kernel)[kernel]).items()


def test_shapes_keep_to_the_kernels_constants(launches):
    found = launches(CONSTANTS)
    assert (found["slabs"].grid, found["slabs"].block) == ((16, 64, 1), (4, 64, 1))
    assert found["insistent"].block[0] == 48
    assert found["ring"].shared_bytes == 2048
    assert [found[f"row_total<{threads}>"].block[0] for threads in (32, 1024)] == [32, 1024]
    assert found["clustered"].grid[0] % 7 == 0
    with pytest.raises(DvfsError, match=r"clusters of 7\. Pass --grid 14"):
        launches(CONSTANTS, kernel="clustered", grid=10)


def test_variants_get_one_size_even_when_asked_for_alone(launches, integers):
    found = launches(CONSTANTS)
    assert threads(found["scalar_copy"]) == 4 * threads(found["vector_copy"])
    assert found["row_total<32>"].grid == found["row_total<1024>"].grid
    assert integers(found["scalar_add"]) == integers(found["vector_add"]) == {"count": 1 << 24}
    assert integers(found["square_add"]) == {"count": 1 << 12}
    assert launches(CONSTANTS, kernel="vector_add")["vector_add"].grid == found["vector_add"].grid
