#include <mma.h>
using namespace nvcuda::wmma;

// Each warp multiplies 16 rows of 32 halves by as many columns.
__global__ void tiles(const half *a, const half *b, float *c) {
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0.0f);
  for (int k = 0; k < 32; k += 16) {
    load_matrix_sync(left, a + 512 * blockIdx.x + k, 32);
    load_matrix_sync(right, b + 512 * blockIdx.x + k, 32);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + 256 * blockIdx.x, sum, 16, mem_row_major);
}
