// Stencils on regular grids.
#include "common.cuh"

__global__ void life_naive(const u8* in, u8* out, int width, int height) {
    INSIDE(x, y, 0);
    int alive = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (dx || dy) alive += in[(y + dy + height) % height * width + (x + dx + width) % width] & 1;
    out[y * width + x] = alive == 3 || (alive == 2 && in[y * width + x] & 1);
}

__global__ void life_shared(const int* in, int* out, int width, int height, int steps) {
    __shared__ int tile[2][18][18];
    for (int k = threadIdx.y * 16 + threadIdx.x; k < 324; k += 256) {
        int x = clampi(blockIdx.x * 16 + k % 18 - 1, 0, width - 1), y = clampi(blockIdx.y * 16 + k / 18 - 1, 0, height - 1);
        tile[0][k / 18][k % 18] = tile[1][k / 18][k % 18] = in[y * width + x] & 1;
    }
    int u = threadIdx.x + 1, v = threadIdx.y + 1;
    for (int s = 0; s < steps; s++) {
        __syncthreads();
        auto t = tile[s & 1];
        int alive = t[v - 1][u - 1] + t[v - 1][u] + t[v - 1][u + 1] + t[v][u - 1] + t[v][u + 1] + t[v + 1][u - 1] + t[v + 1][u] + t[v + 1][u + 1];
        tile[~s & 1][v][u] = (alive | t[v][u]) == 3;
    }
    INSIDE(x, y, 0);
    out[y * width + x] = tile[steps & 1][v][u];
}

template <typename T> __global__ void phase_field(const T* phi, const T* heat, T* next, T* released, int width, int height) {
    INSIDE(x, y, 1);
    int i = y * width + x;
    T p = phi[i], gx = phi[i + 1] - phi[i - 1], gy = phi[i + width] - phi[i - width];
    T cross = phi[i + width + 1] + phi[i - width - 1] - phi[i + width - 1] - phi[i - width + 1];
    T angle = 6 * atan2(gy, gx), e = 1 + T(0.02) * cos(angle);
    T change = e * sin(angle) * cross + p * (1 - p) * (p - T(0.5) + T(0.29) * atan(10 * (1 - heat[i])));
    next[i] = p + change / 3, released[i] = heat[i] + T(1.6) * change;
}

template <typename T> __global__ void weno5(const T* __restrict__ u, T* __restrict__ face, int n) {
    ITEM(i, n);
    T a = u[i], b = u[i + 1], c = u[i + 2], d = u[i + 3], e = u[i + 4];
    auto weight = [](T ideal, T p, T q) { T s = T(1e-6) + T(13. / 12) * p * p + q * q / 4; return ideal / (s * s); };
    T w0 = weight(0.1, a - 2 * b + c, a - 4 * b + 3 * c), w1 = weight(0.6, b - 2 * c + d, b - d), w2 = weight(0.3, c - 2 * d + e, 3 * c - 4 * d + e);
    face[i] = (w0 * (2 * a - 7 * b + 11 * c) + w1 * (5 * c - b + 2 * d) + w2 * (2 * c + 5 * d - e)) / (6 * (w0 + w1 + w2));
}

template <typename T> __global__ void eddy_viscosity(const T* u, const T* v, const T* w, T* nu, int width, int height, int depth) {
    CELL(x, y, z, 1);
    int step[3] = {1, width, width * height}, i = z * step[2] + y * width + x;
    const T* field[3] = {u, v, w};
    T g[3][3], sum = 0;
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++) g[a][b] = field[a][i + step[b]] - field[a][i - step[b]];
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++) sum += (g[a][b] + g[b][a]) * (g[a][b] + g[b][a]);
    nu[i] = T(0.01) * sqrt(sum);
}

__global__ void multigrid_restrict(const double* fine, double* coarse, int width, int height, int depth) {
    CELL(x, y, z, 1);
    double sum = 0;
    for (int k = -1; k <= 1; k++)
        for (int j = -1; j <= 1; j++)
            for (int i = -1; i <= 1; i++)
                sum += fine[((size_t)(2 * z + k) * 2 * height + 2 * y + j) * 2 * width + 2 * x + i] / (8 << (abs(i) + abs(j) + abs(k)));
    coarse[(z * height + y) * width + x] = sum;
}

__global__ void multigrid_prolong(const float* coarse, float* fine, int width, int height) {
    INSIDE(x, y, 0);
    int pitch = width / 2 + 1, c = y / 2 * pitch + x / 2;
    float value;
    if (x % 2 == 0 && y % 2 == 0) value = coarse[c];
    else if (y % 2 == 0) value = (coarse[c] + coarse[c + 1]) / 2;
    else if (x % 2 == 0) value = (coarse[c] + coarse[c + pitch]) / 2;
    else value = (coarse[c] + coarse[c + 1] + coarse[c + pitch] + coarse[c + pitch + 1]) / 4;
    fine[y * width + x] += value;
}

