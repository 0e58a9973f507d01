// The first program of every course: one launch on data that was just uploaded.
#include "common.cuh"

__global__ void add(const float* a, const float* b, float* c, int n) {
  if (int i = INDEX; i < n) c[i] = a[i] + b[i];
}

int main() {
  const int n = 1 << 21;
  float *a = uploaded(random_floats(n)), *b = uploaded(random_floats(n)), *c = allocated<float>(n);
  add<<<blocks(n, 256), 256>>>(a, b, c, n);
  return finish(c);
}
