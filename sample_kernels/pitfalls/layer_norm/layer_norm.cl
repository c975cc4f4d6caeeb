// Scales each row to a mean of 0 and a variance of 1.
#pragma OPENCL FP_CONTRACT OFF

__kernel void layer_norm(__global const float *x,
                         __global float *y, int n) {
  int first = get_global_id(0) * n;
  float sum = 0.0f, squares = 0.0f;
  for (int j = first; j < first + n; j++) {
    sum += x[j];
    squares += x[j] * x[j];
  }
  float mean = sum / n;
  float variance = squares / n - mean * mean;
  float deviation = sqrt(variance + 1e-5f);
  for (int j = first; j < first + n; j++)
    y[j] = (x[j] - mean) / deviation;
}
