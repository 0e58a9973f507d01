// PageRank on a random graph in CSR form.
#include "common.cuh"

__global__ void share(const float* rank, const int* starts, float* shares, int nodes) {
  if (int i = INDEX; i < nodes) shares[i] = rank[i] / (starts[i + 1] - starts[i] + 1);
}

__global__ void pull(const int* starts, const int* sources, const float* shares, float* rank, int nodes) {
  int i = INDEX;
  if (i >= nodes) return;
  float sum = 0;
  for (int edge = starts[i]; edge < starts[i + 1]; edge++) sum += shares[sources[edge]];
  rank[i] = 0.15f / nodes + 0.85f * sum;
}

int main() {
  const int nodes = 600000;
  std::vector<int> starts = {0}, sources;
  for (int i = 0; i < nodes; i++, starts.push_back(sources.size()))
    for (int edges = 2 + random_below(20); edges--;) sources.push_back(random_below(nodes));
  int *d_starts = uploaded(starts), *d_sources = uploaded(sources);
  float *rank = uploaded(random_floats(nodes)), *shares = allocated<float>(nodes);
  for (int round = 0; round < 12; round++) {
    share<<<blocks(nodes, 256), 256>>>(rank, d_starts, shares, nodes);
    pull<<<blocks(nodes, 128), 128>>>(d_starts, d_sources, shares, rank, nodes);
  }
  return finish(rank);
}
