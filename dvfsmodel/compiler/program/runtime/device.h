// The one card that the program finds: the target of the prediction.
#pragma once
#include <atomic>

#include "launches.h"

// As answers.py describes it.
struct Card {
  int64_t major, minor, sms, core_khz, memory_khz, bus_bits, l2_bytes, sm_threads, sm_blocks, sm_shared, block_shared;
};
static const Card& card() { return *(const Card*)ask("card").data(); }

// A member of cudaDeviceProp, its attribute, and the value of both.
#define PROPERTIES(X)                                                                                  \
  X(major, ComputeCapabilityMajor, card().major)                                                       \
  X(minor, ComputeCapabilityMinor, card().minor)                                                       \
  X(multiProcessorCount, MultiProcessorCount, card().sms)                                              \
  X(memoryBusWidth, GlobalMemoryBusWidth, card().bus_bits)                                             \
  X(l2CacheSize, L2CacheSize, card().l2_bytes)                                                         \
  X(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, card().sm_threads)                       \
  X(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor, card().sm_blocks)                          \
  X(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor, card().sm_shared)                    \
  X(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin, card().block_shared)                         \
  X(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock, card().major >= 8 ? 1024 : 0)             \
  X(clusterLaunch, ClusterLaunch, card().major >= 9)                                                   \
  X(sharedMemPerBlock, MaxSharedMemoryPerBlock, 48 << 10)                                              \
  X(totalConstMem, TotalConstantMemory, 64 << 10)                                                      \
  X(regsPerBlock, MaxRegistersPerBlock, 65536)                                                         \
  X(regsPerMultiprocessor, MaxRegistersPerMultiprocessor, 65536)                                       \
  X(warpSize, WarpSize, 32)                                                                            \
  X(maxThreadsPerBlock, MaxThreadsPerBlock, 1024)                                                      \
  X(maxThreadsDim[0], MaxBlockDimX, 1024)                                                              \
  X(maxThreadsDim[1], MaxBlockDimY, 1024)                                                              \
  X(maxThreadsDim[2], MaxBlockDimZ, 64)                                                                \
  X(maxGridSize[0], MaxGridDimX, INT32_MAX)                                                            \
  X(maxGridSize[1], MaxGridDimY, 65535)                                                                \
  X(maxGridSize[2], MaxGridDimZ, 65535)                                                                \
  X(memPitch, MaxPitch, INT32_MAX)                                                                     \
  X(textureAlignment, TextureAlignment, ALIGNMENT)                                                     \
  X(texturePitchAlignment, TexturePitchAlignment, 32)                                                  \
  X(maxTexture2D[0], MaxTexture2DWidth, 65536)                                                         \
  X(maxTexture2D[1], MaxTexture2DHeight, 65536)                                                        \
  X(asyncEngineCount, AsyncEngineCount, 2)                                                             \
  X(canMapHostMemory, CanMapHostMemory, 1)                                                             \
  X(concurrentKernels, ConcurrentKernels, 1)                                                           \
  X(unifiedAddressing, UnifiedAddressing, 1)                                                           \
  X(managedMemory, ManagedMemory, 1)                                                                   \
  X(concurrentManagedAccess, ConcurrentManagedAccess, 1)                                               \
  X(cooperativeLaunch, CooperativeLaunch, 1)                                                           \
  X(streamPrioritiesSupported, StreamPrioritiesSupported, 1)                                           \
  X(memoryPoolsSupported, MemoryPoolsSupported, 1)

// CUDA 13 has these as attributes only. preamble.cuh puts the members back.
#define OLD_PROPERTIES(X)                              \
  X(clockRate, ClockRate, card().core_khz)             \
  X(memoryClockRate, MemoryClockRate, card().memory_khz) \
  X(deviceOverlap, GpuOverlap, 1)

static cudaError_t only_the_first(int device) { return device ? cudaErrorInvalidDevice : cudaSuccess; }

API cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
#define SET(member, attribute, value) properties->member = value;
  PROPERTIES(SET)
#if CUDART_VERSION < 13000
  OLD_PROPERTIES(SET)
#endif
  properties->totalGlobalMem = ask("memory")[0];
  strncpy(properties->name, (const char*)ask("name").data(), sizeof properties->name - 1);
  return only_the_first(device);
}

API cudaDeviceGetAttribute(int* answer, cudaDeviceAttr wanted, int device) {
  *answer = 0;
#define GET(member, attribute, value) if (wanted == cudaDevAttr##attribute) *answer = value;
  PROPERTIES(GET) OLD_PROPERTIES(GET)
  return only_the_first(device);
}

API cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  const Kernel* kernel = kernel_of(function);
  *attributes = {};
  attributes->numRegs = kernel->registers;
  attributes->sharedSizeBytes = kernel->static_shared;
  attributes->localSizeBytes = kernel->local;
  attributes->maxThreadsPerBlock = kernel->most_threads;
  attributes->maxDynamicSharedSizeBytes = (48 << 10) - kernel->static_shared;
  attributes->ptxVersion = attributes->binaryVersion = std::max<int>(card().major * 10 + card().minor, 75);
  return cudaSuccess;
}

API cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function, int threads, size_t shared, unsigned) {
  using std::to_string;
  *blocks = ask("blocks " + to_string(kernel_of(function)->number) + " " + to_string(threads) + " " + to_string(shared))[0];
  return cudaSuccess;
}
API cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads, size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, 0);
}

template <class Handle>
static cudaError_t new_handle(Handle* handle) {
  static std::atomic<uintptr_t> last = 0x100;
  return *handle = (Handle)++last, cudaSuccess;
}
static int succeed() { return 0; }

API cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
API cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
API cudaSetDevice(int device) { return only_the_first(device); }
API cudaChooseDevice(int* device, const cudaDeviceProp*) { return *device = 0, cudaSuccess; }
API cudaDeviceCanAccessPeer(int* can, int, int) { return *can = 0, cudaSuccess; }
API cudaDeviceGetStreamPriorityRange(int* least, int* greatest) { return least && (*least = 0), greatest && (*greatest = -5), cudaSuccess; }
API cudaMemGetInfo(size_t* available, size_t* total) { return *available = *total = ask("memory")[0], cudaSuccess; }
API cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
API cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
API cudaStreamCreate(cudaStream_t* stream) { return new_handle(stream); }
API cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return new_handle(stream); }
API cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) { return new_handle(stream); }
API cudaEventCreate(cudaEvent_t* event) { return new_handle(event); }
API cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return new_handle(event); }
API cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned, unsigned long long, cudaDriverEntryPointQueryResult* status) {
  return *function = (void*)succeed, status && (*status = cudaDriverEntryPointSuccess), cudaSuccess;
}
extern "C" cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}
extern "C" const char* cudaGetErrorString(cudaError_t error) {
  return !error ? "no error" : error == cudaErrorMemoryAllocation ? "out of memory" : "invalid argument";
}
extern "C" const char* cudaGetErrorName(cudaError_t error) { return error ? cudaGetErrorString(error) : "cudaSuccess"; }
