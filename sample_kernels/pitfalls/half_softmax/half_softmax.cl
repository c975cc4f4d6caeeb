// Softmax of each row, with the exponentials kept in fp16.
__kernel void softmax(__global const half *scores,
                      __global half *shares, int n) {
  int first = get_global_id(0) * n;
  float sum = 0.0f;
  for (int j = first; j < first + n; j++) {
    vstore_half(exp(vload_half(j, scores)), j, shares);
    sum += vload_half(j, shares);
  }
  for (int j = first; j < first + n; j++)
    vstore_half(vload_half(j, shares) / sum, j, shares);
}
