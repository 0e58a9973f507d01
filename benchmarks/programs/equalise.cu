// Histogram equalisation of a dark image, on a grid sized by the card.
#include "common.cuh"

__global__ void histogram(const unsigned char* pixels, int n, int* bins) {
  __shared__ int local[256];
  local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) atomicAdd(&local[pixels[i]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

__global__ void accumulate(int* bins) {
  for (int i = 1; i < 256; i++) bins[i] += bins[i - 1];
}

__global__ void remap(unsigned char* pixels, int n, const int* bins) {
  if (int i = INDEX; i < n) pixels[i] = 255.f * bins[pixels[i]] / n;
}

int main() {
  const int n = 6000 * 4000;
  std::vector<unsigned char> image(n);
  for (auto& pixel : image) pixel = random_below(48) + random_below(48);
  unsigned char* pixels = uploaded(image);
  int *bins = allocated<int>(256), sms;
  cudaMemset(bins, 0, 256 * sizeof(int));
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  histogram<<<4 * sms, 256>>>(pixels, n, bins);
  accumulate<<<1, 1>>>(bins);
  remap<<<blocks(n, 512), 512>>>(pixels, n, bins);
  return finish(pixels);
}
