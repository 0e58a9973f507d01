// Image processing and graphics.
#include "common.cuh"

__global__ void erode_naive(const u8* in, u8* out, int width, int height, int radius) {
    INSIDE(x, y, 0);
    int least = 255;
    for (int v = max(y - radius, 0); v <= min(y + radius, height - 1); v++)
        for (int u = max(x - radius, 0); u <= min(x + radius, width - 1); u++) least = min(least, in[v * width + u]);
    out[y * width + x] = least;
}

template <int R> __global__ void erode_shared(const u8* in, u8* out, int width, int height) {
    __shared__ u8 tile[16 + 2 * R][16 + 2 * R], rows[16 + 2 * R][16];
    for (int v = threadIdx.y; v < 16 + 2 * R; v += 16)
        for (int u = threadIdx.x; u < 16 + 2 * R; u += 16)
            tile[v][u] = in[clampi(blockIdx.y * 16 + v - R, 0, height - 1) * width + clampi(blockIdx.x * 16 + u - R, 0, width - 1)];
    __syncthreads();
    for (int v = threadIdx.y; v < 16 + 2 * R; v += 16) {
        int least = 255;
        for (int k = 0; k <= 2 * R; k++) least = min(least, tile[v][threadIdx.x + k]);
        rows[v][threadIdx.x] = least;
    }
    __syncthreads();
    INSIDE(x, y, 0);
    int least = 255;
    for (int k = 0; k <= 2 * R; k++) least = min(least, rows[threadIdx.y + k][threadIdx.x]);
    out[y * width + x] = least;
}

__global__ void demosaic(const unsigned short* raw, uchar3* rgb, int width, int height) {
    INSIDE(x, y, 1);
    const unsigned short* p = raw + y * width + x;
    uchar3 c;
    if ((x ^ y) & 1) c = make_uchar3((p[-1] + p[1]) / 2, p[0], (p[-width] + p[width]) / 2);
    else c = make_uchar3(p[0], (p[-1] + p[1] + p[-width] + p[width]) / 4, (p[-width - 1] + p[-width + 1] + p[width - 1] + p[width + 1]) / 4);
    rgb[y * width + x] = y & 1 ? make_uchar3(c.z, c.y, c.x) : c;
}

__global__ void yuv_to_rgba(const u8* luma, const uchar2* chroma, uchar4* out, int width, int height) {
    INSIDE(x, y, 0);
    uchar2 c = chroma[y / 2 * (width / 2) + x / 2];
    float l = 1.164f * (luma[y * width + x] - 16), u = c.x - 128, v = c.y - 128;
    out[y * width + x] = make_uchar4(clampi(l + 1.596f * v, 0, 255), clampi(l - 0.392f * u - 0.813f * v, 0, 255), clampi(l + 2.017f * u, 0, 255), 255);
}

__global__ void composite_layers(const uchar4* layers, uchar4* out, int n, int count) {
    ITEM(i, n);
    int r = 0, g = 0, b = 0;
    for (int k = 0; k < count; k++) {
        uchar4 p = layers[(size_t)k * n + i];
        r += (p.x - r) * p.w / 255, g += (p.y - g) * p.w / 255, b += (p.z - b) * p.w / 255;
    }
    out[i] = make_uchar4(r, g, b, 255);
}

__global__ void tone_map(const float* hdr, u8* out, int width, int height) {
    INSIDE(x, y, 0);
    for (int c = 0; c < 3; c++) {
        float v = 4 * hdr[3 * (y * width + x) + c];
        out[3 * (y * width + x) + c] = 255 * powf(v * (2.51f * v + 0.03f) / (v * (2.43f * v + 0.59f) + 0.14f) / 1.04f, 1 / 2.2f);
    }
}

__global__ void corner_test(const u8* __restrict__ in, int* score, int width, int height) {
    INSIDE(x, y, 3);
    const int dx[16] = {0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1};
    int i = y * width + x, bar = in[i] + 40;
    if ((in[i - 3] > bar) + (in[i + 3] > bar) + (in[i - 3 * width] > bar) + (in[i + 3 * width] > bar) < 3) return;
    unsigned ring = 0;
    for (int k = 0; k < 16; k++) ring |= (in[i + dx[(k + 4) % 16] * width + dx[k]] > bar) * 0x10001u << k;
    for (int k = 0; k < 8; k++) ring &= ring >> 1;
    score[i] = __popc(ring);
}

