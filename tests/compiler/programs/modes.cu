// One program for many tests, so that it is built once. Its first argument chooses what it does.
#include <cublas_v2.h>
#include <cuda_profiler_api.h>

#include <cassert>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

namespace { __constant__ int radius; }
__device__ int finished;
__managed__ int managed_size = 640;
struct View { const int* data; int size; };

__global__ void scale(float* a, float factor, int n) { int i = INDEX; if (i < n) a[i] *= factor; }
__global__ void repeat(float* a, int trips) { for (int k = 0; k < trips; k++) a[INDEX] = a[INDEX] * a[INDEX] + 1; }
__global__ void gather(float* out, const float* in, const int* where) { out[INDEX] = in[where[INDEX]]; }
__global__ void blur(float* a) { for (int k = 0; k < radius; k++) a[INDEX] += a[INDEX + k + 1]; finished = 1; }
__global__ void batch(View* views, int* out) { out[INDEX] = views[blockIdx.x].data[threadIdx.x]; }
__global__ void count(int* total) { atomicAdd(total, 1); }
template <class T, int N> __global__ void fill(T* a, T value) { a[INDEX] = value * N; }
namespace { __global__ void hidden(int* a) { *a = 1; } }
void elsewhere();

template <class T> T* uploaded(const std::vector<T>& values) {
  T* device;
  cudaMalloc(&device, values.size() * sizeof(T));
  cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  const int n = 1 << 14;
  float* a = uploaded(std::vector<float>(n, 2.f));
  int *flag = uploaded(std::vector<int>(1)), result = 0;
  auto read_flag = [&] { return cudaMemcpy(&result, flag, 4, cudaMemcpyDeviceToHost), result; };

  if (mode == "plain") {
    int size = atoi(argv[2]);
    for (int k = 0; k < 100; k++) scale<<<(size + 255) / 256, 256>>>(a + 1, 0.25f, size);
    repeat<<<4, 64>>>(a, 10);
  } else if (mode == "gather") {
    std::vector<int> near(n), far(n);
    for (int i = 0; i < n; i++) near[i] = i, far[i] = i * 33 % n;
    float* out;
    cudaMalloc(&out, 4 * n);
    for (auto& where : {near, far, near}) gather<<<n / 256, 256>>>(out, a, uploaded(where));
  } else if (mode == "evict") {
    float *small, *large;
    cudaMalloc(&small, 4 << 20);
    cudaMalloc(&large, 4 * atoi(argv[2]));
    for (int k = 0; k < 9; k++) repeat<<<4096, 256>>>(small, 1), scale<<<atoi(argv[2]) / 256, 256>>>(large, 2, 1 << 30);
  } else if (mode == "device") {
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    int blocks, grid, block;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, scale, 256, 40 << 10);
    scale<<<properties.multiProcessorCount * blocks, properties.warpSize>>>(a, 1, properties.clockRate);
    cudaOccupancyMaxPotentialBlockSize(&grid, &block, count);
    count<<<grid, block>>>(flag);
  } else if (mode == "features") {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaProfilerStart();
    int three = 3, *pinned;
    cudaMemcpyToSymbol(radius, &three, sizeof three);
    size_t pitch;
    float *pitched, *managed;
    cudaMallocPitch(&pitched, &pitch, 400, 10);
    cudaMemset2D(pitched, pitch, 0, 400, 10);
    blur<<<10, pitch / 4 - 8, 0, stream>>>(pitched);
    cudaMallocManaged(&managed, 4 * managed_size);
    for (int i = 0; i < managed_size; i++) managed[i] = i;
    cudaMemPrefetchAsync(managed, 4 * managed_size, 0);
    scale<<<managed_size / 64, 64>>>(managed, 2, managed_size);
    cudaMallocHost(&pinned, 4 * 32);
    for (int i = 0; i < 32; i++) pinned[i] = 7;
    int* rows = uploaded(std::vector<int>(64, 5));
    cudaMemcpyAsync(rows, pinned, 4 * 32, cudaMemcpyHostToDevice, stream);
    batch<<<2, 32>>>(uploaded(std::vector<View>{{rows, 32}, {rows + 32, 32}}), uploaded(std::vector<int>(64)));
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int k = 0; k < 2; k++) fill<float, 4><<<3, 32, 0, stream>>>(a, 1.5f);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&ready, graph, nullptr, nullptr, 0);
    for (int k = 0; k < 7; k++) cudaGraphLaunch(ready, stream);
    std::thread([=] { hidden<<<1, 1>>>(flag); }).join();
    cublasHandle_t handle;
    if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) return 1;
    cublasSscal(handle, n, a, a, 1);
    cudaThreadSynchronize();
  } else if (mode == "many") {
    for (int k = 0; k < 5000; k++) scale<<<k + 1, 32>>>(a, 1, n), repeat<<<1, 32>>>(a, k / 50);
  } else if (mode == "fixed") {
    for (int k = 0; k < 500; k++) count<<<1, 32>>>(flag), read_flag();
    return result != 500 * 32;
  } else if (mode == "until" || mode == "while") {
    do count<<<1, 32>>>(flag);
    while (!read_flag() == (mode == "until"));
    repeat<<<1, 32>>>(a, 1);
  } else if (mode == "managed") {
    int* changed;
    cudaMallocManaged(&changed, 4);
    do *changed = 0, count<<<1, 32>>>(changed), cudaDeviceSynchronize();
    while (*changed);
  } else if (mode == "endless") {
    for (;;) count<<<1, 32>>>(flag);
  } else if (mode == "sized") {
    count<<<1, 32>>>(flag);
    read_flag();
    scale<<<(result + 127) / 128, 128>>>(a, 3, result);
  } else if (mode == "check") {
    count<<<1, 32>>>(flag);
    if (read_flag() != 32) return -1;
    repeat<<<1, 32>>>(a, 1);
    if (result != 32) std::exit(EXIT_FAILURE);
    repeat<<<1, 32>>>(a, 1);
    assert(result == 32);
    repeat<<<1, 32>>>(a, 1);
  } else if (mode == "file" || mode == "input") {
    FILE* file = mode == "file" ? fopen(argv[2], "r") : stdin;
    if (!file) return fputs("\033[2Jno such file\n", stderr), 1;
    fscanf(file, "%d", &result);
    repeat<<<result, 32>>>(a, 1);
  } else if (mode == "elsewhere") {
    elsewhere();
  } else if (mode == "crash") {
    count<<<5, 32>>>(flag);
    *a = 1;
  }
}
