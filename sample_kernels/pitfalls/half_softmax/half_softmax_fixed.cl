// Softmax does not change when all of a row moves by the same amount.
__kernel void softmax(__global const half *scores,
                      __global half *shares, int n) {
  int first = get_global_id(0) * n;
  float top = -INFINITY, sum = 0.0f;
  for (int j = first; j < first + n; j++)
    top = fmax(top, vload_half(j, scores));
  for (int j = first; j < first + n; j++) {
    vstore_half(exp(vload_half(j, scores) - top), j, shares);
    sum += vload_half(j, shares);
  }
  for (int j = first; j < first + n; j++)
    vstore_half(vload_half(j, shares) / sum, j, shares);
}
