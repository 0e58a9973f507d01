// A PyTorch extension, compiled where PyTorch is not installed.
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
template <typename scalar_t, int BLOCK>
__global__ void relu(const scalar_t* in, scalar_t* out, int64_t n) { int64_t i = blockIdx.x * BLOCK + threadIdx.x; if (i < n) out[i] = in[i] > 0 ? in[i] : scalar_t(0); }
template <typename scalar_t>
__global__ void gate(const torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits> x, torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits> y) {
  const int row = blockIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column < x.size(1)) y[row][column] = x[row][column] * 2;
}
template <typename T> __global__ void deduced(T* a) { a[threadIdx.x] = 1; }
std::vector<torch::Tensor> forward(torch::Tensor x, const torch::Tensor& w) {
  TORCH_CHECK(x.is_cuda(), "x must be on the GPU");
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  auto y = torch::zeros({x.size(0), x.size(1)}, x.options().dtype(torch::kFloat32));
  const auto n = x.numel();
  const int rows = x.view({-1, 4}).size(0);
  constexpr int threads = 256;
  const dim3 blocks((rows + threads - 1) / threads, x.size(0));
  auto stream = at::cuda::getCurrentCUDAStream();
  AT_DISPATCH_FLOATING_TYPES_AND2(at::ScalarType::Half, at::ScalarType::BFloat16, x.scalar_type(), "relu", [&] {
    relu<scalar_t, threads><<<(n + threads - 1) / threads, threads, 0, stream>>>(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), n);
  });
  AT_DISPATCH_FLOATING_TYPES(x.type(), "gate", ([&] {
    gate<scalar_t><<<blocks, threads>>>(x.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>(), y.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>());
  }));
  deduced<<<1, 32>>>(w.data_ptr<double>());
  return {y, y};
}
template <int WIDTH = 64> __global__ void negate(float* v) { v[blockIdx.x * WIDTH + threadIdx.x] *= -1; }
void negate_all(unknown::Array values) { negate<128><<<values.size() / 128, 128>>>(values.data()); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &forward, "forward"); }