template <typename T> __global__ void limited_diffusion(const T* in, const T* coefficient, T* out, int width, int height, int depth) {
    INSIDE(x, y, 2);
    auto curve = [&](int i) { return 4 * in[i] - in[i - 1] - in[i + 1] - in[i - width] - in[i + width]; };
    auto flux = [&](int i, int j) { T f = curve(j) - curve(i); return f * (in[j] - in[i]) > 0 ? 0 : f; };
    for (int z = 0; z < depth; z++) {
        int i = (z * height + y) * width + x;
        out[i] = in[i] - coefficient[i] * (flux(i, i + 1) - flux(i - 1, i) + flux(i, i + width) - flux(i - width, i));
    }
}

__global__ void eikonal_update(const float* arrival, const float* speed, float* next, int width, int height) {
    INSIDE(x, y, 1);
    int i = y * width + x;
    float a = fminf(arrival[i - 1], arrival[i + 1]), b = fminf(arrival[i - width], arrival[i + width]), h = 0.1f / speed[i];
    float t = fabsf(a - b) >= h ? fminf(a, b) + h : (a + b + sqrtf(2 * h * h - (a - b) * (a - b))) / 2;
    if (t < arrival[i]) next[i] = t;
}

__global__ void drainage(const float* elevation, u8* direction, int width, int height) {
    INSIDE(x, y, 1);
    const int dx[8] = {1, 1, 0, -1, -1, -1, 0, 1}, dy[8] = {0, 1, 1, 1, 0, -1, -1, -1};
    float steepest = 0;
    int best = 0;
    for (int k = 0; k < 8; k++) {
        float slope = (elevation[y * width + x] - elevation[(y + dy[k]) * width + x + dx[k]]) / (k % 2 ? 1.414f : 1);
        if (slope > steepest) steepest = slope, best = 1 << k;
    }
    direction[y * width + x] = best;
}

// Indexed column by column, as in code that came from Fortran.
__global__ void upwind_columns(const double* q, const double* wind, double* next, int width, int height) {
    INSIDE(x, y, 1);
    int i = x * height + y;
    double c = wind[i] - 0.5;
    next[i] = q[i] - c * (c > 0 ? q[i] - q[i - height] : q[i + height] - q[i]);
}

__global__ void radiation_columns(const float* absorption, const float* emission, float* down, float* heating, int width, int height, int depth) {
    INSIDE(x, y, 0);
    int plane = width * height, i = y * width + x;
    float flux = 1;
    for (int z = 0; z < depth; z++, i += plane) down[i] = flux = flux * expf(-absorption[i]) + emission[i];
    for (int z = 0; z < depth; z++) {
        i -= plane;
        flux = flux * expf(-absorption[i]) + emission[i];
        heating[i] = absorption[i] * (flux + down[i]);
    }
}

__global__ void classify_cubes(const float* field, const u8* vertex_counts, int* vertices, int width, int height, int depth) {
    CELL(x, y, z, 1);
    int corners = 0;
    for (int c = 0; c < 8; c++) corners |= (field[((z + c / 4) * height + y + c / 2 % 2) * width + x + c % 2] < 0.2f) << c;
    vertices[(z * height + y) * width + x] = __ldg(vertex_counts + corners);
}

__global__ void jump_flood(const int* nearest, int* next, int width, int height, int step) {
    INSIDE(x, y, 0);
    int best = -1, least = 1 << 30;
    for (int v = y - step; v <= y + step; v += step)
        for (int u = x - step; u <= x + step; u += step) {
            if (u < 0 || v < 0 || u >= width || v >= height) continue;
            int seed = nearest[v * width + u], dx = (seed & 15) * 64 - x, dy = (seed >> 4) * 64 - y;
            if (dx * dx + dy * dy < least) least = dx * dx + dy * dy, best = seed;
        }
    next[y * width + x] = best;
}

__global__ void cloth_springs(const float4* position, float4* force, int width, int height) {
    INSIDE(x, y, 2);
    float4 p = position[y * width + x], f = {0, -9.8f, 0, 0};
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) {
            if (abs(dx) + abs(dy) > 2 || !(dx || dy)) continue;
            float4 q = position[(y + dy) * width + x + dx];
            float pull = 1 - 0.1f * rnorm3df(q.x - p.x, q.y - p.y, q.z - p.z);
            f.x += pull * (q.x - p.x), f.y += pull * (q.y - p.y), f.z += pull * (q.z - p.z);
        }
    force[y * width + x] = f;
}
