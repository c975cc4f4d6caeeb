#include <mma.h>
using namespace nvcuda::wmma;
template <class Use>
using Factor = fragment<Use, 16, 16, 8, precision::tf32, row_major>;

// Ootomo and Yokota's method. Tensor cores cut, so the sum is outside.
__global__ void gemm(float *a, float *b, float *c, int n, int k) {
  int row = 16 * blockIdx.y, column = 16 * blockIdx.x;
  Factor<matrix_a> left, left_rest;
  Factor<matrix_b> right, right_rest;
  fragment<accumulator, 16, 16, 8, float> sum, part;
  fill_fragment(sum, 0.0f);
  for (int i = 0; i < k; i += 8) {
    load_matrix_sync(left_rest, a + row * k + i, k);
    load_matrix_sync(right_rest, b + i * n + column, n);
    for (int t = 0; t < left.num_elements; t++) {
      left.x[t] = __float_to_tf32(left_rest.x[t]);
      right.x[t] = __float_to_tf32(right_rest.x[t]);
      left_rest.x[t] -= left.x[t], right_rest.x[t] -= right.x[t];
    }
    fill_fragment(part, 0.0f);
    mma_sync(part, left_rest, right, part);
    mma_sync(part, left, right_rest, part);
    mma_sync(part, left, right, part);
    for (int t = 0; t < sum.num_elements; t++) sum.x[t] += part.x[t];
  }
  store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}
