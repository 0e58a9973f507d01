#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

struct Old : thrust::unary_function<int, int> {};  // which CUDA 13 no longer has

int main() {
  int n = 1 << 22, *a, *b;
  void* workspace;
  size_t bytes = 1 << 26;
  cudaMalloc(&a, 4 * n), cudaMalloc(&b, 4 * n), cudaMalloc(&workspace, bytes);
  cub::DeviceScan::InclusiveSum(workspace, bytes, a, b, n);
  cub::DeviceRadixSort::SortKeys(workspace, bytes, b, a, n);
}
