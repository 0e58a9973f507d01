// Science, signals and learning.
#include <cuda_fp16.h>
#include <mma.h>
#include "../common.cuh"

template <typename T> __global__ void principal_stresses(const T* s, T* out, int n) {
    ITEM(i, n);
    T mean = (s[i] + s[n + i] + s[2 * n + i]) / 3, a = s[i] - mean, b = s[n + i] - mean, c = s[2 * n + i] - mean;
    T d = s[3 * n + i], e = s[4 * n + i], f = s[5 * n + i], p = sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6);
    T angle = acos(T(0.499) * (a * b * c + 2 * d * e * f - a * f * f - b * e * e - c * d * d) / (p * p * p)) / 3;
    for (int k = 0; k < 3; k++) out[k * n + i] = mean + 2 * p * cos(angle + k * T(2.0944));
}

__global__ void plastic_return(const double* strain, double* stress, double* hardening, int n) {
    ITEM(i, n);
    double trial[6], size = 0;
    for (int k = 0; k < 6; k++) trial[k] = 160 * (strain[6 * i + k] - 0.5), size += trial[k] * trial[k];
    double excess = sqrt(size) - 110, scale = 1;
    if (excess > 0) hardening[i] = excess / 170, scale = 1 - 160 * hardening[i] / sqrt(size);
    for (int k = 0; k < 6; k++) stress[6 * i + k] = scale * trial[k];
}

__global__ void polynomial_roots(const float* coefficients, float2* roots, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float2 z = {__cosf(0.7f * (i % 8) + 0.2f), __sinf(0.7f * (i % 8) + 0.2f)};
    auto times = [](float2 a, float2 b) { return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); };
    for (int r = 0; r < rounds; r++) {
        float2 p = {1, 0}, q = {1, 0};
        for (int k = 0; k < 8; k++) {
            p = times(p, z), p.x += coefficients[i / 8 * 8 + k];
            float2 gap = {z.x - __shfl_sync(FULL, z.x, k, 8), z.y - __shfl_sync(FULL, z.y, k, 8)};
            if (k != i % 8) q = times(q, gap);
        }
        float scale = __frcp_rn(q.x * q.x + q.y * q.y);
        p = times(p, {q.x, -q.y}), z.x -= scale * p.x, z.y -= scale * p.y;
    }
    roots[i] = z;
}

__global__ void diffraction_pattern(double* out, int width, int height) {
    INSIDE(x, y, 0);
    double r = 40 * hypot(x - width / 2.0, y - height / 2.0) / width + 1e-6, a = 2 * j1(r) / r;
    out[y * width + x] = a * a;
}

__global__ void mercator_grid(const double2* degrees, double2* metres, int n) {
    EACH(i, n) {
        double t = sinh(atanh(0.99 * sin(degrees[i].x))), u = atan(t / cos(degrees[i].y)), v = atanh(sin(degrees[i].y) / sqrt(1 + t * t));
        metres[i] = {6.367e6 * (v + 8e-4 * cos(2 * u) * sinh(2 * v)), 6.367e6 * (u + 8e-4 * sin(2 * u) * cosh(2 * v))};
    }
}

__global__ void falling_rain(const float* cloud, const float* rain, float* next, int width, int height, int depth) {
    INSIDE(x, y, 0);
    float falling = 0;
    for (int z = depth - 1; z >= 0; z--) {
        int i = (z * height + y) * width + x;
        float r = rain[i] + falling;
        if (cloud[i] > 0.6f) r += 0.01f * (cloud[i] - 0.6f) + 0.02f * cloud[i] * powf(r, 0.875f);
        falling = 0.1f * r * sqrtf(r), next[i] = r - falling;
    }
}

__global__ void soft_demap(const float2* symbols, const float2* constellation, signed char* bits, int n) {
    ITEM(i, n);
    float nearest[6][2];
    for (auto& pair : nearest) pair[0] = pair[1] = 1e9f;
#pragma unroll
    for (int k = 0; k < 64; k++) {
        float u = symbols[i].x - constellation[k].x, v = symbols[i].y - constellation[k].y;
        for (int b = 0; b < 6; b++) nearest[b][k >> b & 1] = fminf(nearest[b][k >> b & 1], u * u + v * v);
    }
    for (int b = 0; b < 6; b++) bits[6 * i + b] = 127 * (nearest[b][0] - nearest[b][1]);
}

