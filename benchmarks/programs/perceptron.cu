// Three layers of a perceptron, with tiled products and a softmax.
#include "common.cuh"

template <int TILE> __global__ void product(const float* a, const float* b, float* c, int n, int k) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (int start = 0; start < k; start += TILE) {
    left[y][x] = a[row * k + start + x], right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int i = 0; i < TILE; i++) sum += left[y][i] * right[i][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void activate(float* values, const float* bias, int width) { values[INDEX] = tanhf(values[INDEX] + bias[INDEX % width]); }

__global__ void softmax(float* values, int width) {
  float *row = values + blockIdx.x * width, total = 0;
  for (int i = threadIdx.x; i < width; i += 32) total += __expf(row[i]);
  for (int gap = 16; gap; gap /= 2) total += __shfl_xor_sync(~0u, total, gap);
  for (int i = threadIdx.x; i < width; i += 32) row[i] = __expf(row[i]) / total;
}

int main() {
  const int batch = 1024, widths[] = {784, 2048, 1024, 256};
  float* values = uploaded(random_floats(batch * widths[0]));
  for (int layer = 0; layer < 3; layer++) {
    int k = widths[layer], n = widths[layer + 1];
    float* next = allocated<float>(batch * n);
    product<16><<<dim3(n / 16, batch / 16), dim3(16, 16)>>>(values, uploaded(random_floats(k * n)), next, n, k);
    activate<<<batch * n / 256, 256>>>(values = next, uploaded(random_floats(n)), n);
  }
  softmax<<<batch, 32>>>(values, widths[3]);
  return finish(values);
}
