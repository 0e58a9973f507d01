// Statistics, scans and sorts.
#include "common.cuh"

template <typename T> __global__ void moments_shared(const T* in, T* out, int n) {
    __shared__ T sums[4][256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    T x = i < n ? in[i] : 0, power = x;
    for (int k = 0; k < 4; k++, power *= x) sums[k][t] = power;
    for (int half = 128; half; half /= 2) {
        __syncthreads();
        if (t < half)
            for (int k = 0; k < 4; k++) sums[k][t] += sums[k][t + half];
    }
    __syncthreads();
    if (t < 4) out[4 * blockIdx.x + t] = sums[t][0];
}

__global__ void moments_shuffled(const float4* __restrict__ in, double* out, int n) {
    float sums[4] = {};
    EACH(i, n) {
        float4 v = in[i];
        float four[4] = {v.x, v.y, v.z, v.w};
        for (float x : four) sums[0] += x, sums[1] += x * x, sums[2] += x * x * x, sums[3] += x * x * x * x;
    }
    for (int k = 0; k < 4; k++) {
        float total = block_sum(sums[k]);
        if (threadIdx.x == 0) atomicAdd(out + k, (double)total);
    }
}

__global__ void divergence_rows(const float* p, const float* q, float* out, int n, int columns) {
    WARP_ITEM(row, n);
    float sum = 0;
    for (size_t i = (size_t)row * columns + lane; i < (size_t)(row + 1) * columns; i += 32) sum += p[i] * logf(p[i] / q[i]);
    sum = warp_sum(sum);
    if (lane == 0) out[row] = sum;
}

__global__ void trend_lines(const double* y, double* slope, int n, int points) {
    ITEM(i, n);
    double sy = 0, sxy = 0;
    for (int k = 0; k < points; k++) sy += y[(size_t)i * points + k], sxy += k * y[(size_t)i * points + k];
    slope[i] = (12 * sxy - 6.0 * (points - 1) * sy) / (points * (points * points - 1.0));
}

__global__ void filtered_revenue(const int* date, const u8* quantity, const double* price, const float* discount, double* total, int n, int last) {
    double sum = 0;
    EACH(i, n) if (date[i] < last && quantity[i] < 200) sum += price[i] * (1 - discount[i]);
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__global__ void validity_bits(const float* values, unsigned* bits, int* missing, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, is_valid = i < n && values[i] > 0.1f;
    unsigned word = __ballot_sync(FULL, is_valid);
    if (threadIdx.x % 32 == 0) bits[i / 32] = word;
    int count = __syncthreads_count(!is_valid);
    if (threadIdx.x == 0) missing[blockIdx.x] = count;
}

__global__ void bootstrap_means(const float* sample, float* means, int size, int draws) {
    unsigned state = mix(blockIdx.x * blockDim.x + threadIdx.x);
    float sum = 0;
    for (int k = threadIdx.x; k < draws; k += blockDim.x) sum += sample[(int)(uniform(state) * (size - 1))];
    sum = block_sum(sum);
    if (threadIdx.x == 0) means[blockIdx.x] = sum / draws;
}

__global__ void kendall_pairs(const float* x, const float* y, int* concordant, int n) {
    ITEM(i, n);
    int sum = 0;
    for (int j = i + 1; j < n; j++) sum += (x[i] - x[j]) * (y[i] - y[j]) > 0 ? 1 : -1;
    concordant[i] = sum;
}

__global__ void forward_fill(const float* in, float* out, int n, int columns) {
    WARP_ITEM(row, n);
    float last = 0;
    for (size_t i = (size_t)row * columns + lane; i < (size_t)(row + 1) * columns; i += 32) {
        float v = in[i];
        unsigned before = __ballot_sync(FULL, v > 0.5f) & FULL >> (31 - lane);
        v = __shfl_sync(FULL, v, 31 - __clz(before));
        out[i] = v = before ? v : last;
        last = __shfl_sync(FULL, v, 31);
    }
}

// Each thread holds the transitions of an eight-state lexer, and the block composes them.
__global__ void compose_transitions(const u8* text, const unsigned* table, u8* states, int n) {
    extern __shared__ unsigned maps[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    unsigned mine = mix(table[i < n ? text[i] : 0]) & 0x77777777;
    for (int gap = 1; gap < blockDim.x; gap *= 2) {
        maps[t] = mine;
        __syncthreads();
        if (t >= gap) {
            unsigned first = maps[t - gap], both = 0;
            for (int s = 0; s < 32; s += 4) both |= (mine >> 4 * (first >> s & 7) & 7) << s;
            mine = both;
        }
        __syncthreads();
    }
    if (i < n) states[i] = mine & 7;
}

__global__ void worst_drawdown(const float* returns, float* worst, int n, int days) {
    ITEM(i, n);
    float value = 1, peak = 1, drop = 0;
    for (int d = 0; d < days; d++) {
        value *= 0.99f + 0.02f * returns[(size_t)d * n + i];
        peak = fmaxf(peak, value), drop = fmaxf(drop, 1 - value / peak);
    }
    worst[i] = drop;
}

__global__ void radix_split_block(const unsigned* in, unsigned* out, int bits) {
    __shared__ unsigned keys[256], ones[8];
    int t = threadIdx.x;
    unsigned key = mix(in[blockIdx.x * 256 + t] + t);
    for (int b = 0; b < bits; b++) {
        unsigned votes = __ballot_sync(FULL, key >> b & 1);
        if (t % 32 == 0) ones[t / 32] = __popc(votes);
        __syncthreads();
        int before = __popc(votes & ((1u << t % 32) - 1)), total = 0;
        for (int w = 0; w < 8; w++) before += w < t / 32 ? ones[w] : 0, total += ones[w];
        keys[key >> b & 1 ? 256 - total + before : t - before] = key;
        __syncthreads();
        key = keys[t];
    }
    out[blockIdx.x * 256 + t] = key;
}

__global__ void radix_partition(const unsigned* keys, unsigned* out, int n, int parts) {
    __shared__ int filled[256];
    if (threadIdx.x < parts) filled[threadIdx.x] = 0;
    __syncthreads();
    int room = 2048 / parts;
    for (int i = blockIdx.x * 1024 + threadIdx.x; i < min(n, blockIdx.x * 1024 + 1024); i += blockDim.x) {
        int part = keys[i] % parts, place = atomicAdd(&filled[part], 1);
        if (place < room) out[((size_t)part * gridDim.x + blockIdx.x) * room + place] = i;
    }
}

__global__ void rank_sort(const float* in, float* out) {
    extern __shared__ float values[];
    float mine = values[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    int rank = 0;
    for (int j = 0; j < blockDim.x; j++) rank += values[j] < mine || (values[j] == mine && j < threadIdx.x);
    out[blockIdx.x * blockDim.x + rank] = mine;
}

template <int N> __global__ void heap_sort_rows(const float* in, float* out, int n) {
    ITEM(i, n);
    float heap[N];
    for (int k = 0; k < N; k++) heap[k] = in[(size_t)k * n + i];
    for (int start = N / 2, end = N; end > 0;) {
        float v;
        if (start) v = heap[--start];
        else out[(size_t)--end * n + i] = heap[0], v = heap[end];
        int at = start;
        for (int child; (child = 2 * at + 1) < end; at = child) {
            child += child + 1 < end && heap[child + 1] > heap[child];
            if (heap[child] <= v) break;
            heap[at] = heap[child];
        }
        heap[at] = v;
    }
}

__global__ void quantile_rows(const float* in, float* out, int columns) {
    const float* row = in + (size_t)blockIdx.x * columns;
    float low = 0, high = 1;
    for (int round = 0; round < 12; round++) {
        float middle = (low + high) / 2;
        int below = 0;
        for (int c = threadIdx.x; c < columns; c += blockDim.x) below += row[c] < middle;
        if (block_sum(below) < 0.9f * columns) low = middle;
        else high = middle;
    }
    if (threadIdx.x == 0) out[blockIdx.x] = low;
}

__global__ void bounding_box_atomic(const float3* points, int* box, int n) {
    ITEM(i, n);
    float p[3] = {points[i].x, points[i].y, points[i].z};
    for (int a = 0; a < 3; a++) atomicMin(box + a, __float_as_int(p[a])), atomicMax(box + 3 + a, __float_as_int(p[a]));
}

__global__ void group_spreads(const int* group, const double* value, double* sums, int n, int groups) {
    EACH(i, n) {
        double* mine = sums + 2 * (mix(group[i] + 256 * (i % 4093)) % groups);
        atomicAdd(mine, value[i]), atomicAdd(mine + 1, value[i] * value[i]);
    }
}
