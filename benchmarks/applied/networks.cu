// Operators of neural networks and other learners.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include "common.cuh"

template <typename T> __global__ void lstm_gates(const T* gates, const T* cell, T* next_cell, T* hidden, int n, int units) {
    ITEM(i, n);
    const T* g = gates + (size_t)(i / units) * 4 * units + i % units;
    auto sigmoid = [](float x) { return 1 / (1 + expf(-x)); };
    float c = sigmoid(g[units]) * float(cell[i]) + sigmoid(g[0]) * tanhf(g[2 * units]);
    next_cell[i] = c, hidden[i] = sigmoid(g[3 * units]) * tanhf(c);
}

__global__ void focal_loss(const float* logit, const int* label, float* loss, int n, int classes) {
    EACH(i, n) {
        float p = 1 / (1 + expf(-logit[i]));
        if (label[i / classes] % classes == i % classes) loss[i] = -0.25f * powf(1 - p, 1.5f) * logf(p);
        else loss[i] = -0.75f * powf(p, 1.5f) * logf(1 - p);
    }
}

__global__ void layer_norm_backward(const __nv_bfloat16* dy, const __nv_bfloat16* x, const float* gain, __nv_bfloat16* dx, float* dgain, int columns) {
    size_t row = (size_t)blockIdx.x * columns;
    float a = 0, b = 0;
    for (int c = threadIdx.x; c < columns; c += blockDim.x) a += float(dy[row + c]) * gain[c], b += float(dy[row + c]) * gain[c] * float(x[row + c]);
    a = block_sum(a) / columns, b = block_sum(b) / columns;
    for (int c = threadIdx.x; c < columns; c += blockDim.x) {
        dx[row + c] = float(dy[row + c]) * gain[c] - a - b * float(x[row + c]);
        atomicAdd(dgain + c, float(dy[row + c]) * float(x[row + c]));
    }
}

__global__ void response_norm(const float* in, float* out, int n, int channels) {
    ITEM(i, n);
    float sum = 0;
    for (int c = 0; c < channels + 2; c++) {
        if (c < channels) sum += in[c * n + i] * in[c * n + i];
        if (c >= 5) sum -= in[(c - 5) * n + i] * in[(c - 5) * n + i];
        if (c >= 2) out[(c - 2) * n + i] = in[(c - 2) * n + i] * __powf(2 + 1e-4f * sum, -0.75f);
    }
}

__global__ void max_pool_backward(const float* dy, const u8* winner, float* dx, int width, int height) {
    INSIDE(x, y, 0);
    float sum = 0;
    for (int v = max(y - 1, 0) / 2; v <= y / 2; v++)
        for (int u = max(x - 1, 0) / 2; u <= x / 2; u++)
            if (winner[v * (width / 2) + u] % 9 == (y - 2 * v) * 3 + x - 2 * u) sum += dy[v * (width / 2) + u];
    dx[y * width + x] = sum;
}

__global__ void upsample_nearest(const __half* in, __half* out, int n, int side, int factor) {
    ITEM(i, n);
    int x = i % side, y = i / side % side, plane = i / side / side, small = side / factor;
    out[i] = in[(plane * small + y / factor) * small + x / factor];
}

__global__ void overlap_masks(const float4* boxes, u64* masks) {
    __shared__ float4 others[64];
    others[threadIdx.x] = boxes[blockIdx.x * 64 + threadIdx.x];
    __syncthreads();
    if (blockIdx.x < blockIdx.y) return;
    float4 a = boxes[blockIdx.y * 64 + threadIdx.x];
    u64 mask = 0;
    for (int k = 0; k < 64; k++) {
        float4 b = others[k];
        float both = fmaxf(0, fminf(a.x + a.z, b.x + b.z) - fmaxf(a.x, b.x)) * fmaxf(0, fminf(a.y + a.w, b.y + b.w) - fmaxf(a.y, b.y));
        if (both / (a.z * a.w + b.z * b.w - both + 1) > 0.1f) mask |= 1ull << k;
    }
    masks[(blockIdx.y * 64 + threadIdx.x) * gridDim.x + blockIdx.x] = mask;
}

