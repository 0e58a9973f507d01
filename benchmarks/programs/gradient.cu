// Conjugate-gradient steps on a tridiagonal system, with the scalars kept on the card.
#include "common.cuh"

__global__ void apply(const double* p, double* q, int n) {
  if (int i = INDEX; i < n) q[i] = 4 * p[i] - (i ? p[i - 1] : 0) - (i < n - 1 ? p[i + 1] : 0);
}

__global__ void dot(const double* a, const double* b, double* total, int n) {
  double sum = 0;
  for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) sum += a[i] * b[i];
  for (int gap = 16; gap; gap /= 2) sum += __shfl_down_sync(~0u, sum, gap);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__global__ void add(double* out, const double* a, const double* b, const double* above, const double* below, double sign, int n) {
  if (int i = INDEX; i < n) out[i] = a[i] + sign * *above / *below * b[i];
}

int main() {
  const int n = 1500000, rounds = 15, grid = blocks(n, 256);
  std::vector<float> start = random_floats(n);
  std::vector<double> b(start.begin(), start.end());
  double *x = uploaded(b), *r = uploaded(b), *p = uploaded(b), *q = allocated<double>(n);
  double* sums = uploaded(std::vector<double>(2 * rounds + 1));
  dot<<<512, 256>>>(r, r, sums, n);
  for (double* rr = sums; rr < sums + 2 * rounds; rr += 2) {
    apply<<<grid, 256>>>(p, q, n);
    dot<<<512, 256>>>(p, q, rr + 1, n);
    add<<<grid, 256>>>(x, x, p, rr, rr + 1, 1, n);
    add<<<grid, 256>>>(r, r, q, rr, rr + 1, -1, n);
    dot<<<512, 256>>>(r, r, rr + 2, n);
    add<<<grid, 256>>>(p, r, p, rr + 2, rr, 1, n);
  }
  return finish(x);
}
