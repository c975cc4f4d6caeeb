#include <cuda_fp16.h>

__device__ float warp_sum(float v) {
  for (int step = warpSize / 2; step > 0; step /= 2)
    v += __shfl_xor_sync(0xffffffff, v, step);
  return v;
}
__device__ half warp_max(half v) {
  for (int step = warpSize / 2; step > 0; step /= 2)
    v = __hmax(v, __shfl_xor_sync(0xffffffff, v, step));
  return v;
}

__global__ void softmax(const half *x, half *y, int n) {
  int first = (blockIdx.x * blockDim.y + threadIdx.y) * n;
  x += first, y += first;
  half most = x[0], log2e = __float2half(1.442695f);
  for (int j = threadIdx.x; j < n; j += warpSize)
    most = __hmax(most, x[j]);
  most = warp_max(most);
  float sum = 0.0f;
  for (int j = threadIdx.x; j < n; j += warpSize) {
    y[j] = hexp2(__hmul_rn(x[j], log2e) - __hmul_rn(most, log2e));
    sum += __half2float(y[j]);
  }
  half scale = __float2half(1.0f / warp_sum(sum));
  for (int j = threadIdx.x; j < n; j += warpSize)
    y[j] *= scale;
}
