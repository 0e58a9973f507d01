// A wave equation in two dimensions, on three rotating grids.
#include "common.cuh"

__global__ void advance(const float* before, const float* now, float* next, int side, float speed) {
  int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y, at = y * side + x;
  if (x < 1 || y < 1 || x >= side - 1 || y >= side - 1) return;
  next[at] = 2 * now[at] - before[at] + speed * (now[at - 1] + now[at + 1] + now[at - side] + now[at + side] - 4 * now[at]);
}

int main() {
  const int side = 3000;
  float* grids[3];
  for (float*& grid : grids) grid = uploaded(random_floats(side * side));
  for (int t = 0; t < 30; t++)
    advance<<<dim3(blocks(side, 32), blocks(side, 8)), dim3(32, 8)>>>(grids[t % 3], grids[(t + 1) % 3], grids[(t + 2) % 3], side, 0.2f);
  return finish(grids[0]);
}
