// What comes before a file when its `main` is built: mostly host features that CUDA 12 and 13 no longer have.
#pragma once

#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig
#define cudaThreadSetLimit cudaDeviceSetLimit

// See runtime/results.h.
#include <cassert>
#include <cstdlib>
extern "C" bool dvfsmodel_goes_on();
inline void dvfsmodel_exit(int status) {
  if (!status || !dvfsmodel_goes_on()) exit(status);
}
namespace std {
using ::dvfsmodel_exit;
}
__host__ __device__ inline void dvfsmodel_assert_fail(const char* test, const char* file, int line, const char* name) {
#ifndef __CUDA_ARCH__
  if (!dvfsmodel_goes_on()) __assert_fail(test, file, line, name);
#endif
}
#define exit dvfsmodel_exit
#define __assert_fail dvfsmodel_assert_fail

// The kernels that are built here never run.
template <class T> __device__ int __any(T);
template <class T> __device__ int __all(T);
template <class T> __device__ unsigned __ballot(T);

// Textures hold seeded values, so binding one does nothing.
#define DVFSMODEL_NOTHING(name) \
  template <class... Arguments> \
  cudaError_t name(const Arguments&...) { return cudaSuccess; }
DVFSMODEL_NOTHING(cudaBindTexture)
DVFSMODEL_NOTHING(cudaBindTexture2D)
DVFSMODEL_NOTHING(cudaBindTextureToArray)
DVFSMODEL_NOTHING(cudaUnbindTexture)

#if CUDART_VERSION >= 13000
inline cudaError_t cudaMemPrefetchAsync(const void*, size_t, int, cudaStream_t = 0) { return cudaSuccess; }
inline cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, int) { return cudaSuccess; }

struct dvfsmodel_properties : cudaDeviceProp {
  int clockRate, memoryClockRate, deviceOverlap, computeMode, kernelExecTimeoutEnabled, maxTexture1DLinear;
  int singleToDoublePrecisionPerfRatio, cooperativeMultiDeviceLaunch;
};
inline cudaError_t cudaGetDeviceProperties(dvfsmodel_properties* properties, int device) {
  *properties = {};
  cudaDeviceGetAttribute(&properties->clockRate, cudaDevAttrClockRate, device);
  cudaDeviceGetAttribute(&properties->memoryClockRate, cudaDevAttrMemoryClockRate, device);
  cudaDeviceGetAttribute(&properties->deviceOverlap, cudaDevAttrGpuOverlap, device);
  return cudaGetDeviceProperties(static_cast<cudaDeviceProp*>(properties), device);
}
#define cudaDeviceProp dvfsmodel_properties
#endif