__global__ void hash_grid_features(const float3* points, const __half2* table, __half2* out, int n, int entries) {
    ITEM(i, n);
    for (int level = 0; level < 8; level++) {
        float scale = 16 << level, x = points[i].x * scale, y = points[i].y * scale;
        __half2 sum = __float2half2_rn(0);
        for (int c = 0; c < 4; c++) {
            unsigned u = x + c % 2, v = y + c / 2;
            sum = __hfma2(__float2half2_rn((1 - fabsf(x - u)) * (1 - fabsf(y - v))), table[level * entries + ((u ^ v * 2654435761u) & (entries - 1))], sum);
        }
        out[level * n + i] = sum;
    }
}

template <typename T2> __global__ void spline_activation(const T2* in, const T2* knots, T2* out, int n, int count) {
    EACH(i, n) {
        T2 x = in[i], sum = x;
#pragma unroll 8
        for (int k = 0; k < count; k++) {
            T2 d = __habs2(__hsub2(x, knots[k]));
            sum = __hfma2(__hmul2(d, d), d, __hmul2(sum, knots[k]));
        }
        out[i] = sum;
    }
}

__global__ void append_to_pages(const uint4* keys, uint4* cache, int pages, int vectors) {
    size_t slot = mix(blockIdx.x / 16) % pages * 16 + blockIdx.x % 16;
    for (int v = threadIdx.x; v < vectors; v += blockDim.x) cache[slot * vectors + v] = keys[(size_t)blockIdx.x * vectors + v];
}

__global__ void product_code_distances(const uint4* codes, const float* table, float* out, int n) {
    __shared__ float partial[16][256];
    for (int k = threadIdx.x; k < 4096; k += blockDim.x) partial[k / 256][k % 256] = table[k];
    __syncthreads();
    EACH(i, n) {
        uint4 c = codes[i];
        unsigned words[4] = {c.x, c.y, c.z, c.w};
        float sum = 0;
        for (int m = 0; m < 16; m++) sum += partial[m][words[m / 4] * 0x9e3779b1u >> 8 * (m % 4) & 255];
        out[i] = sum;
    }
}

template <int D> __global__ void mixture_likelihood(const float* x, const float* __restrict__ model, float* out, int n, int components) {
    ITEM(i, n);
    float mine[D], total = 0;
    for (int d = 0; d < D; d++) mine[d] = x[d * n + i];
    for (int k = 0; k < components; k++) {
        float form = 0;
        for (int r = 0; r < D; r++) {
            float z = -1;
            for (int d = 0; d <= r; d++) z += model[(k * D + r) * D + d] * mine[d];
            form += z * z;
        }
        total += __expf(-form / 2);
    }
    out[i] = logf(total);
}

__global__ void spiking_neurons(const float* current, u8* spikes, int n, int steps) {
    ITEM(i, n);
    float v = -65, u = -13, drive = 20 * current[i];
    for (int t = 0; t < steps; t++) {
        v += 0.5f * (0.04f * v * v + 5 * v + 140 - u + drive), u += 0.01f * (0.2f * v - u);
        spikes[(size_t)t * n + i] = v > 30;
        if (v > 30) v = -65, u += 8;
    }
}

__global__ void score_int8(const int4* __restrict__ items, const int4* __restrict__ query, int* out, int n, int vectors) {
    ITEM(i, n);
    int dot = 0, length = 0;
    for (int k = 0; k < vectors; k++) {
        int4 a = items[(size_t)i * vectors + k], b = query[k];
        dot = __dp4a(a.x, b.x, __dp4a(a.y, b.y, __dp4a(a.z, b.z, __dp4a(a.w, b.w, dot))));
        length = __dp4a(a.x, a.x, __dp4a(a.y, a.y, __dp4a(a.z, a.z, __dp4a(a.w, a.w, length))));
    }
    out[i] = 1000 * dot * rsqrtf(length + 1);
}
