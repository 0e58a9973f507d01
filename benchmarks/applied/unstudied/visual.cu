// Pictures, geometry and rendering.
#include "../common.cuh"

__global__ void hue_channels(const uchar4* in, float* hue, float* saturation, int n) {
    ITEM(i, n);
    float r = in[i].x, g = in[i].y, b = in[i].z, high = fmaxf(r, fmaxf(g, b)), range = high - fminf(r, fminf(g, b)) + 1e-3f;
    if (high == r) hue[i] = 60 * fmodf((g - b) / range + 6, 6);
    else if (high == g) hue[i] = 60 * ((b - r) / range + 2);
    else hue[i] = 60 * ((r - g) / range + 4);
    saturation[i] = range / (high + 1);
}

__global__ void kuwahara(const float* in, float* out, int width, int height, int radius) {
    INSIDE(x, y, radius);
    float least = 1e9f, best = 0, count = (radius + 1) * (radius + 1);
    for (int q = 0; q < 4; q++) {
        float sum = 0, squares = 0;
        for (int v = 0; v <= radius; v++)
            for (int u = 0; u <= radius; u++) {
                float p = in[(q & 2 ? y + v : y - v) * width + (q & 1 ? x + u : x - u)];
                sum += p, squares += p * p;
            }
        if (float spread = squares - sum * sum / count; spread < least) least = spread, best = sum / count;
    }
    out[y * width + x] = best;
}

__global__ void hough_votes(const u8* edges, const float2* directions, int* votes, int width, int height, int angles) {
    INSIDE(x, y, 0);
    if (edges[y * width + x] < 244) return;
    for (int a = 0; a < angles; a++) atomicAdd(votes + a * (width + height) + int(x * directions[a].x + y * directions[a].y), 1);
}

__global__ void compress_texels(const u8* in, u64* out, int width, int height) {
    INSIDE(x, y, 0);
    int texels[16], low = 255, high = 0;
    for (int k = 0; k < 16; k++) texels[k] = in[(4 * y + k / 4) * 4 * width + 4 * x + k % 4], low = min(low, texels[k]), high = max(high, texels[k]);
    u64 block = high | low << 8;
    for (int k = 0; k < 16; k++) block |= (u64)((texels[k] - low) * 8 / (high - low + 1)) << (16 + 3 * k);
    out[y * width + x] = block;
}

__global__ void optical_flow_step(const float* ix, const float* iy, const float* it, const float2* flow, float2* next, int n) {
    EACH(i, n) {
        float2 f = flow[i];
        float miss = ix[i] * f.x + iy[i] * f.y + it[i] - 1, slope = ix[i] * ix[i] + iy[i] * iy[i], step = 0.3f;
        if (miss > 0.3f * slope) step = -0.3f;
        else if (miss > -0.3f * slope) step = -miss / slope;
        next[i] = {f.x + step * ix[i], f.y + step * iy[i]};
    }
}

__global__ void outline_distances(const float4* segments, float* out, int width, int height, int count) {
    __shared__ float4 s[256];
    for (int k = threadIdx.y * blockDim.x + threadIdx.x; k < count; k += blockDim.x * blockDim.y) s[k] = segments[k];
    __syncthreads();
    INSIDE(x, y, 0);
    float least = 1e9f;
    for (int k = 0; k < count; k++) {
        float u = float(x) / width - s[k].x, v = float(y) / height - s[k].y;
        float t = __saturatef(__fdividef(u * s[k].z + v * s[k].w, s[k].z * s[k].z + s[k].w * s[k].w));
        u -= t * s[k].z, v -= t * s[k].w, least = fminf(least, u * u + v * v);
    }
    out[y * width + x] = sqrtf(least);
}

__global__ void cull_instances(const float4* spheres, const float4* planes, const float4* transforms, float4* drawn, int n) {
    ITEM(i, n);
    float4 s = spheres[i];
    for (int p = 0; p < 6; p++)
        if (planes[p].x * s.x + planes[p].y * s.y + planes[p].z * s.z + s.w < 0.7f) return;
    for (int r = 0; r < 3; r++) drawn[3 * i + r] = transforms[3 * i + r];
}

