// The largest block that CUDA has, atomics, and so much shared memory that its shadow cannot stay.
__global__ void bins(const float *x, float *y, int bins) {
  __shared__ float squares[6 * 1024];
  x += blockIdx.x * 6 * 1024;
  for (int j = threadIdx.x; j < 6 * 1024; j += 1024) squares[j] = x[j] * x[j];
  __syncthreads();
  int mirrored = 1023 - threadIdx.x;
  float sum = squares[mirrored];
  for (int j = mirrored + 1024; j < 6 * 1024; j += 1024) sum += squares[j];
  atomicAdd(y + mirrored % bins, sum);
}
