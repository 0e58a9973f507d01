// Work that a plain sample of blocks and iterations would miss or misjudge.
#include <cooperative_groups.h>

#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)
#define WORK for (int j = 0; j < n; j++) v = v * 0.99f + 2
#define BLOCKS(name, condition) \
  __global__ void name(float* a, int n) { \
    int x = X, y = Y; float v = a[y * 4096 + x]; if (condition) WORK; a[y * 4096 + x] = v; }
#define STEPS(name, condition, then) \
  __global__ void name(float* a, int steps, int every, int n) { \
    float v = a[X]; int age = 0, due = every; unsigned random = 1; \
    for (int s = 0; s < steps; s++) { v = v * 1.01f + 1; if (condition) { then; WORK; } } \
    a[X] = v; }

BLOCKS(region, x >= 1000 && x < 1064 && y >= 1000 && y < 1064)
BLOCKS(one_block, blockIdx.x == 123 && blockIdx.y == 45)
BLOCKS(one_thread, y * 4096 + x == 5000003)
BLOCKS(sliver, x >= 1002 && x < 1005 && y >= 2003 && y < 2006)
BLOCKS(diagonal, blockIdx.x == blockIdx.y + 3)
BLOCKS(disc, (x - 700) * (x - 700) + (y - 3000) * (y - 3000) < 3600)

__global__ void strided_band(float* a, int count, int n) {
  for (int i = X; i < count; i += blockDim.x * gridDim.x) {
    float v = a[i];
    if (i >= 5000000 && i < 5001000) WORK;
    a[i] = v;
  }
}

STEPS(remainder_of, s % every == 777, )
STEPS(once, s == every, )
STEPS(masked, (s & 8191) == 0, )
STEPS(counted_up, ++age >= every, age = 0)
STEPS(counted_down, --due == 0, due = every)
STEPS(scheduled, s >= due, due += every)
STEPS(by_chance, (random = random * 1664525u + 1013904223u) < 42950, )

__global__ void fading(float* a, float bound) { float v = 1; while (v > bound) v *= 0.99999f; a[X] = v; }
__global__ void capped(float* a, float bound) {
  float v = 1;
  for (int k = 0; k < 1000000000 && v > bound; k++) v *= 0.99999f;
  a[X] = v;
}
__global__ void series(float* a, float bound) {
  float v = 1;
  for (float k = 1; v > bound; k++) v = __frsqrt_rn(k);
  a[X] = v;
}
__global__ void search(const int* keys, int* found, int n) {
  int i = 0;
  while (i < n && keys[i] != 1000) i++;
  found[X] = i;
}

__global__ void nap() { for (int j = 0; j < 100; j++) __nanosleep(1000000); }
__global__ void spin(long long cycles) { for (long long start = clock64(); clock64() - start < cycles;) {} }
__global__ void watch(long long ns) {
  long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < ns);
}

__global__ void __cluster_dims__(4) clustered(float* a, int n) {
  __shared__ float own[256];
  auto cluster = cooperative_groups::this_cluster();
  own[threadIdx.x] = a[X];
  cluster.sync();
  float v = 0;
  for (int rank = 0; rank < cluster.num_blocks(); rank++) v += cluster.map_shared_rank(own, rank)[threadIdx.x];
  if (cluster.block_rank() == 0) WORK;
  cluster.sync();
  a[X] = v;
}

__global__ void texels(cudaTextureObject_t image, float* a) {
  float4 texel = tex2D<float4>(image, X, Y);
  a[Y * 4096 + X] = texel.x + texel.y + texel.z + texel.w;
}
