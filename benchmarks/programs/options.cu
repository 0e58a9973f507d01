// Option prices, streamed in chunks from pinned memory.
#include "common.cuh"

__global__ void price(const float* spots, float* prices, int n, float strike, float years) {
  int i = INDEX;
  if (i >= n) return;
  float spot = 50 + 100 * spots[i], spread = 0.3f * sqrtf(years), d = (logf(spot / strike) + 0.065f * years) / spread;
  prices[i] = spot * normcdff(d) - strike * expf(-0.02f * years) * normcdff(d - spread);
}

int main() {
  const int chunks = 8, n = 2500000;
  float *host, *spots = allocated<float>(chunks * n), *prices = allocated<float>(chunks * n);
  cudaMallocHost(&host, 4 * n);
  std::copy_n(random_floats(n).begin(), n, host);
  cudaStream_t streams[2];
  for (auto& stream : streams) cudaStreamCreate(&stream);
  for (int chunk = 0; chunk < chunks; chunk++) {
    cudaMemcpyAsync(spots + chunk * n, host, 4 * n, cudaMemcpyHostToDevice, streams[chunk % 2]);
    price<<<blocks(n, 256), 256, 0, streams[chunk % 2]>>>(spots + chunk * n, prices + chunk * n, n, 100, 1 + chunk);
  }
  return finish(prices);
}
