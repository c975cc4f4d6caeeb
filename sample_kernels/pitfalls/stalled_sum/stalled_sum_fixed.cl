// Sums the batch on its own first, so like is added to like.
__kernel void tally(__global const float *weights,
                    __global float *totals, int n) {
  int i = get_global_id(0);
  float batch = 0.0f;
  for (int j = 0; j < n; j++)
    batch += weights[j];
  totals[i] += batch;
}
