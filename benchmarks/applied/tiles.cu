// Tensor cores and asynchronous copies, apart from plain matrix products.
#include <cuda_pipeline.h>
#include <mma.h>
#include "common.cuh"

using namespace nvcuda::wmma;
using Left = fragment<matrix_a, 16, 16, 16, half, row_major>;
using Right = fragment<matrix_b, 16, 16, 16, half, col_major>;
template <typename T> using Sum = fragment<accumulator, 16, 16, 16, T>;

__device__ inline void mma_16x8x16(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ inline unsigned packed(float a, float b) {
    half2 both = __floats2half2_rn(a, b);
    return reinterpret_cast<unsigned&>(both);
}

// Four warps take 64 queries of 64 channels, with the squared scores as weights.
template <int PAD> __global__ void attention_squared(const half* q, const half* k, const half* v, float2* out, int keys) {
    __shared__ __align__(16) half tile[2][64][64 + PAD];
    int lane = threadIdx.x % 32, row = blockIdx.x * 64 + threadIdx.x / 32 * 16 + lane / 4;
    auto pair = [&](int which, int r, int c) { return *(const unsigned*)&tile[which][r + lane / 4][c + lane % 4 * 2]; };
    unsigned query[4][4];
    for (int e = 0; e < 16; e++) query[e / 4][e % 4] = *(const unsigned*)&q[(size_t)(row + e % 2 * 8) * 64 + e / 2 * 8 + lane % 4 * 2];
    float sum[8][4] = {};
    for (int start = 0; start < keys; start += 64) {
        size_t first = ((size_t)blockIdx.x * 64 / keys * keys + start) * 64;
        __syncthreads();
        for (int e = threadIdx.x * 8; e < 4096; e += 1024)
            *(uint4*)&tile[0][e / 64][e % 64] = *(const uint4*)&k[first + e], *(uint4*)&tile[1][e / 64][e % 64] = *(const uint4*)&v[first + e];
        __syncthreads();
#pragma unroll
        for (int j = 0; j < 64; j += 16) {
            unsigned weights[4];
            for (int h = 0; h < 2; h++) {
                float s[4] = {};
                for (int c = 0; c < 4; c++) mma_16x8x16(s, query[c], pair(0, j + 8 * h, 16 * c), pair(0, j + 8 * h, 16 * c + 8));
                weights[2 * h] = packed(s[0] * s[0], s[1] * s[1]), weights[2 * h + 1] = packed(s[2] * s[2], s[3] * s[3]);
            }
            for (int c = 0; c < 8; c++) mma_16x8x16(sum[c], weights, pair(1, 8 * c, j), pair(1, 8 * c, j + 8));
        }
    }
    for (int e = 0; e < 16; e++) out[(size_t)(row + e % 2 * 8) * 32 + e / 2 * 4 + lane % 4] = {sum[e / 2][e % 2 * 2], sum[e / 2][e % 2 * 2 + 1]};
}

__global__ void walsh_tensor(const half* in, const half* signs, half* out, int n) {
    __shared__ __align__(32) half between[8][256];
    int warp = threadIdx.x / 32, row = blockIdx.x * blockDim.x / 32 + warp;
    if (row >= n) return;
    Left a; Right b; Sum<half> c;
    load_matrix_sync(b, signs, 16);
    for (int pass = 0; pass < 2; pass++) {
        load_matrix_sync(a, pass ? between[warp] : in + (size_t)row * 256, 16);
        fill_fragment(c, 0), mma_sync(c, a, b, c);
        store_matrix_sync(pass ? out + (size_t)row * 256 : between[warp], c, 16, mem_col_major);
        __syncwarp();
    }
}

// A warp for each 16 rows of a chain's transition matrix, which is squared again and again.
template <int N> __global__ void markov_powers(const half* in, half* out, int squarings) {
    __shared__ __align__(32) half m[2][N][N + 8];
    int row = threadIdx.x / 32 * 16;
    for (int e = threadIdx.x; e < N * N; e += 2 * N) m[0][e / N][e % N] = in[(size_t)blockIdx.x * N * N + e] * half(2.0f / N);
    for (int s = 0; s < squarings; s++) {
        __syncthreads();
        Left a[N / 16];
        for (int k = 0; k < N / 16; k++) load_matrix_sync(a[k], &m[s & 1][row][16 * k], N + 8);
        for (int j = 0; j < N; j += 16) {
            Right b; Sum<half> c;
            fill_fragment(c, 0);
            for (int k = 0; k < N / 16; k++) load_matrix_sync(b, &m[s & 1][j][16 * k], N + 8), mma_sync(c, a[k], b, c);
            store_matrix_sync(&m[~s & 1][row][j], c, N + 8, mem_row_major);
        }
    }
    __syncthreads();
    for (int e = threadIdx.x; e < N * N; e += 2 * N) out[(size_t)blockIdx.x * N * N + e] = m[squarings & 1][e / N][e % N];
}

__global__ void kernel_density_tensor(const half* points, const half* centres, float* out, int n, int count) {
    WARP_ITEM(tile, n);
    Left a[2]; Right b; Sum<float> c;
    for (int k = 0; k < 2; k++) load_matrix_sync(a[k], points + (size_t)tile * 512 + 16 * k, 32);
    float sum = 0;
    for (int j = 0; j < count; j += 16) {
        fill_fragment(c, -8);
        for (int k = 0; k < 2; k++) load_matrix_sync(b, centres + j * 32 + 16 * k, 32), mma_sync(c, a[k], b, c);
        for (int e = 0; e < c.num_elements; e++) sum += __expf(c.x[e]);
    }
    out[tile * 32 + lane] = sum;
}

__global__ void reservoir_steps(const half2* state, const half2* weights, float4* out, int n, int steps) {
    WARP_ITEM(tile, n);
    unsigned x[2][4], w[16];
    for (int e = 0; e < 8; e++) x[e / 4][e % 4] = ((const unsigned*)state)[(tile * 8 + e) * 32 + lane];
    for (int e = 0; e < 16; e++) w[e] = ((const unsigned*)weights)[e * 32 + lane];
    float y[4][4];
    for (int s = 0; s < steps; s++) {
        for (int j = 0; j < 4; j++) {
            for (float& each : y[j]) each = 0;
            for (int k = 0; k < 2; k++) mma_16x8x16(y[j], x[k], w[4 * j + 2 * k], w[4 * j + 2 * k + 1]);
        }
        for (int e = 0; e < 8; e++) x[e / 4][e % 4] = packed(__sinf(y[e / 2][e % 2 * 2]), __sinf(y[e / 2][e % 2 * 2 + 1]));
    }
    for (int j = 0; j < 4; j++) out[(tile * 4 + j) * 32 + lane] = {y[j][0], y[j][1], y[j][2], y[j][3]};
}

__global__ void transfer_matrices(const double* layers, double* out, int n, int count) {
    WARP_ITEM(i, n);
    fragment<matrix_a, 8, 8, 4, double, row_major> a;
    fragment<matrix_b, 8, 8, 4, double, col_major> b;
    fragment<accumulator, 8, 8, 4, double> c;
    fill_fragment(c, lane);
    for (int k = 0; k < 2 * count; k++) {
        const double* layer = layers + ((size_t)i * count + k / 2) * 64 + k % 2 * 4;
        load_matrix_sync(a, layer, 8), load_matrix_sync(b, layer + 64, 8), mma_sync(c, a, b, c);
    }
    store_matrix_sync(out + (size_t)i * 64, c, 8, mem_row_major);
}

template <int STAGES> __global__ void lagged_products(const float4* signal, float* out, int frames) {
    __shared__ float4 ring[STAGES][128];
    const float4* mine = signal + (size_t)blockIdx.x * frames * 128 + threadIdx.x;
    float sum = 0;
    for (int f = 1 - STAGES; f < frames; f++) {
        if (int next = f + STAGES - 1; next < frames) __pipeline_memcpy_async(&ring[next % STAGES][threadIdx.x], mine + next * 128, 16);
        __pipeline_commit();
        if (f < 0) continue;
        __pipeline_wait_prior(STAGES - 1);
        __syncthreads();
        const float* x = (const float*)ring[f % STAGES];
        for (int k = 0; k < 384; k += 16) sum += x[k] * x[k + threadIdx.x];
        __syncthreads();
    }
    out[blockIdx.x * 128 + threadIdx.x] = sum;
}
