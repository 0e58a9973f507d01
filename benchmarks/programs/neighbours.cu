// The nearest of some centres for each point, and a count of each centre's points.
#include "common.cuh"

struct Points { float* coordinates; int count, dimensions; };

__global__ void nearest(Points points, Points centres, int* chosen) {
  int i = INDEX, best = 0;
  if (i >= points.count) return;
  float least = 1e30f;
  for (int centre = 0; centre < centres.count; centre++) {
    float distance = 0;
    for (int d = 0; d < points.dimensions; d++) {
      float gap = points.coordinates[d * points.count + i] - centres.coordinates[centre * points.dimensions + d];
      distance += gap * gap;
    }
    if (distance < least) least = distance, best = centre;
  }
  chosen[i] = best;
}

__global__ void tally(const int* chosen, int* counts, int n) {
  if (int i = INDEX; i < n) atomicAdd(&counts[chosen[i]], 1);
}

int main() {
  const int n = 400000, dimensions = 16, centres = 200;
  Points points = {uploaded(random_floats(n * dimensions)), n, dimensions};
  int *chosen = allocated<int>(n), *counts = uploaded(std::vector<int>(centres));
  for (int trial = 0; trial < 3; trial++) {
    nearest<<<blocks(n, 256), 256>>>(points, {uploaded(random_floats(centres * dimensions)), centres, dimensions}, chosen);
    tally<<<blocks(n, 256), 256>>>(chosen, counts, n);
  }
  return finish(counts);
}
