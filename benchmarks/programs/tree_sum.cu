// Sums of several arrays, each by a chain of ever smaller launches.
#include "common.cuh"

__global__ void partial_sums(const float* in, float* out, int n) {
  __shared__ float sums[256];
  sums[threadIdx.x] = INDEX < n ? in[INDEX] : 0;
  for (int half = 128; __syncthreads(), half; half /= 2)
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  if (!threadIdx.x) out[blockIdx.x] = sums[0];
}

int main() {
  float* in = nullptr;
  for (int size : {1 << 20, 5000000, 1 << 24}) {
    in = uploaded(random_floats(size));
    for (int n = size; n > 1; n = blocks(n, 256)) {
      float* out = allocated<float>(blocks(n, 256));
      partial_sums<<<blocks(n, 256), 256>>>(in, out, n);
      in = out;
    }
  }
  return finish(in);
}
