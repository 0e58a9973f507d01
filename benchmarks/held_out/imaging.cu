// Images, video and signals.

__global__ void bilateral_filter(int width, int height, const float* in, float* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float centre = in[y * width + x], sum = 0.0f, total = 0.0f;
    for (int dy = -4; dy <= 4; dy++)
        for (int dx = -4; dx <= 4; dx++) {
            float value = in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
            float weight = expf(-(dx * dx + dy * dy) / 18.0f - 50.0f * (value - centre) * (value - centre));
            sum += weight * value, total += weight;
        }
    out[y * width + x] = sum / total;
}

__global__ void median_3x3(int width, int height, const unsigned char* in, unsigned char* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    int window[9];
    for (int i = 0; i < 9; i++) window[i] = in[(y + i / 3 - 1) * width + x + i % 3 - 1];
    for (int i = 0; i < 5; i++)
        for (int j = i + 1; j < 9; j++) {
            int low = min(window[i], window[j]);
            window[j] = max(window[i], window[j]), window[i] = low;
        }
    out[y * width + x] = window[4];
}

__global__ void rotate_bilinear(int side, float c, float s, const uchar4* in, uchar4* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float half = 0.5f * side, u = c * (x - half) - s * (y - half) + half, v = s * (x - half) + c * (y - half) + half;
    float3 sum = {0.0f, 0.0f, 0.0f};
    if (u >= 0 && v >= 0 && u < side - 1 && v < side - 1)
        for (int corner = 0; corner < 4; corner++) {
            int px = (int)u + corner % 2, py = (int)v + corner / 2;
            float weight = (1 - fabsf(u - px)) * (1 - fabsf(v - py));
            uchar4 pixel = in[py * side + px];
            sum.x += weight * pixel.x, sum.y += weight * pixel.y, sum.z += weight * pixel.z;
        }
    out[y * side + x] = make_uchar4(sum.x, sum.y, sum.z, 255);
}

__constant__ float cosines[64];
__global__ void dct_8x8(int width, const float* in, float* out) {
    __shared__ float pixels[8][32], rows[8][32];
    int x = threadIdx.x, y = threadIdx.y, at = (blockIdx.y * 8 + y) * width + blockIdx.x * 32 + x;
    pixels[y][x] = in[at];
    __syncthreads();
    float sum = 0.0f;
    for (int k = 0; k < 8; k++) sum += cosines[x % 8 * 8 + k] * pixels[y][x / 8 * 8 + k];
    rows[y][x] = sum;
    __syncthreads();
    sum = 0.0f;
    for (int k = 0; k < 8; k++) sum += cosines[y * 8 + k] * rows[k][x];
    out[at] = sum;
}

// A block finds where its 16 × 16 patch moved to, and each thread tries one shift.
__global__ void match_blocks(int width, const unsigned char* now, const unsigned char* before, int* moves) {
    __shared__ unsigned char patch[16][16], around[32][32];
    __shared__ int best;
    int x = threadIdx.x, y = threadIdx.y, corner = blockIdx.y * 16 * width + blockIdx.x * 16;
    patch[y][x] = now[corner + y * width + x];
    for (int i = 0; i < 4; i++)
        around[y + i / 2 * 16][x + i % 2 * 16] = before[corner + (y + i / 2 * 16) * width + x + i % 2 * 16];
    if (x == 0 && y == 0) best = 1 << 30;
    __syncthreads();
    int distance = 0;
    for (int v = 0; v < 16; v++)
        for (int u = 0; u < 16; u++) distance += abs(patch[v][u] - around[y + v][x + u]);
    atomicMin(&best, distance << 8 | y << 4 | x);
    __syncthreads();
    if (x == 0 && y == 0) moves[blockIdx.y * gridDim.x + blockIdx.x] = best & 255;
}

__global__ void back_project(int side, int angles, int bins, const float* sinogram, float* image) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0.0f;
    for (int a = 0; a < angles; a++) {
        float angle = 3.14159f * a / angles;
        float t = (x - side / 2) * __cosf(angle) + (y - side / 2) * __sinf(angle) + bins / 2, part = t - (int)t;
        sum += (1 - part) * sinogram[a * bins + (int)t] + part * sinogram[a * bins + (int)t + 1];
    }
    image[y * side + x] = sum;
}

__global__ void march_volume(int side, const unsigned char* volume, float* image) {
    int px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y;
    float x = 32.0f + 160.0f * px / side, y = 32.0f + 160.0f * py / side, light = 0.0f, clear = 1.0f;
    for (int z = 0; z < 256 && clear > 0.02f; z++, x += 0.2f, y += 0.1f) {
        float density = volume[(z * 256 + (int)y) * 256 + (int)x] / 255.0f;
        if (density > 0.6f) light += clear * density * 0.1f, clear *= 1.0f - 0.1f * density;
    }
    image[py * side + px] = light;
}

__global__ void fir_decimate(int n, int taps, const float2* in, const float* weights, float2* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float2 sum = {0.0f, 0.0f};
    for (int t = 0; t < taps; t++) {
        float2 sample = in[4 * i + t];
        sum.x += weights[t] * sample.x, sum.y += weights[t] * sample.y;
    }
    out[i] = sum;
}

__global__ void channels_last(int n, int channels, int pixels, const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int channel = i % channels, pixel = i / channels % pixels, image = i / channels / pixels;
    out[i] = in[(image * channels + channel) * pixels + pixel];
}
