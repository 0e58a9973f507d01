// A bitonic sort, one launch a stage.
#include "common.cuh"

__global__ void exchange(float* keys, int distance, int run) {
  int i = INDEX, partner = i ^ distance;
  if (partner < i) return;
  float low = fminf(keys[i], keys[partner]), high = fmaxf(keys[i], keys[partner]);
  keys[i] = i & run ? high : low, keys[partner] = i & run ? low : high;
}

int main() {
  const int n = 1 << 19;
  float* keys = uploaded(random_floats(n));
  for (int run = 2; run <= n; run *= 2)
    for (int distance = run / 2; distance; distance /= 2) exchange<<<n / 256, 256>>>(keys, distance, run);
  return finish(keys);
}
