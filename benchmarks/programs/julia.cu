// Frames of a Julia set in double precision, each with another constant.
#include "common.cuh"

__global__ void escape(int* steps, int side, double real, double imaginary, int limit) {
  int column = INDEX, row = blockIdx.y * blockDim.y + threadIdx.y, step = 0;
  double x = 3.0 * column / side - 1.5, y = 3.0 * row / side - 1.5;
  for (; step < limit && x * x + y * y < 4; step++) {
    double next = x * x - y * y + real;
    y = 2 * x * y + imaginary, x = next;
  }
  steps[row * side + column] = step;
}

int main() {
  const int side = 1536;
  int* steps = allocated<int>(side * side);
  for (int frame = 0; frame < 5; frame++)
    escape<<<dim3(side / 16, side / 16), dim3(16, 16)>>>(steps, side, -0.15 * frame, 0.2, 200);
  return finish(steps);
}
