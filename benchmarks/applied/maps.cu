// One output for each input: arithmetic, conversions and copies with index arithmetic.
#include "common.cuh"

__global__ void complex_multiply(const float2* a, const float2* b, float2* out, int n) {
    ITEM(i, n);
    out[i] = make_float2(a[i].x * b[i].x - a[i].y * b[i].y, a[i].x * b[i].y + a[i].y * b[i].x);
}

__global__ void polar_form(const float* re, const float* im, float* decibels, float* phase, int n) {
    EACH(i, n) {
        decibels[i] = 20 * log10f(hypotf(re[i], im[i]));
        phase[i] = atan2f(im[i] - 0.5f, re[i] - 0.5f);
    }
}

template <typename T> __global__ void haversine(const T* latitude, const T* longitude, T* km, int n) {
    ITEM(i, n);
    T a = sin((latitude[i] - T(0.9)) / 2), b = sin((longitude[i] - T(0.1)) / 2);
    km[i] = 12742 * asin(sqrt(a * a + cos(latitude[i]) * T(0.62) * b * b));
}

__global__ void select_where(const u8* mask, const float* a, const float* b, float* out, int n) {
    ITEM(i, n);
    if (mask[i] > 100) out[i] = a[i];
    else out[i] = b[i];
}

struct Pose { float w, x, y, z, px, py, pz; };

__device__ float3 turned(Pose q) {
    float tx = 2 * (q.y * q.pz - q.z * q.py), ty = 2 * (q.z * q.px - q.x * q.pz), tz = 2 * (q.x * q.py - q.y * q.px);
    return {q.px + q.w * tx + q.y * tz - q.z * ty, q.py + q.w * ty + q.z * tx - q.x * tz, q.pz + q.w * tz + q.x * ty - q.y * tx};
}

__global__ void quaternion_structs(const Pose* poses, float3* out, int n) {
    ITEM(i, n);
    out[i] = turned(poses[i]);
}

__global__ void quaternion_arrays(const float* __restrict__ p, float* __restrict__ out, int n) {
    ITEM(i, n);
    float3 v = turned({p[i], p[n + i], p[2 * n + i], p[3 * n + i], p[4 * n + i], p[5 * n + i], p[6 * n + i]});
    out[i] = v.x, out[n + i] = v.y, out[2 * n + i] = v.z;
}

template <typename T> __global__ void chebyshev(const T* x, const T* coefficients, T* y, int n, int degree) {
    ITEM(i, n);
    T b1 = 0, b2 = 0, t = 2 * x[i];
    for (int k = degree; k > 0; k--) {
        T b = coefficients[k] + t * b1 - b2;
        b2 = b1, b1 = b;
    }
    y[i] = coefficients[0] + x[i] * b1 - b2;
}

__global__ void fill_ramp(float* out, int n) { EACH(i, n) out[i] = 0.37f * i + 1; }

__global__ void unpack_bits(const unsigned* packed, unsigned short* out, int n, int bits) {
    ITEM(i, n);
    size_t at = (size_t)i * bits;
    out[i] = __funnelshift_r(packed[at / 32], packed[at / 32 + 1], at % 32) & ((1 << bits) - 1);
}

__global__ void mu_law(const short* samples, u8* out, int n) {
    ITEM(i, n);
    float x = (samples[i] - 128) / 128.0f;
    out[i] = 127.5f + 127.5f * copysignf(log1pf(255 * fabsf(x)) / 5.545f, x);
}

__global__ void broadcast_divide(const float* a, const float* b, float* out, int n, int d1, int d2, int d3) {
    EACH(i, n) {
        int i3 = i % d3, i1 = i / (d3 * d2) % d1;
        out[i] = a[i] / (b[i1 * d3 + i3] + 1);
    }
}

__global__ void civil_dates(const long long* stamps, short* year, u8* month, u8* day, int n, long long ticks) {
    ITEM(i, n);
    long long z = (stamps[i] * 40000000007ll + i) / ticks + 719468, era = z / 146097;
    unsigned d = z - era * 146097, y = (d - d / 1460 + d / 36524 - d / 146096) / 365;
    unsigned of_year = d - (365 * y + y / 4 - y / 100), m = (5 * of_year + 2) / 153;
    year[i] = y + era * 400 + (m > 9), month[i] = m < 10 ? m + 3 : m - 9, day[i] = of_year - (153 * m + 2) / 5 + 1;
}

// The double literals are deliberate: much real code has them.
__global__ void dew_point(const float* temperature, const float* humidity, float* dew, float* theta, int n) {
    ITEM(i, n);
    float t = 30.0 * temperature[i], g = log(humidity[i] * 0.99) + 17.62 * t / (243.12 + t);
    dew[i] = 243.12 * g / (17.62 - g);
    theta[i] = (t + 273.15) * pow(1000.0 / (900.0 + t), 0.286);
}

__global__ void take_every(const float* in, float* out, int n, int step) {
    ITEM(i, n);
    out[i] = in[(size_t)i * step];
}

__global__ void put_every(const float* in, float* out, int n, int step) {
    ITEM(i, n);
    out[(size_t)i * step] = in[i];
}

__global__ void pad_reflect(const float* in, float* out, int width, int height) {
    INSIDE(x, y, 0);
    int w = width - 6, h = height - 6, u = abs(x - 3), v = abs(y - 3);
    out[y * width + x] = in[(v < h ? v : 2 * h - 2 - v) * w + (u < w ? u : 2 * w - 2 - u)];
}

template <typename T> __global__ void reverse_in_place(T* data, int n) {
    ITEM(i, n);
    T first = data[i];
    data[i] = data[2 * n - 1 - i], data[2 * n - 1 - i] = first;
}

__global__ void morton_codes(const float4* points, u64* codes, int n) {
    ITEM(i, n);
    float4 p = points[i];
    unsigned x = p.x * 2097151, y = p.y * 2097151, z = p.z * 2097151;
    u64 code = 0;
    for (int b = 0; b < 21; b++) code |= (u64)((x >> b & 1) | (y >> b & 1) << 1 | (z >> b & 1) << 2) << 3 * b;
    codes[i] = code;
}

__global__ void difference_chunks(const int* in, int* out, int n, int chunk) {
    ITEM(t, n);
    for (int i = t * chunk; i < (t + 1) * chunk; i++) {
        int delta = in[i + 1] - in[i];
        out[i] = delta << 1 ^ delta >> 31;
    }
}

__global__ void skin_vertices(const float4* rest, const uchar4* joints, const float4* weights, const float4* bones, float4* out, int n) {
    ITEM(i, n);
    float4 p = rest[i], w = weights[i];
    uchar4 j = joints[i];
    float sum[3] = {}, share[4] = {w.x, w.y, w.z, w.w};
    int bone[4] = {j.x, j.y, j.z, j.w};
    for (int k = 0; k < 4; k++)
        for (int r = 0; r < 3; r++) {
            float4 m = bones[3 * bone[k] + r];
            sum[r] += share[k] * (m.x * p.x + m.y * p.y + m.z * p.z + m.w);
        }
    out[i] = {sum[0], sum[1], sum[2], 1};
}
