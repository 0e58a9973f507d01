// Column means and a covariance matrix, written naively.
#include "common.cuh"

__global__ void means(const float* data, float* mean, int rows, int columns) {
  float sum = 0;
  for (int row = 0; row < rows; row++) sum += data[row * columns + INDEX];
  mean[INDEX] = sum / rows;
}

__global__ void centre(const float* data, const float* mean, float* transposed, int rows, int columns) {
  transposed[INDEX * rows + blockIdx.y] = data[blockIdx.y * columns + INDEX] - mean[INDEX];
}

__global__ void products(const float* transposed, float* out, int rows, int columns) {
  int i = INDEX, j = blockIdx.y;
  if (i < j) return;
  float sum = 0;
  for (int row = 0; row < rows; row++) sum += transposed[i * rows + row] * transposed[j * rows + row];
  out[j * columns + i] = sum / rows;
}

int main() {
  const int rows = 3000, columns = 512;
  float *data = uploaded(random_floats(rows * columns)), *mean = allocated<float>(columns);
  float *transposed = allocated<float>(rows * columns), *out = allocated<float>(columns * columns);
  means<<<columns / 128, 128>>>(data, mean, rows, columns);
  centre<<<dim3(columns / 128, rows), 128>>>(data, mean, transposed, rows, columns);
  products<<<dim3(columns / 128, columns), 128>>>(transposed, out, rows, columns);
  return finish(out);
}
