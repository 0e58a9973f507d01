// What the programs in this folder share.
#pragma once
#include <algorithm>
#include <cstdio>
#include <random>
#include <vector>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

inline int blocks(long threads, int block) { return (threads + block - 1) / block; }

inline unsigned random_below(unsigned limit) {
  static std::minstd_rand generator;
  return generator() % limit;
}

inline std::vector<float> random_floats(size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = random_below(1 << 20) / float(1 << 20);
  return values;
}

template <class T> T* allocated(size_t count) {
  T* device;
  cudaMalloc(&device, count * sizeof(T));
  return device;
}

template <class T> T* uploaded(const std::vector<T>& values) {
  T* device = allocated<T>(values.size());
  cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T> int finish(const T* result) {
  T first;
  cudaError_t status = cudaMemcpy(&first, result, sizeof first, cudaMemcpyDeviceToHost);
  return printf("%g\n", (double)first), status != cudaSuccess;
}
