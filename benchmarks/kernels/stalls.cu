// More kernels that wait or diverge, each for one plain reason.

__global__ void running_sum_one_thread(int n, const float* in, float* out) {
    for (int i = 0; i < n; i++) out[i] += in[i];
}

__global__ void row_prefix_sums(int cols, const float* in, float* out) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0.0f;
    for (int col = 0; col < cols; col++) out[row * cols + col] = sum += in[row * cols + col];
}

__global__ void column_means(int rows, int cols, const float* in, float* means) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0.0f;
    for (int row = 0; row < rows; row++) sum += in[row * cols + col];
    means[col] = sum / rows;
}

__global__ void moving_average(int steps, int series, const float* __restrict__ in, float* __restrict__ out) {
    int s = blockIdx.x * blockDim.x + threadIdx.x;
    float mean = 0.0f;
    for (int t = 0; t < steps; t++) out[t * series + s] = mean += 0.1f * (in[t * series + s] - mean);
}

__global__ void one_block_norm(int n, const float* in, float* out) {
    __shared__ float parts[1024];
    float sum = 0.0f;
    for (int i = threadIdx.x; i < n; i += blockDim.x) sum += in[i] * in[i];
    parts[threadIdx.x] = sum;
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) *out = sqrtf(parts[0]);
}

__global__ void pendulum_steps(int steps, const float* start, float* end) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float angle = start[i], speed = 0.0f;
    for (int step = 0; step < steps; step++) speed -= 0.01f * sinf(angle), angle += 0.01f * speed;
    end[i] = angle;
}

__global__ void xorshift_rounds(int rounds, unsigned* out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, state = i + 1, sum = 0;
    for (int round = 0; round < rounds; round++) {
        state ^= state << 13, state ^= state >> 17, state ^= state << 5;
        sum += state >> 8;
    }
    out[i] = sum;
}

__global__ void feistel_rounds(int rounds, unsigned key, uint2* blocks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    uint2 v = blocks[i];
    for (int round = 0; round < rounds; round++) {
        v.x = ((v.x >> 8 | v.x << 24) + v.y) ^ (key + round);
        v.y = (v.y << 3 | v.y >> 29) ^ v.x;
    }
    blocks[i] = v;
}

__global__ void run_automaton(int length, const unsigned char* text, const unsigned char* moves, int* matches) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x, state = 0, found = 0;
    for (int t = 0; t < length; t++) state = moves[state * 256 + text[t * count + i]], found += state == 7;
    matches[i] = found;
}

__global__ void viterbi_steps(int steps, const float* moves, const float* seen, float* scores) {
    __shared__ float score[2][64];
    int state = threadIdx.x;
    score[0][state] = 0.0f;
    __syncthreads();
    for (int t = 0; t < steps; t++) {
        float best = -1e30f;
        for (int from = 0; from < 64; from++) best = fmaxf(best, score[t & 1][from] + moves[from * 64 + state]);
        score[~t & 1][state] = best + seen[(blockIdx.x * steps + t) * 64 + state];
        __syncthreads();
    }
    scores[blockIdx.x * 64 + state] = score[steps & 1][state];
}

__global__ void trial_division(int first, int* is_prime) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, number = first + 2 * i, divisor = 3;
    while (divisor * divisor <= number && number % divisor) divisor += 2;
    is_prime[i] = divisor * divisor > number;
}

__global__ void shade_materials(const int* kinds, const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i];
    for (int bounce = 0; bounce < 8; bounce++) switch ((kinds[i] + bounce) % 4) {
            case 0: x = powf(x, 0.8f); break;
            case 1: x = 0.5f + 0.5f * cosf(9.0f * x); break;
            case 2: x = sqrtf(x) / (1.0f + x); break;
            default: x = logf(1.5f + x);
        }
    out[i] = x;
}

__global__ void random_walk_exit(float wall, int* lengths) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, state = i * 2654435761u + 1;
    float place = 0.0f;
    int steps = 0;
    for (; fabsf(place) < wall && steps < 4000; steps++) {
        state = state * 1664525u + 1013904223u;
        place += (state >> 8) * 0x1p-23f - 1.0f;
    }
    lengths[i] = steps;
}

__global__ void keep_sixteen_least(int n, const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x;
    float least[16];
    for (int k = 0; k < 16; k++) least[k] = 2.0f;
    for (int j = 0; j < n; j++) {
        float value = in[j * count + i];
        if (value >= least[15]) continue;
        int k = 15;
        for (; k > 0 && least[k - 1] > value; k--) least[k] = least[k - 1];
        least[k] = value;
    }
    for (int k = 0; k < 16; k++) out[k * count + i] = least[k];
}

__global__ void newton_fractal(int side, int* rounds) {
    int px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y, round = 0;
    float x = 4.0f * px / side - 1.999f, y = 4.0f * py / side - 1.999f;
    for (float moved = 1.0f; moved > 1e-8f && round < 100; round++) {
        float a = x * x - y * y, b = 2.0f * x * y, scale = 1.0f / (3.0f * (a * a + b * b));
        float dx = a * scale - x / 3.0f, dy = -b * scale - y / 3.0f;
        x += dx, y += dy, moved = dx * dx + dy * dy;
    }
    rounds[py * side + px] = round;
}

__global__ void small_add(int n, const float* a, const float* b, float* sum) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) sum[i] = a[i] + b[i];
}
