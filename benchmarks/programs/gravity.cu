// Steps of an n-body simulation, with shared tiles.
#include "common.cuh"

__global__ void accelerate(const float4* bodies, float4* speeds, int n, float dt) {
  extern __shared__ float4 tile[];
  float4 me = bodies[INDEX], speed = speeds[INDEX];
  for (int start = 0; start < n; start += blockDim.x) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < blockDim.x; j++) {
      float x = tile[j].x - me.x, y = tile[j].y - me.y, z = tile[j].z - me.z;
      float inverse = rsqrtf(x * x + y * y + z * z + 0.01f), pull = dt * tile[j].w * inverse * inverse * inverse;
      speed.x += pull * x, speed.y += pull * y, speed.z += pull * z;
    }
    __syncthreads();
  }
  speeds[INDEX] = speed;
}

__global__ void drift(float* places, const float* speeds, float dt) { places[INDEX] += dt * speeds[INDEX]; }

int main() {
  const int n = 40960;
  float *bodies = uploaded(random_floats(4 * n)), *speeds = uploaded(std::vector<float>(4 * n));
  for (int step = 0; step < 4; step++) {
    accelerate<<<n / 128, 128, 128 * sizeof(float4)>>>((float4*)bodies, (float4*)speeds, n, 1e-3f);
    drift<<<4 * n / 256, 256>>>(bodies, speeds, 1e-3f);
  }
  return finish(bodies);
}