__global__ void haar_level(const float2* in, float* out, int width, int height) {
    INSIDE(x, y, 0);
    float2 a = in[2 * y * width + x], b = in[(2 * y + 1) * width + x];
    float *top = out + y * 2 * width + x, *bottom = top + 2 * width * height;
    top[0] = a.x + a.y + b.x + b.y, top[width] = a.x - a.y + b.x - b.y;
    bottom[0] = a.x + a.y - b.x - b.y, bottom[width] = a.x - a.y - b.x + b.y;
}

__global__ void grade_colours(const uchar4* in, const float4* cube, float4* out, int n, int side) {
    ITEM(i, n);
    uchar4 p = in[i];
    int at = (p.z * (side - 1) / 256 * side + p.y * (side - 1) / 256) * side + p.x * (side - 1) / 256;
    float4 low = cube[at], high = cube[at + side * side + side + 1];
    float t = p.w / 255.0f;
    out[i] = {low.x + t * (high.x - low.x), low.y + t * (high.y - low.y), low.z + t * (high.z - low.z), 1};
}

__global__ void fractal_noise(float* out, int width, int height, int octaves) {
    INSIDE(x, y, 0);
    float sum = 0, scale = 0.004f, gain = 1;
    for (int o = 0; o < octaves; o++, scale *= 2, gain /= 2) {
        float u = x * scale, v = y * scale;
        int i = floorf(u), j = floorf(v);
        u -= i, v -= j;
        for (int c = 0; c < 4; c++) {
            float angle = mix((i + c % 2) * 7919 + j + c / 2) * 1.46e-9f, du = u - c % 2, dv = v - c / 2;
            sum += gain * (1 - fabsf(du)) * (1 - fabsf(dv)) * (du * __cosf(angle) + dv * __sinf(angle));
        }
    }
    out[y * width + x] = sum;
}

__global__ void shade_lights(const float4* position, const float4* normal, const float4* lights, float* out, int n, int count) {
    ITEM(i, n);
    float4 p = position[i], m = normal[i];
    float sum = 0;
    for (int k = 0; k < count; k++) {
        float x = lights[k].x - p.x, y = lights[k].y - p.y, z = lights[k].z - p.z, d2 = x * x + y * y + z * z;
        if (d2 > 0.3f * lights[k].w) continue;
        float facing = fmaxf(0, (x * m.x + y * m.y + z * m.z) * rsqrtf(d2));
        sum += (facing + __powf(facing, 20)) / (1 + d2);
    }
    out[i] = sum;
}

__global__ void rasterise_boxes(const float4* boxes, unsigned* z_buffer, int n, int size) {
    ITEM(i, n);
    float4 b = boxes[i];
    int x0 = b.x * 1900, y0 = b.y * 1060, w = 1 + b.z * size, h = 1 + b.w * size;
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++)
            if (x * h + y * w <= w * h) atomicMin(&z_buffer[(y0 + y) * 1920 + x0 + x], mix(i) + x);
}

__global__ void structural_similarity(const float* a, const float* b, float* out, int width, int height, int window) {
    INSIDE(x, y, 0);
    float sa = 0, sb = 0, aa = 0, bb = 0, ab = 0, m = window * window;
    for (int v = 0; v < window; v++)
        for (int u = 0; u < window; u++) {
            int i = (y * window + v) * width * window + x * window + u;
            sa += a[i], sb += b[i], aa += a[i] * a[i], bb += b[i] * b[i], ab += a[i] * b[i];
        }
    sa /= m, sb /= m;
    out[y * width + x] = 4 * sa * sb * (ab / m - sa * sb) / ((sa * sa + sb * sb) * ((aa + bb) / m - sa * sa - sb * sb));
}

__global__ void seam_costs(const float* energy, float* cost, int rows) {
    extern __shared__ float above[];
    int x = threadIdx.x, w = blockDim.x;
    float mine = 0;
    for (int y = 0; y < rows; y++) {
        above[x] = mine;
        __syncthreads();
        mine = energy[((size_t)blockIdx.x * rows + y) * w + x] + fminf(mine, fminf(above[max(x - 1, 0)], above[min(x + 1, w - 1)]));
        __syncthreads();
    }
    cost[blockIdx.x * w + x] = mine;
}
