// Physics, finance and dense algebra.

__global__ void update_electric_field(int nx, int ny, const float* hx, const float* hy, float* ez) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= nx || y >= ny) return;
    int at = y * nx + x;
    ez[at] = 0.9f * ez[at] + 0.5f * (hy[at] - hy[at - 1] - hx[at] + hx[at - nx]);
}

// An eighth-order stencil: a thread marches along z with its column in registers.
__global__ void seismic_wave(int side, const float* now, const float* speed, float* next) {
    const float weights[5] = {-8.54f, 1.6f, -0.2f, 0.0254f, -0.0018f};
    int x = blockIdx.x * blockDim.x + threadIdx.x + 4, y = blockIdx.y * blockDim.y + threadIdx.y + 4;
    int pitch = side + 8, plane = pitch * pitch, at = y * pitch + x;
    float column[9];
    for (int z = 1; z < 9; z++) column[z] = now[at + (z - 1) * plane];
    at += 4 * plane;
    for (int z = 0; z < side; z++, at += plane) {
        for (int i = 0; i < 8; i++) column[i] = column[i + 1];
        column[8] = now[at + 4 * plane];
        float sum = weights[0] * column[4];
        for (int d = 1; d <= 4; d++)
            sum += weights[d] * (column[4 - d] + column[4 + d] + now[at - d] + now[at + d] + now[at - d * pitch] +
                                 now[at + d * pitch]);
        next[at] = 2.0f * column[4] + speed[at] * sum;
    }
}

__global__ void shallow_water_flux(int n, const double* depth, const double* flow, double* mass, double* push) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n - 1) return;
    double hl = depth[i] + 0.1, hr = depth[i + 1] + 0.1, ul = flow[i] / hl, ur = flow[i + 1] / hr;
    double fastest = fmax(fabs(ul) + sqrt(9.81 * hl), fabs(ur) + sqrt(9.81 * hr));
    mass[i] = 0.5 * (hl * ul + hr * ur - fastest * (hr - hl));
    push[i] = 0.5 * (hl * ul * ul + hr * ur * ur + 4.905 * (hl * hl + hr * hr) - fastest * (hr * ur - hl * ul));
}

__global__ void ising_sweep(int side, unsigned seed, const signed char* others, signed char* spins) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, at = y * side + x;
    int field = (others[at] & 1) + (others[y * side + (x + 1) % side] & 1) + (others[(y + 1) % side * side + x] & 1) +
                (others[(y + side - 1) % side * side + x] & 1);
    unsigned bits = (at ^ seed) * 747796405u + 2891336453u;
    bits = (bits >> ((bits >> 28) + 4) ^ bits) * 277803737u;
    spins[at] = (bits >> 8) * 0x1p-24f < 1.0f / (1.0f + expf(-0.88f * (2 * field - 4)));
}

__global__ void deposit_charge(int n, int side, const float2* places, float* density) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = places[i].x * (side - 1), y = places[i].y * (side - 1), u = x - (int)x, v = y - (int)y;
    float* cell = density + (int)y * side + (int)x;
    atomicAdd(cell, (1 - u) * (1 - v));
    atomicAdd(cell + 1, u * (1 - v));
    atomicAdd(cell + side, (1 - u) * v);
    atomicAdd(cell + side + 1, u * v);
}

__global__ void american_put(const float* spot, const float* strike, float* prices) {
    __shared__ float values[2][513];
    int node = threadIdx.x;
    float price = (50.0f + 50.0f * spot[blockIdx.x]) * __expf(0.01f * (2 * node - 511));
    float limit = 50.0f + 50.0f * strike[blockIdx.x];
    values[1][node] = fmaxf(limit - price, 0.0f);
    __syncthreads();
    for (int step = 510; step >= 0; step--) {
        const float* later = values[(step + 1) & 1];
        price *= 1.01005f;
        if (node <= step) values[step & 1][node] = fmaxf(0.4995f * (later[node] + later[node + 1]), limit - price);
        __syncthreads();
    }
    if (node == 0) prices[blockIdx.x] = values[0][0];
}

__global__ void solve_kepler(int n, const double* mean, const double* eccentricity, double* anomaly) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double m = 6.28 * mean[i], e = 0.95 * eccentricity[i], angle = 3.14;
    for (int round = 0; round < 30; round++) {
        double step = (angle - e * sin(angle) - m) / (1.0 - e * cos(angle));
        angle -= step;
        if (fabs(step) < 1e-12) break;
    }
    anomaly[i] = angle;
}

__global__ void mri_coefficients(int samples, const float4* __restrict__ k, const float* x, const float* y,
                                 const float* z, float2* q) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float px = x[i], py = y[i], pz = z[i], real = 0.0f, imaginary = 0.0f;
    for (int s = 0; s < samples; s++) {
        float4 sample = k[s];
        float phase = 6.2831853f * (sample.x * px + sample.y * py + sample.z * pz);
        real += sample.w * __cosf(phase), imaginary += sample.w * __sinf(phase);
    }
    q[i] = make_float2(real, imaginary);
}

__global__ void symmetric_rank_k(int n, int m, const float* a, float* c) {
    int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
    if (i >= n || j > i) return;
    float sum = 0.0f;
    for (int k = 0; k < m; k++) sum += a[i * m + k] * a[j * m + k];
    c[i * n + j] = sum;
}

__global__ void transposed_product(int rows, int cols, const float* a, const float* x, float* y) {
    int j = blockIdx.x * blockDim.x + threadIdx.x;
    if (j >= cols) return;
    y[j] = 0.0f;
    for (int i = 0; i < rows; i++) y[j] += a[i * cols + j] * x[i];
}

__global__ void batched_cholesky(const float* in, float* out) {
    __shared__ float m[32][33];
    int row = threadIdx.x;
    for (int r = 0; r < 32; r++) m[r][row] = in[blockIdx.x * 1024 + r * 32 + row] + 32.0f * (r == row);
    __syncthreads();
    for (int k = 0; k < 32; k++) {
        float pivot = sqrtf(m[k][k]);
        __syncthreads();
        if (row >= k) m[row][k] /= pivot;
        __syncthreads();
        for (int col = k + 1; col <= row; col++) m[row][col] -= m[row][k] * m[col][k];
        __syncthreads();
    }
    for (int r = 0; r < 32; r++) out[blockIdx.x * 1024 + r * 32 + row] = m[r][row];
}

__global__ void apply_qubit_gate(int qubit, double c, double s, double2* amplitudes) {
    size_t pair = (size_t)blockIdx.x * blockDim.x + threadIdx.x, bit = (size_t)1 << qubit;
    size_t low = (pair >> qubit << (qubit + 1)) | (pair & (bit - 1));
    double2 a = amplitudes[low], b = amplitudes[low | bit];
    amplitudes[low] = make_double2(c * a.x - s * b.x, c * a.y - s * b.y);
    amplitudes[low | bit] = make_double2(s * a.x + c * b.x, s * a.y + c * b.y);
}
