// A separable blur with its weights in constant memory, on pitched images.
#include "common.cuh"

__constant__ float weights[33];
__constant__ int radius;

template <bool DOWN> __global__ void blur(const float* in, float* out, int width, int height, size_t pitch) {
  int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int k = -radius; k <= radius; k++)
    sum += weights[k + radius] * (DOWN ? in[min(max(y + k, 0), height - 1) * pitch + x] : in[y * pitch + min(max(x + k, 0), width - 1)]);
  out[y * pitch + x] = sum;
}

int main() {
  const int width = 3840, height = 2160, reach = 7;
  float *image, *half_done;
  size_t pitch;
  cudaMallocPitch(&image, &pitch, 4 * width, height);
  cudaMallocPitch(&half_done, &pitch, 4 * width, height);
  cudaMemcpy2D(image, pitch, random_floats(width * height).data(), 4 * width, 4 * width, height, cudaMemcpyHostToDevice);
  cudaMemcpyToSymbol(weights, std::vector<float>(33, 1.f / 15).data(), sizeof weights);
  cudaMemcpyToSymbol(radius, &reach, sizeof reach);
  dim3 block(16, 16), grid(blocks(width, 16), blocks(height, 16));
  for (int pass = 0; pass < 3; pass++) {
    blur<false><<<grid, block>>>(image, half_done, width, height, pitch / 4);
    blur<true><<<grid, block>>>(half_done, image, width, height, pitch / 4);
  }
  return finish(image);
}
