#include <mma.h>
using namespace nvcuda::wmma;

// One warp for each tile of c = a b, where a is n by k and b is k by n.
__global__ void gemm(const float *a, const float *b, float *c, int n, int k) {
  int row = 16 * blockIdx.y, column = 16 * blockIdx.x;
  fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> left;
  fragment<matrix_b, 16, 16, 8, precision::tf32, row_major> right;
  fragment<accumulator, 16, 16, 8, float> sum;
  fill_fragment(sum, 0.0f);
  for (int i = 0; i < k; i += 8) {
    load_matrix_sync(left, a + row * k + i, k);
    load_matrix_sync(right, b + i * n + column, n);
    for (int t = 0; t < left.num_elements; t++) {
      left.x[t] = __float_to_tf32(left.x[t]);
      right.x[t] = __float_to_tf32(right.x[t]);
    }
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}
