// The Floyd-Warshall algorithm on a small graph: many short launches.
#include "common.cuh"

__global__ void relax(float* distances, int n, int through) {
  int to = INDEX, from = blockIdx.y;
  if (to < n) distances[from * n + to] = fminf(distances[from * n + to], distances[from * n + through] + distances[through * n + to]);
}

int main() {
  const int n = 200;
  float* distances = uploaded(random_floats(n * n));
  for (int through = 0; through < n; through++) relax<<<dim3(blocks(n, 64), n), 64>>>(distances, n, through);
  return finish(distances);
}
