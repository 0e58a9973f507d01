// Kernels that ptxas changes in ways that the PTX does not show.
struct Triple { float x, y, z; };

__global__ void store_members(Triple* out) {
    float i = threadIdx.x;
    out[blockIdx.x * blockDim.x + threadIdx.x] = {i, 2 * i, 3 * i};
}

__global__ void one_hot_bin(float* bins) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(bins + (i % 2 ? 0 : i), 1.0f);
}

__global__ void draws_a_ticket(int* counter, float* out) {
    __shared__ int ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(counter, 1);
    __syncthreads();
    out[ticket * blockDim.x + threadIdx.x] = 1;
}

__global__ void inside_a_halo(float* out, int rows) {
    if (blockIdx.y > 0 && blockIdx.y < rows - 1) out[(blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] = 1;
}

__global__ void __launch_bounds__(1024, 2) spills(float* data, int steps) {
    float kept[48];
    for (int k = 0; k < 48; k++) kept[k] = data[k * 32 + threadIdx.x];
    for (int s = 0; s < steps; s++)
        for (int k = 0; k < 48; k++) kept[k] = kept[k] * kept[(k + 7) % 48] + 1;
    for (int k = 0; k < 48; k++) data[k * 32 + threadIdx.x] = kept[k];
}

__device__ __noinline__ float twice(float x) { return 2 * x; }
__device__ __noinline__ float square(float x) { return x * x; }

__global__ void through_a_pointer(float* data, int which) {
    float (*volatile chosen)(float) = which ? twice : square;
    data[threadIdx.x] = chosen(data[threadIdx.x]);
}

__global__ void waits_for_each(float* sums, const float* in, int n) {
    for (int k = 0; k < n; k++) sums[k] += in[k];
}

__global__ void waits_for_many(float* __restrict__ sums, const float* __restrict__ in, int n) {
    for (int k = 0; k < n; k++) sums[k] += in[k];
}

__global__ void gathers_nearby(const int* index, const float4* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < 4; k++) sum += in[4 * index[i] + k].x;
    out[i] = sum;
}

template <class T> __device__ void add_up_clamped(const T* in, T* out, T cut) {
    T sum = 0, mine = in[threadIdx.x];
    for (int k = 0; k < 1000; k++) {
        T over = fmax(T(0), in[k] * mine - cut);
        sum += over / (mine + k) + sqrt(over);
    }
    out[threadIdx.x] = sum;
}

__global__ void clamped_floats(const float* in, float* out, float cut) { add_up_clamped(in, out, cut); }
__global__ void clamped_doubles(const double* in, double* out, double cut) { add_up_clamped(in, out, cut); }

__global__ void clamped_sum(const float* in, float* out, int n) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += in[k * 32 + threadIdx.x];
    out[threadIdx.x] = sqrtf(fmaxf(0, sum));
}
