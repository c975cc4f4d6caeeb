#include <mma.h>
using namespace nvcuda::wmma;

// Leaves a number's first 11 bits in `high`, and the next 11 in `low`.
template <class Fragment> __device__ void split(Fragment &high, Fragment &low) {
  for (int t = 0; t < high.num_elements; t++) {
    float whole = high.x[t];
    high.x[t] = __float_to_tf32(whole);
    low.x[t] = __float_to_tf32(whole - high.x[t]);
  }
}

// Ootomo and Yokota's method: three products, and a total outside the tensor cores, which cut.
__global__ void gemm(const float *a, const float *b, float *c, int n, int k) {
  int row = 16 * blockIdx.y, column = 16 * blockIdx.x;
  fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> left, left_low;
  fragment<matrix_b, 16, 16, 8, precision::tf32, row_major> right, right_low;
  fragment<accumulator, 16, 16, 8, float> sum, part;
  fill_fragment(sum, 0.0f);
  for (int i = 0; i < k; i += 8) {
    load_matrix_sync(left, a + row * k + i, k);
    load_matrix_sync(right, b + i * n + column, n);
    split(left, left_low);
    split(right, right_low);
    fill_fragment(part, 0.0f);
    mma_sync(part, left_low, right, part);
    mma_sync(part, left, right_low, part);
    mma_sync(part, left, right, part);
    for (int t = 0; t < sum.num_elements; t++)
      sum.x[t] += part.x[t];
  }
  store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}
