// Two passes, both relative to the row's first value. Two passes
// alone would leave the mean's rounding in every result.
__kernel void layer_norm(__global const float *x,
                         __global float *y, int n) {
  int first = get_global_id(0) * n;
  float origin = x[first], sum = 0.0f, squares = 0.0f;
  for (int j = first; j < first + n; j++)
    sum += x[j] - origin;
  float mean = sum / n;
  for (int j = first; j < first + n; j++) {
    float apart = (x[j] - origin) - mean;
    squares += apart * apart;
  }
  float deviation = sqrt(squares / n + 1e-5f);
  for (int j = first; j < first + n; j++)
    y[j] = ((x[j] - origin) - mean) / deviation;
}
