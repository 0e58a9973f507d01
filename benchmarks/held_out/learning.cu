// Layers of neural networks, as people write them by hand.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

__device__ float warp_total(float value) {
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}

__global__ void swiglu_bf16(int rows, int width, const __nv_bfloat16* in, __nv_bfloat16* out) {
    size_t row = blockIdx.x;
    for (int col = threadIdx.x; col < width; col += blockDim.x) {
        float gate = in[row * 2 * width + col], up = in[row * 2 * width + width + col];
        out[row * width + col] = gate / (1.0f + __expf(-gate)) * up;
    }
}

__global__ void dropout_add(long long n, unsigned seed, const float4* x, const float4* residual, float4* out) {
    long long stride = (long long)blockDim.x * gridDim.x;
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
        unsigned bits = (unsigned)i * 2654435761u ^ seed;
        bits = (bits ^ bits >> 15) * 2246822519u;
        bits ^= bits >> 13;
        float4 a = x[i], b = residual[i];
        b.x += (bits & 0xff) > 25 ? a.x * 1.11f : 0.0f;
        b.y += (bits >> 8 & 0xff) > 25 ? a.y * 1.11f : 0.0f;
        b.z += (bits >> 16 & 0xff) > 25 ? a.z * 1.11f : 0.0f;
        b.w += (bits >> 24) > 25 ? a.w * 1.11f : 0.0f;
        out[i] = b;
    }
}

// A warp takes a row of four-bit weights, with one scale for each 128.
__global__ void gemv_int4(int k, const unsigned* weights, const float* scales, const __half* x, float* y) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    float sum = 0.0f;
    for (int word = threadIdx.x; word < k / 8; word += 32) {
        unsigned packed = weights[(size_t)row * (k / 8) + word];
        float scale = scales[row * (k / 128) + word / 16];
        for (int j = 0; j < 8; j++) sum += ((int)(packed >> 4 * j & 15) - 8) * scale * (float)x[word * 8 + j];
    }
    sum = warp_total(sum);
    if (threadIdx.x == 0) y[row] = sum;
}

// One new token of each head attends to its cache, with a running softmax in each warp.
__global__ void decode_attention(int length, const float* q, const __half2* keys, const __half2* values, float* out) {
    __shared__ float tops[8], totals[8], parts[8][64];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    float qx = q[blockIdx.x * 64 + 2 * lane], qy = q[blockIdx.x * 64 + 2 * lane + 1];
    float top = -1e30f, total = 0.0f, x = 0.0f, y = 0.0f;
    for (int t = warp; t < length; t += 8) {
        size_t at = ((size_t)blockIdx.x * length + t) * 32 + lane;
        float2 key = __half22float2(keys[at]), value = __half22float2(values[at]);
        float score = 0.125f * warp_total(qx * key.x + qy * key.y), next = fmaxf(top, score);
        float fade = __expf(top - next), weight = __expf(score - next);
        total = total * fade + weight, x = x * fade + weight * value.x, y = y * fade + weight * value.y, top = next;
    }
    if (lane == 0) tops[warp] = top, totals[warp] = total;
    parts[warp][2 * lane] = x, parts[warp][2 * lane + 1] = y;
    __syncthreads();
    if (threadIdx.x >= 64) return;
    top = -1e30f, total = x = 0.0f;
    for (int w = 0; w < 8; w++) top = fmaxf(top, tops[w]);
    for (int w = 0; w < 8; w++) {
        float fade = __expf(tops[w] - top);
        total += fade * totals[w], x += fade * parts[w][threadIdx.x];
    }
    out[blockIdx.x * 64 + threadIdx.x] = x / total;
}

__global__ void depthwise_5x5(int side, int channels, const float* in, const float* taps, float* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, plane = blockIdx.z;
    if (x >= side || y >= side) return;
    float sum = 0.0f;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            if (x + dx >= 0 && x + dx < side && y + dy >= 0 && y + dy < side)
                sum += in[(plane * side + y + dy) * side + x + dx] * taps[plane % channels * 25 + 5 * dy + dx + 12];
    out[(plane * side + y) * side + x] = sum;
}

__global__ void image_to_columns(int n, int side, const float* image, float* columns) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int x = i % side, y = i / side % side, channel = i / side / side;
    for (int tap = 0; tap < 9; tap++) {
        int u = x + tap % 3 - 1, v = y + tap / 3 - 1;
        bool inside = u >= 0 && v >= 0 && u < side && v < side;
        columns[((channel * 9 + tap) * side + y) * side + x] = inside ? image[(channel * side + v) * side + u] : 0.0f;
    }
}

