// Dense algebra and transforms, apart from plain matrix products.
#include "common.cuh"

__global__ void kronecker(const float* a, const float* b, float* out, int width, int height, int side) {
    INSIDE(x, y, 0);
    out[y * width + x] = a[y / side * (width / side + 1) + x / side] * b[y % side * side + x % side];
}

template <typename T, int N> __global__ void invert_small(const T* in, T* out, int n) {
    ITEM(i, n);
    T p[N][N], m[N][N], c = 1;  // Faddeev and LeVerrier's recurrence
    const T* a = in + (size_t)i * N * N;
    for (int e = 0; e < N * N; e++) m[e / N][e % N] = e / N == e % N;
    for (int k = 1; k <= N; k++) {
        T trace = 0;
        for (int r = 0; r < N; r++)
            for (int s = 0; s < N; s++) {
                p[r][s] = 0;
                for (int j = 0; j < N; j++) p[r][s] += a[r * N + j] * m[j][s];
                if (r == s) trace += p[r][s];
            }
        c = -trace / k;
        if (k < N)
            for (int e = 0; e < N * N; e++) m[e / N][e % N] = p[e / N][e % N] + (e / N == e % N ? c : 0);
    }
    for (int e = 0; e < N * N; e++) out[(size_t)i * N * N + e] = -m[e / N][e % N] / c;
}

template <int PAD> __global__ void gram_schmidt(const float* in, float* out) {
    __shared__ float q[32][32 + PAD];
    int t = threadIdx.x;
    for (int r = 0; r < 32; r++) q[t][r] = in[(blockIdx.x * 32 + r) * 32 + t];
    for (int k = 0; k < 32; k++) {
        __syncthreads();
        if (t <= k) continue;
        float along = 0, length = 1e-9f;
        for (int r = 0; r < 32; r++) along += q[k][r] * q[t][r], length += q[k][r] * q[k][r];
        for (int r = 0; r < 32; r++) q[t][r] -= along / length * q[k][r];
    }
    for (int r = 0; r < 32; r++) out[(blockIdx.x * 32 + r) * 32 + t] = q[t][r];
}

template <typename T> __global__ void givens_sweep(T* a, const T* angles, int n, int rotations) {
    ITEM(column, n);
    for (int r = 0; r < rotations; r++) {
        T s = angles[r], c = sqrt(1 - s * s), *top = a + (size_t)r * n + column, upper = top[0], lower = top[n];
        top[0] = c * upper + s * lower, top[n] = c * lower - s * upper;
    }
}

__global__ void sturm_counts(const double* diagonal, const double* beside, int* below, int n, int order) {
    ITEM(i, n);
    double shift = 3.0 * i / n - 1, d = 1;
    int count = 0;
    for (int k = 0; k < order; k++) count += (d = diagonal[k] - shift - beside[k] * beside[k] / d) < 0;
    below[i] = count;
}

template <typename T, int N> __global__ void spectral_gradient(const T* u, const T* basis, const T* metric, T* out) {
    __shared__ T element[N][N][N], d[N][N];
    int i = threadIdx.x % N, j = threadIdx.x / N;
    size_t first = (size_t)blockIdx.x * N * N * N + threadIdx.x;
    d[j][i] = basis[threadIdx.x];
    for (int k = 0; k < N; k++) element[k][j][i] = u[first + k * N * N];
    __syncthreads();
    for (int k = 0; k < N; k++) {
        T r = 0, s = 0, t = 0;
        for (int m = 0; m < N; m++) r += d[i][m] * element[k][j][m], s += d[j][m] * element[k][m][i], t += d[k][m] * element[m][j][i];
        out[first + k * N * N] = metric[first + k * N * N] * (r * r + s * s + t * t);
    }
}

__global__ void walsh_shared(const float* in, float* out) {
    extern __shared__ float v[];
    int t = threadIdx.x, n = 2 * blockDim.x;
    v[t] = in[blockIdx.x * n + t], v[t + n / 2] = in[blockIdx.x * n + t + n / 2];
    for (int gap = 1; gap < n; gap *= 2) {
        __syncthreads();
        int i = 2 * t - (t & (gap - 1));
        float a = v[i], b = v[i + gap];
        v[i] = a + b, v[i + gap] = a - b;
    }
    __syncthreads();
    out[blockIdx.x * n + t] = v[t], out[blockIdx.x * n + t + n / 2] = v[t + n / 2];
}

