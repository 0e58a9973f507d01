// Indexing and small helpers that the kernels of this folder share.
#pragma once

#define ITEM(i, n) int i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= (n)) return
#define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)
#define WARP_ITEM(i, n) int i = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32; if (i >= (n)) return
#define PIXEL(x, y) int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y
#define INSIDE(x, y, halo) PIXEL(x, y); if (x < halo || y < halo || x >= width - halo || y >= height - halo) return
#define CELL(x, y, z, halo) INSIDE(x, y, halo); int z = blockIdx.z * blockDim.z + threadIdx.z; if (z < halo || z >= depth - halo) return

typedef unsigned char u8;
typedef unsigned long long u64;
constexpr unsigned FULL = 0xffffffffu;

__device__ inline int clampi(int v, int low, int high) { return min(max(v, low), high); }
__device__ inline unsigned rotl(unsigned v, int by) { return v << by | v >> (32 - by); }

__device__ inline unsigned mix(unsigned h) {
    h = (h ^ h >> 16) * 0x7feb352du;
    h = (h ^ h >> 15) * 0x846ca68bu;
    return h ^ h >> 16;
}

__device__ inline float uniform(unsigned& state) {
    state = state * 1664525u + 1013904223u;
    return ((state >> 8) + 0.5f) / 16777216.0f;
}

template <typename T> __device__ T warp_sum(T v) {
    for (int offset = 16; offset; offset /= 2) v += __shfl_xor_sync(FULL, v, offset);
    return v;
}

template <typename T> __device__ T block_sum(T v) {
    __shared__ T partial[32];
    v = warp_sum(v);
    __syncthreads();
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
    __syncthreads();
    return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : T(0));
}
