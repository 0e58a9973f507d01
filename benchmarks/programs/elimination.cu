// Gaussian elimination, whose grids shrink as it goes.
#include "common.cuh"

__global__ void factors(float* a, int n, int pivot) {
  if (int row = pivot + 1 + INDEX; row < n) a[row * n + pivot] /= a[pivot * n + pivot] + n;
}

__global__ void subtract(float* a, int n, int pivot) {
  int column = pivot + 1 + INDEX, row = pivot + 1 + blockIdx.y * blockDim.y + threadIdx.y;
  if (row < n && column < n) a[row * n + column] -= a[row * n + pivot] * a[pivot * n + column];
}

int main() {
  const int n = 2048;
  float* a = uploaded(random_floats(n * n));
  for (int pivot = 0; pivot < n - 1; pivot += 20) {
    int rest = n - 1 - pivot;
    factors<<<blocks(rest, 128), 128>>>(a, n, pivot);
    subtract<<<dim3(blocks(rest, 32), blocks(rest, 4)), dim3(32, 4)>>>(a, n, pivot);
  }
  return finish(a);
}
