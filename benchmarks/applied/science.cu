// Physics, chemistry, statistics and finance, much of it in double precision.
#include "common.cuh"

template <typename T> __global__ void euler_fluxes(const T* state, T* flux, int n) {
    ITEM(i, n);
    T u[2][3], f[2][3], speed[2][2];
    for (int s = 0; s < 2; s++) {
        T density = 1 + state[i + s], v = state[n + i + s] - T(0.5), p = state[2 * n + i + s], sound = sqrt(T(1.4) * p / density);
        u[s][0] = density, u[s][1] = density * v, u[s][2] = p / T(0.4) + density * v * v / 2;
        f[s][0] = u[s][1], f[s][1] = u[s][1] * v + p, f[s][2] = v * (u[s][2] + p);
        speed[s][0] = v - sound, speed[s][1] = v + sound;
    }
    T l = min(speed[0][0], speed[1][0]), r = max(speed[0][1], speed[1][1]);
    for (int k = 0; k < 3; k++)
        flux[k * n + i] = l > 0 ? f[0][k] : r < 0 ? f[1][k] : (r * f[0][k] - l * f[1][k] + l * r * (u[1][k] - u[0][k])) / (r - l);
}

template <int SPECIES> __global__ void reaction_rates(const double* heat, const double* amounts, const double* __restrict__ constants, double* rates, int n) {
    ITEM(i, n);
    double t = 300 + 2000 * heat[i], log_t = log(t), c[SPECIES], made[SPECIES] = {};
    for (int s = 0; s < SPECIES; s++) c[s] = amounts[s * n + i];
#pragma unroll
    for (int r = 0; r < 2 * SPECIES; r++) {
        int a = r % SPECIES, b = (3 * r + 1) % SPECIES;
        double rate = exp(constants[2 * r] * log_t - 5000 * constants[2 * r + 1] / t) * c[a] * c[b];
        made[a] -= rate, made[b] -= rate, made[(7 * r + 2) % SPECIES] += 2 * rate;
    }
    for (int s = 0; s < SPECIES; s++) rates[s * n + i] = made[s];
}

template <typename T> __global__ void ion_channels(const T* voltage, const T* gates, T* next, T* current, int n) {
    ITEM(i, n);
    T v = 100 * voltage[i] - 80, open[3];
    T on[3] = {(v + 40) / 10 / (1 - exp(-(v + 40) / 10)), T(0.07) * exp(-(v + 65) / 20), (v + 55) / 100 / (1 - exp(-(v + 55) / 10))};
    T off[3] = {4 * exp(-(v + 65) / 18), 1 / (1 + exp(-(v + 35) / 10)), exp(-(v + 65) / 80) / 8};
    for (int g = 0; g < 3; g++) next[3 * i + g] = open[g] = gates[3 * i + g] + T(0.01) * (on[g] - (on[g] + off[g]) * gates[3 * i + g]);
    current[i] = 120 * open[0] * open[0] * open[0] * open[1] * (v - 50) + 36 * pow(open[2], T(4)) * (v + 77);
}

__global__ void legendre_series(const double* x, const double* coefficients, double* out, int n, int degree) {
    ITEM(i, n);
    double before = 1, p = x[i], sum = 0;
    for (int l = 2; l <= degree; l++) {
        double next = ((2 * l - 1) * x[i] * p - (l - 1) * before) / l;
        before = p, p = next, sum += coefficients[l] * p;
    }
    out[i] = sum;
}

struct __align__(16) Shell { double x, y, z, w; };

__global__ void gaussian_integrals(const Shell* shells, double* out, int width, int height) {
    INSIDE(x, y, 0);
    if (x > y) return;
    Shell a = shells[x], b = shells[y];
    double r2 = (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z), t = sqrt(a.w * b.w / (a.w + b.w) * r2);
    out[y * width + x] = out[x * width + y] = 34.99 / (a.w * b.w * sqrt(a.w + b.w)) * (t < 1e-6 ? 1 : 0.886 * erf(t) / t);
}

struct Particle { double x[3], v[3], charge, mass; };

__global__ void boris_push(Particle* particles, int n) {
    ITEM(i, n);
    Particle& p = particles[i];
    double t[3] = {0.01 * p.charge / p.mass, 0.02, 0.01}, s = 2 / (1 + t[0] * t[0] + 5e-4), w[3];
    for (int a = 0; a < 3; a++) w[a] = p.v[a] + p.v[(a + 1) % 3] * t[(a + 2) % 3] - p.v[(a + 2) % 3] * t[(a + 1) % 3];
    for (int a = 0; a < 3; a++) p.x[a] += 1e-3 * (p.v[a] += s * (w[(a + 1) % 3] * t[(a + 2) % 3] - w[(a + 2) % 3] * t[(a + 1) % 3]));
}