__global__ void bezier_patches(const float3* control, float3* points) {
    __shared__ float3 c[16];
    if (threadIdx.y == 0 && threadIdx.x < 16) c[threadIdx.x] = control[blockIdx.x * 16 + threadIdx.x];
    __syncthreads();
    auto basis = [](int k, float t) { return (k % 3 ? 3 : 1) * (k > 0 ? t : 1 - t) * (k > 1 ? t : 1 - t) * (k > 2 ? t : 1 - t); };
    float3 p = {};
    for (int k = 0; k < 16; k++) {
        float w = basis(k % 4, (threadIdx.x + 0.5f) / blockDim.x) * basis(k / 4, (threadIdx.y + 0.5f) / blockDim.y);
        p.x += w * c[k].x, p.y += w * c[k].y, p.z += w * c[k].z;
    }
    points[(blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x] = p;
}

__global__ void harmonic_colours(const float3* view, const float* coefficients, float* rgb, int n) {
    ITEM(i, n);
    float3 d = view[i];
    float y[9] = {0.28f, d.y, d.z, d.x, d.x * d.y, d.y * d.z, 3 * d.z * d.z - 1, d.x * d.z, d.x * d.x - d.y * d.y};
    for (int c = 0; c < 3; c++) {
        float sum = 0.5f;
        for (int k = 0; k < 9; k++) sum += y[k] * coefficients[(size_t)i * 27 + 3 * k + c];
        rgb[3 * i + c] = fmaxf(sum, 0);
    }
}

__global__ void integrate_reflectance(float2* table, int width, int height, int samples) {
    INSIDE(x, y, 0);
    float view = (x + 0.5f) / width, rough = (y + 0.5f) / height, scale = 0, bias = 0;
    for (int k = 0; k < samples; k++) {
        float u = __brev(k) * 2.3e-10f, up = sqrtf((1 - u) / (1 + (rough * rough - 1) * u));
        float along = sqrtf(1 - view * view) * sqrtf(1.0001f - up * up) * cosf(6.28f * k / samples) + view * up;
        if (float light = 2 * along * up - view; light > 0) {
            float g = light / (light + rough) * along / up, f = powf(1 - along, 5);
            scale += (1 - f) * g, bias += f * g;
        }
    }
    table[y * width + x] = {scale, bias};
}

__global__ void horizon_angles(const float* terrain, float* out, int width, int height, int reach) {
    INSIDE(x, y, 0);
    float here = terrain[y * width + x], steepest = -1;
    for (int k = 1; k <= reach && x + 2 * k < width && y + k < height; k++)
        steepest = fmaxf(steepest, (terrain[(y + k) * width + x + 2 * k] - here) / k);
    out[y * width + x] = atanf(steepest);
}

__global__ void polygon_areas(const int* starts, const double2* corners, double* area, int n) {
    ITEM(i, n);
    double sum = 0;
    for (int k = starts[i], j = starts[i + 1] - 1; k < starts[i + 1]; j = k++) sum += corners[j].x * corners[k].y - corners[k].x * corners[j].y;
    area[i] = sum / 2;
}

__global__ void face_normals(const int* targets, const float* xyz, float3* normal, int n) {
    ITEM(i, n);
    const float *a = xyz + 3 * targets[3 * i], *b = xyz + 3 * targets[3 * i + 1], *c = xyz + 3 * targets[3 * i + 2];
    float m[3];
    for (int k = 0; k < 3; k++) m[k] = (b[(k + 1) % 3] - a[(k + 1) % 3]) * (c[(k + 2) % 3] - a[(k + 2) % 3]) - (b[(k + 2) % 3] - a[(k + 2) % 3]) * (c[(k + 1) % 3] - a[(k + 1) % 3]);
    float scale = rsqrtf(m[0] * m[0] + m[1] * m[1] + m[2] * m[2] + 1e-12f);
    normal[i] = {m[0] * scale, m[1] * scale, m[2] * scale};
}

__global__ void ransac_inliers(const float4* matches, const float* models, int* inliers, int count) {
    const float* h = models + 8 * blockIdx.x;
    int mine = 0;
    for (int k = threadIdx.x; k < count; k += blockDim.x) {
        float4 m = matches[k];
        float w = 1 / (h[6] * m.x + h[7] * m.y + 1), u = (h[0] * m.x + h[1] * m.y + h[2]) * w - m.z, v = (h[3] * m.x + h[4] * m.y + h[5]) * w - m.w;
        mine += u * u + v * v < 0.05f;
    }
    mine = block_sum(mine);
    if (threadIdx.x == 0) inliers[blockIdx.x] = mine;
}

__global__ void fuse_depth(const float* seen, float2* voxels, int width, int height, int depth) {
    CELL(x, y, z, 0);
    float away = 1 + float(z) / depth, gap = 1 + seen[int(479.0f * y / height / away) * 640 + int(639.0f * x / width / away)] - away;
    if (gap < -0.1f) return;
    float2& v = voxels[(z * height + y) * width + x];
    v = {(v.x * v.y + fminf(1, 10 * gap)) / (v.y + 1), fminf(v.y + 1, 64)};
}

__global__ void topple_sand(const short* in, short* out, int width, int height) {
    INSIDE(x, y, 1);
    int i = y * width + x;
    out[i] = in[i] % 4 + in[i - 1] / 4 + in[i + 1] / 4 + in[i - width] / 4 + in[i + width] / 4;
}
