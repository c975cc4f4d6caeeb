#include <mma.h>
using namespace nvcuda::wmma;
template <class Use>
using Factor = fragment<Use, 16, 16, 8, precision::tf32, row_major>;

// One warp for each tile of c = a b. Each sum has k terms.
__global__ void gemm(float *a, float *b, float *c, int n, int k) {
  int row = 16 * blockIdx.y, column = 16 * blockIdx.x;
  Factor<matrix_a> left;
  Factor<matrix_b> right;
  fragment<accumulator, 16, 16, 8, float> sum;
  fill_fragment(sum, 0.0f);
  for (int i = 0; i < k; i += 8) {
    load_matrix_sync(left, a + row * k + i, k);
    load_matrix_sync(right, b + i * n + column, n);
    for (float &x : left.x) x = __float_to_tf32(x);
    for (float &x : right.x) x = __float_to_tf32(x);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}