__global__ void walsh_shuffled(const float4* in, float4* out, int n) {
    WARP_ITEM(row, n);
    float4 q = in[row * 32 + lane];
    float v[4] = {q.x + q.y + q.z + q.w, q.x - q.y + q.z - q.w, q.x + q.y - q.z - q.w, q.x - q.y - q.z + q.w};
    for (int gap = 1; gap < 32; gap *= 2)
        for (float& x : v) x = __shfl_xor_sync(FULL, x, gap) + (lane & gap ? -x : x);
    out[row * 32 + lane] = {v[0], v[1], v[2], v[3]};
}

__global__ void canberra_naive(const float* a, const float* b, float* out, int width, int height, int features) {
    INSIDE(x, y, 0);
    float sum = 0;
    for (int k = 0; k < features; k++) sum += __fdividef(fabsf(a[y * features + k] - b[x * features + k]), a[y * features + k] + b[x * features + k]);
    out[y * width + x] = sum;
}

// A block of 16 by 16 threads works out 16 R by 16 R similarities.
template <int R> __global__ void jaccard_tiled(const float* a, const float* b, float* out, int features) {
    __shared__ float left[16][16 * R + 1], right[16][16 * R + 1];
    int tx = threadIdx.x, ty = threadIdx.y;
    float low[R][R] = {}, high[R][R] = {};
    for (int k0 = 0; k0 < features; k0 += 16) {
        for (int r = 0; r < R; r++) {
            left[tx][16 * r + ty] = a[((blockIdx.y * R + r) * 16 + ty) * features + k0 + tx];
            right[tx][16 * r + ty] = b[((blockIdx.x * R + r) * 16 + ty) * features + k0 + tx];
        }
        __syncthreads();
        for (int k = 0; k < 16; k++)
            for (int r = 0; r < R; r++)
                for (int s = 0; s < R; s++) {
                    float p = left[k][16 * r + ty], q = right[k][16 * s + tx];
                    low[r][s] += fminf(p, q), high[r][s] += fmaxf(p, q);
                }
        __syncthreads();
    }
    for (int r = 0; r < R; r++)
        for (int s = 0; s < R; s++)
            out[((blockIdx.y * R + r) * 16 + ty) * gridDim.x * 16 * R + (blockIdx.x * R + s) * 16 + tx] = low[r][s] / high[r][s];
}

__global__ void khatri_rao_rows(const float* tensor, const float* b, const float* c, float* out, int side) {
    float sum = 0;
    for (int j = 0; j < side; j++)
        for (int k = 0; k < side; k++)
            sum += tensor[((size_t)blockIdx.x * side + j) * side + k] * b[j * blockDim.x + threadIdx.x] * c[k * blockDim.x + threadIdx.x];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void colour_links(const float2* __restrict__ links, const float2* __restrict__ in, float2* __restrict__ out, int n) {
    ITEM(site, n);
    float2 sum[3] = {};
    for (int mu = 0, hop = 1; mu < 4; mu++, hop *= 16)
        for (int c = 0; c < 3; c++) {
            float2 v = in[c * n + (site + hop) % n];
            for (int r = 0; r < 3; r++) {
                float2 u = links[(size_t)(mu * 9 + r * 3 + c) * n + site];
                sum[r].x += u.x * v.x - u.y * v.y, sum[r].y += u.x * v.y + u.y * v.x;
            }
        }
    for (int r = 0; r < 3; r++) out[r * n + site] = sum[r];
}

__global__ void periodogram(const float* times, const float* flux, float* power, int n, int samples) {
    ITEM(i, n);
    float ys = 0, yc = 0, ss = 0;
    for (int k = 0; k < samples; k++) {
        float s, c;
        sincosf(0.001f * i * times[k], &s, &c);
        ys += flux[k] * s, yc += flux[k] * c, ss += s * s;
    }
    power[i] = ys * ys / ss + yc * yc / (samples - ss);
}

__global__ void dedisperse(const u8* spectra, float* out, int width, int height, int channels) {
    INSIDE(x, y, 0);
    int sum = 0;
    for (int c = 0; c < channels; c++) sum += spectra[c * (width + height) + x + y * c / channels];
    out[y * width + x] = sum;
}
