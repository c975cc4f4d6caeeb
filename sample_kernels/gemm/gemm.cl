// c = a b for n x n matrices. Each work-group computes a square of c,
// and passes tiles of a and b through local memory. -D sets TILE.
__kernel void gemm(__global const float *a, __global const float *b,
                   __global float *c, int n) {
  __local float a_tile[TILE][TILE], b_tile[TILE][TILE];
  int column = get_global_id(0), row = get_global_id(1);
  int x = get_local_id(0), y = get_local_id(1);

  float sum = 0.0f;
  for (int start = 0; start < n; start += TILE) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);

    // The tile's part is summed first, which keeps both sums short.
    float part = 0.0f;
    for (int k = 0; k < TILE; k++)
      part += a_tile[y][k] * b_tile[k][x];
    sum += part;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}