__global__ void photon_packets(float* absorbed, int n, float albedo) {
    ITEM(i, n);
    unsigned state = mix(i);
    float z = 0, direction = 1;
    while (true) {
        z -= direction * logf(uniform(state));
        if (z < 0) return;
        if (uniform(state) > albedo) break;
        direction = cospif(uniform(state));
    }
    atomicAdd(absorbed + min(int(z * 200), 4095), 1.0f);
}

__global__ void cross_sections(const double* table, double* out, int n, int points, int nuclides) {
    ITEM(i, n);
    double sum[3] = {}, f = (i % 97) / 97.0;
    for (int k = 0; k < nuclides; k++) {
        const double* low = table + ((size_t)k * points + mix(i * 64 + k) % (points - 1)) * 3;
        for (int c = 0; c < 3; c++) sum[c] += low[c] + f * (low[c + 3] - low[c]);
    }
    out[i] = sum[0] / (sum[1] + sum[2]);
}

__global__ void gamma_variates(const float* shape, float* out, int n) {
    ITEM(i, n);
    unsigned state = mix(i);
    float d = 0.67f + shape[i], v, z;
    do {
        z = sqrtf(-2 * logf(uniform(state))) * cosf(6.2832f * uniform(state));
        v = 1 + z * rsqrtf(9 * d), v = v * v * v;
    } while (v <= 0 || logf(uniform(state)) > z * z / 2 + d - d * v + d * logf(v));
    out[i] = d * v;
}

__global__ void bond_yields(const double* price, const int* coupons, double* yield, int n) {
    ITEM(i, n);
    double y = 0.05, step;
    do {
        double value = -(0.8 + 0.4 * price[i]), slope = 0, discount = 1;
        int count = 4 + coupons[i] / 8;
        for (int k = 1; k <= count; k++) {
            discount /= 1 + y;
            double cash = k == count ? 1.04 : 0.04;
            value += cash * discount, slope -= k * cash * discount / (1 + y);
        }
        y -= step = value / slope;
    } while (fabs(step) > 1e-9);
    yield[i] = y;
}

__global__ void count_likelihood(const int* counts, const float* mean, float* out, int n) {
    EACH(i, n) out[i] = lgammaf(counts[i] + 2.5f) - lgammaf(counts[i] + 1.0f) + counts[i] * logf(mean[i] / (mean[i] + 2.5f));
}

__global__ void kalman_tracks(const float2* seen, float4* out, int n, int steps) {
    ITEM(i, n);
    float x = 0, v = 0, p00 = 1, p01 = 0, p11 = 1;
    for (int t = 0; t < steps; t++) {
        float2 z = seen[(size_t)i * steps + t];
        x += v, p00 += 2 * p01 + p11, p01 += p11, p11 += 0.01f;
        float k0 = p00 / (p00 + z.y), k1 = p01 / (p00 + z.y), miss = z.x - x;
        x += k0 * miss, v += k1 * miss, p11 -= k1 * p01, p01 *= 1 - k0, p00 *= 1 - k0;
    }
    out[i] = {x, v, p00, p11};
}

__global__ void logistic_exponents(float* out, int width, int height, int steps) {
    INSIDE(x, y, 0);
    float p = 0.5f, sum = 0, rates[2] = {2.5f + 1.4f * x / width, 2.5f + 1.4f * y / height};
    for (int s = 0; s < steps; s++) {
        float r = s % 3 ? rates[0] : rates[1];
        p = r * p * (1 - p), sum += __log2f(fabsf(r - 2 * r * p));
    }
    out[y * width + x] = sum / steps;
}

__global__ void swarm_step(const float* position, const float* best, float* velocity, float* fitness, int n, int dimensions) {
    ITEM(i, n);
    unsigned state = mix(i);
    float sum = 0;
    for (int d = 0, e = i * dimensions; d < dimensions; d++, e++) {
        float x = position[e] + (velocity[e] = 0.7f * velocity[e] + uniform(state) * (best[d] - position[e]));
        sum += x * x - 10 * cosf(6.2832f * x);
    }
    fitness[i] = sum;
}