__global__ void mel_energies(const float* spectra, float* out) {
    __shared__ float power[513];
    for (int k = threadIdx.x; k < 513; k += blockDim.x) power[k] = spectra[(size_t)blockIdx.x * 513 + k] * spectra[(size_t)blockIdx.x * 513 + k];
    __syncthreads();
    int m = threadIdx.x, low = m * m * 480 / (blockDim.x * blockDim.x), count = 3 + 30 * m / blockDim.x;
    float sum = 1e-6f;
    for (int k = 0; k < count; k++) sum += power[low + k] * min(k + 1, count - k);
    out[blockIdx.x * blockDim.x + m] = log10f(sum);
}

__global__ void mortgage_values(const float* rate, const int* age, const float* market, float* value, int n) {
    ITEM(i, n);
    float r = 0.002f + 0.004f * rate[i], balance = 1, discount = 1, sum = 0;
    for (int month = age[i]; month < 360; month++) {
        float paid = balance * (r + 0.003f + (market[month] < rate[i] ? 0.01f : 0));
        balance += balance * r - paid, discount /= 1 + 0.004f * market[month], sum += paid * discount;
    }
    value[i] = sum;
}

__global__ void default_losses(const float4* loans, float* losses, int count) {
    unsigned state = mix(blockIdx.x * 1024 + threadIdx.x);
    float economy = normcdfinvf((blockIdx.x + 0.5f) / gridDim.x), sum = 0;
    for (int k = threadIdx.x; k < count; k += blockDim.x)
        if (uniform(state) < normcdff(loans[k].x - 2 + loans[k].y * economy)) sum += loans[k].z * loans[k].w;
    atomicAdd(losses + blockIdx.x, sum);
}

__global__ void sobol_points(const unsigned* directions, float* out, int width, int height) {
    INSIDE(x, y, 0);
    unsigned point = 0;
    for (unsigned code = x ^ x >> 1; code; code &= code - 1) point ^= directions[32 * y + __ffs(code) - 1];
    out[y * width + x] = point / 256.0f;
}

__global__ void one_hot(const int* label, __half* out, int width, int height) {
    INSIDE(x, y, 0);
    out[y * width + x] = x == label[y] ? 0.9f : 0.1f / width;
}

__global__ void pull_map_units(const float* sample, float* units, int n, int features) {
    WARP_ITEM(unit, n);
    float pull = 0.01f * expf(-hypotf(unit % 256 - 90, unit / 256 - 40) / 50);
    for (int k = lane; k < features; k += 32) units[(size_t)unit * features + k] += pull * (sample[k] - units[(size_t)unit * features + k]);
}

__global__ void split_gains(const double2* bins, int* best, int n) {
    ITEM(i, n);
    double g = 0, h = 1, most = 0;
    for (int k = 0; k < 64; k++) {
        g += bins[(size_t)i * 64 + k].x, h += bins[(size_t)i * 64 + k].y;
        if (double gain = g * g / h + (32 - g) * (32 - g) / (70 - h); gain > most) most = gain, best[i] = k;
    }
}

__global__ void field_interactions(const __half2* embeddings, float* out, int n, int fields) {
    WARP_ITEM(i, n);
    __half2 sum = {}, squares = {};
    for (int f = 0; f < fields; f++) {
        __half2 e = embeddings[((size_t)i * fields + f) * 32 + lane];
        sum += e, squares += e * e;
    }
    float2 both = __half22float2(sum * sum - squares);
    float total = warp_sum(both.x + both.y);
    if (lane == 0) out[i] = total / 2;
}

__global__ void propagate_covariance(const half* motion, const half* covariance, half* out, int steps) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half p[4][256];
    size_t first = (blockIdx.x * 4 + threadIdx.x / 32) * 256ul;
    half* mine = p[threadIdx.x / 32];
    for (int k = threadIdx.x % 32; k < 256; k += 32) mine[k] = covariance[first + k];
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, half> c;
    load_matrix_sync(a, motion + first, 16);
    for (int s = 0; s < 2 * steps; s++) {
        __syncwarp();
        load_matrix_sync(b, mine, 16), fill_fragment(c, 0), mma_sync(c, a, b, c);
        for (int e = 0; e < c.num_elements; e++) c.x[e] *= half(0.125f);
        store_matrix_sync(mine, c, 16, mem_row_major);
    }
    store_matrix_sync(out + first, c, 16, mem_row_major);
}

__global__ void infect_contacts(const int* starts, const int* targets, const u8* health, u8* next, int n) {
    ITEM(i, n);
    unsigned state = mix(i);
    if (health[i] > 40) return;
    for (int e = starts[i]; e < starts[i + 1]; e++)
        if (health[targets[e]] > 100 && uniform(state) < 0.3f) next[targets[e]] = 1;
}