__global__ void quantise_rows(int width, const float* in, signed char* out, float* scales) {
    __shared__ float peaks[256];
    const float* row = in + (size_t)blockIdx.x * width;
    float peak = 0.0f;
    for (int col = threadIdx.x; col < width; col += 256) peak = fmaxf(peak, fabsf(row[col]));
    peaks[threadIdx.x] = peak;
    __syncthreads();
    for (int half = 128; half > 0; half /= 2) {
        if (threadIdx.x < half) peaks[threadIdx.x] = fmaxf(peaks[threadIdx.x], peaks[threadIdx.x + half]);
        __syncthreads();
    }
    float scale = 127.0f / peaks[0];
    for (int col = threadIdx.x; col < width; col += 256)
        out[(size_t)blockIdx.x * width + col] = __float2int_rn(row[col] * scale);
    if (threadIdx.x == 0) scales[blockIdx.x] = scale;
}

// The recurrence of a state-space layer: a thread keeps the sixteen states of one channel.
__global__ void selective_scan(int steps, int channels, const float* __restrict__ x, const float* __restrict__ decay,
                               const float* __restrict__ gates, float* __restrict__ y) {
    int channel = blockIdx.x * blockDim.x + threadIdx.x, batch = blockIdx.y;
    float state[16] = {}, rate[16];
    for (int s = 0; s < 16; s++) rate[s] = -decay[channel * 16 + s];
    for (int t = 0; t < steps; t++) {
        int row = batch * steps + t;
        float input = x[row * channels + channel], sum = 0.0f;
        for (int s = 0; s < 16; s++) {
            state[s] = __expf(rate[s] * input) * state[s] + gates[row * 32 + s] * input;
            sum += state[s] * gates[row * 32 + 16 + s];
        }
        y[row * channels + channel] = sum;
    }
}

__global__ void top_two_experts(int tokens, const float* logits, int* chosen, float* shares) {
    int token = blockIdx.x * blockDim.x + threadIdx.x;
    if (token >= tokens) return;
    float best = -1e30f, second = -1e30f;
    int first_at = 0, second_at = 0;
    for (int expert = 0; expert < 64; expert++) {
        float logit = logits[token * 64 + expert];
        if (logit > best) second = best, second_at = first_at, best = logit, first_at = expert;
        else if (logit > second) second = logit, second_at = expert;
    }
    chosen[2 * token] = first_at, chosen[2 * token + 1] = second_at;
    shares[token] = 1.0f / (1.0f + expf(second - best));
}

// Each of four warps makes a 32 × 32 corner of the block's tile.
__global__ void linear_bf16(int n, int k, const __nv_bfloat16* x, const __nv_bfloat16* w, float* y) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) __nv_bfloat16 xs[64][40], ws[64][40];
    int warp = threadIdx.x / 32, top = warp / 2 * 32, left = warp % 2 * 32;
    fragment<accumulator, 16, 16, 16, float> sums[2][2];
    for (int i = 0; i < 4; i++) fill_fragment(sums[i / 2][i % 2], 0.0f);
    for (int start = 0; start < k; start += 32) {
        for (int piece = threadIdx.x; piece < 256; piece += 128) {
            int row = piece / 4, col = piece % 4 * 8;
            *(int4*)&xs[row][col] = *(const int4*)&x[(blockIdx.y * 64 + row) * k + start + col];
            *(int4*)&ws[row][col] = *(const int4*)&w[(blockIdx.x * 64 + row) * k + start + col];
        }
        __syncthreads();
        for (int step = 0; step < 32; step += 16) {
            fragment<matrix_a, 16, 16, 16, __nv_bfloat16, row_major> a[2];
            fragment<matrix_b, 16, 16, 16, __nv_bfloat16, col_major> b[2];
            for (int i = 0; i < 2; i++) {
                load_matrix_sync(a[i], &xs[top + 16 * i][step], 40);
                load_matrix_sync(b[i], &ws[left + 16 * i][step], 40);
            }
            for (int i = 0; i < 4; i++) mma_sync(sums[i / 2][i % 2], a[i / 2], b[i % 2], sums[i / 2][i % 2]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        store_matrix_sync(y + (blockIdx.y * 64 + top + i / 2 * 16) * n + blockIdx.x * 64 + left + i % 2 * 16,
                          sums[i / 2][i % 2], n, mem_row_major);
}
