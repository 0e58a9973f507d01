// Enough of PyTorch's headers for an extension's launches to instantiate its kernel templates.
// A dispatch over types gives the instance for float, or for int where it is over integers.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#ifndef __CUDACC_RTC__
#include <limits>
#include <optional>
#include <tuple>
#include <vector>
#endif

namespace c10 {
using Half = __half;
using BFloat16 = __nv_bfloat16;
}  // namespace c10

namespace at {
using c10::BFloat16, c10::Half;
template <class T, bool on_gpu = true> using acc_type = decltype(T() + T());
template <class T> using opmath_type = decltype(T() + T());
template <class T> struct DefaultPtrTraits { typedef T* Pointer; };
template <class T> struct RestrictPtrTraits { typedef T* __restrict__ Pointer; };

template <class T, int rank, class Index>
struct Slice {
  T* start;
  const Index *sizes, *strides;
  __device__ Index size(int axis) const { return sizes[axis]; }
  __device__ Index stride(int axis) const { return strides[axis]; }
  __device__ T* data() const { return start; }
  __device__ decltype(auto) operator[](Index at) const {
    if constexpr (rank == 1) return (start[at * strides[0]]);
    else return Slice<T, rank - 1, Index>{start + at * strides[0], sizes + 1, strides + 1};
  }
};

template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
struct GenericPackedTensorAccessor {
  typename Traits<T>::Pointer data_;
  Index sizes_[rank], strides_[rank];
  __device__ Index size(int axis) const { return sizes_[axis]; }
  __device__ Index stride(int axis) const { return strides_[axis]; }
  __device__ T* data() const { return data_; }
  __device__ decltype(auto) operator[](Index at) const { return Slice<T, rank, Index>{data_, sizes_, strides_}[at]; }
};
template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, rank, Traits, int32_t>;
template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, rank, Traits, int64_t>;

struct Tensor {
  template <class T = void> T* data_ptr() const;
  template <class T = void> T* mutable_data_ptr() const;
  template <class T = void> const T* const_data_ptr() const;
  template <class T = void> T* data() const;
  template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor32<T, rank, Traits> packed_accessor32() const;
  template <class T, size_t rank, template <class> class Traits = DefaultPtrTraits>
  PackedTensorAccessor64<T, rank, Traits> packed_accessor64() const;
  int64_t numel() const, dim() const, size(int) const, stride(int) const;
  const int64_t *sizes() const, *strides() const;
  int options() const, scalar_type() const, dtype() const, device() const;
  Tensor contiguous() const, clone() const;
};
struct Any { template <class... T> Any(T...); };
Tensor empty(Any, Any = 0), zeros(Any, Any = 0), empty_like(Any, Any = 0), zeros_like(Any, Any = 0);
namespace cuda { struct CUstream_st* getCurrentCUDAStream(Any = 0); }
}  // namespace at

namespace torch { using namespace at; }

#define DVFSMODEL_DISPATCH(type, ...) [&] { using scalar_t = type; return __VA_ARGS__(); }()
#define AT_DISPATCH_FLOATING_TYPES(type, name, ...) DVFSMODEL_DISPATCH(float, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(type, name, ...) DVFSMODEL_DISPATCH(int, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES AT_DISPATCH_FLOATING_TYPES
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF AT_DISPATCH_FLOATING_TYPES
#define AT_DISPATCH_FLOATING_TYPES_AND(extra, ...) AT_DISPATCH_FLOATING_TYPES(__VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(extra, ...) AT_DISPATCH_FLOATING_TYPES_AND(__VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND AT_DISPATCH_FLOATING_TYPES_AND
#define AT_DISPATCH_ALL_TYPES_AND2 AT_DISPATCH_FLOATING_TYPES_AND2
#define TORCH_CHECK(...)
#define AT_ASSERTM(...)
#define AT_CUDA_CHECK(...)
#define C10_CUDA_CHECK(...)
#define C10_CUDA_KERNEL_LAUNCH_CHECK()
#define PYBIND11_MODULE(name, module) template <class Module> void dvfsmodel_bind(Module module)
#define TORCH_LIBRARY(name, module) template <class Module> void dvfsmodel_define_##name(Module module)
#define TORCH_LIBRARY_IMPL(name, key, module) TORCH_LIBRARY(name##key, module)
