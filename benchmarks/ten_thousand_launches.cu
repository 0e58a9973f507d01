// Gaussian elimination: 10,000 launches, of which no two are alike.
__global__ void factors(float* a, int n, int pivot) {
  int row = pivot + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n) a[row * n + pivot] /= a[pivot * n + pivot];
}

__global__ void subtract(float* a, int n, int pivot) {
  int column = pivot + 1 + blockIdx.x * blockDim.x + threadIdx.x, row = pivot + 1 + blockIdx.y * blockDim.y + threadIdx.y;
  if (row < n && column < n) a[row * n + column] -= a[row * n + pivot] * a[pivot * n + column];
}

int main() {
  const int n = 5001;
  float* a;
  cudaMalloc(&a, sizeof(float) * n * n);
  for (int pivot = 0, rest = n - 1; rest; pivot++, rest--) {
    factors<<<(rest + 255) / 256, 256>>>(a, n, pivot);
    subtract<<<dim3((rest + 31) / 32, (rest + 7) / 8), dim3(32, 8)>>>(a, n, pivot);
  }
}
